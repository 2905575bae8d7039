"""A GeoTIFF with polygons in a vector file: rectangles, outlines, or RarePlanes' diamonds."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from planform.aircraft.kinds import PLANE
from planform.arrays import Floats
from planform.datasets.dota import parse_knows
from planform.datasets.folder import Folder, Label
from planform.datasets.sample import Dataset
from planform.datasets.shapes import are_diamonds, outline_label
from planform.imagery.opening import open_scene
from planform.imagery.scene import SceneInfo
from planform.imagery.vectors import in_pixels, read_features

_CLASS_COLUMNS = ("label", "class", "class_name", "category", "role", "name")
_CLASS_WORD = re.compile("class|label|categ|type|kind|role|model|name")
_NO_CLASS = re.compile(
    r"(f|object|loc|cat|image|feature)?_?id|difficult|truncated|score|conf\w*|source|\w*(date|time|area|length|span|file)\w*"
)


def _class_column(rows: Sequence[dict[str, Any]]) -> str | None:
    """None if all are planes. A column that could be the class, under a name that does not say so, is a problem."""
    values = {
        column: {str(row[column]) for row in rows if row.get(column) not in (None, "")}
        for row in rows[:1]
        for column in row
    }
    if column := next((column for column in _CLASS_COLUMNS if values.get(column)), None):
        return column
    varied = [column for column, own in values.items() if len(own) > 1 and not _NO_CLASS.fullmatch(column)]
    if len(likely := [column for column in varied if _CLASS_WORD.search(column)]) == 1:
        return likely[0]
    if unclear := likely or [column for column in varied if len(values[column]) <= len(rows) / 2]:
        raise ValueError(f"its classes may be in {' or '.join(unclear[:4])}; copy them to a column called label")
    return None


def _label(rings: list[Floats], row: dict[str, Any], name: str, to_square: Floats, diamonds: bool) -> Label:
    """Angles mean something only where pixels are square on the ground, which `to_square` makes them."""
    if len(rings) == 1 and len(rings[0]) == 4 and row.get("knows"):
        label = Label(rings[0].ravel().tolist(), name, parse_knows(row["knows"]))
    else:
        label = outline_label(
            [ring @ to_square for ring in rings], name, diamonds or {"wingspan", "length"} <= row.keys()
        )
        label = label._replace(corners=(np.reshape(label.corners, (4, 2)) @ np.linalg.inv(to_square)).ravel().tolist())
    return label._replace(difficult=bool(row.get("difficult") or row.get("truncated")))


def _rings(outline: Any) -> list[Floats]:
    if shapely.get_dimensions(outline) != 2:
        raise ValueError(f"expected a polygon, found a {outline.geom_type}")
    return [shapely.get_coordinates(part.exterior)[:-1] for part in shapely.get_parts(outline)]


def _in_pixels(shapes: Any, crs: str | None, info: SceneInfo) -> Any:
    if bool(crs) != bool(info.georeference):
        raise ValueError(f"only one of the labels and {Path(info.source).name} is georeferenced")
    return in_pixels(shapes, crs, info)


def _read_file(folder: Folder, file: Path) -> None:
    shapes, properties, crs, _ = read_features(file)
    rows = [{key.lower(): value for key, value in row.items()} for row in properties]
    column = _class_column(rows)
    placed = np.zeros(len(shapes), bool)
    own = folder.has_picture(file)
    for picture in [folder.picture_for(file)] if own else folder.pictures:
        with open_scene(picture) as scene:
            info, to_square = scene.info, np.linalg.inv(scene.to_source[:, :2]).T
        outlines = _in_pixels(shapes, crs, info)
        rings = {}
        for index in np.flatnonzero(shapely.intersects(outlines, shapely.box(0, 0, info.width, info.height))):
            placed[index] = True
            with folder.reading(file, f" feature {index + 1}"):
                rings[index] = _rings(outlines[index])
        diamonds = are_diamonds([parts[0] @ to_square for parts in rings.values()])
        labels = []
        for index, parts in rings.items():
            with folder.reading(file, f" feature {index + 1}"):
                name = rows[index].get(column or "")
                labels.append(
                    _label(parts, rows[index], PLANE if name in (None, "") else str(name), to_square, diamonds)
                )
        if labels or own:
            folder.add(picture, labels)
    if len(shapes) and not placed.any():
        raise ValueError("none of its shapes lies on a picture; check its CRS")


def read_vectors(folder: Folder, files: Sequence[Path]) -> Dataset:
    """A file named after a picture labels that one; any other labels every picture that it reaches."""
    for file in [file for file in files if folder.has_picture(file)] or files:
        with folder.reading(file):
            _read_file(folder, file)
    return folder.finish("geotiff")
