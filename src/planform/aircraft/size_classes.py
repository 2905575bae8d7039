"""ICAO's code letters, A to F."""

import numpy as np

from planform.aircraft.types import Guesses, TypeTable, bundled_types, in_parts, summed_by
from planform.arrays import Array, Floats

SIZE_LIMITS_M = np.array([15, 24, 36, 52, 65, 80])  # Of the wingspan, from Annex 14.
_LETTERS = np.array([*"ABCDEF", ""])
_SURE = 0.75


def letters_of(wingspans_m: Floats) -> Array:
    """Empty where the wingspan is unknown or beyond F."""
    return _LETTERS[np.searchsorted(SIZE_LIMITS_M, wingspans_m, "right")]


def size_classes(wingspans_m: Floats, table: TypeTable, guesses: Guesses) -> Array:
    """The letter of the likely types, where they agree, and otherwise that of the measured span.

    Real types are built right up to the limits, so a small error of measurement alone would often change the letter.
    """
    letters, chances = summed_by(letters_of(table.extents[:, 1]), guesses.rows)
    return np.where(chances.max(1) >= _SURE, letters[chances.argmax(1)], letters_of(wingspans_m))


def size_classes_by_size(extents_m: Floats, gsd: float) -> Array:
    """As `size_classes`, for aircraft of which only [N, 2] lengths and spans are known."""
    table = bundled_types()
    letters = []
    for part in in_parts(len(extents_m)):
        any_plane = np.tile(table.counts @ table.looks, (len(extents_m[part]), 1))  # Each kind as common as it is.
        letters.append(size_classes(extents_m[part, 1], table, table.guess(extents_m[part], gsd, any_plane)))
    return np.concatenate(letters)
