"""A saved review, as corrected results or as training data."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from planform.detections import Detections
from planform.errors import PlanformError, first_line
from planform.files import read_json
from planform.geometry.boxes import clockwise
from planform.outputs.table import scenes_from
from planform.results.rows import DAMAGE, detections_from
from planform.review.labelling import write_labels

_COUNTED = ["accepted", "added", "unreviewed"]
_STATES = [*_COUNTED, "rejected", "doubtful"]


@dataclass(frozen=True)
class Review:
    """Every candidate of every scene, with its state in the column `review`."""

    candidates: list[Detections]

    @property
    def corrected(self) -> list[Detections]:
        """What the page counted."""
        return [found[np.isin(found["review"], _COUNTED)] for found in self.candidates]

    def write_dataset(self, folder: Path, format_name: str = "dota") -> int:
        """Tiles round all that was looked at. What was rejected is background; a doubtful one is difficult."""
        return write_labels(self.candidates, folder, format_name, keep_pictures=False)


def read_review(path: Path) -> Review:
    """The file that a report's Save button gave."""
    document = read_json(path)
    try:
        rows = document["aircraft"]
        places = [f"{path}: aircraft {number}" for number in range(1, len(rows) + 1)]
        for place, row in zip(places, rows, strict=True):
            if row["review"] not in _STATES:
                raise PlanformError(f"{place}: its review must be one of {', '.join(_STATES)}")
        results = detections_from(path, scenes_from(document), places, rows)
    except DAMAGE as error:
        raise PlanformError(f"{path}: not a review saved from a Planform report: {first_line(error)}") from None
    # A scene that is mirrored on the ground gives the page's boxes the other way round.
    results = [replace(found, corners=clockwise(found.corners)) for found in results]
    return Review([found if len(found) else found.with_columns({"review": np.zeros(0, str)}) for found in results])
