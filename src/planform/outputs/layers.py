"""GeoPackage, GeoParquet and GeoDataFrames."""

import json
import warnings
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from planform.detection.detections import Detections
from planform.errors import require_extra
from planform.outputs.fields import Columns, columns_of, describe_scenes, plain_values
from planform.outputs.shapes import on_the_ground, polygons_of

LAYER = "aircraft"


def write_geopackage(results: Sequence[Detections], columns: Columns, path: Path) -> None:
    """In the scenes' CRS if they share one, and otherwise in WGS 84."""
    from pyogrio import raw

    systems = {one.scene.georeference.crs for one in results if one.scene.georeference}
    polygons = polygons_of(results, own_crs=len(systems) == 1)
    split = (shapely.get_type_id(polygons) != shapely.GeometryType.POLYGON).any()
    values = [np.array(plain_values(column), column.dtype) for column in columns.values()]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Pixels have no CRS on purpose.
        raw.write(
            path,
            shapely.to_wkb(polygons),
            values,
            list(columns),
            layer=LAYER,
            driver="GPKG",
            geometry_type="MultiPolygon" if split else "Polygon",
            promote_to_multi=split,
            crs="EPSG:4326" if len(systems) > 1 else next(iter(systems), None),
            layer_metadata={"planform": json.dumps(describe_scenes(results))},
            dataset_options={"VERSION": "1.2"},  # Older GIS releases warn of anything later.
        )
    style = files(__package__).joinpath("noses.qml").read_text(encoding="utf-8")
    row = {"f_table_catalog": "", "f_table_schema": "", "f_table_name": LAYER, "f_geometry_column": "geom"}
    row |= {"styleName": "noses", "styleQML": style, "styleSLD": "", "description": "", "owner": "", "ui": ""}
    row |= {"update_time": ""}  # QGIS sorts by this, and finds no style without it.
    values = [np.array([text], object) for text in row.values()]
    raw.write(path, None, [*values, np.array([True])], [*row, "useAsDefault"], layer="layer_styles", driver="GPKG")


def write_geoparquet(results: Sequence[Detections], columns: Columns, path: Path) -> None:
    import pyarrow
    from pyarrow import parquet

    arrays = {
        name: pyarrow.array(plain_values(column), pyarrow.float64() if column.dtype.kind == "f" else pyarrow.string())
        for name, column in columns.items()
    }
    arrays["geometry"] = pyarrow.array(shapely.to_wkb(polygons_of(results)), pyarrow.binary())
    # No `crs` means WGS 84, and a null one means none.
    geometry = {"encoding": "WKB", "geometry_types": []} | ({} if on_the_ground(results) else {"crs": None})
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    metadata = {"geo": json.dumps(geo), "planform": json.dumps(describe_scenes(results))}
    parquet.write_table(pyarrow.table(arrays, metadata=metadata), path)


def read_geoparquet(path: Path) -> tuple[Any, list[dict[str, Any]]]:
    """What Planform stored about the scenes, and the rows."""
    from pyarrow import parquet

    table = parquet.read_table(path)
    return json.loads((table.schema.metadata or {}).get(b"planform", "null")), table.to_pylist()


def to_geopandas(detections: Detections) -> Any:
    require_extra("geopandas", "geopandas")
    import geopandas

    crs = "EPSG:4326" if detections.scene.georeference else None
    return geopandas.GeoDataFrame(columns_of([detections]), geometry=polygons_of([detections]), crs=crs)
