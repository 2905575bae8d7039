"""Polygons from GeoJSON, GeoPackage, Shapefile and FlatGeobuf files."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyproj
import shapely

from planform.arrays import Array
from planform.errors import PlanformError, first_line
from planform.files import read_json
from planform.imagery.ground import LONLAT, reproject

# GDAL picks a driver by content, and some drivers fetch URLs, so only these reach it.
_BINARY_STARTS = (b"SQLite format 3\0", b"\0\0\x27\x0a", b"fgb\x03")


class Features(NamedTuple):
    shapes: Array
    properties: list[dict[str, Any]]
    crs: str | None  # None for pixels, or where the file does not say.
    metadata: Any  # What Planform stored beside its own results.


def _map_crs(name: str | None) -> str | None:
    return name if name and not pyproj.CRS(name).is_engineering else None


def _read_geojson(path: Path) -> Features:
    """Not through GDAL, which would follow a `crs` that links to a URL."""
    document = read_json(path)
    features = document.get("features", [document if "geometry" in document else {"geometry": document}])
    shapes = shapely.from_geojson([json.dumps(f["geometry"]) if f["geometry"] else None for f in features])
    name = (document.get("crs") or {"properties": {"name": LONLAT}})["properties"]["name"]
    crs = _map_crs(name)
    if not document.get("crs") and np.abs(shapely.get_coordinates(shapes)[:, 1]).max(initial=0) > 90:
        raise PlanformError(f"{path}: names no CRS, and its coordinates are not longitude and latitude")
    return Features(shapes, [feature.get("properties") or {} for feature in features], crs, document.get("planform"))


def _read_layer(path: Path) -> Features:
    import pyogrio

    layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
    if len(layers) != 1:
        raise PlanformError(f"{path}: has {len(layers)} layers with shapes; save the one you mean to a file of its own")
    meta, _, geometry, columns = pyogrio.raw.read(path, layer=layers[0], force_2d=True)
    rows = [dict(zip(meta["fields"], row, strict=True)) for row in zip(*(c.tolist() for c in columns), strict=True)]
    stored = (pyogrio.read_info(path, layer=layers[0])["layer_metadata"] or {}).get("planform")
    crs = _map_crs(meta["crs"])
    return Features(
        shapely.from_wkb(geometry), rows or [dict[str, Any]()] * len(geometry), crs, stored and json.loads(stored)
    )


def read_features(path: Path) -> Features:
    try:
        with path.open("rb") as file:
            binary = file.read(16).startswith(_BINARY_STARTS)
        return _read_layer(path.resolve()) if binary else _read_geojson(path)
    except (OSError, RuntimeError, KeyError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
        raise PlanformError(f"{path}: not a readable vector file: {first_line(error)}") from None


def polygons_in_lonlat(path: Path) -> Array:
    shapes, _, crs, _ = read_features(path)
    if crs is None:
        raise PlanformError(f"{path}: has no CRS")
    shapes = shapes[shapely.get_dimensions(shapes) == 2]
    return np.asarray(shapely.transform(shapes, lambda points: reproject(points, crs, LONLAT)))
