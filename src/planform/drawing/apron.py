"""A drawn apron whose aircraft have known places, sizes and headings: the example, test scenes, and training."""

import cv2
import numpy as np

from planform.arrays import Floats, Pixels
from planform.geometry.boxes import sizes, transform_points
from planform.imagery.pyramid import resize
from planform.imagery.scene import Window

_SUPERSAMPLE = 4


def _parts(rng: np.random.Generator) -> list[Floats]:
    """Right-hand halves of the wing, tailplane, engines and fuselage, in a unit box with the nose at y = -0.5."""
    body, root, chord = rng.uniform(0.045, 0.06), rng.uniform(-0.17, -0.1), rng.uniform(0.17, 0.22)
    sweep, tail = rng.uniform(0.16, 0.3), rng.uniform(0.15, 0.2)
    wing = [(0, root), (0.5, root + sweep), (0.5, root + sweep + 0.04), (0.16, root + chord), (0, root + chord)]
    tailplane = [(0, 0.35), (tail, 0.46), (tail, 0.5), (0, 0.46)]
    engines = []
    for x in (0.17, 0.31)[: 1 if rng.random() < 0.75 else 2]:
        y = root + sweep * x * 2
        engines.append([(x - 0.027, y - 0.09), (x + 0.027, y - 0.09), (x + 0.018, y + 0.03), (x - 0.018, y + 0.03)])
    fuselage = [
        (0, -0.5),
        (body * 0.45, -0.48),
        (body * 0.85, -0.43),
        (body, -0.36),
        (body, 0.27),
        (0.01, 0.5),
        (0, 0.5),
    ]
    return [np.array(part, float) for part in (wing, tailplane, *engines, fuselage)]


def draw_aircraft(pixels: Pixels, box: Floats, rng: np.random.Generator, sun: Floats) -> None:
    """Draw one airliner that exactly fills `box`, with its shadow falling along `sun`."""
    x, y, length, span, heading = box
    area = Window.around(box[:2]).grown(int(sizes(box) * 0.85) + 2)
    area = area.within(Window(0, 0, pixels.shape[1], pixels.shape[0]))
    if not area.width or not area.height:
        return
    large = cv2.resize(pixels[area.slices], None, fx=_SUPERSAMPLE, fy=_SUPERSAMPLE, interpolation=cv2.INTER_NEAREST)
    sin, cos = np.sin(np.radians(heading)), np.cos(np.radians(heading))
    place = np.array([[span * cos, -length * sin, x - area.left], [span * sin, length * cos, y - area.top]])

    def fill(canvas: Pixels, half: Floats, colour: Floats, shift: Floats | float = 0) -> None:
        for side in (half, half * [-1, 1]):
            points = (transform_points(side, place) + shift) * _SUPERSAMPLE - 0.5
            cv2.fillPoly(canvas, [np.round(points * 16).astype(np.int32)], colour.tolist(), shift=4)

    parts, shaded = _parts(rng), large.copy()
    for part in parts:
        fill(shaded, part, np.array([10, 12, 22]), sun * length)
    large = cv2.addWeighted(large, 0.4, shaded, 0.6, 0)
    livery = rng.uniform(20, 220, 3)
    for part in parts[:-1]:
        fill(large, part, np.full(3, rng.uniform(195, 235)))
    fill(large, parts[-1], np.full(3, rng.uniform(235, 255)))
    fill(large, np.array([(0, 0.28), (0.012, 0.36), (0.008, 0.49), (0, 0.49)]), livery)
    fill(large, np.array([(0, -0.455), (0.028, -0.44), (0.028, -0.428), (0, -0.44)]), np.full(3, 60))
    pixels[area.slices] = resize(large, area.width, area.height)


def _concrete(width: int, height: int, rng: np.random.Generator) -> Pixels:
    shade = np.full((height, width), rng.uniform(105, 160), np.float32)
    for cell, strength, blend in ((200, 6, cv2.INTER_CUBIC), (25, 2.5, cv2.INTER_NEAREST), (3, 1.5, cv2.INTER_LINEAR)):
        noise = rng.normal(0, strength, (height // cell + 2, width // cell + 2)).astype(np.float32)
        shade += cv2.resize(noise, (width, height), interpolation=blend)
    return (shade[..., None] * np.array([1.02, 1, 0.96], np.float32)).clip(0, 255).astype(np.uint8)


def draw_apron(width: int, height: int, boxes: Floats, seed: int = 0) -> Pixels:
    """Concrete with taxi lines, ground vehicles, and an aircraft in each box."""
    rng = np.random.default_rng(seed)
    pixels = _concrete(width, height, rng)
    for x, y, length, _, heading in boxes:
        ahead = np.array([np.sin(np.radians(heading)), -np.cos(np.radians(heading))]) * length
        ends = [(round(x + reach * ahead[0]), round(y + reach * ahead[1])) for reach in (0.62, -0.9)]
        cv2.line(pixels, ends[0], ends[1], (205, 180, 70), 1, cv2.LINE_AA)
    for _ in range(width * height // 25_000):
        vehicle = tuple(rng.uniform(0, [width, height])), tuple(rng.uniform([5, 10], [9, 28])), rng.uniform(0, 180)
        outline = cv2.boxPoints(vehicle).astype(np.int32)
        cv2.fillPoly(pixels, [outline], (rng.uniform(60, 230) + rng.uniform(-25, 25, 3)).tolist(), cv2.LINE_AA)
    sun = rng.uniform(-0.05, 0.05, 2)
    for box in boxes:
        draw_aircraft(pixels, box, rng, sun)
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
