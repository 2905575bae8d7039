"""A layer that was edited in a GIS is the truth: each row's box comes from its polygon, wherever that now is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from planform.arrays import Array, Flags, Floats
from planform.geometry.boxes import Knows, clockwise
from planform.geometry.outlines import box_of_outline
from planform.imagery.scene import SceneInfo
from planform.imagery.vectors import in_pixels

# A polygon has not been moved if it is as near its stored corners as rounding can leave it.
_ROUNDING_PIXELS = 0.05
_ROUNDING_METRES = 0.02


def _tolerance(scene: SceneInfo) -> float:
    return max(_ROUNDING_PIXELS, _ROUNDING_METRES / scene.gsd if scene.georeference and scene.gsd else 0)


def unmoved(shapes: Array, corners: Floats, scene: SceneInfo) -> Flags:
    """Which shapes, in a scene's pixels, are still the polygons of their [N, 4, 2] corners, which may be NaN."""
    stored = np.flatnonzero(np.isfinite(corners).all((1, 2)))
    same = np.zeros(len(shapes), bool)
    # The hull, since a box on the antimeridian was cut in two.
    distances = shapely.hausdorff_distance(shapely.convex_hull(shapes[stored]), shapely.polygons(corners[stored]))
    same[stored] = distances < _tolerance(scene)
    return same


def scenes_under(shape: Any, crs: str | None, scenes: Sequence[SceneInfo]) -> list[int]:
    """The indices of the scenes that hold a shape's middle; or if none does, of the nearest."""
    middle = shapely.point_on_surface(shape)
    distances = np.array(
        [
            shapely.distance(in_pixels(middle, crs, scene), shapely.box(0, 0, scene.width, scene.height))
            for scene in scenes
        ]
    )
    distances[np.isnan(distances)] = np.inf
    return list(np.flatnonzero(distances == distances.min()).tolist())


def boxes_of(shape: Any, stored: Floats, knows: Knows | None, scene: SceneInfo) -> list[tuple[Floats, Knows]]:
    """The corners of each part of an edited shape, in pixels, and what they know."""
    boxes = []
    for part in shapely.get_parts(shape):
        ring = shapely.get_coordinates(part.exterior)[:-1]
        if len(ring) != 4 or knows is None:
            boxes.append((clockwise(ring[None])[0] if len(ring) == 4 else box_of_outline([ring]), Knows.RECTANGLE))
            continue
        # A box that was only moved keeps its nose, at whichever corner its ring now starts.
        shifted = stored - stored.mean(0) + ring.mean(0)
        if unmoved(np.array([part]), shifted[None], scene)[0]:
            boxes.append((shifted, knows))
        else:
            boxes.append((clockwise(ring[None])[0], max(knows, Knows.RECTANGLE)))
    return boxes
