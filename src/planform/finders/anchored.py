"""Finders that score a grid of anchors: in windows for imagery, or on a whole photograph at once."""

import numpy as np

from planform.arrays import Floats, Pixels
from planform.finders.finder import TILE_MULTIPLE, Found, even_tiles, is_blank
from planform.geometry.boxes import from_corners, sizes, to_corners
from planform.imagery.pyramid import pad_to_multiple, resize
from planform.imagery.scene import Scene, Window
from planform.model_file import Manifest
from planform.runtimes.runtime import Runtime

STRIDES = (8, 16, 32, 64, 128)  # Of the pyramid's levels, P3 to P7.

# Windows of imagery, in pixels.
_TILE = 1280
_MARGIN = 256
_SEAM = 32
_MOST_CELLS = 6000  # Of a window. A barely trained model finds something in every cell.

# Photographs.
MOST_IN_A_PHOTOGRAPH = 100
WORTH_A_CLOSER_LOOK = -2.0  # A logit.
_DISTANT = 0.2  # Of each side of the picture.
_MOST_CLOSER_LOOKS = 12
_CLOSER_REACH = 0.7  # In sizes from the centre: as near as most training pictures are.
_LEAST_CLOSER_LOGIT = -5
_LARGEST_READ = 8192
_REDUCED_SIDE = 4096


def _score_anchors(runtime: Runtime, pixels: Pixels) -> Found:
    [boxes], [logits] = runtime.run("detector", pixels[None])
    if logits.shape[1] == 1:  # Far quicker than a search along rows of one.
        return Found(boxes, logits[:, 0], np.zeros(len(boxes), np.uint8))
    return Found(boxes, logits.max(1), logits.argmax(1))


class Windowed:
    """The finder of the RetinaNets."""

    nms_iou = 0.3

    def __init__(self, runtime: Runtime, manifest: Manifest) -> None:
        self._runtime = runtime

    def tiles(self, scene: Scene) -> list[Window]:
        """Windows that cover the scene without overlap."""
        return even_tiles(scene, _TILE)

    def find(self, scene: Scene, tile: Window, least_logit: float) -> Found:
        """All that is centred in the tile, and some just outside it."""
        view = tile.grown(_MARGIN).within(scene.bounds)
        pixels = scene.read(view)
        if is_blank(pixels):
            return Found()
        pixels = pad_to_multiple(pixels, TILE_MULTIPLE)
        found = _score_anchors(self._runtime, pixels)

        # A cell's anchors all describe one aircraft, so only its best goes on to suppression.
        height, width = pixels.shape[:2]
        cells = sum(height * width // stride**2 for stride in STRIDES)
        by_cell = found.logits.reshape(cells, -1)
        best = np.arange(cells) * by_cell.shape[1] + by_cell.argmax(1)
        found = found.keep(best[found.logits[best] >= least_logit])
        found = found.keep(np.argsort(-found.logits)[:_MOST_CELLS])

        found = found.after_nms(self.nms_iou).moved(view.origin)
        return found.keep(tile.grown(_SEAM).holds(found.boxes[:, :2]))


def read_photograph(scene: Scene, window: Window) -> Pixels:
    """A window's pixels, reduced if it is vast."""
    if max(window.width, window.height) <= _LARGEST_READ:
        return scene.read(window)
    return scene.overview(_REDUCED_SIDE, window)


def _placed(boxes: Floats, width: int, height: int, window: Window) -> Floats:
    """Upright boxes in a picture of this size, cut at its edges, as they lie when it is stretched over a window."""
    shares = (to_corners(boxes.astype(float)) / (width, height)).clip(0, 1)
    return from_corners(shares * (window.width, window.height) + window.origin)


class WholePicture:
    """The finder of the EfficientDets. The picture is stretched to a square, as it was in training."""

    nms_iou = 0.5

    def __init__(self, runtime: Runtime, manifest: Manifest) -> None:
        self._runtime = runtime
        self._side = manifest.input_side or 0
        self._looks_closer = manifest.namer is not None  # That is `photo`'s own: the paper's models take one look.

    def tiles(self, scene: Scene) -> list[Window]:
        """The whole picture."""
        return scene.in_reading_order([scene.bounds])

    def find(self, scene: Scene, tile: Window, least_logit: float) -> Found:
        """All the aircraft in the picture."""
        pixels = read_photograph(scene, tile)
        height, width = pixels.shape[:2]
        found = self._look(pixels, Window(0, 0, width, height), min(least_logit, WORTH_A_CLOSER_LOOK))
        if self._looks_closer:
            self._look_closer(pixels, found)
        found = found.keep(found.logits >= least_logit)
        return found._replace(boxes=_placed(found.boxes, width, height, tile))

    def _look_closer(self, pixels: Pixels, found: Found) -> None:
        """A distant aircraft is a few cells wide, so its box and logit are replaced by those of a nearer look."""
        height, width = pixels.shape[:2]
        distant = (found.boxes[:, 2:4] < _DISTANT * np.array([height, width])).all(1)
        for index in np.flatnonzero(distant & (found.logits > WORTH_A_CLOSER_LOOK))[:_MOST_CLOSER_LOOKS]:
            box = found.boxes[index]
            reach = int(sizes(box) * _CLOSER_REACH) + 1
            near = Window.around(box[:2]).grown(reach).within(Window(0, 0, width, height))
            closer = self._look(pixels, near, _LEAST_CLOSER_LOGIT, best_only=True)
            if len(closer.boxes):
                found.boxes[index] = closer.boxes[0]
                found.logits[index] = closer.logits[0]
                found.class_ids[index] = closer.class_ids[0]

    def _look(self, pixels: Pixels, window: Window, least_logit: float, best_only: bool = False) -> Found:
        found = _score_anchors(self._runtime, resize(pixels[window.slices], self._side, self._side))
        if best_only:
            found = found.keep([found.logits.argmax()])
        found = found.keep(found.logits >= least_logit).after_nms(self.nms_iou)
        found = found.keep(slice(MOST_IN_A_PHOTOGRAPH))
        found = found._replace(boxes=_placed(found.boxes, self._side, self._side, window))
        return found.keep(found.boxes[:, 2:4].min(1) > 0)
