"""Masks that say which ground cloud hides: Planet's UDM2, any other raster, or polygons."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio.features
import shapely

from planform.errors import PlanformError
from planform.imagery import gdal_files, metadata
from planform.imagery.ground import Georeference, near_longitude
from planform.imagery.scene import SceneInfo
from planform.imagery.vectors import is_vector_file, polygons_in_lonlat

_UDM2_BANDS = 8
_UDM2_CLOUD = 6
_LONGEST_SIDE = 2048  # A mask is read at no more than this.


def _read(path: Path) -> tuple[Any, Georeference | None, tuple[int, int]]:
    """What a raster marks, in its own pixels; where it lies; and its size."""
    with gdal_files.environment(str(path)), gdal_files.open_checked(str(path)) as dataset:
        size = np.array([dataset.width, dataset.height])
        shape = np.ceil(size * min(_LONGEST_SIDE / size.max(), 1)).astype(int)
        is_udm2 = dataset.count == _UDM2_BANDS
        try:
            values = dataset.read(_UDM2_CLOUD if is_udm2 else 1, out_shape=tuple(shape[::-1].tolist()))
        except (rasterio.errors.RasterioError, IndexError) as error:
            raise PlanformError(f"{path}: cannot be read: {gdal_files.gdal_reason(error, str(path))}") from None
        # Every UDM2 begins with its band of clear ground.
        hidden = values == 0 if "udm2" in path.name.lower() and not is_udm2 else values != 0
        marked = hidden.astype(np.uint8)
        polygons = [shapely.geometry.shape(part) for part, _ in rasterio.features.shapes(marked, hidden)]
        georeference = metadata.georeference_of(dataset, str(path), str(path))
    outline = shapely.union_all(shapely.make_valid(shapely.simplify(polygons, 0.75))) if polygons else shapely.Polygon()
    return shapely.transform(outline, lambda points: points * size / shape), georeference, tuple(size)


def hidden_by(mask: Path, scene: SceneInfo) -> Any:
    """The ground that a mask marks, in a scene's pixels. A raster with no georeference covers the scene exactly."""
    if is_vector_file(mask):
        if not scene.georeference:
            raise PlanformError(f"{scene.source}: has no georeference, so {mask} cannot be placed on it")
        shape = shapely.union_all(shapely.make_valid(polygons_in_lonlat(mask)[0]))
    else:
        shape, georeference, size = _read(mask)
        if shape.is_empty or not (georeference and scene.georeference):
            return shapely.transform(shape, lambda points: points * (scene.width, scene.height) / size)
        [[longitude, _]] = georeference.to_lonlat(np.zeros((1, 2)))
        shape = shapely.transform(shape, lambda points: near_longitude(georeference.to_lonlat(points), longitude))
    in_pixels = scene.georeference.shape_to_pixels(shapely.make_valid(shape), scene.width, scene.height)
    return in_pixels & shapely.box(0, 0, scene.width, scene.height)
