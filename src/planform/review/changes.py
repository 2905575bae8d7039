"""Which aircraft stayed, left and arrived between two looks at one place."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from planform.arrays import Flags, Floats, Ints
from planform.deliveries.api import acquisitions
from planform.deliveries.listing import is_imagery_alone
from planform.detection.detector import DEFAULT_SCORE, Detector
from planform.detections import Detections
from planform.errors import PlanformError
from planform.files import StrPath, require_apart
from planform.imagery.area import AreaLike, seen_shape
from planform.imagery.ground import moved_by
from planform.outputs import formats
from planform.results.reviews import REVIEW_SUFFIXES, counted, read_review
from planform.results.storage import load, save
from planform.review.ground_views import ground_shape
from planform.review.page import Comparison, comparison_report
from planform.review.registration import offset_by_aircraft, offset_by_imagery
from planform.review.sightings import (
    Sightings,
    alike_pairs,
    each_once,
    smallest_surely_shown,
    split_by_scene,
    with_doubtful,
)
from planform.vendors.times import moment_of, parse_time

log = logging.getLogger(__name__)

CHANGES = ("stayed", "left", "arrived", "not seen")
_SEARCH_MARGIN_M = 20
_UNKNOWN_OFFSET_M = 8  # Allowed for where too few aircraft stayed to measure it.
_CLEAR_OF_THE_EDGE = 0.3  # In sizes: how far inside a scene an aircraft must be for it to have been found.
_USE_A_LAYER = "use a .gpkg, .geojson or .parquet as Planform wrote it"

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
    _pairs: list[Ints] = field(default_factory=list, repr=False)
    _min_score: float = DEFAULT_SCORE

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
            return f"the scenes' offset could not be measured, so up to {_UNKNOWN_OFFSET_M} m was allowed"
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
        comparison = Comparison(self.before, self.after, self._pairs, self.offset_m, self.offset_note, self._min_score)
        return comparison_report(comparison, Path(path))


def _paired(before: Sightings, after: Sightings, offset: Floats | None, min_score: float) -> tuple[Ints, Ints]:
    """For each date's aircraft, a number that it shares with its partner, or -1. The best fitting choose first."""
    shift = np.zeros(2) if offset is None else offset
    pairs = alike_pairs(before, after, float(np.hypot(*shift)) + _SEARCH_MARGIN_M)
    misfits = np.linalg.norm(pairs.moves - shift, axis=1)
    allowed = pairs.allowed + (_UNKNOWN_OFFSET_M if offset is None else 0)
    sure = np.maximum(before.scores[pairs.before], after.scores[pairs.after]) >= min_score
    order = np.argsort(misfits)

    earlier = np.full(len(before.scores), -1)
    later = np.full(len(after.scores), -1)
    for pair in order[(sure & (misfits < allowed))[order]]:
        if earlier[pairs.before[pair]] < 0 and later[pairs.after[pair]] < 0:
            earlier[pairs.before[pair]] = later[pairs.after[pair]] = pair
    return earlier, later


def _in_view(aircraft: Sightings, shift: Floats, scenes: list[Detections]) -> Flags:
    """Whether those scenes show enough of each aircraft's place, and sharply enough, to have found it there."""
    places = moved_by(aircraft.places, shift)
    sizes = aircraft.extents.max(1)
    seen = np.zeros(len(places), bool)
    for info in (found.scene for found in scenes):
        assert info.georeference is not None
        points = shapely.points(info.georeference.from_lonlat(places))
        searched = seen_shape(info)
        inside = np.flatnonzero(shapely.contains(searched, points) & (sizes >= smallest_surely_shown(info)))
        margins_m = shapely.distance(searched.boundary, points[inside]) * (info.gsd or 1)
        seen[inside] |= margins_m > _CLEAR_OF_THE_EDGE * sizes[inside]
    return seen


def _with_changes(
    scenes: list[Detections], pairs: Ints, in_view: Flags, word: str, least: float
) -> Iterator[tuple[Detections, Ints]]:
    """One date's scenes with the column `change`, and their pairs. A doubtful detection with no partner is left out."""
    changes = np.where(pairs >= 0, "stayed", np.where(in_view, word, "not seen"))
    for found, own, own_pairs in zip(
        scenes, split_by_scene(changes, scenes), split_by_scene(pairs, scenes), strict=True
    ):
        kept = (own_pairs >= 0) | counted(found, least)
        yield found.with_columns({"change": own})[kept], own_pairs[kept]


def is_results_file(given: Look) -> bool:
    """Whether something names stored results, rather than imagery."""
    if not isinstance(given, str | PathLike) or Path(given).suffix.lower() not in (*formats.FORMATS, *REVIEW_SUFFIXES):
        return False
    return Path(given).suffix.lower() != ".gpkg" or not is_imagery_alone(Path(given))


def stored_scenes(path: Path) -> list[Detections]:
    """The results in a file or a saved review, which must say what ground they cover."""
    if path.suffix.lower() in REVIEW_SUFFIXES:
        return read_review(path).corrected
    if not (scenes := load(path)):
        raise PlanformError(f"{path}: names no scene, so the ground that it covers is unknown; {_USE_A_LAYER}")
    if not formats.is_layer(path):
        log.warning(
            f"{path}: a CSV has neither the scenes with no aircraft, which count as not seen, nor weak candidates"
        )
    return scenes


def require_comparable(scenes: Sequence[Detections]) -> None:
    """Refuse scenes whose ground is not known."""
    for found in scenes:
        if not found.scene.georeference:
            raise PlanformError(f"{found.source}: has no georeference, so it cannot be laid over another date")
        if found.scene.seen_is_lost:
            raise PlanformError(
                f"{found.source}: was searched in part, and a CSV does not say which part; {_USE_A_LAYER}"
            )


def _side(given: Look, detector: Callable[[], Detector], min_score: float, aoi: AreaLike | None) -> list[Detections]:
    """One date's scenes, with their weak candidates, and with each aircraft once."""
    if not isinstance(given, str | PathLike):
        scenes = [given] if isinstance(given, Detections) else list(given)
    elif is_results_file(given):
        scenes = stored_scenes(Path(given))
    else:
        scenes = list(detector().detect_all(acquisitions(given), min_score=min_score, aoi=aoi))
    if not scenes:
        raise PlanformError("one side has no scene, so the ground that it covers is unknown")
    require_comparable(scenes)
    if len(days := sorted({found.scene.acquired[:10] for found in scenes if found.scene.acquired})) > 1:
        name = given if isinstance(given, str | PathLike) else "one side"
        raise PlanformError(
            f"{name}: holds {len(days)} dates, {days[0]} to {days[-1]}; planform timeline takes several"
        )
    return each_once(list(map(with_doubtful, scenes)))


def _warn_of_order(before: Sequence[Detections], after: Sequence[Detections]) -> None:
    first, second = (next(filter(None, (found.scene.acquired for found in side)), None) for side in (before, after))
    if first and second and parse_time(first) and parse_time(second) and moment_of(first) > moment_of(second):
        log.warning(f"the dates are in the wrong order, {first} before {second}, so left and arrived are swapped")


def _offset(before: list[Detections], after: list[Detections], min_score: float) -> Floats | None:
    first = before[0].scene
    assert first.georeference is not None
    [origin] = first.georeference.to_lonlat(np.array([[first.width, first.height]]) / 2)
    if not ground_shape(before, origin, with_cloud=True).intersects(ground_shape(after, origin, with_cloud=True)):
        log.warning(f"{before[0].source} and {after[0].source} do not overlap, so nothing can be compared")
        return None
    sure = [side.keep(side.scores >= min_score) for side in map(Sightings.of, (before, after))]
    return offset_by_aircraft(sure[0], sure[1], offset_by_imagery(before, after, origin))


def compare(
    before: Look,
    after: Look,
    *,
    aoi: AreaLike | None = None,
    model: StrPath = "overhead",
    min_score: float = DEFAULT_SCORE,
    device: str = "cpu",
) -> Changes:
    """Say which aircraft stayed, left and arrived between two dates of one place.

    An aircraft has stayed if one of its size, heading and type is in its place, even as a doubtful detection.

    Args:
        before: A georeferenced scene, a delivery, a results file, or the `Detections` of one or more scenes.
        after: The same, of a later date.
        aoi: Search imagery only here: a vector file, or west, south, east and north.
        model: What searches a side that is imagery: overhead, a model file or a run folder.
        min_score: The least score that counts as found.
        device: cpu, cuda or cuda:N.
    """
    if aoi is not None and any(is_results_file(one) or not isinstance(one, str | PathLike) for one in (before, after)):
        raise PlanformError("an area of interest goes with imagery, not with results")
    detector = cache(lambda: Detector(model, device))
    earlier_scenes = _side(before, detector, min_score, aoi)
    later_scenes = _side(after, detector, min_score, aoi)
    _warn_of_order(earlier_scenes, later_scenes)
    earlier = Sightings.of(earlier_scenes)
    later = Sightings.of(later_scenes)

    offset = _offset(earlier_scenes, later_scenes, min_score)
    earlier_pairs, later_pairs = _paired(earlier, later, offset, min_score)
    shift = np.zeros(2) if offset is None else offset
    changed = [
        *_with_changes(earlier_scenes, earlier_pairs, _in_view(earlier, shift, later_scenes), "left", min_score),
        *_with_changes(later_scenes, later_pairs, _in_view(later, -shift, earlier_scenes), "arrived", min_score),
    ]
    scenes = [found for found, _ in changed]
    return Changes(
        scenes[: len(earlier_scenes)],
        scenes[len(earlier_scenes) :],
        None if offset is None else (float(shift[0]), float(shift[1])),
        [Path(given) for given in (before, after) if isinstance(given, str | PathLike) and is_results_file(given)],
        [pairs for _, pairs in changed],
        min_score,
    )
