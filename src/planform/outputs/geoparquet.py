"""GeoParquet, and GeoDataFrames."""

import json
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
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
    from arro3 import core, io

    types = {
        str: core.DataType.string(),
        bool: core.DataType.bool(),
        int: core.DataType.int64(),
        float: core.DataType.float64(),
    }
    arrays: dict[str, Any] = {}
    for name, column in with_free_names(joined_columns(tables), reserved=[_GEOMETRY]).items():
        kind, values = typed_values(column)
        arrays[name] = core.Array(values, types[kind])
        if name == TIME_FIELD:
            times = moments(column)
            milliseconds = [None if np.isnat(time) else int(time.astype(int)) for time in times]
            arrays[name] = core.Array(milliseconds, types[int]).cast(core.DataType.timestamp("ms", tz="UTC"))
    arrays[_GEOMETRY] = core.Array(shapely.to_wkb(polygons_of(tables)).tolist(), core.DataType.binary())

    # No `crs` means WGS 84, and a null one means none.
    geometry = {"encoding": "WKB", "geometry_types": []} | ({} if on_the_ground(tables) else {"crs": None})
    geo = {"version": "1.1.0", "primary_column": _GEOMETRY, "columns": {_GEOMETRY: geometry}}
    described = describe_scenes([table.scene for table in tables])
    metadata = {"geo": json.dumps(geo), DESCRIPTION_KEY: json.dumps(described)}
    encoded = BytesIO()  # Python writes the file, so that a full disk is an OSError.
    table = core.Table.from_pydict(arrays, metadata=metadata)
    io.write_parquet(table, encoded, compression="snappy", key_value_metadata=metadata)
    with atomic(path) as scratch:
        scratch.write_bytes(encoded.getbuffer())


def read_geoparquet(path: Path) -> "Features":
    """Its shapes and rows, and what Planform stored about the scenes."""
    from arro3 import io

    from planform.imagery.vectors import Features, map_crs

    with path.open("rb") as file:
        table = io.read_parquet(file).read_all()
    metadata = table.schema.metadata or {}
    geo = json.loads(metadata[b"geo"])
    name = geo["primary_column"]
    crs = geo["columns"][name].get("crs", "EPSG:4326")
    not_fields = (name, *geo["columns"][name].get("covering", {}))
    columns = {field: table[field].to_pylist() for field in table.column_names if field not in not_fields}
    return Features(
        shapely.from_wkb(table[name].to_pylist()),
        [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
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
