"""Things against, over and across aircraft, as there are beside a hangar: blocks, scraps of ground, and shade."""

import cv2
import numpy as np

from planform.arrays import Floats, Pixels
from planform.geometry.boxes import to_corners
from planform.imagery.scene import Window

_THINGS = (1, 4)
_GAPS = (0.28, 0.6)  # From the aircraft's centre to a thing's near side, in its sizes.
_DEPTHS = (0.08, 0.9)
_WIDTHS = (0.08, 1.2)
_SCRAPS = 0.5  # The share of things that are ground from elsewhere in the picture; the others are plain.
_SHADED = 0.25
_SHADE_DEPTHS = (-0.6, 0.2)  # Where the shade begins, in sizes from the centre.
_SHADE_GAINS = (0.25, 0.65)


def _block(centre: Floats, size: float, gap: float, depth: float, width: float, heading: float) -> Floats:
    """The corners of a rectangle that lies in some direction from a centre. Its measures are in sizes."""
    outward = np.array([np.sin(np.radians(heading)), -np.cos(np.radians(heading))])
    return to_corners(np.array([*(centre + outward * (gap + depth / 2) * size), depth * size, width * size, heading]))


def _masked(pixels: Pixels, corners: Floats) -> tuple[Pixels, Pixels] | None:
    """The part of a picture round a polygon, and the polygon's mask in it."""
    area = Window.around(corners).within(Window(0, 0, pixels.shape[1], pixels.shape[0]))
    if not area.width or not area.height:
        return None
    mask = np.zeros((area.height, area.width), np.uint8)
    return pixels[area.slices], cv2.fillConvexPoly(mask, (corners - area.origin).astype(np.int32), (1,))


def add_clutter(pixels: Pixels, centre: Floats, size: float, rng: np.random.Generator) -> None:
    """Crowd whatever is at a place. Most of it stays in sight."""
    for _ in range(rng.integers(*_THINGS)):
        depth, width = np.exp(rng.uniform(*np.log([_DEPTHS, _WIDTHS]).T))
        if covered := _masked(pixels, _block(centre, size, rng.uniform(*_GAPS), depth, width, rng.uniform(0, 360))):
            place, mask = covered
            top, left = rng.integers(np.subtract(pixels.shape[:2], mask.shape) + 1)
            scrap = pixels[top : top + mask.shape[0], left : left + mask.shape[1]].copy()
            if rng.random() > _SCRAPS:
                scrap = cv2.convertScaleAbs(scrap, alpha=0.15, beta=rng.choice([10, 120, 200, 220]))
            cv2.copyTo(scrap, mask, place)

    if rng.random() < _SHADED:
        shade = _block(centre, size, rng.uniform(*_SHADE_DEPTHS), 1.5, 2.5, rng.uniform(0, 360))
        if covered := _masked(pixels, shade):
            place, mask = covered
            cv2.copyTo(cv2.convertScaleAbs(place, alpha=rng.uniform(*_SHADE_GAINS)), mask, place)
