"""Boxes as polygons on a map, or in pixels where there is no map."""

from collections.abc import Sequence

import numpy as np
import shapely

from planform.arrays import Array
from planform.geometry.boxes import clockwise
from planform.outputs.table import Table


def on_the_ground(tables: Sequence[Table]) -> bool:
    """Whether the scenes of a layer are georeferenced."""
    return any(table.scene.georeference for table in tables)


def _split_at_antimeridian(polygon: object) -> object:
    turns = [shapely.transform(polygon, lambda points, by=turn: points + np.array([by, 0])) for turn in (-360, 0, 360)]
    parts = shapely.intersection(turns, shapely.box(-180, -90, 180, 90))
    return shapely.orient_polygons(shapely.multipolygons(parts[shapely.area(parts) > 0]))


def polygons_of(tables: Sequence[Table], own_crs: bool = False) -> Array:
    """In WGS 84 or each scene's own CRS. Rings start with the nose edge and run anticlockwise on the map."""
    rings: list[Array] = [np.zeros((0, 4, 2))]
    lonlat = on_the_ground(tables) and not own_crs
    for one in (table for table in tables if len(table.corners)):
        if not (georeference := one.scene.georeference):
            rings.append(one.corners.round(2))
        elif own_crs:
            rings.append(georeference.to_map(one.corners))
        else:
            from planform.imagery.ground import near_longitude

            places = georeference.to_lonlat(one.corners)
            rings.append(near_longitude(places, places[:, :1, 0]).round(8))
    corners = clockwise(np.concatenate(rings))  # With y upwards, that is anticlockwise.
    polygons = np.asarray(shapely.polygons(corners))
    for index in np.flatnonzero(lonlat & (np.abs(corners[..., 0]) > 180).any(1)):
        polygons[index] = _split_at_antimeridian(polygons[index])
    return polygons
