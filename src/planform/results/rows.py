"""From stored rows back to `Detections`. Measures are worked out again from the boxes."""

import codecs
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import shapely
from shapely.errors import ShapelyError

from planform.aircraft.kinds import PLANE
from planform.arrays import Array, Floats
from planform.detections import Detections
from planform.errors import PlanformError
from planform.geometry.boxes import Knows, transform_points
from planform.imagery.archives import place_of
from planform.imagery.scene import SceneInfo, Tile
from planform.imagery.sources import Acquisition, is_url
from planform.outputs.spreadsheet import SEARCHED_FIELD
from planform.outputs.table import CORNER_FIELDS, DERIVED_FIELDS, SCENE_FIELD, SCORE_COLUMNS, TEXT_COLUMNS, column_of

# What reading a damaged file may raise.
DAMAGE = (OSError, RuntimeError, LookupError, TypeError, ValueError, AttributeError, BadZipFile, ShapelyError)

_MOST_PIXELS = 1e9

Row = Mapping[str, Any]


class Shapes(NamedTuple):
    """A layer's shapes, one for each row."""

    shapes: Array
    crs: str | None


class _Aircraft(NamedTuple):
    scene: int | None  # Its index.
    corners: Floats  # [4, 2]; NaN for a polygon that was drawn in a GIS.
    knows: Knows | None
    score: float
    row: Row


def located(source: str, results_file: Path) -> str:
    """A picture is looked for from here, and then from beside the results."""
    if is_url(source):
        return source
    names = [source]
    if "\\x" in source:  # A name that was not UTF-8.
        with suppress(ValueError):
            names.append(os.fsdecode(codecs.escape_decode(source.encode())[0]))
    options = [
        option
        for name in map(Path, names)
        for option in (name, results_file.parent / name, results_file.parent / name.name)
    ]
    existing = (name for name in map(str, options) if os.path.isfile(place_of(name).file))  # noqa: PTH113  It never raises.
    return next(existing, source)


def _imagery(scene: SceneInfo, results_file: Path) -> str | Acquisition:
    if scene.tiles:
        return Acquisition(scene, tuple(located(tile.source, results_file) for tile in scene.tiles))
    return located(scene.source, results_file)


def scene_number(row: Row) -> int | None:
    """A row's `scene` field, if it holds a number."""
    try:
        return int(float(row[SCENE_FIELD]))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


class _Place(NamedTuple):
    scene: int | None
    tile: Tile | None = None  # Whose pixels a row's corners are in, if not the scene's.


class _SceneIndex:
    """Finds a row's scene by its number, or by its name where the number is missing or does not agree."""

    def __init__(self, scenes: Mapping[int, SceneInfo]) -> None:
        self._by_number: dict[tuple[int, str], _Place] = {}
        for index, (number, scene) in enumerate(scenes.items()):
            self._by_number[number, scene.source] = _Place(index)
            self._by_number |= {(number, tile.source): _Place(index, tile) for tile in scene.tiles or ()}
        self._by_name = {source: place for (_, source), place in reversed(self._by_number.items())}

    def of(self, row: Row) -> _Place:
        source = str(row.get("source"))
        return self._by_number.get((scene_number(row) or 0, source)) or self._by_name.get(source, _Place(None))


def _parsed(row: Row, scenes: _SceneIndex, has_shape: bool) -> _Aircraft:
    corners = np.array([row.get(name) for name in CORNER_FIELDS], float).reshape(4, 2)
    score = 1.0 if row.get("score") is None else float(row["score"])
    knows = Knows[str(row["knows"]).upper()] if row.get("knows") else None
    scene, tile = scenes.of(row)
    aircraft = _Aircraft(scene, transform_points(corners, tile.matrix) if tile else corners, knows, score, row)
    complete = aircraft.scene is not None and knows is not None and (np.abs(corners) < _MOST_PIXELS).all()
    if not np.isfinite(score) or not (complete or has_shape):
        raise ValueError("its source, score or corners are missing")
    return aircraft if complete else aircraft._replace(corners=np.full((4, 2), np.nan))


def _as_drawn(one: _Aircraft, shape: Any, crs: str | None, scenes: Sequence[SceneInfo]) -> list[_Aircraft]:
    """A polygon that was added or changed. It belongs to the scene that it lies on."""
    from planform.imagery.vectors import in_pixels
    from planform.results import edits

    if shapely.get_dimensions(shape) != 2:
        raise ValueError(f"an aircraft is a polygon, not a {shape.geom_type}")
    under = edits.scenes_under(shape, crs, scenes)
    if one.scene is not None and (one.scene in under or crs is None):
        under = [one.scene]
    if len(under) > 1:
        raise ValueError(f"it lies on several scenes; set its source to one of them, such as {scenes[under[0]].source}")
    scene = scenes[under[0]]
    boxes = edits.boxes_of(in_pixels(shape, crs, scene), one.corners, one.knows, scene)
    if not all(np.isfinite(corners).all() for corners, _ in boxes):
        raise ValueError("it lies far outside every scene")
    row = {**one.row, "size_class": None}  # That was for the box as it was.
    return [_Aircraft(under[0], corners, knows, one.score, row) for corners, knows in boxes]


def _edited(aircraft: Sequence[_Aircraft], layer: Shapes, scenes: Sequence[SceneInfo]) -> set[int]:
    """The rows whose shapes are not the boxes that their fields give."""
    from planform.imagery.vectors import in_pixels
    from planform.results import edits

    members = defaultdict(list)
    for index in np.flatnonzero(shapely.is_geometry(layer.shapes) & ~shapely.is_empty(layer.shapes)).tolist():
        members[aircraft[index].scene].append(index)
    edited = set(members.pop(None, []))
    for scene, rows in members.items():
        assert scene is not None
        shapes = in_pixels(layer.shapes[rows], layer.crs, scenes[scene])
        same = edits.unmoved(shapes, np.array([aircraft[index].corners for index in rows]), scenes[scene])
        edited.update(np.array(rows)[~same].tolist())
    return edited


def _named_columns(rows: Sequence[Row]) -> dict[str, Array]:
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row if name not in DERIVED_FIELDS):
        values = [row.get(name) for row in rows]
        if name in TEXT_COLUMNS:
            values = [value if value is None else str(value) for value in values]
        columns[name] = np.array(values, float) if name in SCORE_COLUMNS else column_of(values)
    columns.pop(SEARCHED_FIELD, None)
    return columns


def detections_from(
    path: Path,
    scenes: Sequence[SceneInfo] | Mapping[int, SceneInfo],
    places: Sequence[str],
    rows: Sequence[Row],
    layer: Shapes | None = None,
) -> list[Detections]:
    """One value for each scene, which are numbered from 1 unless a mapping says. `places` names each row's place."""
    numbered = scenes if isinstance(scenes, Mapping) else dict(enumerate(scenes, 1))
    scene_index = _SceneIndex(numbered)
    infos = list(numbered.values())
    aircraft: list[_Aircraft] = []
    index = 0
    try:
        for index, row in enumerate(rows):
            shape = layer.shapes[index] if layer else None
            aircraft.append(_parsed(row, scene_index, has_shape=shape is not None and not shape.is_empty))
        if layer:
            drawn = {}
            for index in sorted(_edited(aircraft, layer, infos)):
                drawn[index] = _as_drawn(aircraft[index], layer.shapes[index], layer.crs, infos)
            aircraft = [one for index, stored in enumerate(aircraft) for one in drawn.get(index, [stored])]
    except (KeyError, TypeError, ValueError) as error:
        raise PlanformError(f"{places[index]}: not a row of Planform's results: {error}") from None

    columns = _named_columns([one.row for one in aircraft])
    corners = np.array([one.corners for one in aircraft]).reshape(-1, 4, 2)
    scores = np.array([one.score for one in aircraft], float)
    labels = np.array([PLANE if one.row.get("label") in (None, "") else str(one.row["label"]) for one in aircraft], str)
    knows = np.array([one.knows for one in aircraft], np.uint8)
    members = defaultdict(list)
    for index, one in enumerate(aircraft):
        members[one.scene].append(index)

    results = []
    for index, scene in enumerate(infos):
        own = np.array(members[index], int)
        own_columns = {name: values[own] for name, values in columns.items()}
        imagery = _imagery(scene, path)
        results.append(Detections(scene, corners[own], scores[own], labels[own], knows[own], imagery, own_columns))
    return results
