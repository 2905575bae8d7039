"""GeoJSON by RFC 7946. Results in pixels carry a `crs` that says so, or a GIS would take them for degrees."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import shapely

from planform.detection.detections import Detections
from planform.outputs.fields import Columns, columns_of, describe_scenes, rows_of
from planform.outputs.shapes import on_the_ground, polygons_of

PIXELS_CRS = (
    'ENGCRS["Picture pixels",EDATUM["Top left corner"],'
    'CS[Cartesian,2],AXIS["x",east],AXIS["y",south],LENGTHUNIT["pixel",1]]'
)


def feature_collection(results: Sequence[Detections], columns: Columns | None = None) -> dict[str, Any]:
    geometries = map(json.loads, shapely.to_geojson(polygons_of(results)))
    pairs = zip(geometries, rows_of(columns or columns_of(results)), strict=True)
    pixels = (
        {"crs": {"type": "name", "properties": {"name": PIXELS_CRS}}} if results and not on_the_ground(results) else {}
    )
    features = [{"type": "Feature", "geometry": geometry, "properties": row} for geometry, row in pairs]
    return {"type": "FeatureCollection", **pixels, "features": features}


def write_geojson(results: Sequence[Detections], columns: Columns, path: Path) -> None:
    document = feature_collection(results, columns) | {"planform": describe_scenes(results)}
    path.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="utf-8")
