"""Where the files of a mosaic lie in it."""

from collections.abc import Sequence

import numpy as np
import shapely

from planform.arrays import Array, Floats
from planform.geometry.boxes import inverse, transform_points
from planform.imagery.scene import SceneInfo, Tile, Window


def outlines_of(tiles: Sequence[Tile]) -> Array:
    """A polygon for each, in the mosaic's pixels."""
    corners = [transform_points(Window(0, 0, tile.width, tile.height).corners, tile.matrix) for tile in tiles]
    return np.asarray(shapely.polygons(corners))


def file_names(scene: SceneInfo) -> list[str]:
    """What a scene's rows may give as their source."""
    return [tile.source for tile in scene.tiles] if scene.tiles else [scene.source]


def in_their_files(scene: SceneInfo, corners: Floats) -> tuple[Array, Floats]:
    """For each box, the file that holds its centre, and its corners there. Of several, it is the one with most room."""
    sources = np.full(len(corners), scene.source, object)
    if not scene.tiles or not len(corners):
        return sources, corners
    outlines = outlines_of(scene.tiles)
    centres = shapely.points(corners.mean(1))
    boxes, tiles = shapely.STRtree(outlines).query_nearest(centres)  # All that hold it are equally near.
    room = shapely.distance(shapely.boundary(outlines[tiles]), centres[boxes])
    best_last = np.lexsort((-tiles, room.round(1)))
    owners = np.zeros(len(corners), int)
    owners[boxes[best_last]] = tiles[best_last]

    moved = corners.copy()
    for index in np.unique(owners):
        own = owners == index
        sources[own] = scene.tiles[index].source
        moved[own] = transform_points(corners[own], inverse(scene.tiles[index].matrix))
    return sources, moved
