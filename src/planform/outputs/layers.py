"""What the formats that GDAL writes have in common."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from planform.arrays import Array
from planform.outputs.shapes import polygons_of
from planform.outputs.table import Columns, Table, typed_values


def shapes_and_crs(tables: Sequence[Table]) -> tuple[Array, str | None]:
    """In the scenes' CRS if they share one, and otherwise in WGS 84."""
    systems = {table.scene.georeference.crs for table in tables if table.scene.georeference}
    crs = "EPSG:4326" if len(systems) > 1 else min(systems, default=None)
    return polygons_of(tables, own_crs=len(systems) == 1), crs


def write_layer(path: Path, polygons: Array, crs: str | None, columns: Columns, **options: Any) -> None:
    """A new file. `options` are pyogrio's."""
    from pyogrio import raw

    values: list[Array] = []
    unknown = []
    for column in columns.values():
        kind, own = typed_values(column)
        filled: Array = np.array([kind() if value is None else value for value in own], object if kind is str else kind)
        is_time = column.dtype.kind == "M"
        values.append(column if is_time else filled)
        unknown.append(np.isnat(column) if is_time else np.array([value is None for value in own], bool))
    split = (shapely.get_type_id(polygons) != shapely.GeometryType.POLYGON).any()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Pixels have no CRS on purpose.
        raw.write(
            path,
            shapely.to_wkb(polygons),
            values,
            list(columns),
            field_mask=unknown,
            geometry_type="MultiPolygon" if split else "Polygon",
            promote_to_multi=split,
            crs=crs,
            **options,
        )
