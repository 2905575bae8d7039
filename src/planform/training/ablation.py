"""The two papers' ablation tables, on any data. Each cell is an ordinary run, so a stopped table goes on."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from planform.datasets import Sample, read_dataset
from planform.datasets.reading import choose_classes
from planform.detection.detector import Detector
from planform.detection.pytorch import torch_device
from planform.errors import PlanformError
from planform.evaluation.api import evaluate_samples
from planform.evaluation.matching import Match
from planform.files import StrPath, require_unused, write_json, write_text
from planform.training.api import SETTINGS, stored_settings, train
from planform.training.data import load_data

TABLES = ("retinanet", "transeffidet", "fusion")
Row = dict[str, Any]


def _variants(table: str, backbones: Sequence[str]) -> dict[str, Row]:
    if table == "retinanet":
        models = ("retinanet", "retinanet-rotated", "retinanet-harris")
        return {
            f"{model} {backbone or ''}".strip(): {"model": model, "backbone": backbone or None}
            for model in models
            for backbone in backbones or [""]
        }
    if table == "transeffidet":
        return {model: {"model": model} for model in ("efficientdet", "transeffidet")}
    if table == "fusion":
        return {f"model {number}": {"model": "transeffidet", "fusion": number} for number in range(1, 9)}
    raise PlanformError(f"the table must be one of {', '.join(TABLES)}, not '{table}'")


def _test_sets(paths: Sequence[StrPath], classes: Any) -> dict[str, list[Sample]]:
    datasets = choose_classes([read_dataset(path) for path in paths], classes)
    return {
        data.root.resolve().name: (data.split("test") if "test" in data.splits else data).samples for data in datasets
    }


def _scores(detector: Detector, samples: list[Sample], rule: Match) -> Row:
    detector.detect(samples[0].picture)  # Compiles the networks.
    began = time.perf_counter()
    list(detector.detect_all([sample.picture for sample in samples]))
    speed = len(samples) / (time.perf_counter() - began)
    metrics = evaluate_samples(samples, detector, rule).metrics
    row = {
        name: metrics.get(key) or 0
        for name, key in {"P": "precision", "R": "recall", "F1": "f1", "best F1": "best_f1", "AP50": "ap50"}.items()
    }
    by_class = {f"AP {name}": figures.get("ap50", 0) for name, figures in metrics["classes"].items()}
    return row | (by_class if len(by_class) > 1 else {}) | {"pictures/s": speed}


def ablate(
    table: str,
    data: Sequence[StrPath],
    out: Path,
    backbones: Sequence[str] = (),
    folds: int | None = None,
    tests: Sequence[StrPath] = (),
    resume: bool = False,
    **options: Any,
) -> str:
    """Train and score each variant, with figures averaged over the folds. Returns the table as Markdown."""
    variants, test_sets = _variants(table, backbones), _test_sets(tests, options.get("classes")) if tests else {}
    if not resume:
        require_unused(out, "name a new folder, or go on with --resume")
    cells: dict[tuple[str, str, str], list[Row]] = {}
    for name, variant in variants.items():
        for fold in range(folds or 1):
            run = out / (name.replace(" ", "-") + (f"-fold{fold + 1}" if folds else ""))
            train(
                data, run, resume=(run / SETTINGS).exists(), fold=(fold, folds) if folds else None, **options | variant
            )
            settings = stored_settings(run)
            detector = Detector(run, str(torch_device(settings.device)))
            # An upright box cannot fit a turned label, so that comparison alone would flatter rotation.
            rules: list[Match] = ["iou", "envelope"] if variant["model"] == "retinanet" else ["auto"]
            for set_name, samples in ({"validation": load_data(settings).validation} | test_sets).items():
                for rule in rules if samples else []:
                    against = "envelopes" if rule == "envelope" else "labels"
                    cells.setdefault((set_name, name, against), []).append(_scores(detector, samples, rule))
    rows = [
        {"data": set_name, "model": name, "against": against}
        | {key: round(float(np.mean([f.get(key, 0) for f in each])), 4) for key in each[0]}
        for (set_name, name, against), each in sorted(cells.items(), key=lambda cell: cell[0][0])
    ]
    columns = list({key: None for row in rows for key in row})
    lines = [columns, ["---"] * len(columns), *([str(row.get(key, "")) for key in columns] for row in rows)]
    markdown = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    write_json(out / "table.json", rows)
    write_text(out / "table.md", markdown)
    return markdown
