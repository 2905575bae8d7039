"""Named pieces of ground, such as an airfield's aprons."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from planform.arrays import Array, Floats, Ints
from planform.errors import PlanformError
from planform.files import StrPath
from planform.imagery.ground import METRES_A_DEGREE
from planform.imagery.vectors import polygons_in_lonlat

MAX_ZONES = 10_000
_NAME_COLUMNS = ("zone", "name", "zone_name", "label", "title")


def smallest_holding(shapes: Array, points: Floats) -> Ints:
    """For each point, the index of the smallest shape that holds it, or -1."""
    held, holders = shapely.STRtree(shapes).query(shapely.points(points), "intersects")
    largest_first = np.argsort(-shapely.area(shapes)[holders], kind="stable")
    indices = np.full(len(points), -1)
    indices[held[largest_first]] = holders[largest_first]
    return indices


class Zones(NamedTuple):
    """In the order of their file."""

    names: tuple[str, ...]
    shapes: Array  # In longitude and latitude.

    def names_at(self, places: Floats) -> Array:
        """The smallest zone that holds each place, or ""."""
        return np.array([*self.names, ""], object)[smallest_holding(self.shapes, places)]

    def surroundings(self, metres: float) -> Any:
        """All their ground, and at least so much round it."""
        ground = shapely.union_all(self.shapes)
        latitude = min(np.abs(ground.bounds[1::2]).max(), 89)
        return ground.buffer(metres / METRES_A_DEGREE / np.cos(np.radians(latitude)), 2)


def _name_column(rows: Sequence[dict[str, Any]]) -> str | None:
    """One that is called so; or else the first that holds text; or else an id."""
    filled = list(dict.fromkeys(column for row in rows for column, value in row.items() if value not in (None, "")))
    called = [column for wanted in _NAME_COLUMNS for column in filled if column.lower() == wanted]
    texts = [column for column in filled if any(isinstance(row.get(column), str) for row in rows)]
    return next(iter([*called, *texts, *(column for column in filled if column.lower() == "id")]), None)


def read_zones(given: StrPath) -> Zones:
    """A vector file, or FILE:LAYER. Polygons of one name are one zone, and one with no name is numbered."""
    shapes, rows = polygons_in_lonlat(given)
    if not 0 < len(shapes) <= MAX_ZONES:
        raise PlanformError(f"{given}: holds {len(shapes):,} polygons; zones must be from 1 to {MAX_ZONES:,}")
    column = _name_column(rows)
    parts = defaultdict(list)
    for number, (shape, row) in enumerate(zip(shapely.make_valid(shapes), rows, strict=True), 1):
        name = row.get(column or "")
        parts[f"zone {number}" if name in (None, "") else str(name).strip()].append(shape)
    return Zones(tuple(parts), np.array([shapely.union_all(own) for own in parts.values()], object))
