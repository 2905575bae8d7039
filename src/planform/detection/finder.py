"""What every kind of model does: turn one window of a scene into boxes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from planform.arrays import Array, Floats, Ints, Pixels
from planform.geometry.suppression import suppress
from planform.imagery.scene import Scene, Window


class Runtime(Protocol):
    def run(self, graph: str, batch: Pixels) -> list[Array]:
        """A network's outputs for uint8 RGB [N, H, W, 3]. Safe from several threads."""


class Found(NamedTuple):
    """Boxes in a scene's working pixels, with logits that are not yet calibrated."""

    boxes: Floats = np.zeros((0, 5))
    logits: Floats = np.zeros(0)
    class_ids: Ints = np.zeros(0, int)

    def keep(self, chosen: Any) -> "Found":
        return Found(self.boxes[chosen], self.logits[chosen], self.class_ids[chosen])

    def without_repeats(self, overlap: float) -> "Found":
        """Classes compete with each other: one aircraft gets one label."""
        return self.keep(suppress(self.boxes, self.logits, overlap))

    @staticmethod
    def joined(parts: Sequence["Found"]) -> "Found":
        return Found(*map(np.concatenate, zip(Found(), *parts, strict=True)))


class Finder(Protocol):
    overlap: float  # The IoU above which two boxes are one aircraft.

    def cores(self, scene: Scene) -> list[Window]:
        """Windows that cover the scene without overlap."""

    def find(self, scene: Scene, core: Window, least_logit: float) -> Found:
        """All that is centred in the core, and perhaps some just outside it."""


def core_size(scene: Scene, longest: int) -> tuple[int, int]:
    """Cores share a scene evenly, in multiples of 128 px so that every network's cells line up across seams."""

    def side(extent: int, most: int) -> int:
        return math.ceil(extent / math.ceil(extent / most) / 128) * 128

    return side(scene.bounds.width, longest), side(scene.bounds.height, min(longest, scene.tallest_window))


def even_cores(scene: Scene, longest: int) -> list[Window]:
    return scene.in_reading_order(list(scene.bounds.tiles(*core_size(scene, longest))))


def is_blank(pixels: Pixels) -> bool:
    return not pixels[::64, ::64].any() and not pixels[::4].any()


def origin_shift(window: Window) -> Floats:
    return np.array([window.left, window.top, 0, 0, 0], float)


def sigmoid(logits: Any) -> Any:
    return np.exp(-np.logaddexp(0, -logits))


def logit(probabilities: Any) -> Any:
    probabilities = np.clip(probabilities, 1e-9, 1 - 1e-9)
    return np.log(probabilities / (1 - probabilities))
