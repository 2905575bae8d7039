"""Which aircraft stayed, left and arrived between two looks at one place."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from planform.arrays import Flags, Floats, Ints
from planform.deliveries.api import acquisitions
from planform.detection.detector import DEFAULT_SCORE, DOUBTFUL_SHARE, Detector
from planform.detections import Detections
from planform.errors import PlanformError
from planform.files import StrPath, require_apart
from planform.geometry.boxes import Knows, turn_between
from planform.imagery.area import seen_shape
from planform.imagery.ground import ELLIPSOID, east_and_north
from planform.outputs import formats
from planform.results.storage import load, save
from planform.review.page import comparison_report

log = logging.getLogger(__name__)

CHANGES = ("stayed", "left", "arrived", "not seen")
MAX_OFFSET_M = 25

# Two detections may be one aircraft if they are as alike as this.
_SIZE_RATIO = 1.15
_SIZE_SLACK_M = 1
_MOST_TURN = 15
_MOST_SHIFT = 0.1  # Of its size,
_LEAST_SHIFT_M = 2.5  # or this.
_SEARCH_MARGIN_M = 10

_AGREEMENT_M = 1.5
_FEWEST_VOTES = 3
_MOST_OFFSETS_TRIED = 500
_UNKNOWN_OFFSET_M = 8  # Allowed for where too few aircraft stayed to measure it.
_CLEAR_OF_THE_EDGE = 0.3  # In sizes: how far inside a scene an aircraft must be for it to have been found.

Look = StrPath | Detections | Sequence[Detections]


@dataclass(frozen=True)
class Changes:
    """What became of each aircraft. Every `Detections` here has the column `change`."""

    before: list[Detections]
    """The earlier date's scenes."""
    after: list[Detections]
    """The later date's scenes."""
    offset_m: tuple[float, float] | None
    """East and north, of the later scene from the earlier one, if that could be measured."""
    results_files: list[Path] = field(default_factory=list)
    """The files that the two sides were loaded from, which no output may replace."""

    def _each_once(self) -> list[Detections]:
        """An aircraft that stayed is given as it was seen last."""
        return [found[found["change"] != "stayed"] for found in self.before] + self.after

    @property
    def summary(self) -> dict[str, Any]:
        """The counts `stayed`, `left`, `arrived` and `not_seen`, and `offset_m`."""
        counts = Counter(change for found in self._each_once() for change in found["change"].tolist())
        offset = self.offset_m and {"east": round(self.offset_m[0], 2), "north": round(self.offset_m[1], 2)}
        return {change.replace(" ", "_"): counts[change] for change in CHANGES} | {"offset_m": offset}

    @property
    def offset_note(self) -> str:
        """The offset, in words."""
        if self.offset_m is None:
            return f"too few aircraft stayed to measure the scenes' offset, so up to {_UNKNOWN_OFFSET_M} m was allowed"
        return "offset removed: {:.1f} m east, {:.1f} m north".format(*self.offset_m)

    def __str__(self) -> str:
        counts = ", ".join(f"{self.summary[change.replace(' ', '_')]} {change}" for change in CHANGES)
        return f"{counts}\n{self.offset_note}"

    def save(self, path: StrPath) -> Path:
        """Write each aircraft once, with its `change`, in any format of results."""
        require_apart([Path(path)], self.results_files)
        return save(self._each_once(), path)

    def report(self, path: StrPath) -> Path:
        """Write an .html page with the two dates side by side."""
        return comparison_report(self.before, self.after, self.offset_m or (0, 0), self.offset_note, Path(path))


class _Aircraft(NamedTuple):
    """All of one date's."""

    places: Floats  # Longitude and latitude.
    extents: Floats
    headings: Floats
    nosed: Flags
    scores: Floats

    @classmethod
    def of(cls, scenes: list[Detections]) -> "_Aircraft":
        parts = [(*found.ground, found.knows == Knows.NOSE, found.scores) for found in scenes if found.ground]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class _Pairs(NamedTuple):
    before: Ints
    after: Ints
    moves: Floats  # From the first to the second, in metres east and north.


def _alike_pairs(before: _Aircraft, after: _Aircraft) -> _Pairs:
    """Pairs near each other that could be one aircraft."""
    origin = np.concatenate([before.places, after.places, [[0, 0]]])[0]
    first = shapely.points(east_and_north(origin, before.places))
    second = shapely.points(east_and_north(origin, after.places))
    rows, columns = shapely.STRtree(second).query(first, "dwithin", MAX_OFFSET_M + _SEARCH_MARGIN_M)

    small, large = np.sort([np.sort(before.extents[rows]), np.sort(after.extents[columns])], 0)
    period = np.where(before.nosed[rows] & after.nosed[columns], 360, 90)
    turns = np.abs(turn_between(before.headings[rows], after.headings[columns], period))
    alike = (large < small * _SIZE_RATIO + _SIZE_SLACK_M).all(1) & (turns < _MOST_TURN)
    rows, columns = rows[alike], columns[alike]
    return _Pairs(rows, columns, east_and_north(before.places[rows], after.places[columns]))


def _common_offset(moves: Floats) -> Floats | None:
    """The move that most pairs agree on; of equals the shortest, since a row of aircraft also fits one place along."""
    moves = moves[np.hypot(*moves.T) < MAX_OFFSET_M]
    options = moves[:: len(moves) // _MOST_OFFSETS_TRIED + 1]
    agree = np.linalg.norm(options[:, None] - moves, axis=2) < _AGREEMENT_M
    votes = agree.sum(1)
    if votes.max(initial=0) < _FEWEST_VOTES:
        return None
    best = (votes - np.hypot(*options.T) / MAX_OFFSET_M).argmax()
    return np.asarray(np.median(moves[agree[best]], 0))


def _stayed(
    before: _Aircraft, after: _Aircraft, pairs: _Pairs, offset: Floats | None, min_score: float
) -> tuple[Flags, Flags]:
    """Which aircraft of each date have a partner. The best fitting pairs choose first."""
    misfits = np.linalg.norm(pairs.moves - (0 if offset is None else offset), axis=1)
    allowed = np.maximum(_MOST_SHIFT * before.extents[pairs.before].max(1), _LEAST_SHIFT_M)
    allowed += _UNKNOWN_OFFSET_M if offset is None else 0
    sure = np.maximum(before.scores[pairs.before], after.scores[pairs.after]) >= min_score
    order = np.argsort(misfits)

    earlier = np.zeros(len(before.scores), bool)
    later = np.zeros(len(after.scores), bool)
    for pair in order[(sure & (misfits < allowed))[order]]:
        if not earlier[pairs.before[pair]] and not later[pairs.after[pair]]:
            earlier[pairs.before[pair]] = later[pairs.after[pair]] = True
    return earlier, later


def _in_view(aircraft: _Aircraft, shift: Floats, scenes: list[Detections]) -> Flags:
    """Whether those scenes show enough of each aircraft's place to have found it there."""
    count = len(aircraft.places)
    azimuth = np.degrees(np.arctan2(*shift))
    lon, lat = aircraft.places.T.tolist()
    lon, lat, _ = ELLIPSOID.fwd(lon, lat, [azimuth] * count, [np.hypot(*shift)] * count)
    seen = np.zeros(count, bool)
    for info in (found.scene for found in scenes):
        assert info.georeference is not None
        points = shapely.points(info.georeference.from_lonlat(np.column_stack([lon, lat])))
        searched = seen_shape(info)
        inside = np.flatnonzero(shapely.contains(searched, points))
        margins_m = shapely.distance(searched.boundary, points[inside]) * (info.gsd or 1)
        seen[inside] |= margins_m > _CLEAR_OF_THE_EDGE * aircraft.extents[inside].max(1)
    return seen


def _with_changes(scenes: list[Detections], stayed: Flags, in_view: Flags, word: str, least: float) -> list[Detections]:
    """One date's scenes with the column `change`, and without the doubtful detections that have no partner."""
    changes = np.where(stayed, "stayed", np.where(in_view, word, "not seen"))
    ends = np.cumsum([len(found) for found in scenes])[:-1]
    return [
        found.with_columns({"change": own})[(own == "stayed") | (found.scores >= least)]
        for found, own in zip(scenes, np.split(changes, ends), strict=True)
    ]


def is_results_file(given: Look) -> bool:
    """Whether one side of a comparison names stored results, rather than imagery."""
    return isinstance(given, str | PathLike) and Path(given).suffix.lower() in formats.FORMATS


def _scenes(given: Look, detector: Callable[[], Detector], least_score: float) -> list[Detections]:
    if not isinstance(given, str | PathLike):
        scenes = [given] if isinstance(given, Detections) else list(given)
    elif is_results_file(given):
        scenes = load(given)
        if not formats.is_layer(Path(given)) and scenes:
            log.warning(f"{given}: a CSV lists no scene that had no aircraft, so any such ground counts as not seen")
    else:
        scenes = list(detector().detect_all(acquisitions(given), min_score=least_score))
        if len(times := {found.scene.acquired[:10] for found in scenes if found.scene.acquired}) > 1:
            raise PlanformError(f"{given}: holds {len(times)} dates; name the files of one")

    advice = "use a .gpkg, .geojson or .parquet as Planform wrote it"
    if not scenes:
        raise PlanformError(f"one of the results names no scene, so the ground that it covers is unknown; {advice}")
    for found in scenes:
        if not found.scene.georeference:
            raise PlanformError(f"{found.source}: has no georeference, so it cannot be laid over another date")
        if found.scene.seen_is_lost:
            raise PlanformError(f"{found.source}: was searched in part, and a CSV does not say which part; {advice}")
    return scenes


def compare(
    before: Look, after: Look, *, model: StrPath = "overhead", min_score: float = DEFAULT_SCORE, device: str = "cpu"
) -> Changes:
    """Say which aircraft stayed, left and arrived between two dates of one place.

    An aircraft has stayed if one of its size and heading is in its place, even as a doubtful detection.

    Args:
        before: A georeferenced scene, a delivery, a results file, or the `Detections` of one or more scenes.
        after: The same, of a later date.
        model: What searches a side that is imagery: overhead, a model file or a run folder.
        min_score: The least score that counts as found.
        device: cpu, cuda or cuda:N.
    """
    detector = cache(lambda: Detector(model, device))
    earlier_scenes = _scenes(before, detector, min_score * DOUBTFUL_SHARE)
    later_scenes = _scenes(after, detector, min_score * DOUBTFUL_SHARE)
    earlier = _Aircraft.of(earlier_scenes)
    later = _Aircraft.of(later_scenes)

    pairs = _alike_pairs(earlier, later)
    offset = _common_offset(pairs.moves)
    earlier_stayed, later_stayed = _stayed(earlier, later, pairs, offset, min_score)
    shift = np.zeros(2) if offset is None else offset
    return Changes(
        _with_changes(earlier_scenes, earlier_stayed, _in_view(earlier, shift, later_scenes), "left", min_score),
        _with_changes(later_scenes, later_stayed, _in_view(later, -shift, earlier_scenes), "arrived", min_score),
        None if offset is None else (float(shift[0]), float(shift[1])),
        [Path(given) for given in (before, after) if isinstance(given, str | PathLike) and is_results_file(given)],
    )
