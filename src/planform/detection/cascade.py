"""Propose, then inspect: a tiny scout looks everywhere, and an inspector looks closely at what it finds."""

from collections.abc import Sequence

import cv2
import numpy as np

from planform.arrays import Array, Floats, Ints, Pixels
from planform.detection.finder import Found, Runtime, core_size, even_cores, is_blank, logit, origin_shift
from planform.geometry import codes
from planform.geometry.boxes import Knows, sizes, turn_between
from planform.geometry.overlap import box_iou
from planform.imagery.pyramid import Pyramid, pad_to, pad_to_multiple, view_matrices
from planform.imagery.scene import Scene, Window

STRIDE = 8
CELL_SIZE = 32.0  # The frame against which the scout states its boxes.
CHIP = 98
CHIP_CONTEXT = 1.4
SCOUT_THRESHOLD = 0.25
_SCOUT_WEIGHT, _AGREEMENT_WEIGHT = 1.5, 10  # Beside the inspector's logit.
_CORE, _MARGIN, _IN_ONE_PIECE = 1792, 96, 2688
_QUARTER_FROM = 120  # Smaller boxes are left to the full-size pass.
_HOPELESS = -2.0  # A first look with a logit below this gets no second.


def cell_frames(rows: Array, columns: Array) -> Floats:
    return np.column_stack([(columns + 0.5) * STRIDE, (rows + 0.5) * STRIDE, np.tile([CELL_SIZE, 0], (len(rows), 1))])


def peaks(cells: Floats, threshold: float) -> Found:
    """Boxes at the 3x3 peaks of the scout's [H, W, 11] output."""
    heat = np.ascontiguousarray(cells[..., 0])
    chosen = (heat > float(logit(threshold))) & (heat == cv2.dilate(heat, np.ones((3, 3), np.uint8)))
    rows, columns = np.divmod(np.flatnonzero(chosen), heat.shape[1])
    boxes = codes.decode(cells[rows, columns, 1:], cell_frames(rows, columns))
    return Found(boxes, heat[rows, columns], np.zeros(len(rows), int))


def chip_matrices(frames: Floats, mirror: object = False) -> Floats:
    return view_matrices(frames * [1, 1, CHIP_CONTEXT, 1], CHIP, mirror)


def cut_chips(pyramids: Sequence[Pyramid], matrices: Floats, coarser: Ints | None = None) -> Pixels:
    chips = np.empty((len(matrices), CHIP, CHIP, 3), np.uint8)
    for index, pyramid in enumerate(pyramids):
        pyramid.cut(matrices[index], chips[index], 0 if coarser is None else int(coarser[index]))
    return chips


def inspect(runtime: Runtime, pyramids: Sequence[Pyramid], boxes: Floats, mirror: bool = False) -> Found:
    """One look at each box, turned nose-up, in the pyramid that goes with it."""
    frames, parts = codes.frames_of(boxes), []
    for start in range(0, len(boxes), 256):
        batch = slice(start, start + 256)
        [verdicts] = runtime.run("inspector", cut_chips(pyramids[batch], chip_matrices(frames[batch], mirror)))
        code, class_logits = verdicts[:, 1 : 1 + codes.CODE_SIZE], verdicts[:, 1 + codes.CODE_SIZE :]
        corrected = codes.decode(codes.mirrored(code) if mirror else code, frames[batch])
        parts.append(Found(corrected, verdicts[:, 0], class_logits.argmax(1)))
    return Found.joined(parts)


def _averaged(earlier: Floats, later: Floats) -> Floats:
    """The mean of two looks' boxes, or the later one where they disagree."""
    change = earlier - later
    change[:, 4] = turn_between(0, change[:, 4])
    agree = (box_iou(earlier, later) > 0.85) & (np.abs(change[:, 4]) < 10)
    return np.asarray(later + change * agree[:, None] / 2)


def _longest_core(scene: Scene) -> int:
    return _IN_ONE_PIECE if max(scene.bounds.width, scene.bounds.height) <= _IN_ONE_PIECE else _CORE


def _window_size(scene: Scene) -> tuple[int, int]:
    """All of a scene's windows are padded to one size, since a runtime prepares for each size that it meets."""
    width, height = core_size(scene, _longest_core(scene))
    return min(width + 2 * _MARGIN, scene.bounds.width), min(height + 2 * _MARGIN, scene.bounds.height)


class Cascade:
    overlap = 0.45

    def __init__(self, runtime: Runtime, knows: Sequence[Knows]) -> None:
        self._runtime = runtime
        self._upright = np.array(knows) == Knows.UPRIGHT

    def cores(self, scene: Scene) -> list[Window]:
        return even_cores(scene, _longest_core(scene))

    def find(self, scene: Scene, core: Window, least_logit: float) -> Found:
        view = core.grown(_MARGIN).within(scene.bounds)
        pixels = scene.read(view)
        if is_blank(pixels):
            return Found()
        pyramid = Pyramid(pad_to(pixels, *_window_size(scene)))
        candidates = self._propose(pyramid)
        centres, reach = candidates.boxes[:, :2] + view[:2], 16 + sizes(candidates.boxes)[:, None] / 4
        # Both neighbours may take an aircraft on a seam; the repeat is dropped later, but a miss would be final.
        candidates = candidates.keep(((centres > core[:2] - reach) & (centres < core[2:] + reach)).all(1))
        if not len(candidates.boxes):
            return Found()

        pyramids, shifts = [pyramid] * len(candidates.boxes), np.tile(origin_shift(view), (len(candidates.boxes), 1))
        boxes = candidates.boxes + shifts
        for index, box in enumerate(boxes if view != scene.bounds else []):
            needed = Window.around(box[:2]).grown(int(sizes(box) * 1.1)).within(scene.bounds)
            if needed.within(view) != needed:
                pyramids[index], shifts[index] = Pyramid(scene.read(needed)), origin_shift(needed)
        found = self._judge(pyramids, candidates._replace(boxes=boxes - shifts))
        return found._replace(boxes=found.boxes + shifts).keep(found.logits >= least_logit)

    def _propose(self, pyramid: Pyramid) -> Found:
        def scout(pixels: Pixels) -> Found:
            return peaks(self._runtime.run("scout", pad_to_multiple(pixels, 32)[None])[0][0], SCOUT_THRESHOLD)

        large = scout(pyramid.level(2)) if max(pyramid.levels[0].shape) > 1.5 * _QUARTER_FROM else Found()
        large = large._replace(boxes=large.boxes * [4, 4, 4, 4, 1])
        candidates = Found.joined([scout(pyramid.level(0)), large.keep(sizes(large.boxes) > _QUARTER_FROM)])
        return self._squared(candidates, self._upright.all()).without_repeats(0.6)

    def _judge(self, pyramids: list[Pyramid], candidates: Found) -> Found:
        """The first look aims the others. They measure, one of them in a mirror so that their errors differ."""
        boxes, logits, class_ids = self._look(pyramids, candidates.boxes)
        hopeful = np.flatnonzero(logits > _HOPELESS)
        second = self._look([pyramids[index] for index in hopeful], boxes[hopeful], mirror=True)
        agreement = box_iou(boxes[hopeful], second.boxes)
        boxes[hopeful], class_ids[hopeful] = second.boxes, second.class_ids
        logits[hopeful] = (logits[hopeful] + second.logits) / 2

        likely = hopeful[second.logits > 0]
        third = self._look([pyramids[index] for index in likely], boxes[likely])
        boxes[likely], logits[likely] = _averaged(boxes[likely], third.boxes), (2 * logits[likely] + third.logits) / 3
        # A box that will not settle is less likely to be right.
        logits[hopeful] += _AGREEMENT_WEIGHT * (agreement.clip(min=0.6) - 0.9)
        return Found(boxes, logits + _SCOUT_WEIGHT * candidates.logits, class_ids)

    def _look(self, pyramids: list[Pyramid], boxes: Floats, mirror: bool = False) -> Found:
        found = inspect(self._runtime, pyramids, boxes, mirror)
        return self._squared(found, self._upright[found.class_ids])

    @staticmethod
    def _squared(found: Found, upright: Array | np.bool_) -> Found:
        """A class that was taught with upright boxes gets upright boxes."""
        found.boxes[:, 4] = np.where(upright, np.round(found.boxes[:, 4] / 90) * 90, found.boxes[:, 4])
        return found
