"""From deep imagery to eight bits, in one way for the whole scene."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from planform.arrays import Array, Flags, Floats

PATCH = 8
_HEADROOM = 1.5  # Above the brightest ground, so that white aircraft keep their shape on pale concrete.


def to_patches(bands: Array, valid: Flags) -> Floats:
    """[B, H, W] to the small squares that are wholly valid: [N, B, 8, 8]."""
    rows, columns = valid.shape[0] // PATCH, valid.shape[1] // PATCH
    both = [part[:, : rows * PATCH, : columns * PATCH] for part in (bands, valid[None])]
    values, whole = (part.reshape(len(part), rows, PATCH, columns, PATCH).transpose(1, 3, 0, 2, 4) for part in both)
    return np.asarray(values[whole.all((2, 3, 4))], np.float32)


@dataclass(frozen=True)
class Stretch:
    """A map from raw values to 8 bits: linear between two limits, and then a curve."""

    low: Floats  # For each band.
    high: Floats
    curve: Array  # A table of 256.

    @classmethod
    def fit(cls, patches: Floats) -> Self:
        """Set by the patches with fine detail, which cloud and sea lack, however much of the scene those cover."""
        grey = patches.mean(1)
        level = grey.mean((1, 2))
        # The median, so that one sharp edge such as a cloud's or a coast's is not detail.
        detail = np.median(np.abs(np.diff(grey, axis=1)[:, :, 1:]) + np.abs(np.diff(grey, axis=2)[:, 1:]), (1, 2))
        detail /= np.sqrt(level - level.min() + 0.1 * np.ptp(level) + 1e-12)  # Noise grows with brightness.
        ground = patches[detail >= 0.25 * np.percentile(detail, 98)].swapaxes(0, 1).reshape(patches.shape[1], -1)
        low, middle, high = np.percentile(ground, [0.3, 50, 99.5], axis=1)
        high = np.maximum(np.minimum(high, low + 8 * (middle - low)), low + 1e-6 * np.abs(low) + 1e-12)
        # Sensors are linear, so their ground is darker than in the finished pictures that models learn from.
        gamma = np.clip(np.log(0.45) / np.log(np.clip(np.mean((middle - low) / (high - low)), 0.01, 0.99)), 0.55, 1)
        levels = np.linspace(0, _HEADROOM, 256) ** gamma
        curve = np.interp(levels, [0, 0.85, levels[-1]], [4, 210, 255])
        return cls(low, low + (high - low) * _HEADROOM, curve.round().astype(np.uint8))

    def apply(self, bands: Array) -> list[Array]:
        """Each band in 8 bits."""
        if bands.dtype not in (np.uint16, np.int16, np.float32):
            bands = bands.astype(np.float32)
        gains = 255 / (self.high - self.low)
        linear = [
            cv2.addWeighted(band, float(gain), band, 0, float(-low * gain), dtype=cv2.CV_8U)
            for band, low, gain in zip(bands, self.low, gains, strict=True)
        ]
        return [cv2.LUT(band, self.curve) for band in linear]
