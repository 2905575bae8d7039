"""GeoJSON by RFC 7946. Results in pixels carry a `crs` that says so, or a GIS would take them for degrees."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import shapely

from planform.files import write_text
from planform.marks import DESCRIPTION_KEY
from planform.outputs.shapes import on_the_ground, polygons_of
from planform.outputs.table import Table, describe_scenes, joined_columns, rows_of

PIXELS_CRS = (
    'ENGCRS["Picture pixels",EDATUM["Top left corner"],'
    'CS[Cartesian,2],AXIS["x",east],AXIS["y",south],LENGTHUNIT["pixel",1]]'
)


def feature_collection(tables: Sequence[Table]) -> dict[str, Any]:
    """In WGS 84, or in pixels."""
    geometries = map(json.loads, shapely.to_geojson(polygons_of(tables)))
    features = [
        {"type": "Feature", "geometry": geometry, "properties": row}
        for geometry, row in zip(geometries, rows_of(joined_columns(tables)), strict=True)
    ]
    in_pixels = tables and not on_the_ground(tables)
    crs = {"crs": {"type": "name", "properties": {"name": PIXELS_CRS}}} if in_pixels else {}
    return {"type": "FeatureCollection", **crs, "features": features}


def write_geojson(tables: Sequence[Table], path: Path) -> None:
    """The features, and the description of their scenes."""
    document = feature_collection(tables) | {DESCRIPTION_KEY: describe_scenes([table.scene for table in tables])}
    write_text(path, json.dumps(document, allow_nan=False) + "\n")
