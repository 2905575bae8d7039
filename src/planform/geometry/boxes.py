"""The one box convention.

A box is (x, y, length, span, heading): its centre, its extent along the fuselage and across the wings, and
where the nose points, in degrees clockwise from up. Pixels have x to the right and y down, with (0, 0) at
the outer corner of the first pixel. Corners run clockwise on screen, starting with the nose edge:

        0 ---- nose ---- 1        heading 0
        |       /\\       |
        |  <====||====>  |  length
        |      -||-      |
        3 ---- span ---- 2
"""

from enum import IntEnum
from typing import Any

import numpy as np

from planform.arrays import Flags, Floats

_HAIR = 1e-9  # Degrees.


class Knows(IntEnum):
    """How much of a box is real. The numbers always hold an angle, but without a nose it is no heading."""

    UPRIGHT = 0
    RECTANGLE = 1
    NOSE = 2


def wrapped(degrees: Floats) -> Floats:
    """From 0 up to, but never, 360. The remainder alone gives 360 for an angle that is a hair below 0."""
    remainder = degrees % 360
    return np.where(remainder > 360 - _HAIR, 0, remainder)


def corner_offsets(boxes: Any, xp: Any = np) -> tuple[Any, Any]:
    """Each corner's x and y from its centre, [..., 4] each. `xp` is NumPy or PyTorch."""
    turn = xp.deg2rad(boxes[..., 4])
    sin, cos, ahead, right = xp.sin(turn), xp.cos(turn), boxes[..., 2] / 2, boxes[..., 3] / 2
    x0, y0 = ahead * sin - right * cos, -ahead * cos - right * sin
    x1, y1 = ahead * sin + right * cos, -ahead * cos + right * sin
    return xp.stack([x0, x1, -x0, -x1], -1), xp.stack([y0, y1, -y0, -y1], -1)


def to_corners(boxes: Floats) -> Floats:
    """[N, 5] to [N, 4, 2]."""
    return np.asarray(boxes[..., None, :2] + np.stack(corner_offsets(boxes), -1))


def from_corners(corners: Floats) -> Floats:
    """The rectangle nearest to each quadrilateral, whose first edge is the nose: [N, 4, 2] to [N, 5]."""
    a, b, c, d = np.moveaxis(corners, -2, 0)
    ahead, across = (a + b - c - d) / 2, (b + c - a - d) / 2
    heading = wrapped(np.degrees(np.arctan2(ahead[..., 0], -ahead[..., 1])))
    sizes = np.linalg.norm(ahead, axis=-1), np.linalg.norm(across, axis=-1)
    return np.concatenate([(a + b + c + d) / 4, np.stack([*sizes, heading], -1)], -1)


def clockwise(corners: Floats) -> Floats:
    """The same corners, clockwise on screen, with the same edge first."""
    first, second = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
    mirrored = first[:, 0] * second[:, 1] < first[:, 1] * second[:, 0]
    return np.where(mirrored[:, None, None], corners[:, [1, 0, 3, 2]], corners)


def upright_corners(bounds: Floats) -> Floats:
    """[N, 4] of left, top, right, bottom to [N, 4, 2]."""
    return bounds[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


def envelopes(corners: Floats) -> Floats:
    """Left, top, right and bottom of each: [N, 4]."""
    return np.concatenate([corners.min(1), corners.max(1)], 1)


def to_upright(boxes: Floats) -> Floats:
    """Each box's upright envelope, as a box."""
    return from_corners(upright_corners(envelopes(to_corners(boxes))))


def is_upright(corners: Floats) -> Flags:
    """Whether each of [N, 4, 2] corners has its edges along the picture's."""
    edges = np.abs(corners - np.roll(corners, 1, 1))
    return np.asarray((edges.min(2) < 1e-3).all(1))


def sizes(boxes: Floats) -> Floats:
    """The larger of length and span: what "an aircraft of 40 px" means throughout."""
    return np.maximum(boxes[..., 2], boxes[..., 3])


def turn_between(first: Any, second: Any, period: Any = 360) -> Any:
    """The smallest signed turn from `first` to `second`."""
    return (second - first + period / 2) % period - period / 2


def quarter_turned(boxes: Floats, quarters: Any) -> Floats:
    """The same rectangles, with another edge called the nose."""
    turned = boxes.copy()
    turned[:, 2:4] = np.where(np.reshape(quarters % 2, (-1, 1)), boxes[:, 3:1:-1], boxes[:, 2:4])
    turned[:, 4] = wrapped(boxes[:, 4] + 90 * quarters)
    return turned


def transform_points(points: Floats, matrix: Floats) -> Floats:
    """Apply a 2x3 affine matrix to [..., 2] points."""
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def transform_boxes(boxes: Floats, matrix: Floats) -> Floats:
    """Exact for turns, flips, shifts and even scaling. A box is never clipped and refitted."""
    return from_corners(transform_points(to_corners(boxes), matrix))


def inverse(matrix: Floats) -> Floats:
    """Of a 2x3 affine map."""
    return np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[:2]
