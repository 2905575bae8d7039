"""An area of interest, and a scene cut down to it."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import shapely

from planform.arrays import Flags, Floats, Pixels
from planform.errors import PlanformError
from planform.files import StrPath, file_and_layer
from planform.geometry.boxes import inverse, transform_points
from planform.imagery.scene import Ring, Scene, SceneInfo, SceneView, Window

log = logging.getLogger(__name__)

AreaLike = StrPath | Sequence[float] | Floats
_CONTEXT = 192  # Working pixels read round the area, for the aircraft on its edge.


@dataclass(frozen=True)
class Area:
    """Where to search."""

    shape: Any  # Longitude and latitude; a box may also be in a scene's map units, or a plain picture's pixels.
    from_file: bool


def read_area(given: AreaLike) -> Area:
    """A vector file or FILE:LAYER; or west, south, east, north as four numbers or as text with commas."""
    if isinstance(given, str | PathLike) and os.access(file_and_layer(given)[0], os.F_OK):
        from planform.imagery.vectors import polygons_in_lonlat

        shapes, _ = polygons_in_lonlat(given)
        if not len(shapes):
            raise PlanformError(f"{given}: holds no polygons")
        return Area(shapely.union_all(shapely.make_valid(shapes)), from_file=True)
    try:
        west, south, east, north = map(float, str(given).split(",") if isinstance(given, str | PathLike) else given)
    except (TypeError, ValueError):
        raise PlanformError(f"{given}: an area is a vector file, or four numbers: west,south,east,north") from None
    if west > east and abs(west) <= 180:  # Across the antimeridian.
        east += 360
    if not (west < east and south < north):
        raise PlanformError(f"{given}: the area is empty; the order is west,south,east,north")
    return Area(shapely.box(west, south, east, north), from_file=False)


def shape_of(polygons: list[list[Ring]]) -> Any:
    """The inverse of `rings_of`."""
    shape = shapely.MultiPolygon([(outer, holes) for outer, *holes in polygons])
    return shapely.make_valid(shape, method="structure", keep_collapsed=False)  # Rounding can cross its rings.


def seen_shape(info: SceneInfo) -> Any:
    """The part of a scene that was searched, in its pixels."""
    if info.seen is None:
        return shapely.box(0, 0, info.width, info.height)
    return shape_of(info.seen)


def searched_shape(info: SceneInfo) -> Any:
    """What was seen, and what cloud hid."""
    return seen_shape(info) | shape_of(info.cloud).buffer(1) if info.cloud else seen_shape(info)


def rings_of(shape: Any) -> list[list[Ring]]:
    """A shape's polygons, as `SceneInfo.seen` holds them."""
    polygons = [part for part in shapely.get_parts(shape) if part.geom_type == "Polygon" and not part.is_empty]
    return [[shapely.get_coordinates(ring).round(1).tolist() for ring in shapely.get_rings(part)] for part in polygons]


def without_gaps(info: SceneInfo, gaps: list[Floats]) -> SceneInfo:
    """A scene's description, with the rectangles that had no data taken out of what was seen."""
    rectangles = np.concatenate([np.zeros((0, 2, 2)), *gaps]).reshape(-1, 4).round(1)
    if not len(rectangles):
        return info
    step = np.median(rectangles[:, 3] - rectangles[:, 1]).clip(max=64)
    blank = shapely.union_all(shapely.box(*np.unique(rectangles, axis=0).T))
    return replace(info, seen=rings_of((seen_shape(info) - blank).simplify(step)))


def under_cloud(info: SceneInfo, cloud: Any) -> SceneInfo:
    """A scene's description, with a shape moved from what was seen to what cloud hid."""
    seen = seen_shape(info)
    if not (hidden := rings_of(cloud & seen)):
        return replace(info, cloud=None)
    return replace(info, seen=rings_of(seen - cloud), cloud=hidden)


def restricted(scene: Scene, area: Area | None) -> Scene:
    """The scene, or only the part of it that an area covers."""
    if area is None:
        return scene if scene.info.seen is None else Restricted(scene, seen_shape(scene.info))
    info, shape = scene.info, area.shape
    if info.georeference:
        if shape.bounds[1] < -90 or shape.bounds[3] > 90:  # Not degrees, so the scene's own map units.
            from planform.imagery.ground import LONLAT, reproject

            shape = shapely.transform(shape, partial(reproject, source=info.georeference.crs, target=LONLAT))
            if not (np.abs(shapely.get_coordinates(shape)) <= (360, 90)).all():
                raise PlanformError(f"{info.source}: the area is neither in degrees nor in this scene's CRS")
        shape = info.georeference.shape_to_pixels(shape, info.width, info.height)
    elif area.from_file:
        raise PlanformError(f"{info.source}: has no georeference, so an area from a file cannot be placed on it")
    if not shape.intersects(shapely.box(0, 0, info.width, info.height)):
        log.warning(f"{info.source}: lies outside the area of interest")
    return Restricted(scene, shape & seen_shape(info))


class Restricted(SceneView):
    """A scene of which only a shape, in source pixels, and its surroundings are read."""

    def __init__(self, whole: Scene, shape: Any) -> None:
        super().__init__(whole)
        shape = shape & shapely.box(0, 0, whole.info.width, whole.info.height)
        self._shape = shapely.transform(shape, lambda points: transform_points(points, inverse(whole.to_source)))
        self.bounds = Window(0, 0, 1, 1)
        if not shape.is_empty:
            self.bounds = Window.around(shapely.get_coordinates(self._shape)).grown(_CONTEXT).within(whole.bounds)
        self.info = replace(whole.info, seen=rings_of(shape))
        whole.focus(self.bounds)

    def read(self, window: Window) -> Pixels:
        """Only the part of the window near the area is fetched."""
        pixels = np.zeros((window.height, window.width, 3), np.uint8)
        for part in shapely.get_parts(self._shape & shapely.box(*window.grown(_CONTEXT))):
            if not part.is_empty:
                needed = Window.around(shapely.get_coordinates(part)).grown(_CONTEXT).within(window)
                pixels[needed.relative_to(window).slices] = self.whole.read(needed)
        return pixels

    def in_reading_order(self, windows: list[Window]) -> list[Window]:
        return super().in_reading_order([window for window in windows if self._shape.intersects(shapely.box(*window))])

    def holds(self, points: Floats) -> Flags:
        return np.asarray(shapely.intersects(shapely.points(points), self._shape))
