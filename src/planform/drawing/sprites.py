"""A sprite is one aircraft with no ground, nose up. It can be put down anywhere, with a shadow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from planform.arrays import Array, Floats, Pixels
from planform.geometry.boxes import inverse, sizes, transform_points
from planform.imagery.pyramid import Pyramid
from planform.imagery.scene import Window

_PADDING = 8  # Clear pixels round a sprite's box.
_FRACTION_BITS = 4  # OpenCV draws at sixteenths of a pixel.
_SHADOW_TINT = np.array([1.0, 0.97, 0.88], np.float32)  # The sky lights a shadow blue.
_SLOPE_SHADING = 0.9

# A fin seen from the side: how far back each corner is, and how high, both in lengths.
USUAL_FIN = ((0.78, 0.11), (0.95, 0.27), (1.0, 0.27), (0.97, 0.11))


class Light(NamedTuple):
    """How a scene is lit and how sharply it is seen."""

    shadow: Floats  # Where the shadow of a point one unit above the ground falls: x and y.
    darkness: float = 0.6  # The share of the light that a shadow takes away.
    blur: float = 0.0  # A Gaussian's sigma, in pixels.

    def seen_from(self, heading: float) -> Floats:
        """The shadow's direction for an aircraft with this heading, were it nose up."""
        turned = complex(*self.shadow) * np.exp(-1j * np.radians(heading))
        return np.array([turned.real, turned.imag])


@dataclass(frozen=True)
class Sprite:
    """Its box lies in the middle of its pixels."""

    rgba: Pyramid  # Colour times cover, and cover.
    length: float
    span: float
    decks: Sequence[tuple[Pyramid, float]]  # What casts shadows: masks, and their heights in lengths.
    fin: Sequence[tuple[float, float]] = ()

    def tinted(self, gain: Array) -> "Sprite":
        """With its colours multiplied by [3], or by [H, W, 3]."""
        rgba = self.rgba.level(0).copy()
        rgba[..., :3] = np.minimum(rgba[..., :3] * gain.astype(np.float32), rgba[..., 3:])
        return replace(self, rgba=Pyramid(rgba))


def fill_polygon(canvas: Array, points: Floats, value: Sequence[float]) -> None:
    """Fill a polygon whose corners are given to a fraction of a pixel."""
    fixed_point = np.round((points - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
    cv2.fillPoly(canvas, [fixed_point], list(map(float, value)), cv2.LINE_8, _FRACTION_BITS)


def ellipse(x: float, y: float, half_width: float, half_length: float) -> Floats:
    """The outline of an upright ellipse."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return np.column_stack([x + half_width * np.cos(angles), y + half_length * np.sin(angles)])


def mirrored(half: Sequence[tuple[float, float]]) -> Floats:
    """The whole of a symmetrical outline, from its right-hand half."""
    points = np.array(half, float)
    return np.vstack([points, points[::-1] * [-1, 1]])


class Part(NamedTuple):
    """A flat piece of a drawn aircraft, in any unit, with the nose towards negative y."""

    outline: Floats
    colour: Floats  # RGB from 0 to 255.
    height: float = 0  # Above the ground, in lengths. At 0 it is only paint, and casts no shadow.
    bulge: float = 0  # How much it stands out from what is under it, from 0 to 1, for shading.
    opacity: float = 1


def sprite_of(parts: Sequence[Part], size: float, shadow: Floats, fin: Sequence[tuple[float, float]] = ()) -> Sprite:
    """Paint the parts in order, `size` px long or wide, shaded for a shadow in that direction. The box holds all."""
    points = np.vstack([part.outline for part in parts])
    scale = size / np.ptp(points, axis=0).max()
    span, length = np.ptp(points, axis=0) * scale
    shape = int(length) + 2 * _PADDING, int(span) + 2 * _PADDING
    offset = np.array(shape[::-1]) / 2 - (points.min(0) + points.max(0)) / 2 * scale

    rgba: Array = np.zeros((*shape, 4), np.uint8)
    relief = np.zeros(shape, np.uint8)
    decks: dict[float, Array] = {}
    for part in parts:
        outline = part.outline * scale + offset
        painted = rgba if part.opacity == 1 else rgba.copy()
        fill_polygon(painted, outline, [*part.colour, 255])
        if part.opacity < 1:
            rgba = cv2.addWeighted(painted, part.opacity, rgba, 1 - part.opacity, 0)
        if part.bulge:
            fill_polygon(relief, outline, [255 * part.bulge])
        if part.height:
            fill_polygon(decks.setdefault(part.height, np.zeros(shape, np.uint8)), outline, [255 * part.opacity])

    flat = Sprite(Pyramid(rgba), length, span, [(Pyramid(mask), height) for height, mask in decks.items()], fin)
    return flat.tinted(_shading(relief, size, shadow))


def _shading(relief: Array, size: float, shadow: Floats) -> Floats:
    """Slopes that face away from the sun are darker: [H, W, 1]."""
    sigma = size / 60
    smooth = cv2.GaussianBlur(relief.astype(np.float32) / 255, (0, 0), sigma)
    down, across = np.gradient(smooth)
    toward = shadow / max(float(np.hypot(*shadow)), 1)
    slope = (across * toward[0] + down * toward[1]) * sigma
    return np.asarray(1 + 2 * _SLOPE_SHADING * slope.clip(-0.4, 0.04))[..., None]


def stamp(pixels: Pixels, sprite: Sprite, box: Floats, light: Light) -> None:
    """Put a sprite on a picture so that it exactly fills a box, with its shadow."""
    x, y, length, span, heading = box
    highest = max([height for _, height in (*sprite.decks, *sprite.fin)], default=0)
    reach = sizes(box) * 0.72 + np.hypot(*light.shadow) * highest * length + 3
    area = Window.around(box[:2]).grown(int(reach)).within(Window(0, 0, pixels.shape[1], pixels.shape[0]))
    if not area.width or not area.height:
        return

    sin, cos = np.sin(np.radians(heading)), np.cos(np.radians(heading))
    linear = np.array([[cos, -sin], [sin, cos]]) * [span / sprite.span, length / sprite.length]
    middle = np.array(sprite.rgba.level(0).shape[1::-1]) / 2
    to_area = np.column_stack([linear, (x, y) - area.origin - linear @ middle])

    def placed(layer: Pyramid, height: float) -> Array:
        out = np.zeros((area.height, area.width, *layer.level(0).shape[2:]), np.uint8)
        layer.cut(inverse(to_area + np.outer(light.shadow * height * length, [0, 0, 1])), out)
        return out

    def softened(layer: Array) -> Array:
        values = layer.astype(np.float32)
        return cv2.GaussianBlur(values, (0, 0), light.blur) if light.blur else values

    shade = np.zeros((area.height, area.width), np.uint8)
    if sprite.fin:
        backs, heights = np.array(sprite.fin).T
        on_the_axis = middle + np.outer(backs - 0.5, [0, sprite.length])
        fill_polygon(shade, transform_points(on_the_axis, to_area) + np.outer(heights * length, light.shadow), [255])
    for mask, height in sprite.decks:
        np.maximum(shade, placed(mask, height), out=shade)

    rgba = softened(placed(sprite.rgba, 0))
    ground = pixels[area.slices] * (1 - softened(shade)[..., None] * _SHADOW_TINT * np.float32(light.darkness / 255))
    pixels[area.slices] = (ground * (1 - rgba[..., 3:] / 255) + rgba[..., :3]).round().clip(0, 255)
