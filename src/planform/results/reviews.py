"""A review that a page saved, as `review.json` or inside a copy of the page."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from planform.arrays import Flags
from planform.detections import Detections
from planform.errors import PlanformError, first_line
from planform.files import read_json, read_text
from planform.geometry.boxes import clockwise
from planform.outputs.table import scenes_from
from planform.results.rows import DAMAGE, detections_from

REVIEW_SUFFIXES = (".json", ".html")
_VOUCHED_FOR = ["accepted", "added"]
_COUNTED = [*_VOUCHED_FOR, "unreviewed"]
_STATES = [*_COUNTED, "rejected", "doubtful"]
_IN_A_PAGE = re.compile(r'<script id="review" type="application/json">([^<]+)</script>')


@dataclass(frozen=True)
class Review:
    """Every candidate of every scene, with its state in the column `review`."""

    candidates: list[Detections]
    scenes_before: int | None = None  # In a comparison, so many of the scenes are of the earlier date,
    offset_m: tuple[float, float] | None = None  # and the later ones lie so far east and north of them.

    @property
    def corrected(self) -> list[Detections]:
        """What the page counted."""
        return [found[np.isin(found["review"], _COUNTED)] for found in self.candidates]


def in_states(found: Detections, states: list[str]) -> Flags:
    """Which aircraft a review left in one of these states."""
    return np.isin(found.columns.get("review", np.full(len(found), "")).astype(str), states)


def counted(found: Detections, min_score: float) -> Flags:
    """Which aircraft score so much, or were accepted by a person whatever their scores."""
    return np.asarray((found.scores >= min_score) | in_states(found, _VOUCHED_FOR))


def _document(path: Path) -> Any:
    if path.suffix.lower() != ".html":
        return read_json(path)
    if not (saved := _IN_A_PAGE.search(read_text(path))):
        raise PlanformError(f"{path}: holds no review; open it and press Save page or Save review")
    return json.loads(saved[1])


def read_review(path: Path) -> Review:
    """The file that one of a page's Save buttons gave."""
    try:
        document = _document(path)
        rows = document["aircraft"]
        places = [f"{path}: aircraft {number}" for number in range(1, len(rows) + 1)]
        for place, row in zip(places, rows, strict=True):
            if row["review"] not in _STATES:
                raise PlanformError(f"{place}: its review must be one of {', '.join(_STATES)}")
        results = detections_from(path, scenes_from(document), places, rows)
        compared = document.get("comparison")
        scenes_before = compared and int(compared["scenesBefore"])
        offset = compared and compared["offset"] and (float(compared["offset"][0]), float(compared["offset"][1]))
    except DAMAGE as error:
        raise PlanformError(f"{path}: not a review saved from a Planform report: {first_line(error)}") from None
    # A scene that is mirrored on the ground gives the page's boxes the other way round.
    results = [replace(found, corners=clockwise(found.corners)) for found in results]
    no_rows = dict.fromkeys(["review", *(["change"] if compared else [])], np.zeros(0, str))
    return Review([found if len(found) else found.with_columns(no_rows) for found in results], scenes_before, offset)
