"""What every finder does: turn one tile of a scene into boxes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from planform.arrays import Floats, Ints, Pixels
from planform.geometry.suppression import suppress
from planform.imagery.scene import Scene, Window

TILE_MULTIPLE = 128  # Tiles start at multiples of this, so that every network's cells line up across seams.


class Found(NamedTuple):
    """Boxes in a scene's working pixels, with logits that are not yet calibrated."""

    boxes: Floats = np.zeros((0, 5))
    logits: Floats = np.zeros(0)
    class_ids: Ints = np.zeros(0, int)
    chances: Floats | None = None  # [N, C] of a namer's classes, once it has looked.

    def keep(self, chosen: Any) -> "Found":
        """The rows that an index, a slice or flags choose."""
        chances = None if self.chances is None else self.chances[chosen]
        return Found(self.boxes[chosen], self.logits[chosen], self.class_ids[chosen], chances)

    def after_nms(self, iou_threshold: float) -> "Found":
        """Non-maximum suppression across classes, so that one aircraft gets one label. Best first."""
        return self.keep(suppress(self.boxes, self.logits, iou_threshold))

    def moved(self, offsets: Floats) -> "Found":
        """With x and y, [2] or [N, 2], added to the centres."""
        boxes = self.boxes.astype(float)
        boxes[:, :2] += offsets
        return self._replace(boxes=boxes)

    def scaled(self, factor: float) -> "Found":
        """As they are in a picture so many times the size."""
        return self._replace(boxes=self.boxes * [factor, factor, factor, factor, 1])

    @staticmethod
    def joined(parts: Sequence["Found"]) -> "Found":
        """All the rows of all the parts."""
        parts = [part for part in parts if len(part.boxes)] or [Found()]
        chances = [part.chances for part in parts if part.chances is not None]
        return Found(
            np.concatenate([part.boxes for part in parts], dtype=float),
            np.concatenate([part.logits for part in parts], dtype=float),
            np.concatenate([part.class_ids for part in parts], dtype=int),
            np.concatenate(chances) if chances else None,
        )


class Finder(Protocol):
    """Says where aircraft are, and measures them."""

    nms_iou: float  # The IoU above which two boxes are one aircraft.

    def tiles(self, scene: Scene) -> list[Window]:
        """Windows that cover the scene, each of which is a piece of work."""

    def find(self, scene: Scene, tile: Window, least_logit: float) -> Found:
        """All that is centred in the tile, and perhaps some just outside it."""


def tile_size(scene: Scene, longest: int) -> tuple[int, int]:
    """The width and height of tiles that share a scene evenly."""

    def side(extent: int, most: int) -> int:
        count = math.ceil(extent / most)
        return math.ceil(extent / count / TILE_MULTIPLE) * TILE_MULTIPLE

    return side(scene.bounds.width, longest), side(scene.bounds.height, min(longest, scene.tallest_window))


def even_tiles(scene: Scene, longest: int) -> list[Window]:
    """Tiles of `tile_size`, in the order that is quickest to read."""
    return scene.in_reading_order(list(scene.bounds.tiles(*tile_size(scene, longest))))


def is_blank(pixels: Pixels) -> bool:
    """Whether a window holds no data. A sparse glance settles nearly every window that does."""
    return not pixels[::64, ::64].any() and not pixels[::4].any()
