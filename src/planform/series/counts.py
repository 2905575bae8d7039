"""How many aircraft each zone held at each time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import shapely

from planform.aircraft.kinds import ROLES
from planform.series.visits import Visit

NO_ROLE = "no_role"
# The size of each role's smaller aircraft, in metres. A scene that cannot show those has no zero for it.
_SMALL_OF_ROLE = {"light": 10, "helicopter": 12, "fighter": 13, "business-jet": 14, "turboprop": 20}
_SMALL_OF_OTHERS = 30

Row = dict[str, Any]


def _row(visit: Visit, zone: str, shape: Any) -> Row:
    seen = round((shape & visit.seen).area / shape.area, 3) if shape.area else 0.0
    roles = Counter(visit.column("role")[shapely.intersects_xy(shape, *visit.places.T)].tolist())
    smallest = visit.coarsest.scene.smallest_m
    too_small = [role for role in ROLES if _SMALL_OF_ROLE.get(role, _SMALL_OF_OTHERS) < (smallest or 0)]

    def known(count: int, could_show: bool = True) -> int | None:
        return count if count or (seen and could_show) else None

    east, north = [None] * 2 if visit.offset is None else (np.round(visit.offset, 1) + 0).tolist()
    return {
        "acquired": visit.acquired,
        "zone": zone,
        "seen": seen,
        "count": known(roles.total()),
        **{role: known(roles[role], role not in too_small) for role in ROLES},
        NO_ROLE: known(roles.total() - sum(roles[role] for role in ROLES)),
        "smallest_m": smallest,
        "could_not_show": "; ".join(too_small),
        "offset_east_m": east,
        "offset_north_m": north,
        "source": visit.scenes[0].source,
    }


def count_rows(visits: Sequence[Visit], zones: Mapping[str, Any]) -> Iterator[Row]:
    """A row for each visit and zone. What could not have been seen is None, and never 0."""
    return (_row(visit, zone, shape) for visit in visits for zone, shape in zones.items())
