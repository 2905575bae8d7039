"""Parking places, which are wherever an aircraft has stood, and what stood on each at each time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from planform.arrays import Array, Floats, Ints
from planform.errors import PlanformError
from planform.imagery.ground import moved_by
from planform.imagery.zones import smallest_holding
from planform.review.sightings import smallest_surely_shown
from planform.series.counts import Row
from planform.series.visits import Visit

EMPTY = -1
NOT_SEEN = -2
MAX_CELLS = 2_000_000
_SAME_PLACE = 0.4  # In sizes. Aircraft stop nose to a mark, so a longer one has its centre further back.
_CLEAR_OF_THE_EDGE = 0.3


class Places(NamedTuple):
    """In the order of their zones, and then from north to south."""

    centres: Floats  # [P, 2] in metres from the origin
    zones: Array
    occupants: Ints  # [P, V] an index into the visit's aircraft, EMPTY or NOT_SEEN


def _nearest_free(centres: Floats, sizes: Floats, places: Floats, own_sizes: Floats) -> Ints:
    """Each aircraft's place, or -1. The nearest pairs choose first, and a place takes one aircraft."""
    aircraft, near = shapely.STRtree(shapely.points(centres)).query(shapely.points(places), "dwithin", own_sizes)
    distances = np.linalg.norm(places[aircraft] - centres[near], axis=1) / ((own_sizes[aircraft] + sizes[near]) / 2)
    chosen = np.full(len(places), -1)
    taken = set()
    for pair in np.argsort(distances)[: (distances < _SAME_PLACE).sum()].tolist():
        if chosen[aircraft[pair]] < 0 and near[pair] not in taken:
            chosen[aircraft[pair]] = near[pair]
            taken.add(near[pair])
    return chosen


def parking_places(visits: Sequence[Visit], zone_names: Sequence[str], zone_shapes: Array) -> Places:
    """Those in the zones. A place is in the smallest zone that holds it."""
    centres, sizes, uses = np.zeros((0, 2)), np.zeros(0), np.zeros(0)
    chosen_by_visit = []
    for visit in visits:
        own_sizes = visit.aircraft.extents.max(1)
        chosen = _nearest_free(centres, sizes, visit.places, own_sizes)
        new = chosen < 0
        chosen[new] = len(centres) + np.arange(new.sum())
        centres, sizes = np.vstack([centres, visit.places[new]]), np.concatenate([sizes, own_sizes[new]])
        uses = np.concatenate([uses, np.zeros(new.sum())])
        uses[chosen] += 1
        centres[chosen] += (visit.places - centres[chosen]) / uses[chosen, None]
        sizes[chosen] += (own_sizes - sizes[chosen]) / uses[chosen]
        chosen_by_visit.append(chosen)
        if len(centres) * len(visits) > MAX_CELLS:
            raise PlanformError(
                f"parking places times dates may be at most {MAX_CELLS:,}; choose less ground with --aoi"
            )

    occupants = np.full((len(centres), len(visits)), NOT_SEEN)
    points = shapely.points(centres)
    for column, (visit, chosen) in enumerate(zip(visits, chosen_by_visit, strict=True)):
        in_view = shapely.contains_xy(visit.seen, *centres.T) & (sizes >= smallest_surely_shown(visit.coarsest.scene))
        in_view[in_view] = shapely.distance(visit.seen.boundary, points[in_view]) > _CLEAR_OF_THE_EDGE * sizes[in_view]
        occupants[in_view, column] = EMPTY
        occupants[chosen, column] = np.arange(len(chosen))

    zones = smallest_holding(zone_shapes, centres)
    order = np.lexsort((centres[:, 0], -centres[:, 1].round(-1), zones))
    order = order[zones[order] >= 0]
    return Places(centres[order], np.array(zone_names, object)[zones[order]], occupants[order])


def place_rows(places: Places, visits: Sequence[Visit]) -> Iterator[Row]:
    """A row for each place and visit."""
    names = {"label": "labels", "role": "role", "type": "type"}
    measures = ("length_m", "wingspan_m", "heading_deg")
    columns = [
        {field: visit.column(name).tolist() for field, name in names.items()}
        | {name: np.concatenate([found[name] for found in visit.scenes]).tolist() for name in measures}
        for visit in visits
    ]
    nothing = dict.fromkeys([*names, *measures])
    positions = moved_by(visits[0].origin, places.centres).round(7).tolist()
    for number, (zone, (lon, lat), occupants) in enumerate(
        zip(places.zones, positions, places.occupants.tolist(), strict=True), 1
    ):
        for visit, own, index in zip(visits, columns, occupants, strict=True):
            state = {EMPTY: "empty", NOT_SEEN: "not seen"}.get(index, "occupied")
            aircraft = {name: values[index] for name, values in own.items()} if index >= 0 else nothing
            yield {
                "place": number,
                "zone": zone,
                "lon": lon,
                "lat": lat,
                "acquired": visit.acquired,
                "state": state,
                **aircraft,
            }
