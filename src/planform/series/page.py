"""The timeline's page: one offline file, for a briefing."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from planform.arrays import Floats
from planform.detections import Detections
from planform.errors import PlanformError
from planform.imagery.ground import moved_by
from planform.imagery.pyramid import resize
from planform.imagery.scene import Window
from planform.machine import usable_cores
from planform.outputs.table import describe_scenes
from planform.progress import Progress
from planform.review.bundle import jpeg_text, write_page
from planform.review.ground_views import Frame, view_of_ground
from planform.review.scene_data import Data, scene_data
from planform.review.sightings import split_by_scene
from planform.series import charts
from planform.series.counts import Row
from planform.series.places import Places
from planform.series.visits import MOST_THREADS, Visit

_PAGE_BYTES = 16_000_000  # For the maps and the aircraft of all the dates.
_LEAST_MAP_BYTES = 6_000_000
_BYTES_AN_AIRCRAFT = 200
_FIELDS_OF_A_REVIEW = ("label", "score", "knows", "size_class", "corners")
_BYTES_A_PIXEL = 0.2  # About what a picture takes as text.
_LONGEST_SIDE = 2000
_QUALITY = 70
_MARGIN_M = 60
_MOST_ZONES = 40
_MOST_CELLS = 60_000  # Of the strips.
_PLACES_A_STRIP = 50  # So that one fits a printed page.


class _Map:
    """The ground that the page shows, which is the zones', or else that round the parking places."""

    def __init__(self, ground: Any, visits: Sequence[Visit]) -> None:
        low, high = np.reshape(ground.bounds, (2, 2)) + np.array([[-_MARGIN_M], [_MARGIN_M]])
        aircraft = sum(len(visit.places) for visit in visits)
        self._bytes = max(_PAGE_BYTES - aircraft * _BYTES_AN_AIRCRAFT, _LEAST_MAP_BYTES) / len(visits)
        finest = min(found.scene.gsd or 1 for visit in visits for found in visit.scenes)
        affordable = np.sqrt((high - low).prod() * _BYTES_A_PIXEL / self._bytes)
        self.gsd = float(max(finest, affordable, (high - low).max() / _LONGEST_SIDE))
        self.size = np.ceil((high - low) / self.gsd).astype(int)
        self._middle = (low + high) / 2

    def to_pixels(self, metres: Floats) -> Floats:
        return np.asarray(((metres - self._middle) / (self.gsd, -self.gsd) + self.size / 2).round(1))

    def path(self, shape: Any) -> str:
        """SVG's text for a shape in metres."""
        rings = shapely.get_rings(shapely.get_parts(shape.simplify(self.gsd / 2)))
        points = (self.to_pixels(shapely.get_coordinates(ring)).ravel().tolist() for ring in rings)
        return "".join(f"M{' '.join(map(str, ring))}Z" for ring in points)

    def _frame(self, visit: Visit) -> Frame:
        [centre] = moved_by(visit.origin, (self._middle + visit.shift)[None])
        return Frame(centre, self.gsd, *self.size.tolist())

    def picture(self, visit: Visit) -> str | None:
        """None if the imagery is not at hand."""
        with suppress(PlanformError):
            pixels = view_of_ground(visit.scenes, self._frame(visit))
            while len(text := jpeg_text(pixels, _QUALITY)) > self._bytes and min(pixels.shape[:2]) > 32:
                shrink = 0.95 * (self._bytes / len(text)) ** 0.5
                pixels = resize(pixels, *(max(int(side * shrink), 1) for side in pixels.shape[1::-1]))
            return text
        return None

    def to_map(self, visit: Visit, found: Detections) -> Floats:
        """The 2x3 map from one of a visit's scenes to this."""
        assert found.scene.georeference is not None
        corners = Window(0, 0, *self.size.tolist()).corners
        in_scene = found.scene.georeference.from_lonlat(self._frame(visit).to_lonlat(corners))
        return np.linalg.lstsq(np.column_stack([in_scene, np.ones(4)]), corners)[0].T

    def date(self, visit: Visit, rows: Sequence[Row]) -> Data:
        """What assets/timeline.js shows of a visit, but for its aircraft."""
        around = shapely.box(*(self._middle - self.size * self.gsd / 2), *(self._middle + self.size * self.gsd / 2))
        return {
            "acquired": visit.acquired,
            "picture": self.picture(visit),
            "unseen": self.path(around - visit.seen),
            "counts": [[row["count"], row["seen"] < charts.WHOLLY_SEEN and row["seen"]] for row in rows[:_MOST_ZONES]],
            "facts": list(_facts(visit, rows)),
        }


def _scenes(view: _Map, visits: Sequence[Visit], zones: Mapping[str, Any], places: Places) -> Iterator[Data]:
    """With each aircraft's parking place, and the zones that count it."""
    shapes = np.array(list(zones.values())[:_MOST_ZONES], object)
    for date, visit in enumerate(visits):
        occupants = places.occupants[:, date]
        place_of = np.full(len(visit.places), -1)
        place_of[occupants[occupants >= 0]] = np.flatnonzero(occupants >= 0)
        inside = shapely.intersects_xy(shapes, *visit.places.T[..., None])
        by_scene = (split_by_scene(values, visit.scenes) for values in (place_of, inside))
        for found, own_places, own_zones in zip(visit.scenes, *by_scene, strict=True):
            data = scene_data(found, view.to_map(visit, found))
            data["fields"] = {name: data["fields"][name] for name in _FIELDS_OF_A_REVIEW}
            data["fields"] |= {"place": own_places.tolist(), "zones": [row.nonzero()[0].tolist() for row in own_zones]}
            yield data | {"date": date}


def _facts(visit: Visit, rows: Sequence[Row]) -> Iterator[str]:
    yield f"{Path(visit.scenes[0].source).name}, {visit.coarsest.scene.gsd:.2g} m a pixel"
    if rows[0]["could_not_show"]:
        yield f"It shows no aircraft under about {rows[0]['smallest_m']:.0f} m."
    yield "Not aligned." if visit.offset is None else f"Moved {np.hypot(*visit.offset):.0f} m to align."


def _strips(places: Places, visits: Sequence[Visit]) -> Iterator[str]:
    busiest = np.argsort(-(places.occupants >= 0).sum(1), kind="stable")
    shown = np.sort(busiest[: max(_MOST_CELLS // len(visits), 1)])
    if len(shown) < len(busiest):
        yield f"<p>These are the {len(shown):,} busiest of {len(busiest):,} places. The table has them all.</p>"
    for zone in dict.fromkeys(places.zones[shown].tolist()):
        own = shown[places.zones[shown] == zone].tolist()
        yield f"<h3>{escape(zone)}</h3>"
        for start in range(0, len(own), _PLACES_A_STRIP):
            yield f"<figure>{charts.strips(places, own[start : start + _PLACES_A_STRIP], visits)}</figure>"


def write_timeline_page(
    path: Path, visits: Sequence[Visit], zones: Mapping[str, Any], rows: Sequence[Row], places: Places, named: bool
) -> None:
    """`named` says that the zones are the user's, and not just all the ground."""
    ground = (
        shapely.union_all(list(zones.values()))
        if named or not len(places.centres)
        else shapely.multipoints(places.centres)
    )
    view = _Map(ground, visits)
    by_visit = [rows[start : start + len(zones)] for start in range(0, len(rows), len(zones))]
    dates = []
    with ThreadPoolExecutor(min(usable_cores(), MOST_THREADS)) as pool, Progress("report") as progress:
        for date in pool.map(view.date, visits, by_visit):
            dates.append(date)
            progress.update(len(dates) / len(visits))

    outlines = [
        {"name": name, "path": view.path(shape), "at": view.to_pixels(np.array(shape.bounds)[[0, 3]]).tolist()}
        for name, shape in zones.items()
    ]
    data = {
        "size": view.size.tolist(),
        "gsd": view.gsd,
        "zones": outlines,
        "named": named,
        "colours": charts.COLOURS,
        "threshold": 0,
        "scenes": list(_scenes(view, visits, zones, places)),
        "described": describe_scenes([found.scene for visit in visits for found in visit.scenes]),
        "places": view.to_pixels(places.centres).tolist(),
        "dates": dates,
    }
    chart = charts.counts_chart([row for own in by_visit for row in own[:_MOST_ZONES]], visits)
    more = f" The chart has the first {_MOST_ZONES} zones." if len(zones) > _MOST_ZONES else ""
    span = f"{len(visits)} acquisitions, from {visits[0].acquired[:10]} to {visits[-1].acquired[:10]}."
    parts = {
        "subtitle": escape(span + more),
        "chart": chart,
        "strips": "\n".join(_strips(places, visits)),
    }
    write_page(path, "timeline.html", "timeline", ["timeline.css"], data, parts)
