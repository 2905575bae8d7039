"""A GeoTIFF with polygons in GeoJSON or a GeoPackage: rectangles, outlines, or RarePlanes' diamonds."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from planform.arrays import Floats
from planform.datasets.dota import parse_knows
from planform.datasets.folder import Folder, Label
from planform.datasets.sample import Dataset
from planform.geometry.boxes import Knows, is_upright
from planform.geometry.outlines import box_along, box_of_outline
from planform.imagery.opening import open_scene
from planform.imagery.scene import SceneInfo
from planform.imagery.vectors import in_pixels, read_features

_CLASS_COLUMNS = ("label", "class", "class_name", "category", "role", "name")


def _is_diamond(ring: Floats, properties: dict[str, Any]) -> bool:
    """Nose, wing tip, tail, wing tip: the diagonals are square to each other, and the wings are off centre."""
    if len(ring) != 4:
        return False
    fuselage, wings = ring[0] - ring[2], ring[1] - ring[3]
    length, span = np.linalg.norm(fuselage), np.linalg.norm(wings)
    off_centre = (ring[0] + ring[2] - ring[1] - ring[3]) / 2
    kite = abs(off_centre @ fuselage) > 0.06 * length**2 and abs(off_centre @ wings) < 0.04 * span**2
    return {"wingspan", "length"} <= properties.keys() or bool(kite and abs(fuselage @ wings) < 0.1 * length * span)


def _label(rings: list[Floats], properties: dict[str, Any], to_square: Floats) -> Label:
    """Angles mean something only where pixels are square on the ground, which `to_square` makes them."""
    name = next(
        (str(properties[column]) for column in _CLASS_COLUMNS if properties.get(column) not in (None, "")), "plane"
    )
    square, corners, knows = [ring @ to_square for ring in rings], rings[0], Knows.RECTANGLE
    if len(rings) > 1 or len(corners) != 4:
        corners = box_of_outline(square) @ np.linalg.inv(to_square)
    elif properties.get("knows"):
        knows = parse_knows(properties["knows"])
    elif _is_diamond(square[0], properties):
        x, y = square[0][0] - square[0][2]
        corners, knows = box_along(square[0], np.degrees(np.arctan2(x, -y))) @ np.linalg.inv(to_square), Knows.NOSE
    elif is_upright(corners[None])[0]:
        knows = Knows.UPRIGHT
    return Label(
        corners.ravel().tolist(), name, knows, bool(properties.get("difficult") or properties.get("truncated"))
    )


def _in_pixels(shapes: Any, crs: str | None, info: SceneInfo) -> Any:
    if bool(crs) != bool(info.georeference):
        raise ValueError(f"only one of the labels and {Path(info.source).name} is georeferenced")
    return in_pixels(shapes, crs, info)


def read_vectors(folder: Folder) -> Dataset:
    """A file named after a picture labels that one; any other labels every picture that it reaches."""
    files = folder.with_suffix(".geojson", ".gpkg")
    for file in [file for file in files if folder.has_picture(file)] or files:
        with folder.reading(file):
            shapes, properties, crs, _ = read_features(file)
            placed, own = np.zeros(len(shapes), bool), folder.has_picture(file)
            for picture in [folder.picture_for(file)] if own else folder.pictures:
                with open_scene(picture) as scene:
                    info, to_square = scene.info, np.linalg.inv(scene.to_source[:, :2]).T
                outlines, labels = _in_pixels(shapes, crs, info), []
                for index in np.flatnonzero(shapely.intersects(outlines, shapely.box(0, 0, info.width, info.height))):
                    placed[index] = True
                    with folder.reading(file, f" feature {index + 1}"):
                        if shapely.get_dimensions(outlines[index]) != 2:
                            raise ValueError(f"expected a polygon, found a {outlines[index].geom_type}")
                        rings = [
                            shapely.get_coordinates(part.exterior)[:-1] for part in shapely.get_parts(outlines[index])
                        ]
                        labels.append(
                            _label(rings, {key.lower(): value for key, value in properties[index].items()}, to_square)
                        )
                if labels or own:
                    folder.add(picture, labels)
            if len(shapes) and not placed.any():
                raise ValueError("none of its shapes lies on a picture; check its CRS")
    return folder.finish("geotiff")
