"""GeoParquet, and GeoDataFrames."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import shapely

from planform.errors import require_extra
from planform.files import atomic
from planform.marks import DESCRIPTION_KEY
from planform.outputs.shapes import on_the_ground, polygons_of
from planform.outputs.table import (
    TIME_FIELD,
    Table,
    describe_scenes,
    joined_columns,
    moments,
    typed_values,
    with_free_names,
)

if TYPE_CHECKING:
    from planform.imagery.vectors import Features

_GEOMETRY = "geometry"


def write_geoparquet(tables: Sequence[Table], path: Path) -> None:
    """GeoParquet 1.1, in WGS 84 or in pixels."""
    import pyarrow
    from pyarrow import parquet

    types = {str: pyarrow.string(), bool: pyarrow.bool_(), int: pyarrow.int64(), float: pyarrow.float64()}
    arrays = {}
    for name, column in with_free_names(joined_columns(tables), reserved=[_GEOMETRY]).items():
        kind, values = typed_values(column)
        arrays[name] = pyarrow.array(values, types[kind])
        if name == TIME_FIELD:
            arrays[name] = pyarrow.array(moments(column), pyarrow.timestamp("ms", "UTC"))
    arrays[_GEOMETRY] = pyarrow.array(shapely.to_wkb(polygons_of(tables)), pyarrow.binary())

    # No `crs` means WGS 84, and a null one means none.
    geometry = {"encoding": "WKB", "geometry_types": []} | ({} if on_the_ground(tables) else {"crs": None})
    geo = {"version": "1.1.0", "primary_column": _GEOMETRY, "columns": {_GEOMETRY: geometry}}
    described = describe_scenes([table.scene for table in tables])
    metadata = {"geo": json.dumps(geo), DESCRIPTION_KEY: json.dumps(described)}
    with atomic(path) as scratch, scratch.open("wb") as file:
        parquet.write_table(pyarrow.table(arrays, metadata=metadata), file)


def read_geoparquet(path: Path) -> "Features":
    """Its shapes and rows, and what Planform stored about the scenes."""
    from pyarrow import parquet

    from planform.imagery.vectors import Features, map_crs

    with path.open("rb") as file:
        table = parquet.ParquetFile(file).read()
    metadata = table.schema.metadata or {}
    geo = json.loads(metadata[b"geo"])
    name = geo["primary_column"]
    crs = geo["columns"][name].get("crs", "EPSG:4326")
    return Features(
        shapely.from_wkb(table[name].to_pylist()),
        table.drop_columns([name, *geo["columns"][name].get("covering", {})]).to_pylist(),
        map_crs(json.dumps(crs) if isinstance(crs, dict) else crs),
        json.loads(metadata.get(DESCRIPTION_KEY.encode(), "null")),
    )


def to_geopandas(table: Table) -> Any:
    """In WGS 84, or in pixels with no CRS."""
    require_extra("geopandas", "geopandas")
    import geopandas

    crs = "EPSG:4326" if table.scene.georeference else None
    frame = geopandas.GeoDataFrame(with_free_names(table.columns, [_GEOMETRY]), geometry=polygons_of([table]), crs=crs)
    frame[TIME_FIELD] = moments(table.columns[TIME_FIELD])
    frame[TIME_FIELD] = frame[TIME_FIELD].dt.tz_localize("UTC")
    return frame
