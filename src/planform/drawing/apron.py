"""A drawn apron whose aircraft have known places, sizes and headings: the example, test scenes, and training."""

from collections.abc import Sequence

import cv2
import numpy as np

from planform.arrays import Floats, Pixels
from planform.drawing.planes import draw_plane
from planform.drawing.sprites import Light, stamp
from planform.geometry.boxes import sizes

_SUPERSAMPLE = 4
_FOUR_ENGINES = 0.25  # The share of airliners, where no kinds are given.
_PIXELS_A_VEHICLE = 25_000
_TAXI_YELLOW = (205, 180, 70)


def _concrete(width: int, height: int, rng: np.random.Generator) -> Pixels:
    shade = np.full((height, width), rng.uniform(105, 160), np.float32)
    for cell, strength, blend in ((200, 6, cv2.INTER_CUBIC), (25, 2.5, cv2.INTER_NEAREST), (3, 1.5, cv2.INTER_LINEAR)):
        noise = rng.normal(0, strength, (height // cell + 2, width // cell + 2)).astype(np.float32)
        shade += cv2.resize(noise, (width, height), interpolation=blend)
    return (shade[..., None] * np.array([1.02, 1, 0.96], np.float32)).clip(0, 255).astype(np.uint8)


def draw_apron(width: int, height: int, boxes: Floats, seed: int = 0, kinds: Sequence[str] | None = None) -> Pixels:
    """Concrete with taxi lines, ground vehicles, and an aircraft in each box: an airliner, unless `kinds` says."""
    rng = np.random.default_rng(seed)
    pixels = _concrete(width, height, rng)
    for x, y, length, _, heading in boxes:
        ahead = np.array([np.sin(np.radians(heading)), -np.cos(np.radians(heading))]) * length
        ends = [(round(x + reach * ahead[0]), round(y + reach * ahead[1])) for reach in (0.62, -0.9)]
        cv2.line(pixels, ends[0], ends[1], _TAXI_YELLOW, 1, cv2.LINE_AA)
    for _ in range(width * height // _PIXELS_A_VEHICLE):
        vehicle = tuple(rng.uniform(0, [width, height])), tuple(rng.uniform([5, 10], [9, 28])), rng.uniform(0, 180)
        outline = cv2.boxPoints(vehicle).astype(np.int32)
        cv2.fillPoly(pixels, [outline], (rng.uniform(60, 230) + rng.uniform(-25, 25, 3)).tolist(), cv2.LINE_AA)

    light = Light(shadow=rng.uniform(-0.5, 0.5, 2))
    for index, box in enumerate(boxes):
        airliner = "quadjet" if rng.random() < _FOUR_ENGINES else "twinjet"
        size = _SUPERSAMPLE * float(sizes(box))
        sprite = draw_plane(kinds[index] if kinds else airliner, size, light.seen_from(box[4]), rng, box[3] / box[2])
        stamp(pixels, sprite, box, light)
    return pixels


def scatter_aircraft(
    width: int, height: int, count: int, seed: int = 0, size_range: tuple[float, float] = (40, 160)
) -> Floats:
    """Up to `count` boxes that lie inside the picture and clear of each other."""
    rng = np.random.default_rng(seed)
    boxes = np.zeros((0, 5))
    for _ in range(count * 30):
        size = min(float(np.exp(rng.uniform(*np.log(size_range)))), min(width, height) / 1.5)
        centre = rng.uniform(size * 0.7, np.array([width, height]) - size * 0.7)
        if (np.linalg.norm(boxes[:, :2] - centre, axis=1) > (sizes(boxes) + size) * 0.6).all():
            extent = rng.permutation([size, size * rng.uniform(0.82, 1)])
            boxes = np.vstack([boxes, [*centre, *extent, rng.uniform(0, 360)]])
        if len(boxes) == count:
            break
    return boxes
