"""What is in a labelled folder, and what is wrong with it."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from planform.datasets.sample import Dataset
from planform.datasets.splitting import repeated_pictures, scenes_across_splits
from planform.drawing import sheets
from planform.errors import PlanformError
from planform.geometry.boxes import Knows, sizes
from planform.imagery.opening import open_scene

_TILES = 60


def check(dataset: Dataset) -> dict[str, Any]:
    """Problems stop training; warnings do not."""
    samples, problems, warnings = dataset.samples, list(dataset.problems), []
    for sample in samples:
        outside = ((sample.corners.max(1) < 0) | (sample.corners.min(1) > (sample.width, sample.height))).any(1)
        flaws = {"wholly outside the picture": outside, "with no area": sample.boxes[:, 2:4].min(1) < 1}
        warnings += [f"{sample.picture}: labels {flaw}: {found.sum()}" for flaw, found in flaws.items() if found.any()]
    warnings += [dataset.unlabelled_note] if dataset.unlabelled_note else []
    pairs = [*repeated_pictures(samples, problems), *(scenes_across_splits(samples) if len(dataset.splits) > 1 else [])]
    repeats = [
        (samples[first], samples[second]) for first, second in dict.fromkeys(tuple(sorted(pair)) for pair in pairs)
    ]
    extents = np.concatenate([np.zeros(0), *(sizes(sample.boxes) for sample in samples)])
    spread = np.percentile(extents, [0, 5, 50, 95, 100]).round(1).tolist() if len(extents) else []
    return {
        "format": dataset.format,
        "images": len(samples),
        "objects": len(extents),
        "classes": dataset.classes,
        "difficult": sum(int(sample.difficult.sum()) for sample in samples),
        "empty_images": sum(not len(sample.corners) for sample in samples),
        "unlabelled_images": len(dataset.unlabelled),
        "splits": dataset.splits,
        "knows": dict(Counter(Knows(level).name.lower() for sample in samples for level in sample.knows.tolist())),
        "size_px": dict(zip(("min", "p5", "median", "p95", "max"), spread, strict=False)),
        "repeated_across_splits": [[str(a.picture), str(b.picture)] for a, b in repeats if a.splits != b.splits],
        "problems": sorted(problems, key=lambda problem: problem.split(":")[0]),
        "warnings": warnings,
    }


def write_contact_sheet(dataset: Dataset, path: Path) -> None:
    """Random labels as they were understood, with every class taking its turn."""
    everything = [(sample, index) for sample in dataset.samples for index in range(len(sample.labels))]
    turns: Counter[str] = Counter()

    def turn(place: int) -> int:
        sample, index = everything[place]
        turns[sample.labels[index]] += 1
        return turns[sample.labels[index]]

    tiles = []
    for place in sorted(np.random.default_rng(0).permutation(len(everything)).tolist(), key=turn)[:_TILES]:
        sample, index = everything[place]
        with suppress(PlanformError), open_scene(sample.picture) as scene:  # The check reports a damaged picture.
            layer = sample.corners, sample.knows, sheets.GREEN
            tiles.append(
                (sheets.labelled_tile(scene, sample.corners[index], [layer]), sample.labels[index], sample.picture.name)
            )
    sheets.write_sheet(path, tiles)
