"""A sheet of the worst false alarms and misses. Labels are green, difficult ones grey, and detections red."""

from pathlib import Path

import numpy as np

from planform.arrays import Floats, Pixels
from planform.drawing import sheets
from planform.evaluation.metrics import Evaluation
from planform.geometry.boxes import sizes
from planform.imagery.opening import open_scene
from planform.imagery.scene import Reading

_MOST_OF_EACH = 30


def write_sheet(evaluation: Evaluation, path: Path) -> None:
    """The most confident false alarms come first, and then the largest misses."""
    matches, found, truth = evaluation.matches, evaluation.matches.found, evaluation.matches.truth

    def tile(picture: int, corners: Floats, caption: str) -> tuple[Pixels, str, str]:
        sample, shown = (
            evaluation.samples[picture],
            (found.pictures == picture) & (matches.scores >= evaluation.threshold),
        )
        layers = [
            (sample.corners[sample.difficult], sample.knows[sample.difficult], sheets.GREY),
            (sample.corners[~sample.difficult], sample.knows[~sample.difficult], sheets.GREEN),
            (found.corners[shown], found.knows[shown], sheets.RED),
        ]
        with open_scene(sample.picture, Reading(sample.bands)) as scene:
            return sheets.labelled_tile(scene, corners, layers), caption, sample.picture.name

    size, missed = sizes(truth.boxes), np.flatnonzero(evaluation.missed)
    tiles = [
        tile(found.pictures[index], found.corners[index], f"false {found.labels[index]} {matches.scores[index]:.2f}")
        for index in np.flatnonzero(evaluation.false_alarms)[:_MOST_OF_EACH]
    ]
    tiles += [
        tile(truth.pictures[index], truth.corners[index], f"missed {truth.labels[index]}, {size[index]:.0f} px")
        for index in missed[np.argsort(-size[missed])][:_MOST_OF_EACH]
    ]
    sheets.write_sheet(path, tiles)
