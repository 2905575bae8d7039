"""Which types an aircraft may be, from its measured size and what it looks like.

Each row of a table is a hypothesis. Its chance is the namer's chance of the row's kind, times the row's share of that
kind, times the likelihood of the measured length and span. One more hypothesis for each kind is "some other type".
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from planform.aircraft.kinds import KINDS, NAMES, PLANE, as_name, kinds_called
from planform.arrays import Array, Floats
from planform.errors import PlanformError
from planform.files import StrPath
from planform.tables import read_rows

MAX_ROWS = 20_000

# The error of a measured side: Student's t on its logarithm. Part of it is shared by both, as an error of scale is.
_RELATIVE_ERROR = 0.025
_PIXEL_ERROR = 0.6
_SHARED_ERROR = 0.3
_DEGREES_OF_FREEDOM = 4

_UNLISTED_SHARE = 0.05  # Of the aircraft of each kind,
_UNLISTED_DENSITY = 0.27  # spread evenly over the logarithms of every plausible length and span.
_SECOND_KIND = 0.3  # How often a type looks like the second of its kinds, beside the first.
_LONGEST_M = 200
_AT_ONCE = 256


class Guesses(NamedTuple):
    """For N aircraft. A row of `rows` and the same row of `unlisted` sum to 1."""

    rows: Floats  # [N, R] the chance of each row of the table
    unlisted: Floats  # [N, K] the chance of a type that is not in it, by kind


@dataclass(frozen=True, eq=False)
class TypeTable:
    """Rows with one name are variants of a type, and their chances are summed."""

    names: Array  # [R]
    extents: Floats  # [R, 2] length and wingspan in metres
    counts: Floats  # [R] how many there are, roughly
    looks: Floats  # [R, K] how much each row looks like each kind; 1 for its own

    @cached_property
    def _share_of_kind(self) -> Floats:
        """[K, R]: of the listed aircraft that look like a kind, the share that each row has."""
        numbers = self.looks.T * self.counts
        return np.asarray(numbers / numbers.sum(1, keepdims=True).clip(min=1e-12))

    def guess(self, extents: Floats, gsd: float, kind_chances: Floats) -> Guesses:
        """From [N, 2] lengths and spans in metres, the size of a pixel, and [N, K] chances of the kinds."""
        listed = (1 - _UNLISTED_SHARE) * (kind_chances @ self._share_of_kind) * self._likelihoods(extents, gsd)
        unlisted = _UNLISTED_SHARE * _UNLISTED_DENSITY * kind_chances
        total = (listed.sum(1) + unlisted.sum(1))[:, None].clip(min=1e-300)
        return Guesses(listed / total, unlisted / total)

    def _likelihoods(self, extents: Floats, gsd: float) -> Floats:
        """[N, R]: the density of each measurement, were the aircraft of each row."""
        extents = extents.clip(min=gsd)
        spreads = np.hypot(_RELATIVE_ERROR, _PIXEL_ERROR * gsd / extents)  # [N, 2]
        along, across = ((np.log(extents[:, [i]] / self.extents[:, i]) / spreads[:, [i]]) for i in (0, 1))
        unshared = 1 - _SHARED_ERROR**2
        distance = (along**2 + across**2 - 2 * _SHARED_ERROR * along * across) / unshared
        peak = 1 / (2 * np.pi * spreads.prod(1, keepdims=True) * unshared**0.5)
        return np.asarray(peak * (1 + distance / _DEGREES_OF_FREEDOM) ** -(_DEGREES_OF_FREEDOM / 2 + 1))


def in_parts(count: int) -> list[slice]:
    """Every aircraft is set against every row of a table, so memory is bounded by taking a few at a time."""
    return [slice(start, start + _AT_ONCE) for start in range(0, count, _AT_ONCE)]


def summed_by(groups: Array, chances: Floats) -> tuple[Array, Floats]:
    """The distinct values of [R] groups, and [N, R] chances summed within each."""
    order = np.argsort(groups, kind="stable")
    distinct, starts = np.unique(groups[order], return_index=True)
    return distinct, np.add.reduceat(chances[:, order], starts, axis=1)


def _looks(text: str) -> Floats:
    """One kind or role, or several with the usual one first; or nothing, for any fixed-wing aircraft."""
    words = [text] if as_name(text) else text.split() or [PLANE]
    if unknown := [word for word in words if not as_name(word)]:
        raise ValueError(f"'{unknown[0]}' is no kind or role; choose from {', '.join(NAMES)}")
    looks = np.zeros(len(KINDS))
    for word in words[1:]:
        looks[kinds_called(as_name(word))] = _SECOND_KIND
    looks[kinds_called(as_name(words[0]))] = 1
    return looks


def _number(row: dict[str, str], column: str, most: float) -> float:
    try:
        value = float(row[column])
    except ValueError:
        value = 0
    if not 0 < value < most:
        raise ValueError(f"{column} must be a number above 0 and below {most:,.0f}, not '{row[column]}'")
    return value


def read_types(path: StrPath) -> TypeTable:
    """A CSV with the columns type, length_m and wingspan_m, and optionally kind or role, and count."""
    rows: list[tuple[str, tuple[float, float], float, Floats]] = []
    for line, row in read_rows(Path(path), {"type", "length_m", "wingspan_m"}):
        try:
            if not row["type"]:
                raise ValueError("the type is empty")
            if len(rows) == MAX_ROWS:
                raise ValueError(f"a table may have at most {MAX_ROWS:,} rows")
            extent = _number(row, "length_m", _LONGEST_M), _number(row, "wingspan_m", _LONGEST_M)
            count = _number(row, "count", 1e9) if row.get("count") else 1
            rows.append((row["type"], extent, count, _looks(row.get("kind") or row.get("role", ""))))
        except ValueError as error:
            raise PlanformError(f"{path}:{line}: {error}") from None
    if not rows:
        raise PlanformError(f"{path}: lists no types")
    return TypeTable(*(np.array(column) for column in zip(*rows, strict=True)))


@cache
def bundled_types() -> TypeTable:
    """The types that still fly."""
    return read_types(Path(__file__).with_name("types.csv"))
