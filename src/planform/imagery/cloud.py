"""Recognising thick cloud: ground that is white and smooth for longer than any aircraft or roof is wide."""

import cv2
import numpy as np
import shapely

from planform.arrays import Flags, Floats, Pixels
from planform.geometry.boxes import transform_points
from planform.imagery.scene import Scene, SceneView, Unseen, Window, runs_of

_CELL_M = 12
_CELLS_PX = (4, 32)
_SAMPLES_A_SIDE = 4
_WHITE = 185  # In every band,
_MOST_TINT = 30  # which differ by no more than this.
_MOST_STEP = 9  # Between neighbouring samples.
_NARROWEST_M = 60
_FRINGE_M = 20  # Cloud thins at its edge, and still hides aircraft there.


def _cloudy_cells(pixels: Pixels, side: int) -> Flags | None:
    """For pixels that are a whole number of cells. None if there is no cloud, which one sample a cell mostly shows."""
    white = pixels[side // 2 :: side, side // 2 :: side, 1] >= _WHITE
    if not (white[1:, 1:] & white[:-1, :-1] & white[1:, :-1] & white[:-1, 1:]).any():
        return None
    rows, columns = np.nonzero(white)
    within = np.arange(_SAMPLES_A_SIDE) * side // _SAMPLES_A_SIDE
    samples = pixels[(rows * side)[:, None, None] + within[:, None], (columns * side)[:, None, None] + within]
    red, green, blue = np.moveaxis(samples, 3, 0).astype(np.int16)
    darkest, brightest = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    steps = np.maximum(np.abs(np.diff(green, axis=1)).max((1, 2)), np.abs(np.diff(green, axis=2)).max((1, 2)))
    pale = ((darkest >= _WHITE) & (brightest - darkest <= _MOST_TINT)).all((1, 2))
    white[rows, columns] = pale & (steps <= _MOST_STEP)
    return np.asarray(cv2.morphologyEx(white.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0)


class CloudWatch(SceneView):
    """A scene that notes the cloud in whatever is read from it."""

    def __init__(self, whole: Scene) -> None:
        super().__init__(whole)
        self._side = int(np.clip(_CELL_M / (whole.working_gsd or 1), *_CELLS_PX))
        self._cloud: list[Floats] = []

    def read(self, window: Window) -> Pixels:
        pixels = self.whole.read(window)
        side = self._side
        left, top = -(-window.left // side) * side, -(-window.top // side) * side
        cells = Window(left, top, window.right // side * side, window.bottom // side * side)
        if min(cells.width, cells.height) > 3 * side:
            cloudy = _cloudy_cells(pixels[cells.relative_to(window).slices], side)
            if cloudy is not None and cloudy.any():
                self._cloud.append(transform_points(runs_of(cloudy) * side + cells.origin, self.to_source))
        return pixels

    def take_unseen(self) -> Unseen:
        return self.whole.take_unseen()._replace(cloud=[self._cloud.pop() for _ in range(len(self._cloud))])


def thick_cloud(rectangles: list[Floats], gsd: float) -> shapely.Geometry:
    """The cloud that some white and smooth rectangles make up, in the same pixels."""
    unique = np.unique(np.concatenate([np.zeros((0, 2, 2)), *rectangles]).reshape(-1, 4).round(1), axis=0)
    white = shapely.union_all(shapely.box(*unique.T)).simplify(_CELL_M / gsd)
    return white.buffer(-_NARROWEST_M / 2 / gsd, 2).buffer((_NARROWEST_M / 2 + _FRINGE_M) / gsd, 2)
