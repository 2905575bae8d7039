"""Propose, then inspect: a tiny scout looks everywhere, and an inspector looks closely at what it finds."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from planform.arrays import Flags, Floats, Pixels
from planform.chances import logit, softmax
from planform.finders.finder import Found, even_tiles, is_blank
from planform.finders.gate import gate_cells, openings
from planform.finders.scout import scout_all_of, scout_openings
from planform.geometry import codes
from planform.geometry.boxes import Knows, sizes, turn_between
from planform.geometry.overlap import box_iou
from planform.imagery.pyramid import Pyramid, cut_each, pad_to, view_matrices
from planform.imagery.scene import Scene, Window
from planform.model_file import Manifest
from planform.runtimes.runtime import Runtime
from planform.sharing import side_by_side

# The scout.
_WORTH_GATING = 2_000_000  # Pixels. A smaller picture is mostly one of an airfield, where the gate stays open.
_SMALLEST_AT_QUARTER_SIZE = 120  # Smaller boxes are left to the full-size pass.
_CANDIDATE_NMS_IOU = 0.6

# Further looks, at other scales.
_FAINT_THRESHOLD = 0.12  # A small peak above this hints at aircraft too small for the first pass.
_SMALL = 20
_WORTH_LOOKING_CLOSER = 2  # The hints are followed up only if the first pass gave one small aircraft such a logit.
_HINT_REACH = 128  # Only hints this near an aircraft with such a logit count.
_SAME_PLACE = 0.3  # In sizes from the centre of an aircraft that is found already.
_SMALL_IS_IMPOSSIBLE_GSD = 0.4
_CLOSE_SIDE = 96  # The squares that are then seen at twice the size,
_CLOSE_MARGIN = 16  # with this much round them.
_MOST_CLOSE_SQUARES = 85  # Of a tile.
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
_CHIP_REACH = 1.1  # In sizes from a candidate's centre: as far as any of its looks may see.
_WORTH_A_SECOND_LOOK = -2.0  # A logit of the first.
_WORTH_A_THIRD_LOOK = 0.0  # A logit of the second.
_AGREEING_IOU = 0.85
_SETTLED_LOGIT = 2  # Of the second, if two looks that agree are to be enough.
_FIRST_LOOK_WEIGHT = 0.35  # It was less well aimed than the second.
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


def chip_matrices(frames: Floats, mirror: ArrayLike = False, context: float = CHIP_CONTEXT) -> Floats:
    """[N, 2, 3] maps from a chip to the picture, which show each frame nose-up."""
    return view_matrices(frames * [1, 1, context, 1], CHIP, mirror)


def run_on_chips(runtime: Runtime, graph: str, pyramids: Sequence[Pyramid], matrices: Floats) -> Floats:
    """A graph's answers for one or more chips, each cut from its pyramid through its map."""

    def run(start: int) -> Floats:
        batch = slice(start, start + size)
        return runtime.run(graph, cut_each(pyramids[batch], matrices[batch], CHIP))[0]

    size = runtime.chips_at_once
    return np.concatenate(side_by_side(run, range(0, len(matrices), size)))


def inspect(runtime: Runtime, pyramids: Sequence[Pyramid], boxes: Floats, mirror: bool = False) -> Found:
    """One look at each box, turned nose-up, in the pyramid that goes with it."""
    if not len(boxes):
        return Found()
    frames = codes.frames_of(boxes)
    verdicts = run_on_chips(runtime, "inspector", pyramids, chip_matrices(frames, mirror)).astype(float)
    code = verdicts[:, 1 : 1 + codes.CODE_SIZE]
    class_logits = verdicts[:, 1 + codes.CODE_SIZE :]
    corrected = codes.decode(codes.mirrored(code) if mirror else code, frames)
    return Found(corrected, verdicts[:, 0], class_logits.argmax(1), softmax(class_logits))


def _averaged(earlier: Floats, later: Floats, overlap_well: Flags, weight: float = 0.5) -> Floats:
    """The mean of two looks' boxes, or the later one where they disagree."""
    change = earlier - later
    change[:, 4] = turn_between(0, change[:, 4])
    agree = overlap_well & (np.abs(change[:, 4]) < _AGREEING_DEGREES)
    return np.asarray(later + change * agree[:, None] * weight)


def _squared(found: Found, upright: Flags | np.bool_) -> Found:
    """A class that was taught with upright boxes gets upright boxes."""
    headings = found.boxes[:, 4]
    found.boxes[:, 4] = np.where(upright, np.round(headings / 90) * 90, headings)
    return found


def _longest_tile(scene: Scene) -> int:
    return _IN_ONE_PIECE if max(scene.bounds.width, scene.bounds.height) <= _IN_ONE_PIECE else _TILE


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


def _near(found: Found, others: Found, reach: Floats | float) -> Flags:
    """Whether each is centred within reach of one of the others."""
    across, down = (found.boxes[:, None, axis] - others.boxes[:, axis] for axis in (0, 1))
    return np.asarray((across**2 + down**2 < np.square(reach)).any(1))


def _shows_a_small_aircraft(found: Found) -> bool:
    return bool(((found.logits > _WORTH_LOOKING_CLOSER) & (sizes(found.boxes) < 1.2 * _SMALL)).any())


def _shows_ordinary_aircraft(found: Found) -> bool:
    return bool(((found.logits > 0) & (sizes(found.boxes) < _HUGE / 4)).sum() >= _ENOUGH_ORDINARY)


class Cascade:
    """The finder of `overhead`."""

    nms_iou = 0.45

    def __init__(self, runtime: Runtime, manifest: Manifest) -> None:
        self._runtime = runtime
        self._has_gate = manifest.gate
        self._scout_threshold = manifest.scout_threshold
        self._settled_iou = manifest.settled_iou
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
        pyramid = Pyramid(pixels)

        def inspected(candidates: Found) -> Found:
            return self._inspected(scene, view, pyramid, _belonging_to(tile, candidates.moved(view.origin)))

        candidates, hints = self._propose(pyramid)
        found = inspected(candidates)
        if _may_have_small_aircraft(scene) and _shows_a_small_aircraft(found):
            sure = found.keep(found.logits > _SURE_LOGIT).moved(-view.origin)
            likely = found.keep(found.logits > _WORTH_LOOKING_CLOSER).moved(-view.origin)
            closer = self._closer(pyramid.level(0), hints.keep(_near(hints, likely, _HINT_REACH)))
            closer = closer.keep(~_near(closer, sure, _SAME_PLACE * sizes(sure.boxes)))
            found = Found.joined([found, inspected(self._best_of([closer]))])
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

    def _scout(self, pixels: Pixels) -> Found:
        return scout_all_of(self._runtime, pixels, self._scout_threshold)

    def _propose(self, pyramid: Pyramid) -> tuple[Found, Found]:
        """Candidates, at full and at quarter size; and hints of aircraft that are too small to be."""
        pixels = pyramid.level(0)
        if self._has_gate and pixels.shape[0] * pixels.shape[1] > _WORTH_GATING:
            opened = openings(gate_cells(self._runtime, pyramid.level(1)))
            first = scout_openings(self._runtime, pixels, opened, _FAINT_THRESHOLD)
        else:
            first = scout_all_of(self._runtime, pixels, _FAINT_THRESHOLD)
        passes = [first]
        if max(pixels.shape) > 1.5 * _SMALLEST_AT_QUARTER_SIZE:
            large = self._scout(pyramid.level(2)).scaled(4)
            passes.append(large.keep(sizes(large.boxes) > _SMALLEST_AT_QUARTER_SIZE))
        return self._best_of(passes), first.keep(sizes(first.boxes) < _SMALL)

    def _best_of(self, passes: list[Found]) -> Found:
        """The candidates that are worth a look."""
        found = Found.joined(passes)
        found = found.keep(found.logits > logit(self._scout_threshold))
        return _squared(found, self._upright.all()).after_nms(_CANDIDATE_NMS_IOU)

    def _closer(self, pixels: Pixels, hints: Found) -> Found:
        """Small candidates in the squares that hold hints, seen at twice the size."""
        best_first = hints.boxes[np.argsort(-hints.logits), :2]
        squares = dict.fromkeys(map(tuple, (best_first // _CLOSE_SIDE).astype(int).tolist()))
        whole = Window(0, 0, pixels.shape[1], pixels.shape[0])
        side = 2 * (_CLOSE_SIDE + 2 * _CLOSE_MARGIN)

        def scouted(place: tuple[int, int]) -> Found:
            column, row = place
            square = Window(*(_CLOSE_SIDE * edge for edge in (column, row, column + 1, row + 1)))
            view = square.grown(_CLOSE_MARGIN).within(whole)
            if not view.width or not view.height:
                return Found()
            enlarged = cv2.resize(pixels[view.slices], None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
            return self._scout(pad_to(enlarged, side, side)).scaled(0.5).moved(view.origin)

        found = Found.joined(side_by_side(scouted, list(squares)[:_MOST_CLOSE_SQUARES]))
        return found.keep(sizes(found.boxes) < _SMALL)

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
        """The first look aims the second, which is in a mirror so that their errors differ.

        A third is taken only where the second moved the box.
        """
        boxes, logits, class_ids, chances = self._look(pyramids, candidates.boxes)

        hopeful = np.flatnonzero(logits > _WORTH_A_SECOND_LOOK)
        second = self._look([pyramids[index] for index in hopeful], boxes[hopeful], mirror=True)
        agreement = box_iou(boxes[hopeful], second.boxes).clip(min=_WORST_AGREEMENT)
        settled = (agreement > self._settled_iou) & (second.logits > _SETTLED_LOGIT)
        boxes[hopeful] = _averaged(boxes[hopeful], second.boxes, settled, _FIRST_LOOK_WEIGHT)
        class_ids[hopeful] = second.class_ids
        if chances is not None and second.chances is not None:
            chances[hopeful] = second.chances
        logits[hopeful] = (logits[hopeful] + second.logits) / 2

        unsettled = hopeful[~settled & (second.logits > _WORTH_A_THIRD_LOOK)]
        if len(unsettled):
            third = self._look([pyramids[index] for index in unsettled], boxes[unsettled])
            agree = box_iou(boxes[unsettled], third.boxes) > _AGREEING_IOU
            boxes[unsettled] = _averaged(boxes[unsettled], third.boxes, agree)
            logits[unsettled] = (2 * logits[unsettled] + third.logits) / 3

        # A box that will not settle is less likely to be right.
        logits[hopeful] += _AGREEMENT_WEIGHT * (agreement - _USUAL_AGREEMENT)
        return Found(boxes, logits + _SCOUT_WEIGHT * candidates.logits, class_ids, chances)

    def _look(self, pyramids: list[Pyramid], boxes: Floats, mirror: bool = False) -> Found:
        found = inspect(self._runtime, pyramids, boxes, mirror)
        return _squared(found, self._upright[found.class_ids])
