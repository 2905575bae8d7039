"""`planform.timeline`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from planform.deliveries.api import acquisitions
from planform.detection.batch import detect_batch
from planform.detection.detector import DEFAULT_SCORE, Detector
from planform.detection.journal import Journal
from planform.detection.search import Bands, checked_search, with_stac, within_zones
from planform.detections import Detections, imagery_files
from planform.errors import PlanformError
from planform.files import StrPath, require_apart, require_writable
from planform.imagery.area import AreaLike
from planform.imagery.ground import east_and_north
from planform.imagery.zones import Zones, read_zones
from planform.outputs.spreadsheet import write_rows
from planform.results.reviews import counted
from planform.review.changes import is_results_file, require_comparable, stored_scenes
from planform.series.counts import Row, count_rows
from planform.series.page import write_timeline_page
from planform.series.places import Places, parking_places, place_rows
from planform.series.visits import Visit, registered, visits_of

ALL_THE_GROUND = "all"
_PLACE_FIELDS = ("place", "zone", "lon", "lat", "acquired", "state")

Given = StrPath | Detections


def places_file(counts: Path) -> Path:
    """Where the table of parking places goes."""
    return counts.with_name(f"{counts.stem}-places{counts.suffix}")


@dataclass(frozen=True, eq=False)
class Timeline:
    """Some ground over time."""

    _visits: list[Visit]
    _zones: dict[str, Any]  # In metres from the visits' origin.
    _has_zones: bool
    _inputs: list[Path] = field(default_factory=list)

    @property
    def scenes(self) -> list[Detections]:
        """In order of time."""
        return [found for visit in self._visits for found in visit.scenes]

    @cached_property
    def counts(self) -> list[Row]:
        """A dict for each acquisition and zone. A count that could not have been seen is None."""
        return list(count_rows(self._visits, self._zones))

    @cached_property
    def _places(self) -> Places:
        return parking_places(self._visits, list(self._zones), np.array(list(self._zones.values()), object))

    @property
    def places(self) -> list[Row]:
        """A dict for each parking place and acquisition."""
        return list(place_rows(self._places, self._visits))

    def _require_free(self, paths: Sequence[Path], suffix: str) -> None:
        for path in paths:
            require_writable(path, [suffix])
        require_apart(paths, [*self._inputs, *imagery_files(self.scenes)])

    def save(self, path: StrPath) -> Path:
        """Write the counts to a .csv, and the parking places beside it as NAME-places.csv."""
        path = Path(path)
        self._require_free([path, places_file(path)], ".csv")
        places = self.places
        write_rows(places_file(path), list(places[0]) if places else _PLACE_FIELDS, places)
        write_rows(path, list(self.counts[0]), self.counts)
        return path

    def report(self, path: StrPath) -> Path:
        """Write an .html page with the chart, the map and the parking places."""
        self._require_free([Path(path)], ".html")
        write_timeline_page(Path(path), self._visits, self._zones, self.counts, self._places, self._has_zones)
        return Path(path)


def _require_dates(scenes: Sequence[Detections]) -> None:
    if undated := [found.source for found in scenes if not found.scene.acquired]:
        others = f" (and {len(undated) - 1} more)" if undated[1:] else ""
        advice = (
            "keep its vendor's metadata beside it, or run planform detect on it with --acquired and give the results"
        )
        raise PlanformError(f"{undated[0]}{others}: has no date; {advice}")


def _timeline_of(scenes: Sequence[Detections], zones: Zones | None, inputs: list[Path]) -> Timeline:
    require_comparable(scenes)
    _require_dates(scenes)
    first = scenes[0].scene
    assert first.georeference is not None
    [origin] = first.georeference.to_lonlat(np.array([[first.width, first.height]]) / 2)
    if zones:
        [origin] = shapely.get_coordinates(zones.shapes[0].centroid)
    visits = registered(visits_of(scenes, origin))

    if zones:
        shapes = shapely.transform(zones.shapes, lambda points: east_and_north(origin, points))
        return Timeline(visits, dict(zip(zones.names, shapely.make_valid(shapes), strict=True)), True, inputs)
    everywhere = shapely.union_all([visit.ground(with_cloud=True) for visit in visits])
    return Timeline(visits, {ALL_THE_GROUND: everywhere}, False, inputs)


def _each(inputs: Given | Iterable[Given]) -> Iterator[Given]:
    yield from [inputs] if isinstance(inputs, str | os.PathLike | Detections) else inputs


def timeline(
    inputs: Given | Iterable[Given] = (),
    *,
    zones: StrPath | None = None,
    stac: StrPath | None = None,
    aoi: AreaLike | None = None,
    model: StrPath = "overhead",
    min_score: float = DEFAULT_SCORE,
    bands: Bands | None = None,
    device: str = "cpu",
    cache: StrPath | None = None,
) -> Timeline:
    """Count the aircraft of one place by zone and date.

    Args:
        inputs: Deliveries, scenes, results files, saved reviews or `Detections`, of any number of dates.
        zones: A vector file of named polygons, or FILE:LAYER. By default all the ground is one zone.
        stac: A STAC item, item collection or static catalogue with further scenes. It needs the `stac` extra.
        aoi: Search only here. By default that is the zones and their surroundings.
        model: What searches the imagery: overhead, a model file or a run folder.
        min_score: The least score that counts as found.
        bands: The red, green and blue bands, or one grey band, counted from 1.
        device: cpu, cuda or cuda:N.
        cache: A file that keeps each scene's results, so that a later call searches only what is new.
    """
    given = list(_each(inputs))
    files = [Path(one) for one in given if not isinstance(one, Detections) and is_results_file(one)]
    imagery = [one for one in given if not isinstance(one, Detections) and not is_results_file(one)]
    named = None if zones is None else read_zones(zones)
    scenes = [one for one in given if isinstance(one, Detections)]
    scenes += [found for file in files for found in stored_scenes(file)]

    if imagery or stac is not None:
        detector = Detector(model, device)
        search = within_zones(checked_search(detector.manifest, min_score, bands, aoi=aoi, zones=zones))
        search, from_stac = with_stac(search, stac)
        sources = [*acquisitions(imagery), *from_stac]
        journal = None if cache is None else Journal(Path(cache), detector, search)
        searched, failures = detect_batch(detector, sources, search, journal)
        if failures:
            raise PlanformError(f"{failures} of {len(sources)} scenes could not be read, so no timeline was made")
        if journal:
            journal.forget_the_rest()
        scenes += searched
    if not scenes:
        raise PlanformError("name at least one scene, delivery or results file, or a STAC catalogue")
    return _timeline_of([found[counted(found, min_score)] for found in scenes], named, files)
