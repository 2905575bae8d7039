"""One time's look at the ground, in metres from a common origin, with its georeference's error taken out."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from planform.arrays import Array, Floats
from planform.deliveries.evidence import ONE_OCCASION_SECONDS
from planform.detections import Detections
from planform.imagery.ground import east_and_north
from planform.machine import usable_cores
from planform.progress import Progress
from planform.review import registration
from planform.review.ground_views import ground_shape
from planform.review.sightings import Sightings, each_once
from planform.vendors.times import moment_of

log = logging.getLogger(__name__)

MOST_THREADS = 4


@dataclass(frozen=True, eq=False)
class Visit:
    """The scenes of one acquisition."""

    scenes: list[Detections]
    origin: Floats
    offset: Floats | None = None  # Metres east and north by which it is misplaced, if that was measured.

    @property
    def acquired(self) -> str:
        """When."""
        return self.scenes[0].scene.acquired or ""

    @property
    def shift(self) -> Floats:
        """The offset, or none."""
        return np.zeros(2) if self.offset is None else self.offset

    @cached_property
    def aircraft(self) -> Sightings:
        """As its scenes place them."""
        return Sightings.of(self.scenes)

    @cached_property
    def places(self) -> Floats:
        """[N, 2] of its aircraft."""
        return np.asarray(east_and_north(self.origin, self.aircraft.places) - self.shift)

    @cached_property
    def seen(self) -> Any:
        """The ground that it shows."""
        return self.ground(with_cloud=False)

    def ground(self, with_cloud: bool) -> Any:
        """What it shows, and perhaps what cloud hid."""
        return shapely.transform(ground_shape(self.scenes, self.origin, with_cloud), lambda points: points - self.shift)

    @property
    def coarsest(self) -> Detections:
        """Of its scenes."""
        return max(self.scenes, key=lambda found: found.scene.gsd or 0)

    def column(self, name: str) -> Array:
        """A property of `Detections`, for all its aircraft."""
        return np.concatenate([getattr(found, name) for found in self.scenes])


def visits_of(scenes: Sequence[Detections], origin: Floats) -> list[Visit]:
    """In order of time. Scenes that were taken within moments of each other are one."""
    groups: list[list[Detections]] = []
    previous = None
    for found in sorted(scenes, key=lambda found: moment_of(found.scene.acquired or "")):
        moment = moment_of(found.scene.acquired or "")
        if previous is None or (moment - previous).total_seconds() > ONE_OCCASION_SECONDS:
            groups.append([])
        groups[-1].append(found)
        previous = moment
    return [Visit(each_once(group), origin) for group in groups]


def registered(visits: Sequence[Visit]) -> list[Visit]:
    """Each is measured against the best of them, and the map is taken to be where most of them put it."""
    finest = min(visit.coarsest.scene.gsd or 1 for visit in visits)
    best = max(visits, key=lambda visit: visit.seen.area * (finest / (visit.coarsest.scene.gsd or 1)) ** 2)
    frame = registration.frame_for(best.scenes, best.seen, best.origin, best.coarsest.scene.gsd or 1)
    reference = registration.spectrum_of(best.scenes, frame) if len(visits) > 1 else None

    def offset_of(visit: Visit) -> Floats | None:
        if visit is best:
            return np.zeros(2)
        by_imagery = None
        if frame and reference is not None and (own := registration.spectrum_of(visit.scenes, frame)) is not None:
            by_imagery = registration.offset_of_spectra(reference, own, frame)
        return registration.offset_by_aircraft(best.aircraft, visit.aircraft, by_imagery)

    offsets = []
    with ThreadPoolExecutor(min(usable_cores(), MOST_THREADS)) as pool, Progress("aligning") as progress:
        for offset in pool.map(offset_of, visits):
            offsets.append(offset)
            progress.update(len(offsets) / len(visits))
    measured = [offset for offset in offsets if offset is not None]
    if unmeasured := len(visits) - len(measured):
        log.info(
            f"{unmeasured} of {len(visits)} dates could not be aligned, and stay where their georeferences put them"
        )
    if len(measured) < 2:
        return list(visits)
    usual = np.median(measured, 0)
    return [
        replace(visit, offset=None if own is None else own - usual) for visit, own in zip(visits, offsets, strict=True)
    ]
