"""The ten numbers in which the scout and the inspector state a box, relative to a frame.

A frame is (x, y, size, heading): a cell of the scout, or a chip. The code is the offset across and down the
frame, log length, log span, and the cosine and sine of the turn, of twice the turn and of four times it.
Four times fixes the rectangle even for a square, twice picks the fuselage, and once picks the nose.
"""

import numpy as np

from planform.arrays import Floats
from planform.geometry.boxes import sizes, turn_between, wrapped

CODE_SIZE = 10
OFFSET_GAIN = 4.0  # Offsets are small shares of a frame; this brings them to the scale of the other numbers.


def frames_of(boxes: Floats) -> Floats:
    """The square that each box is seen in: [N, 4] x, y, size and heading."""
    return np.column_stack([boxes[:, :2], sizes(boxes), boxes[:, 4]])


def _spin(frames: Floats) -> Floats:
    return np.asarray(frames[:, 2] * np.exp(1j * np.radians(frames[:, 3])) / OFFSET_GAIN)


def encode(boxes: Floats, frames: Floats) -> Floats:
    """[N, 5] boxes as [N, 10] codes, each against its frame."""
    offset = (boxes[:, 0] - frames[:, 0] + 1j * (boxes[:, 1] - frames[:, 1])) / _spin(frames)
    turn = np.radians(boxes[:, 4] - frames[:, 3])
    waves = [wave(multiple * turn) for multiple in (1, 2, 4) for wave in (np.cos, np.sin)]
    return np.column_stack([offset.real, offset.imag, np.log(boxes[:, 2:4] / frames[:, 2:3]), *waves])


def decode(codes: Floats, frames: Floats) -> Floats:
    """Codes as boxes. The heading comes from the single angle, and its multiples refine it."""
    offset = (codes[:, 0] + 1j * codes[:, 1]) * _spin(frames)
    turn, twice, four_times = np.degrees(np.arctan2(codes[:, 5::2], codes[:, 4::2])).T
    turn = turn + turn_between(turn, twice / 2, 180)
    turn = turn + turn_between(turn, four_times / 4, 90)
    extent = np.exp(codes[:, 2:4].clip(-4, 4)) * frames[:, 2:3]
    return np.column_stack(
        [frames[:, 0] + offset.real, frames[:, 1] + offset.imag, extent, wrapped(frames[:, 3] + turn)]
    )


def mirrored(codes: Floats) -> Floats:
    """The code of the same box in a frame that is flipped left to right."""
    return codes * np.array([-1, 1, 1, 1, 1, -1, 1, -1, 1, -1], codes.dtype)
