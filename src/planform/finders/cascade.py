"""Propose, then inspect: a tiny scout looks everywhere, and an inspector looks closely at what it finds."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planform.arrays import Array, Flags, Floats, Pixels
from planform.chances import logit, softmax
from planform.finders.finder import Found, even_tiles, is_blank, tile_size
from planform.geometry import codes
from planform.geometry.boxes import Knows, sizes, turn_between
from planform.geometry.overlap import box_iou
from planform.imagery.pyramid import Pyramid, cut_each, pad_to, pad_to_multiple, view_matrices
from planform.imagery.scene import Scene, Window
from planform.model_file import Manifest
from planform.runtimes.runtime import Runtime

# The scout.
STRIDE = 8
CELL_SIZE = 32.0  # The frame against which it states its boxes.
SCOUT_MULTIPLE = 32
_SCOUT_THRESHOLD = 0.25
_SMALLEST_AT_QUARTER_SIZE = 120  # Smaller boxes are left to the full-size pass.
_CANDIDATE_NMS_IOU = 0.6

# Further looks, at other scales.
_FAINT_THRESHOLD = 0.12  # A small peak above this hints at aircraft too small for the first pass.
_SMALL = 20
_WORTH_LOOKING_CLOSER = 2  # The hints are followed up only if the first pass gave one small aircraft such a logit.
_SMALL_IS_IMPOSSIBLE_GSD = 0.4
_CLOSE_SIDE = 128  # The squares that are then seen at twice the size,
_CLOSE_MARGIN = 16  # with this much round them.
_MOST_CLOSE_SQUARES = 48  # Of a tile.
_COMPANY = 3  # A speck is taken for an aircraft far more readily among so many sure ones
_COMPANY_SIZE = 30  # of under this size,
_LONE_PENALTY = 3  # and has its logit lowered by this much if it is alone.
_SURE_LOGIT = 3.5  # About that of a score of 0.5.
_HUGE = 500  # Larger aircraft need a look from afar, which is taken where the scale is not known.
_AFAR_LEVEL = 3
_MOST_PIXELS_FROM_AFAR = 160_000_000  # More than any camera's frame.
_ENOUGH_ORDINARY = 3  # So many sure aircraft of under a quarter of that size show that there is no huge one.

# The inspector.
CHIP = 98
CHIP_CONTEXT = 1.4
_CHIPS_AT_ONCE = 256
_CHIP_REACH = 1.1  # In sizes from a candidate's centre: as far as any of its looks may see.
_WORTH_A_SECOND_LOOK = -2.0  # A logit of the first.
_WORTH_A_THIRD_LOOK = 0.0  # A logit of the second.
_AGREEING_IOU = 0.85
_AGREEING_DEGREES = 10

# The score, beside the inspector's logit.
_SCOUT_WEIGHT = 1.5
_AGREEMENT_WEIGHT = 10
_USUAL_AGREEMENT = 0.9  # The IoU of two looks' boxes.
_WORST_AGREEMENT = 0.6

# Tiles, in pixels.
_TILE = 1792
_IN_ONE_PIECE = 2688
_MARGIN = 96
_SEAM = 16  # With a quarter of its size: how far outside a tile a candidate's centre may be.


def cell_frames(rows: Array, columns: Array) -> Floats:
    """The frames of the scout's cells: [N, 4]."""
    size_and_heading = np.tile([CELL_SIZE, 0], (len(rows), 1))
    return np.column_stack([(columns + 0.5) * STRIDE, (rows + 0.5) * STRIDE, size_and_heading])


def peaks(cells: Floats, threshold: float) -> Found:
    """Boxes at the 3x3 peaks of the scout's [H, W, 11] output."""
    heat = np.ascontiguousarray(cells[..., 0])
    highest_nearby = cv2.dilate(heat, np.ones((3, 3), np.uint8))
    chosen = (heat > float(logit(threshold))) & (heat == highest_nearby)
    rows, columns = np.divmod(np.flatnonzero(chosen), heat.shape[1])
    boxes = codes.decode(cells[rows, columns, 1:], cell_frames(rows, columns))
    return Found(boxes, heat[rows, columns], np.zeros(len(rows), int))


def chip_matrices(frames: Floats, mirror: ArrayLike = False, context: float = CHIP_CONTEXT) -> Floats:
    """[N, 2, 3] maps from a chip to the picture, which show each frame nose-up."""
    return view_matrices(frames * [1, 1, context, 1], CHIP, mirror)


def inspect(runtime: Runtime, pyramids: Sequence[Pyramid], boxes: Floats, mirror: bool = False) -> Found:
    """One look at each box, turned nose-up, in the pyramid that goes with it."""
    frames = codes.frames_of(boxes)
    parts = []
    for start in range(0, len(boxes), _CHIPS_AT_ONCE):
        batch = slice(start, start + _CHIPS_AT_ONCE)
        chips = cut_each(pyramids[batch], chip_matrices(frames[batch], mirror), CHIP)
        [verdicts] = runtime.run("inspector", chips)
        code = verdicts[:, 1 : 1 + codes.CODE_SIZE]
        class_logits = verdicts[:, 1 + codes.CODE_SIZE :]
        corrected = codes.decode(codes.mirrored(code) if mirror else code, frames[batch])
        parts.append(Found(corrected, verdicts[:, 0], class_logits.argmax(1), softmax(class_logits)))
    return Found.joined(parts)


def _averaged(earlier: Floats, later: Floats) -> Floats:
    """The mean of two looks' boxes, or the later one where they disagree."""
    change = earlier - later
    change[:, 4] = turn_between(0, change[:, 4])
    agree = (box_iou(earlier, later) > _AGREEING_IOU) & (np.abs(change[:, 4]) < _AGREEING_DEGREES)
    return np.asarray(later + change * agree[:, None] / 2)


def _squared(found: Found, upright: Flags | np.bool_) -> Found:
    """A class that was taught with upright boxes gets upright boxes."""
    headings = found.boxes[:, 4]
    found.boxes[:, 4] = np.where(upright, np.round(headings / 90) * 90, headings)
    return found


def _longest_tile(scene: Scene) -> int:
    return _IN_ONE_PIECE if max(scene.bounds.width, scene.bounds.height) <= _IN_ONE_PIECE else _TILE


def _view_size(scene: Scene) -> tuple[int, int]:
    """All of a scene's views are padded to one size, since a runtime prepares for each size that it meets."""
    width, height = tile_size(scene, _longest_tile(scene))
    return min(width + 2 * _MARGIN, scene.bounds.width), min(height + 2 * _MARGIN, scene.bounds.height)


def _belonging_to(tile: Window, candidates: Found) -> Found:
    """Both neighbours may take an aircraft on a seam; the repeat is dropped later, but a miss would be final."""
    centres = candidates.boxes[:, :2]
    reach = _SEAM + sizes(candidates.boxes)[:, None] / 4
    return candidates.keep(((centres > tile[:2] - reach) & (centres < tile[2:] + reach)).all(1))


def _may_have_small_aircraft(scene: Scene) -> bool:
    """Not if it is too sharp for any to be small, nor if it has been enlarged more than twice already."""
    return (scene.working_gsd or math.inf) > _SMALL_IS_IMPOSSIBLE_GSD and scene.to_source[0, 0] >= 0.5


def _doubting_lone_specks(found: Found) -> Found:
    """Small aircraft park together, and coarse imagery makes them all small."""
    size = sizes(found.boxes)
    if ((size < _COMPANY_SIZE) & (found.logits > _SURE_LOGIT)).sum() >= _COMPANY:
        return found
    return found._replace(logits=found.logits - _LONE_PENALTY * (size < _SMALL))


def _shows_a_small_aircraft(found: Found) -> bool:
    return bool(((found.logits > _WORTH_LOOKING_CLOSER) & (sizes(found.boxes) < 1.2 * _SMALL)).any())


def _shows_ordinary_aircraft(found: Found) -> bool:
    return bool(((found.logits > 0) & (sizes(found.boxes) < _HUGE / 4)).sum() >= _ENOUGH_ORDINARY)


class Cascade:
    """The finder of `overhead`."""

    nms_iou = 0.45

    def __init__(self, runtime: Runtime, manifest: Manifest) -> None:
        self._runtime = runtime
        self._upright = np.array(manifest.knows) == Knows.UPRIGHT

    def tiles(self, scene: Scene) -> list[Window]:
        """Windows that cover the scene without overlap; and the whole of it, if one aircraft might fill that."""
        tiles = even_tiles(scene, _longest_tile(scene))
        could_be_a_frame = not scene.info.gsd and scene.bounds.width * scene.bounds.height <= _MOST_PIXELS_FROM_AFAR
        return [*tiles, scene.bounds] if could_be_a_frame and _longest_tile(scene) == _TILE else tiles

    def find(self, scene: Scene, tile: Window, least_logit: float) -> Found:
        """All that is centred in the tile, and some just outside it."""
        longest = max(tile.width, tile.height)
        if longest > _IN_ONE_PIECE:
            reduced = scene.overview(math.ceil(longest / 2**_AFAR_LEVEL))
            found = self._from_afar(Pyramid(reduced), longest / max(reduced.shape[:2])).moved(tile.origin)
            return found.keep(found.logits >= least_logit)

        view = tile.grown(_MARGIN).within(scene.bounds)
        pixels = scene.read(view)
        if is_blank(pixels):
            return Found()
        pyramid = Pyramid(pad_to(pixels, *_view_size(scene)))

        def inspected(candidates: Found) -> Found:
            return self._inspected(scene, view, pyramid, _belonging_to(tile, candidates.moved(view.origin)))

        candidates, hints = self._propose(pyramid)
        found = inspected(candidates)
        if _may_have_small_aircraft(scene) and _shows_a_small_aircraft(found):
            found = Found.joined([found, inspected(self._best_of([self._closer(pyramid.level(0), hints)]))])
            found = found.after_nms(self.nms_iou)
        found = _doubting_lone_specks(found)
        if not scene.info.gsd and view == scene.bounds and longest > _HUGE and not _shows_ordinary_aircraft(found):
            huge = self._from_afar(Pyramid(pyramid.level(2)), 4)
            found = Found.joined([found, huge.moved(view.origin)])
        return found.keep(found.logits >= least_logit)

    def _inspected(self, scene: Scene, view: Window, pyramid: Pyramid, candidates: Found) -> Found:
        if not len(candidates.boxes):
            return Found()
        # A candidate that the view cuts short gets a window of its own.
        pyramids = [pyramid] * len(candidates.boxes)
        origins = np.tile(view.origin, (len(pyramids), 1))
        for index, box in enumerate(candidates.boxes if view != scene.bounds else []):
            needed = Window.around(box[:2]).grown(int(sizes(box) * _CHIP_REACH)).within(scene.bounds)
            if needed.within(view) != needed:
                pyramids[index] = Pyramid(scene.read(needed))
                origins[index] = needed.origin

        return self._judge(pyramids, candidates.moved(-origins)).moved(origins)

    def _scout(self, pixels: Pixels, threshold: float = _SCOUT_THRESHOLD) -> Found:
        [[cells]] = self._runtime.run("scout", pad_to_multiple(pixels, SCOUT_MULTIPLE)[None])
        return peaks(cells, threshold)

    def _propose(self, pyramid: Pyramid) -> tuple[Found, Found]:
        """Candidates, and hints of aircraft that are too small to be."""
        first = self._scout(pyramid.level(0), _FAINT_THRESHOLD)
        passes = [first.keep(first.logits > logit(_SCOUT_THRESHOLD))]
        if max(pyramid.level(0).shape) > 1.5 * _SMALLEST_AT_QUARTER_SIZE:
            large = self._scout(pyramid.level(2)).scaled(4)
            passes.append(large.keep(sizes(large.boxes) > _SMALLEST_AT_QUARTER_SIZE))
        return self._best_of(passes), first.keep(sizes(first.boxes) < _SMALL)

    def _best_of(self, passes: list[Found]) -> Found:
        return _squared(Found.joined(passes), self._upright.all()).after_nms(_CANDIDATE_NMS_IOU)

    def _closer(self, pixels: Pixels, hints: Found) -> Found:
        """Small candidates in the squares that hold hints, seen at twice the size."""
        best_first = hints.boxes[np.argsort(-hints.logits), :2]
        squares = dict.fromkeys(map(tuple, (best_first // _CLOSE_SIDE).astype(int).tolist()))
        whole = Window(0, 0, pixels.shape[1], pixels.shape[0])
        side = 2 * (_CLOSE_SIDE + 2 * _CLOSE_MARGIN)
        parts = []
        for column, row in list(squares)[:_MOST_CLOSE_SQUARES]:
            square = Window(*(_CLOSE_SIDE * edge for edge in (column, row, column + 1, row + 1)))
            view = square.grown(_CLOSE_MARGIN).within(whole)
            enlarged = cv2.resize(pixels[view.slices], None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
            found = self._scout(pad_to(enlarged, side, side)).scaled(0.5).moved(view.origin)
            parts.append(found.keep(sizes(found.boxes) < _SMALL))
        return Found.joined(parts)

    def _from_afar(self, reduced: Pyramid, factor: float) -> Found:
        """The huge aircraft in a picture that has been reduced by a factor, in its pixels before that."""
        passes = [self._scout(reduced.level(2)).scaled(4)]
        if factor > 4:  # The tiles' own passes at quarter size do not see across their seams.
            passes.append(self._scout(reduced.level(0)))
        if max(reduced.level(2).shape) > _HUGE / 2:
            passes.append(self._scout(reduced.level(4)).scaled(16))
        candidates = self._best_of(passes)
        candidates = candidates.keep(sizes(candidates.boxes) * factor > _HUGE * 0.8)
        if not len(candidates.boxes):
            return Found()
        return self._judge([reduced] * len(candidates.boxes), candidates).scaled(factor)

    def _judge(self, pyramids: list[Pyramid], candidates: Found) -> Found:
        """The first look aims the others. They measure, one of them in a mirror so that their errors differ."""
        boxes, logits, class_ids, chances = self._look(pyramids, candidates.boxes)

        hopeful = np.flatnonzero(logits > _WORTH_A_SECOND_LOOK)
        second = self._look([pyramids[index] for index in hopeful], boxes[hopeful], mirror=True)
        agreement = box_iou(boxes[hopeful], second.boxes).clip(min=_WORST_AGREEMENT)
        boxes[hopeful] = second.boxes
        class_ids[hopeful] = second.class_ids
        if chances is not None and second.chances is not None:
            chances[hopeful] = second.chances
        logits[hopeful] = (logits[hopeful] + second.logits) / 2

        likely = hopeful[second.logits > _WORTH_A_THIRD_LOOK]
        third = self._look([pyramids[index] for index in likely], boxes[likely])
        boxes[likely] = _averaged(boxes[likely], third.boxes)
        logits[likely] = (2 * logits[likely] + third.logits) / 3

        # A box that will not settle is less likely to be right.
        logits[hopeful] += _AGREEMENT_WEIGHT * (agreement - _USUAL_AGREEMENT)
        return Found(boxes, logits + _SCOUT_WEIGHT * candidates.logits, class_ids, chances)

    def _look(self, pyramids: list[Pyramid], boxes: Floats, mirror: bool = False) -> Found:
        found = inspect(self._runtime, pyramids, boxes, mirror)
        return _squared(found, self._upright[found.class_ids])
