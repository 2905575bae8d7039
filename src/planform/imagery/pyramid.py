"""Turned and scaled cuts from a picture, without aliasing."""

from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planform.arrays import Floats, Ints, Pixels

_ONE_THREAD = 65_536  # For more pixels than this OpenCV wakes its own threads, which then wait for our busy cores.


def halve(pixels: Pixels) -> Pixels:
    """Each pixel is the mean of four; an odd last row or column is left out so that coordinates halve exactly."""
    height, width = max(pixels.shape[0] // 2, 1), max(pixels.shape[1] // 2, 1)
    half, rows = np.empty((height, width, *pixels.shape[2:]), np.uint8), max(_ONE_THREAD // width, 1)
    for top in range(0, height, rows):
        strip = half[top : top + rows]
        cv2.resize(
            pixels[2 * top : 2 * (top + len(strip)), : 2 * width], strip.shape[1::-1], strip, 0, 0, cv2.INTER_AREA
        )
    return half


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """By area when shrinking, so that fine detail does not alias."""
    shrinking = width * height < pixels.shape[0] * pixels.shape[1]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def pad_to(pixels: Pixels, width: int, height: int) -> Pixels:
    """With black added below and to the right."""
    below, right = height - pixels.shape[0], width - pixels.shape[1]
    if not below and not right:
        return np.ascontiguousarray(pixels)
    return cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT)


def pad_to_multiple(pixels: Pixels, multiple: int) -> Pixels:
    """Padded so that a number divides both sides."""
    return pad_to(pixels, *(side + -side % multiple for side in pixels.shape[1::-1]))


def view_matrices(frames: Floats, side: int, mirror: ArrayLike = False) -> Floats:
    """[N, 2, 3] maps from a cut of `side` px to the picture, for frames of (x, y, width, heading)."""
    step, turn = frames[:, 2] / side, np.radians(frames[:, 3])
    sin, cos, hand = step * np.sin(turn), step * np.cos(turn), np.where(np.asarray(mirror), -1, 1)
    linear = np.stack([hand * cos, -sin, hand * sin, cos], -1).reshape(-1, 2, 2)
    return np.concatenate([linear, (frames[:, :2] - linear.sum(2) * side / 2)[..., None]], 2)


class Pyramid:
    """A picture and its halvings, which are made when first needed."""

    def __init__(self, pixels: Pixels) -> None:
        self.levels = [pixels]

    @classmethod
    def of_levels(cls, levels: list[Pixels]) -> Self:
        """From levels that are already made."""
        pyramid = cls(levels[0])
        pyramid.levels = levels
        return pyramid

    def level(self, index: int) -> Pixels:
        """The picture halved so many times."""
        while (made := len(self.levels)) <= index:
            self.levels[made : made + 1] = [halve(self.levels[made - 1])]  # Two threads may both make it.
        return self.levels[index]

    def cut(self, matrix: Floats, out: Pixels, coarser: int = 0, smear: bool = False) -> None:
        """Fill `out` through a map from its pixels to the picture's; beyond it is black, or its edge smeared."""
        (a, b, x), (c, d, y) = matrix.tolist()
        index = int(abs(a * d - b * c) ** 0.5 * 1.25 / 2).bit_length() + coarser
        pixels, shrink = self.level(index), 0.5**index
        a, b, c, d = a * shrink, b * shrink, c * shrink, d * shrink
        # OpenCV counts from the middle of a pixel.
        x, y = x * shrink + (a + b - 1) / 2, y * shrink + (c + d - 1) / 2
        height, width = out.shape[:2]
        if max(pixels.shape) > 32_000:  # OpenCV cannot warp from more than 32,767 px.
            reach = int((abs(a) + abs(b) + abs(c) + abs(d)) * max(height, width)) + 2
            left, top = max(int(x) - reach, 0), max(int(y) - reach, 0)
            pixels, x, y = pixels[top : top + 2 * reach, left : left + 2 * reach], x - left, y - top
        if pixels.size == 0:
            out[:] = 0
            return
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        border = cv2.BORDER_REPLICATE if smear else cv2.BORDER_CONSTANT
        cv2.warpAffine(pixels, np.array([[a, b, x], [c, d, y]]), (width, height), out, flags, border)


def cut_each(pyramids: Sequence[Pyramid], matrices: Floats, side: int, coarser: Ints | None = None) -> Pixels:
    """A square from each pyramid, through its own map: [N, side, side, 3]."""
    squares = np.empty((len(matrices), side, side, 3), np.uint8)
    for index, pyramid in enumerate(pyramids):
        pyramid.cut(matrices[index], squares[index], 0 if coarser is None else int(coarser[index]))
    return squares
