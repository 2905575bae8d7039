"""The aircraft of one date as they lie on the ground, and which of them could be those of another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import shapely

from planform.aircraft.kinds import PLANE
from planform.arrays import Array, Flags, Floats, Ints
from planform.detections import Detections
from planform.geometry.boxes import Knows, to_corners, turn_between
from planform.imagery.ground import east_and_north
from planform.imagery.scene import SceneInfo
from planform.results.reviews import counted

# Two detections may be one aircraft if they are as alike as this, with some pixels more in each.
_SIZE_RATIO = 1.15
_SIZE_SLACK_M = 1
_SIZE_SLACK_PX = 2
_MOST_TURN = 15
_MOST_SHIFT = 0.1  # Of its size,
_LEAST_SHIFT_M = 2.5  # or this.
_SHIFT_PX = 1.5
_BLURRED_PX = 20  # Below this a heading is rough, and a nose may be a tail.
_SURE_TYPE = 0.6
_SURE_ROLE = 0.9

_SURELY_SHOWN = 1.5  # Times a scene's smallest aircraft. Nearer to that, too many are missed.
_SMALLEST_PX_IF_UNRECORDED = 18


class Sightings(NamedTuple):
    """A row for each aircraft of some georeferenced scenes, in their order."""

    places: Floats  # Longitude and latitude.
    extents: Floats
    headings: Floats
    nosed: Flags
    scores: Floats
    gsds: Floats
    roles: Array  # These two are "" unless they are sure.
    types: Array
    possible_types: Array  # Of sets.

    @classmethod
    def of(cls, scenes: Sequence[Detections]) -> "Sightings":
        """All of theirs."""
        return cls(*map(np.concatenate, zip(*map(_columns, scenes), strict=True)))

    def keep(self, chosen: Any) -> "Sightings":
        """The rows that an index or flags choose."""
        return Sightings._make(column[chosen] for column in self)


def _columns(found: Detections) -> tuple[Array, ...]:
    assert found.ground is not None
    possible = [
        {first, *str(others).split("; ")} for first, others in zip(found.type, found.type_alternatives, strict=True)
    ]
    return (
        *found.ground,
        found.knows == Knows.NOSE,
        np.where(counted(found, np.inf), 1, found.scores),  # What a person accepted is sure.
        np.full(len(found), found.scene.gsd),
        np.where(found.role_score >= _SURE_ROLE, found.role, ""),
        np.where(found.type_score >= _SURE_TYPE, found.type, ""),
        np.array(possible, object),
    )


class Pairs(NamedTuple):
    """Aircraft of two dates that could be one."""

    before: Ints
    after: Ints
    moves: Floats  # From the first to the second, in metres east and north.
    allowed: Floats  # How far a move may be from the scenes' offset, in metres.


def _are_named_apart(first: Sightings, second: Sightings) -> Flags:
    def rule_out(own: Sightings, other: Sightings) -> Flags:
        return np.array([name not in names for name, names in zip(own.types, other.possible_types, strict=True)], bool)

    roles = (first.roles != "") & (second.roles != "") & (first.roles != second.roles)
    types = (first.types != "") & (second.types != "") & rule_out(first, second) & rule_out(second, first)
    return np.asarray(roles | types)


def alike_pairs(before: Sightings, after: Sightings, reach_m: float) -> Pairs:
    """Those within reach of each other that have one size, heading and type."""
    origin = np.concatenate([before.places, after.places, [[0, 0]]])[0]
    points = [shapely.points(east_and_north(origin, side.places)) for side in (before, after)]
    rows, columns = shapely.STRtree(points[1]).query(points[0], "dwithin", reach_m)
    first, second = before.keep(rows), after.keep(columns)
    gsd = np.maximum(first.gsds, second.gsds)
    size = first.extents.max(1)

    small, large = np.sort([np.sort(first.extents), np.sort(second.extents)], 0)
    same_size = (large < small * _SIZE_RATIO + np.maximum(_SIZE_SLACK_M, _SIZE_SLACK_PX * gsd)[:, None]).all(1)
    blurred = size < _BLURRED_PX * gsd
    turns = turn_between(first.headings, second.headings, np.where(first.nosed & second.nosed & ~blurred, 360, 90))
    alike = same_size & (np.abs(turns) < _MOST_TURN * (1 + blurred))
    alike[alike] &= blurred[alike] | ~_are_named_apart(first.keep(alike), second.keep(alike))

    allowed = np.maximum(np.maximum(_MOST_SHIFT * size, _LEAST_SHIFT_M), _SHIFT_PX * gsd)
    moves = east_and_north(first.places[alike], second.places[alike])
    return Pairs(rows[alike], columns[alike], moves, allowed[alike])


def smallest_surely_shown(scene: SceneInfo) -> float:
    """In metres: a smaller aircraft may be missing from a scene's results and still have been there."""
    return _SURELY_SHOWN * (scene.smallest_m or _SMALLEST_PX_IF_UNRECORDED * (scene.gsd or 0))


def with_doubtful(found: Detections) -> Detections:
    """With the candidates that its scene keeps beside the results, as rows of their own."""
    if not found.scene.doubtful:
        return found
    rows = np.array(found.scene.doubtful, float)
    corners = to_corners(rows[:, :5])

    def padded(values: Array) -> Array:
        unknown = np.nan if values.dtype.kind == "f" else "" if all(isinstance(one, str) for one in values) else None
        return np.concatenate([values, np.full(len(rows), unknown, float if values.dtype.kind == "f" else object)])

    return Detections(
        replace(found.scene, doubtful=None),
        np.concatenate([found.corners, corners]),
        np.concatenate([found.scores, rows[:, 5]]),
        np.concatenate([found.labels, np.full(len(rows), PLANE)]),
        np.concatenate([found.knows, rows[:, 6].astype(np.uint8)]),
        found.imagery,
        {name: padded(values) for name, values in found.columns.items()},
    )


def split_by_scene(values: Array, scenes: Sequence[Detections]) -> list[Array]:
    """A value for each row of their `Sightings`, as an array for each scene."""
    return np.split(values, np.cumsum([len(found) for found in scenes])[:-1])


def each_once(scenes: Sequence[Detections]) -> list[Detections]:
    """Scenes of one time, with an aircraft that two of them show kept only where its score is higher."""
    if len(scenes) < 2:
        return list(scenes)
    all_ = Sightings.of(scenes)
    owners = np.repeat(np.arange(len(scenes)), [len(found) for found in scenes])
    origin = np.concatenate([all_.places, [[0, 0]]])[0]
    points = shapely.points(east_and_north(origin, all_.places))
    # However they were measured, since a tile's edge may cut one short.
    rows, others = shapely.STRtree(points).query(points, "dwithin", 3 * _MOST_SHIFT * all_.extents.max(1))
    ranks = np.argsort(np.argsort(-all_.scores, kind="stable"))
    repeats = rows[(owners[rows] != owners[others]) & (ranks[rows] > ranks[others])]
    kept = split_by_scene(~np.isin(np.arange(len(owners)), repeats), scenes)
    return [found[np.flatnonzero(own)] for found, own in zip(scenes, kept, strict=True)]
