"""Real aircraft lifted off their ground, so that they can be repainted and put down elsewhere.

Labels have no outlines. But an aircraft is symmetrical and its shadow and surroundings are not, so a pale one on
darker ground can be told from them, and the result checked against its box.
"""

import cv2
import numpy as np

from planform.arrays import Array, Floats, Pixels
from planform.drawing.sprites import USUAL_FIN, Sprite
from planform.geometry.boxes import Knows, sizes
from planform.geometry.codes import frames_of
from planform.imagery.pyramid import Pyramid, cut_each, view_matrices
from planform.training.store import Objects

_SIDE = 160
_CONTEXT = 1.15
_SMALLEST = 36  # Pixels. A smaller aircraft is mostly edge.
_LEAST_CONTRAST = 45  # Grey levels between the fuselage and the ground.
_THRESHOLD = 0.25  # Of that contrast: what counts as aircraft,
_SOLID = 0.5  # and what hides the ground altogether.
_LEAST_REACH = 0.93  # The outline must reach this far across the box, both ways,
_FILL = (0.14, 0.45)  # and fill this much of it.
_HEIGHT = 0.09


def can_be_cut_out(objects: Objects) -> Array:
    """Which labels are worth a try."""
    measured = (objects.knows == Knows.NOSE) & (objects.trust > 0)
    return np.asarray(objects.wanted & measured & ~objects.are_helicopters & (sizes(objects.boxes) >= _SMALLEST))


def cut_out(pyramid: Pyramid, box: Floats) -> Sprite | None:
    """The aircraft in a box, or None if its outline is not clear."""
    [chip] = cut_each([pyramid], view_matrices(frames_of(box[None]) * [1, 1, _CONTEXT, 1], _SIDE), _SIDE)
    length, span = box[2:4] / sizes(box) * _SIDE / _CONTEXT
    from_middle = np.abs(np.arange(_SIDE) + 0.5 - _SIDE / 2)
    in_box = np.outer(from_middle < length / 2 + 1, from_middle < span / 2 + 1)

    grey = cv2.cvtColor(chip, cv2.COLOR_RGB2GRAY).astype(np.float32)
    ground = float(np.percentile(grey[in_box], 40))
    fuselage = float(np.median(grey[from_middle < 0.4 * length, _SIDE // 2]))
    if fuselage - ground < _LEAST_CONTRAST:
        return None
    paleness = (grey - ground) / (fuselage - ground) * in_box

    outline = _symmetrical_outline(paleness > _THRESHOLD)
    reach = min(outline.any(1).sum() / length, outline.any(0).sum() / span)
    if reach < _LEAST_REACH or not _FILL[0] < outline.sum() / (length * span) < _FILL[1]:
        return None

    near_outline = cv2.dilate(outline, np.ones((3, 3), np.uint8))
    inner = cv2.erode(outline, np.ones((3, 3), np.uint8))
    cover = np.maximum((paleness / _SOLID).clip(0, 1) * near_outline, inner)
    mask = (255 * cover).astype(np.uint8)
    rgba = np.dstack([_without_ground(chip, cover, in_box & ~near_outline.astype(bool)), mask])
    return Sprite(Pyramid(rgba), length, span, [(Pyramid(mask), _HEIGHT)], USUAL_FIN)


def _symmetrical_outline(pale: Array) -> Array:
    """What is pale on both sides, give or take a little, and joined to the middle."""
    pale = pale.astype(np.uint8)
    on_both_sides = pale & cv2.dilate(np.ascontiguousarray(pale[:, ::-1]), np.ones((5, 5), np.uint8))
    closed = cv2.morphologyEx(on_both_sides, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    _, pieces = cv2.connectedComponents(closed)
    return np.asarray((pieces == pieces[_SIDE // 2, _SIDE // 2]) * closed, np.uint8)


def _without_ground(chip: Pixels, cover: Floats, is_ground: Array) -> Pixels:
    """Colour times cover: each edge pixel less the ground that showed through it."""
    ground = np.median(chip[is_ground], 0)
    return np.asarray((chip - (1 - cover[..., None]) * ground).clip(0, 255 * cover[..., None]), np.uint8)
