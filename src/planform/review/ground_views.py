"""Any scene's picture of one piece of ground, north up, so that dates can be laid over each other."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely

from planform.arrays import Floats, Pixels
from planform.detections import Detections
from planform.geometry.boxes import inverse, transform_points
from planform.imagery.area import searched_shape, seen_shape
from planform.imagery.ground import east_and_north, moved_by
from planform.imagery.pyramid import Pyramid
from planform.imagery.scene import Window

_SEGMENTS = 16  # Of a scene's side, which is not quite straight in metres.


class Frame(NamedTuple):
    """A grid of pixels on the ground."""

    centre: Floats  # Longitude and latitude.
    gsd: float
    width: int
    height: int

    def to_lonlat(self, pixels: Floats) -> Floats:
        """[N, 2] of its pixels."""
        return moved_by(self.centre, (pixels - np.array([self.width, self.height]) / 2) * (self.gsd, -self.gsd))


def ground_shape(scenes: Sequence[Detections], origin: Floats, with_cloud: bool = False) -> Any:
    """What some scenes saw, in metres east and north of a place."""
    shapes = []
    for info in (found.scene for found in scenes):
        assert info.georeference is not None
        shape = searched_shape(info) if with_cloud else seen_shape(info)
        shape = shapely.segmentize(shape, max(info.width, info.height) / _SEGMENTS)
        to_lonlat = info.georeference.to_lonlat
        shapes.append(shapely.transform(shape, lambda points, to=to_lonlat: east_and_north(origin, to(points))))
    # Grown a little, so that abutting scenes leave no crack.
    return shapely.union_all(shapely.buffer(shapes, 0.05, join_style="mitre"))


def view_of_ground(scenes: Sequence[Detections], frame: Frame) -> Pixels:
    """Black where they show nothing. Raises `PlanformError` if their imagery is not at hand."""
    pixels: Pixels = np.zeros((frame.height, frame.width, 3), np.uint8)
    corners = Window(0, 0, frame.width, frame.height).corners
    for found in scenes:
        assert found.scene.georeference is not None
        in_source = found.scene.georeference.from_lonlat(frame.to_lonlat(corners))
        if not np.isfinite(in_source).all() or not shapely.Polygon(in_source).intersects(searched_shape(found.scene)):
            continue
        with found.open_scene(frame.gsd) as scene:
            in_scene = transform_points(in_source, inverse(scene.to_source))
            needed = Window.around(in_scene).grown(2).within(scene.bounds)
            if not needed.width or not needed.height:
                continue
            matrix = np.linalg.lstsq(np.column_stack([corners, np.ones(4)]), in_scene - needed.origin)[0].T
            own = np.empty_like(pixels)
            Pyramid(scene.read(needed)).cut(matrix, own)
        pixels = own if len(scenes) == 1 else cv2.copyTo(own, cv2.inRange(pixels, np.zeros(3), np.zeros(3)), pixels)
    return pixels
