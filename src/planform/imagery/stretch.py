"""From raw values to eight bits."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from planform.arrays import Array, Floats, Pixels

PATCH = 8
_DETAILED = 0.25  # Of the detail of the most detailed patches.
_PERCENTILES = (0.3, 50, 99.5)
_MOST_SKEW = 8  # How many times as far as the middle is above the low limit the high one may be.
_HEADROOM = 1.5  # Above the brightest ground, so that white aircraft keep their shape on pale concrete.
_MIDDLE_GREY = 0.45
_GAMMAS = (0.55, 1)
_BLACK = 4  # Not 0, which is no data.
_KNEE = 0.85, 210  # Highlights are compressed from here on.
_BLANK_GLANCE = 8


def to_patches(raw: Array) -> Floats:
    """[H, W, B] to the small squares that have data throughout: [N, B, 8, 8]."""
    rows, columns = raw.shape[0] // PATCH, raw.shape[1] // PATCH
    squares = raw[: rows * PATCH, : columns * PATCH].reshape(rows, PATCH, columns, PATCH, raw.shape[2])
    patches = squares.transpose(0, 2, 4, 1, 3).reshape(-1, raw.shape[2], PATCH, PATCH)
    # Dark eight-bit ground has stray zeros of its own.
    return np.asarray(patches[patches.any(1).mean((1, 2)) > (0.5 if raw.dtype == np.uint8 else 0.99)], np.float32)


def _without_fill(patches: Floats) -> Floats:
    """Without those that touch a collar, which is known by being exactly even, and the lowest or highest value."""
    grey = patches.mean(1).reshape(len(patches), -1)
    lowest, highest = grey.min(1), grey.max(1)
    even = lowest[lowest == highest]
    touching = np.isin(lowest, even[even == lowest.min()]) | np.isin(highest, even[even == highest.max()])
    return patches if touching.all() else patches[~touching]


class Limits(NamedTuple):
    """The values of some ground, in each band."""

    low: Floats
    middle: Floats
    high: Floats
    detail: float = 0  # The usual difference between neighbouring pixels.

    @classmethod
    def of(cls, patches: Floats) -> Self:
        """Set by the patches with fine detail, which cloud and sea lack, however many of them those cover."""
        patches = _without_fill(patches)
        grey = patches.mean(1)
        level = grey.mean((1, 2))
        steps = np.abs(np.diff(grey, axis=1)[:, :, 1:]) + np.abs(np.diff(grey, axis=2)[:, 1:])
        # The median, so that one sharp edge such as a cloud's or a coast's is not detail.
        detail = np.median(steps, (1, 2))
        beyond_noise = detail / np.sqrt(level - level.min() + 0.1 * np.ptp(level) + 1e-12)  # It grows with brightness.
        detailed = beyond_noise >= _DETAILED * np.percentile(beyond_noise, 98)
        ground = patches[detailed].swapaxes(0, 1).reshape(patches.shape[1], -1)
        low, middle, high = np.percentile(ground, _PERCENTILES, axis=1)
        if (middle > low).all():
            high = np.minimum(high, low + _MOST_SKEW * (middle - low))
        return cls(low, middle, np.maximum(high, low + 1e-6 * np.abs(low) + 1e-12), float(detail[detailed].mean()))

    @classmethod
    def spanning(cls, parts: Sequence["Limits"]) -> Self:
        """Wide enough for them all."""
        lows, middles, highs, _ = zip(*parts, strict=True)
        return cls(np.min(lows, 0), np.mean(middles, 0), np.max(highs, 0))

    def is_cloud_beside(self, ground: "Limits") -> bool:
        """Whether this is brighter than some ground, and has no more detail than noise would give it."""
        brightness = (self.middle - ground.low).mean() / (ground.high - ground.low).mean()
        return bool(brightness > 1 and self.detail < ground.detail * min(brightness**0.5, 2))


class Stretch:
    """A map from raw values to eight bits: linear between two limits, and then a curve."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        low, middle, high, _ = limits
        # Sensors are linear, so their ground is darker than in the finished pictures that models learn from.
        middle_share = np.clip(np.mean((middle - low) / (high - low)), 0.01, 0.99)
        levels = np.linspace(0, _HEADROOM, 256) ** np.clip(np.log(_MIDDLE_GREY) / np.log(middle_share), *_GAMMAS)
        self._curve = np.interp(levels, [0, _KNEE[0], levels[-1]], [_BLACK, _KNEE[1], 255]).round().astype(np.uint8)
        self._gains = 255 / ((high - low) * _HEADROOM)

    def apply(self, raw: Array) -> Pixels:
        """[H, W, B] to eight bits. No data stays 0."""
        if not raw.size:
            return raw.astype(np.uint8)
        linear = [
            cv2.addWeighted(band, float(gain), band, 0, float(-low * gain), dtype=cv2.CV_8U)
            for band, low, gain in zip(cv2.split(raw), self.limits.low, self._gains, strict=True)
        ]
        pixels = np.atleast_3d(cv2.LUT(cv2.merge(linear), self._curve))
        if not raw[::_BLANK_GLANCE, ::_BLANK_GLANCE, 0].all():
            zeros = np.zeros(raw.shape[2])
            pixels = np.atleast_3d(cv2.copyTo(pixels, cv2.bitwise_not(cv2.inRange(raw, zeros, zeros))))
        return pixels
