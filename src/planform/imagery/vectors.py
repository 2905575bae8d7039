"""Polygons from GeoJSON, GeoPackage, Shapefile, FlatGeobuf and KML files."""

import json
import math
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyproj
import shapely

from planform.arrays import Array
from planform.errors import PlanformError, first_line
from planform.files import StrPath, as_text, file_and_layer, read_json
from planform.imagery.ground import LONLAT, reproject
from planform.imagery.kml import read_placemarks
from planform.imagery.scene import SceneInfo
from planform.marks import DESCRIPTION_KEY, RESULTS_LAYER

# GDAL picks a driver by content, and some drivers fetch URLs, so only these reach it.
_BINARY_STARTS = (b"SQLite format 3\0", b"\0\0\x27\x0a", b"fgb\x03")
_UNREADABLE = (
    zipfile.BadZipFile,
    OSError,
    RuntimeError,
    KeyError,
    TypeError,
    ValueError,
    AttributeError,
    shapely.errors.ShapelyError,
)


class Features(NamedTuple):
    """One layer of a vector file."""

    shapes: Array
    properties: list[dict[str, Any]]
    crs: str | None  # None for pixels, or where the file does not say.
    metadata: Any  # What Planform stored beside its own results.


def map_crs(name: str | None) -> str | None:
    """The CRS, unless it is one of pixels."""
    return name if name and not pyproj.CRS(name).is_engineering else None


def _read_geojson(path: Path) -> Features:
    """Not through GDAL, which would follow a `crs` that links to a URL."""
    document = read_json(path)
    features = document.get("features", [document if "geometry" in document else {"geometry": document}])
    shapes = shapely.from_geojson([json.dumps(f["geometry"]) if f["geometry"] else None for f in features])
    name = (document.get("crs") or {"properties": {"name": LONLAT}})["properties"]["name"]
    crs = map_crs(name)
    if not document.get("crs") and np.abs(shapely.get_coordinates(shapes)[:, 1]).max(initial=0) > 90:
        raise PlanformError(f"{path}: names no CRS, and its coordinates are not longitude and latitude")
    return Features(
        shapes, [feature.get("properties") or {} for feature in features], crs, document.get(DESCRIPTION_KEY)
    )


def _readable(path: Path) -> Path | bytes:
    """GDAL takes only names that are UTF-8."""
    real = path.resolve()
    return real if as_text(str(real)) == str(real) else real.read_bytes()


def _layer_descriptions(path: Path) -> dict[str, str | None]:
    """Each layer with shapes, and what Planform stored with it if it is Planform's."""
    import pyogrio

    file = _readable(path)
    names = [name for name, geometry in pyogrio.list_layers(file) if geometry]
    return {name: (pyogrio.read_info(file, layer=name)["layer_metadata"] or {}).get(DESCRIPTION_KEY) for name in names}


def _values(column: Array, declared: str) -> list[Any]:
    """Whole numbers and flags come as floats if any is missing."""
    if column.dtype.kind != "f":
        return list(column.tolist())
    convert = bool if declared == "bool" else int if "int" in declared else float
    return [None if math.isnan(value) else convert(value) for value in column.tolist()]


def _read_layer(path: Path, results: bool, layer: str | None) -> Features:
    import pyogrio

    descriptions = _layer_descriptions(path)
    layers = [name for name, stored in descriptions.items() if bool(stored) == results] or list(descriptions)
    if results and RESULTS_LAYER in layers:
        layers = [RESULTS_LAYER]
    if layer is not None:
        layers = [name for name in descriptions if name.casefold() == layer.casefold()]
    if len(layers) != 1:
        which = f"no layer '{layer}'" if layer else f"{len(layers)} layers with shapes"
        raise PlanformError(f"{path}: has {which}; name one as FILE:LAYER, from {', '.join(descriptions) or 'none'}")

    meta, _, geometry, columns = pyogrio.raw.read(
        _readable(path), layer=layers[0], force_2d=True, datetime_as_string=True
    )
    values = [_values(column, str(declared)) for column, declared in zip(columns, meta["dtypes"], strict=True)]
    rows = [dict(zip(meta["fields"], row, strict=True)) for row in zip(*values, strict=True)]
    stored = descriptions[layers[0]]
    return Features(
        shapely.from_wkb(geometry),
        rows or [dict[str, Any]()] * len(geometry),
        map_crs(meta["crs"]),
        stored and json.loads(stored),
    )


def read_features(path: Path, results: bool = False, layer: str | None = None) -> Features:
    """Of a file with several layers: Planform's own if `results` are wanted, and otherwise the user's."""
    try:
        if path.suffix.lower() in (".kml", ".kmz"):
            shapes, rows = read_placemarks(path, layer)
            return Features(np.array(shapes, object), rows, LONLAT, None)
        with path.open("rb") as file:
            binary = file.read(16).startswith(_BINARY_STARTS)
        return _read_layer(path, results, layer) if binary else _read_geojson(path)
    except _UNREADABLE as error:
        raise PlanformError(f"{path}: not a readable vector file: {first_line(error)}") from None


def is_vector_file(path: Path) -> bool:
    """By its name."""
    return path.suffix.lower() in (".geojson", ".json", ".gpkg", ".shp", ".fgb", ".kml", ".kmz")


def has_layer_of_the_users(path: Path) -> bool:
    """Whether a GeoPackage has shapes other than Planform's results."""
    return None in _layer_descriptions(path).values()


def in_pixels(shapes: Any, crs: str | None, scene: SceneInfo) -> Any:
    """Shapes in a layer's CRS, in a scene's pixels."""
    georeference = scene.georeference
    if georeference is None or crs is None:
        return shapes
    with np.errstate(invalid="ignore"):
        return shapely.transform(shapes, lambda points: georeference.from_lonlat(reproject(points, crs, LONLAT)))


def polygons_in_lonlat(given: StrPath) -> tuple[Array, list[dict[str, Any]]]:
    """The polygons of a file or of FILE:LAYER, in WGS 84, and their rows."""
    path, layer = file_and_layer(given)
    shapes, rows, crs, _ = read_features(path, layer=layer)
    if crs is None:
        raise PlanformError(f"{path}: has no CRS")
    polygons = np.flatnonzero(shapely.get_dimensions(shapes) == 2)
    in_lonlat = shapely.transform(shapes[polygons], lambda points: reproject(points, crs, LONLAT))
    return np.asarray(in_lonlat), [rows[index] for index in polygons]
