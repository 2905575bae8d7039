"""What every output takes: for each scene, its description and a row of named columns for each aircraft."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from planform.arrays import Array, Floats
from planform.imagery.scene import SceneInfo, Tile
from planform.vendors.times import moment_of

FORMAT = 2
CORNER_FIELDS = [f"{axis}{corner}" for corner in range(1, 5) for axis in "xy"]
TIME_FIELD = "acquired"
SCENE_FIELD = "scene"  # Which scene of its file a row belongs to, counted from 1. Scenes may share a name.
LABEL_SCORE = "label_score"
SIZE_FIELDS = ("length_px", "wingspan_px", "length_m", "wingspan_m")
# The fields that come from the box and the scene, so that no named column can have their names.
DERIVED_FIELDS = frozenset(
    {"source", SCENE_FIELD, "label", "score", "knows", "heading_deg", "heading_from", "lon", "lat", TIME_FIELD}
    | {"gsd_m", "smallest_m", *SIZE_FIELDS, *CORNER_FIELDS}
)
SCORE_COLUMNS = (LABEL_SCORE, "role_score", "type_score")
TEXT_COLUMNS = ("role", "type", "type_alternatives", "size_class", "zone")
OWN_FIELDS = DERIVED_FIELDS | {*SCORE_COLUMNS, *TEXT_COLUMNS}  # Any other is the user's.
# Those that a form or a balloon shows.
FIELD_TITLES = {
    "change": "Change",
    "label": "Label",
    "role": "Role",
    "type": "Likely type",
    "type_alternatives": "Or else",
    "length_m": "Length, m",
    "wingspan_m": "Wingspan, m",
    "heading_deg": "Heading, °",
    "size_class": "Size class",
    "score": "Chance of an aircraft",
    "role_score": "Chance of the role",
    "type_score": "Chance of the type",
    "zone": "Zone",
    "acquired": "Acquired",
    "source": "Source",
}

Columns = dict[str, Array]  # What is unknown is NaN among floats, and "" or None among other values.


class Table(NamedTuple):
    """One scene's aircraft."""

    scene: SceneInfo
    corners: Floats  # [N, 4, 2]
    columns: Columns


def joined_columns(tables: Sequence[Table]) -> Columns:
    """The columns of all the scenes, and the scene's number. A scene that lacks a column has unknowns in it."""
    examples = {name: column for table in tables for name, column in table.columns.items()}
    joined = {}
    for name, example in examples.items():
        unknown = np.nan if example.dtype.kind == "f" else None
        parts = [
            table.columns[name] if name in table.columns else np.full(len(table.corners), unknown) for table in tables
        ]
        alike = all(part.dtype == example.dtype for part in parts)
        joined[name] = np.concatenate(parts, dtype=None if alike else object)
    joined[SCENE_FIELD] = np.repeat(np.arange(len(tables)) + 1, [len(table.corners) for table in tables])
    return joined


def plain_values(column: Array) -> list[Any]:
    """Python's own values, with None for what is unknown."""
    if column.dtype.kind == "f":
        return np.where(np.isfinite(column), column, None).tolist()  # type: ignore[no-any-return,call-overload]
    return [_plain(value) for value in column.tolist()]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value == "" or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value if isinstance(value, str | int | float | list | dict) else str(value)


def typed_values(column: Array) -> tuple[type, list[Any]]:
    """The one type that suits a column, for formats that need one, and its values as that type or None."""
    values = plain_values(column)
    if column.dtype.kind in "fi":
        return float if column.dtype.kind == "f" else int, values
    kinds = set(map(type, values)) - {type(None)}
    for kind, fitting in ((str, {str}), (bool, {bool}), (int, {int}), (float, {int, float})):
        if kinds <= fitting:
            return kind, values
    return str, [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]


def moments(column: Array) -> Array:
    """Times as UTC, for formats that have a type for them. A date alone is its midnight."""

    def moment(time: str | None) -> np.datetime64:
        with suppress(ValueError):
            return np.datetime64(moment_of(time or "").replace(tzinfo=None), "ms")
        return np.datetime64("NaT", "ms")

    distinct = {time: moment(time) for time in set(column.tolist())}
    return np.array([distinct[time] for time in column.tolist()], "datetime64[ms]")


def column_of(values: Sequence[Any]) -> Array:
    """The inverse of `plain_values`."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({float}, {int, float}):
        return np.array(values, float)
    if kinds in ({int}, {bool}) and None not in values:
        return np.array(values)
    unknown = "" if kinds <= {str} else None
    return np.fromiter((unknown if value is None else value for value in values), object, len(values))


def rows_of(columns: Columns) -> list[dict[str, Any]]:
    """A dict of plain values for each aircraft."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*map(plain_values, columns.values()), strict=True)]


def with_free_names(columns: Columns, reserved: Sequence[str]) -> Columns:
    """A column whose name a format keeps for itself, or that differs from another only in case, gains a `_`."""
    taken = set(reserved)
    renamed = {}
    for name, column in columns.items():
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        renamed[name] = column
    return renamed


def describe_scenes(scenes: Sequence[SceneInfo]) -> dict[str, Any]:
    """Stored with results, so that an empty scene is known to have been searched, and where."""
    return {"format": FORMAT, "scenes": [asdict(scene) for scene in scenes]}


def scenes_from(description: Mapping[str, Any]) -> list[SceneInfo]:
    """The inverse of `describe_scenes`, for any format that has been released."""
    if description["format"] > FORMAT:
        raise ValueError(f"its format, {description['format']}, needs a newer Planform")
    return [_scene_from(stored) for stored in description["scenes"]]


def _scene_from(stored: dict[str, Any]) -> SceneInfo:
    scene = replace(SceneInfo(**stored), bands=stored["bands"] and tuple(stored["bands"]))
    sound = isinstance(scene.source, str) and scene.width > 0 and scene.height > 0 and (scene.gsd or 1) > 0
    sound = sound and scene.scale_correction > 0 and (scene.smallest_m or 1) > 0
    if not sound or not isinstance(scene.acquired or "", str):
        raise ValueError("a scene's name, size or time is damaged")
    if scene.doubtful and not np.isfinite(np.array(scene.doubtful, float).reshape(len(scene.doubtful), 7)).all():
        raise ValueError("a scene's doubtful candidates are damaged")
    if scene.tiles:
        tiles = [Tile(str(name), int(width), int(height), tuple(six)) for name, width, height, six in scene.tiles]
        if not all(abs(np.linalg.det(tile.matrix[:, :2])) > 0 for tile in tiles):
            raise ValueError("a scene's tiles are damaged")
        scene = replace(scene, tiles=tuple(tiles))
    for polygon in [*(scene.seen or ()), *(scene.cloud or ())]:
        if not polygon or any(np.array(ring, float).shape[1:] != (2,) or len(ring) < 4 for ring in polygon):
            raise ValueError("a scene's searched area is damaged")
    if not stored["georeference"]:
        return scene

    from planform.imagery.ground import Georeference

    georeference = Georeference(**stored["georeference"])
    if not np.isfinite(georeference.to_lonlat(np.array([[scene.width, scene.height]]) / 2)).all():
        raise ValueError("a scene's georeference is damaged")
    return replace(scene, georeference=georeference)
