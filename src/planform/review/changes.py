"""Which aircraft stayed, left and arrived between two looks at one place."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from planform.arrays import Array, Flags, Floats, Ints
from planform.detection.detections import Detections
from planform.detection.detector import DEFAULT_SCORE, DOUBTFUL_SHARE, Detector
from planform.errors import PlanformError
from planform.files import StrPath
from planform.geometry.boxes import Knows, turn_between
from planform.imagery.area import seen_shape
from planform.imagery.ground import ELLIPSOID, east_and_north
from planform.outputs import results

CHANGES = ("stayed", "left", "arrived", "not seen")
MAX_OFFSET_M = 25
_AGREEMENT_M, _FEWEST_VOTES = 1.5, 3
_UNKNOWN_OFFSET_M = 8  # Allowed for where too few aircraft stayed to measure it.
Look = StrPath | Detections | Sequence[Detections]


@dataclass(frozen=True)
class Changes:
    """For each date, its scenes' detections and what became of each one."""

    before: list[Detections]
    after: list[Detections]
    before_changes: list[Array]
    after_changes: list[Array]
    offset_m: tuple[float, float] | None  # East and north, of the later scene from the earlier one.

    def _each_once(self) -> tuple[list[Detections], Array]:
        """An aircraft that stayed is given as it was seen last."""
        gone = [changes != "stayed" for changes in self.before_changes]
        earlier = [changes[kept] for changes, kept in zip(self.before_changes, gone, strict=True)]
        scenes = [one[kept] for one, kept in zip(self.before, gone, strict=True)] + self.after
        return scenes, np.concatenate(earlier + self.after_changes)

    @property
    def summary(self) -> dict[str, Any]:
        counts = Counter(self._each_once()[1].tolist())
        offset = self.offset_m and {"east": round(self.offset_m[0], 2), "north": round(self.offset_m[1], 2)}
        return {change.replace(" ", "_"): counts[change] for change in CHANGES} | {"offset_m": offset}

    @property
    def offset_note(self) -> str:
        if self.offset_m is None:
            return f"too few aircraft stayed to measure the scenes' offset, so up to {_UNKNOWN_OFFSET_M} m was allowed"
        return "offset removed: {:.1f} m east, {:.1f} m north".format(*self.offset_m)

    def __str__(self) -> str:
        return (
            ", ".join(f"{self.summary[change.replace(' ', '_')]} {change}" for change in CHANGES)
            + f"\n{self.offset_note}"
        )

    def save(self, path: StrPath) -> Path:
        scenes, changes = self._each_once()
        return results.save(scenes, path, extra={"change": changes.astype(object)})

    def report(self, path: StrPath) -> Path:
        from planform.review.page import comparison_report

        return comparison_report(self, Path(path))


class _Fleet(NamedTuple):
    """All of one date's aircraft."""

    places: Floats  # Longitude and latitude.
    extents: Floats
    headings: Floats
    nosed: Flags
    scores: Floats

    @classmethod
    def of(cls, scenes: list[Detections]) -> "_Fleet":
        parts = [(*one.ground, one.knows == Knows.NOSE, one.scores) for one in scenes if one.ground]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _alike_pairs(before: _Fleet, after: _Fleet) -> tuple[Ints, Ints, Floats]:
    """Pairs near each other that could be one aircraft, and the way from the first to the second in metres."""
    origin = np.concatenate([before.places, after.places, [[0, 0]]])[0]
    first, second = (shapely.points(east_and_north(origin, fleet.places)) for fleet in (before, after))
    rows, columns = shapely.STRtree(second).query(first, "dwithin", MAX_OFFSET_M + 10)
    small, large = np.sort([np.sort(before.extents[rows]), np.sort(after.extents[columns])], 0)
    period = np.where(before.nosed[rows] & after.nosed[columns], 360, 90)
    alike = (large < small * 1.15 + 1).all(1) & (
        np.abs(turn_between(before.headings[rows], after.headings[columns], period)) < 15
    )
    return rows[alike], columns[alike], east_and_north(before.places[rows[alike]], after.places[columns[alike]])


def _common_offset(moves: Floats) -> Floats | None:
    """The move that most pairs agree on; of equals the shortest, since a row of aircraft also fits one place along."""
    moves = moves[np.hypot(*moves.T) < MAX_OFFSET_M]
    options = moves[:: len(moves) // 500 + 1]
    agree = np.linalg.norm(options[:, None] - moves, axis=2) < _AGREEMENT_M
    if agree.sum(1).max(initial=0) < _FEWEST_VOTES:
        return None
    return np.asarray(np.median(moves[agree[(agree.sum(1) - np.hypot(*options.T) / MAX_OFFSET_M).argmax()]], 0))


def _in_view(fleet: _Fleet, shift: Floats, scenes: list[Detections]) -> Flags:
    """Whether those scenes show enough of each aircraft's place to have found it there."""
    count = len(fleet.places)
    lon, lat = fleet.places.T.tolist()
    moved = ELLIPSOID.fwd(lon, lat, [np.degrees(np.arctan2(*shift))] * count, [np.hypot(*shift)] * count)
    seen = np.zeros(count, bool)
    for info in (one.scene for one in scenes):
        assert info.georeference is not None
        points, shape = shapely.points(info.georeference.from_lonlat(np.column_stack(moved[:2]))), seen_shape(info)
        inside = np.flatnonzero(shapely.contains(shape, points))
        seen[inside] |= shapely.distance(shape.boundary, points[inside]) * (info.gsd or 1) > 0.3 * fleet.extents[
            inside
        ].max(1)
    return seen


def _look(given: Look, detector: Callable[[], Detector], least_score: float) -> list[Detections]:
    if isinstance(given, str | PathLike):
        stored = Path(given).suffix.lower() in results.RESULT_SUFFIXES
        given = results.load(given) if stored else detector().detect(given, min_score=least_score)
    scenes = [given] if isinstance(given, Detections) else list(given)
    if plain := next((one.source for one in scenes if not one.scene.georeference), None):
        raise PlanformError(f"{plain}: has no georeference, so it cannot be laid over another date")
    if not scenes:
        raise PlanformError(
            "one of the results names no scene, so the ground that it covers is unknown; use a layer, not a CSV"
        )
    return scenes


def compare(
    before: Look, after: Look, *, model: StrPath = "overhead", min_score: float = DEFAULT_SCORE, device: str = "cpu"
) -> Changes:
    """Compare two georeferenced scenes, result files or `Detections` of one place.

    An aircraft has stayed if one of its size and heading is in its place, even as a doubtful detection.
    """
    detector = cache(lambda: Detector(model, device))
    looks = [_look(given, detector, min_score * DOUBTFUL_SHARE) for given in (before, after)]
    earlier, later = map(_Fleet.of, looks)
    rows, columns, moves = _alike_pairs(earlier, later)
    offset = _common_offset(moves)
    shift = np.zeros(2) if offset is None else offset
    misfit = np.linalg.norm(moves - shift, axis=1)
    allowed = np.maximum(0.1 * earlier.extents[rows].max(1), 2.5) + (_UNKNOWN_OFFSET_M if offset is None else 0)
    sure = np.maximum(earlier.scores[rows], later.scores[columns]) >= min_score
    stayed = np.zeros(len(earlier.scores), bool), np.zeros(len(later.scores), bool)
    for pair in np.argsort(misfit):
        if sure[pair] and misfit[pair] < allowed[pair] and not stayed[0][rows[pair]] and not stayed[1][columns[pair]]:
            stayed[0][rows[pair]] = stayed[1][columns[pair]] = True

    scenes, changes = [], []
    for side, (fleet, word, sign) in enumerate(((earlier, "left", 1), (later, "arrived", -1))):
        change = np.where(
            stayed[side], "stayed", np.where(_in_view(fleet, sign * shift, looks[1 - side]), word, "not seen")
        )
        ends = np.cumsum([len(one) for one in looks[side]])[:-1]
        kept = np.split(stayed[side] | (fleet.scores >= min_score), ends)
        scenes.append([one[own] for one, own in zip(looks[side], kept, strict=True)])
        changes.append([part[own] for part, own in zip(np.split(change, ends), kept, strict=True)])
    return Changes(
        scenes[0], scenes[1], changes[0], changes[1], None if offset is None else (float(shift[0]), float(shift[1]))
    )
