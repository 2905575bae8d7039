"""A scene with its boxes, noses and names drawn on it."""

from collections.abc import Sequence

import cv2

from planform.arrays import Array, Floats, Pixels
from planform.drawing.sheets import CYAN, draw_boxes

LONGEST_SIDE = 4096

_PLAIN_SIDE = 1400  # Lines and text grow with a picture that is larger than this.
_FONT_SCALE = 0.5
_LINE_HEIGHT = 14
_BLACK = (0, 0, 0)


def draw_plot(pixels: Pixels, corners: Floats, knows: Array, captions: Sequence[str]) -> None:
    """Each caption goes above or below its box."""
    scale = max(max(pixels.shape) / _PLAIN_SIDE, 1)
    draw_boxes(pixels, corners, knows, CYAN, round(scale + 0.4))
    font = cv2.FONT_HERSHEY_SIMPLEX
    for outline, caption in zip(corners, captions, strict=True):
        (width, _), _ = cv2.getTextSize(caption, font, _FONT_SCALE * scale, round(scale))
        left = max(min(round(outline[:, 0].mean() - width / 2), pixels.shape[1] - width), 0)
        nose = outline[:2].mean(0)
        below = nose[1] < outline[:, 1].mean()  # Clear of the mark on the nose.
        base = outline[:, 1].max() + _LINE_HEIGHT * scale if below else outline[:, 1].min() - 4
        base = min(max(round(base), round(_LINE_HEIGHT * scale)), len(pixels) - 3)
        for shift, colour in ((1, _BLACK), (0, CYAN)):
            place = left + shift, base + shift
            cv2.putText(pixels, caption, place, font, _FONT_SCALE * scale, colour, round(scale), cv2.LINE_AA)
