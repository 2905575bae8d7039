"""What is asked of a search, and how that makes a scene of a source."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from planform.aircraft.types import TypeTable, read_types
from planform.arrays import Ints
from planform.errors import PlanformError
from planform.files import StrPath
from planform.imagery.archives import place_of
from planform.imagery.area import Area, AreaLike, read_area, restricted, rings_of
from planform.imagery.cloud import CloudWatch
from planform.imagery.enlarging import enlarged_if_coarse
from planform.imagery.lighting import Brightened
from planform.imagery.opening import open_scene
from planform.imagery.scene import Reading, Scene, SceneInfo
from planform.imagery.sources import Source, local_names, public_name
from planform.model_file import Manifest
from planform.namers.overhead import names_kinds
from planform.vendors.times import parse_time, written

if TYPE_CHECKING:
    from planform.imagery.zones import Zones

NO_MASK = "none"
_ROUND_THE_ZONES_M = 120  # A scene may be misplaced by nearly so much.

Bands = int | Sequence[int] | Ints


@dataclass(frozen=True)
class Search:
    """Everything besides the model and the file that decides a result."""

    min_score: float
    reading: Reading
    area: Area | None = None
    types: TypeTable | None = None
    acquired: str | None = None
    masks: tuple[Path, ...] | None = None  # In place of the delivery's own.
    zones: "Zones | None" = None
    times: Mapping[str, str] = field(default_factory=dict)  # By the names of the sources that a catalogue dates.

    def open(self, source: Source, enlarge: bool) -> Scene:
        """As much of a source as is to be searched, as a finder should see it."""
        scene = open_scene(source, self.reading)
        if self.reading.working_gsd:  # It is overhead imagery.
            scene = Brightened(scene)
            scene = CloudWatch(scene) if scene.info.georeference and self.masks is None else scene
        return restricted(enlarged_if_coarse(scene) if enlarge else scene, self.area)

    def described(self, source: Source, info: SceneInfo) -> SceneInfo:
        """With the user's time, and with the `cloud` of the masks. That stays None if there are no masks."""
        info = replace(info, acquired=self.acquired or self.times.get(public_name(source)) or info.acquired)
        masks = _delivered_masks(source) if self.masks is None and info.georeference else self.masks
        if not masks:
            return info
        from planform.imagery.masks import hidden_by

        return replace(info, cloud=rings_of(shapely.union_all([hidden_by(mask, info) for mask in masks])))


def _delivered_masks(source: Source) -> tuple[Path, ...]:
    from planform.vendors.delivery import facts_about

    files = {place_of(name).path for name in local_names(source)}
    return tuple(sorted({mask for file in files if (mask := facts_about(file).cloud_mask) and mask not in files}))


def _time(given: str | date | None) -> str | None:
    if given is None:
        return None
    time = written(given) if isinstance(given, date) else parse_time(str(given), whole=True)
    if time is None:
        raise PlanformError(f"acquired takes a time such as 2024-05-01T17:50Z, or a date, not '{given}'")
    return time


def _masks(given: StrPath | None) -> tuple[Path, ...] | None:
    if given is None or given == NO_MASK:
        return None if given is None else ()
    if not Path(given).is_file():
        raise PlanformError(f"{given}: no such file")
    return (Path(given).absolute(),)  # A cluster's workers have another current folder.


def _zones(given: StrPath | None) -> "Zones | None":
    if given is None:
        return None
    from planform.imagery.zones import read_zones

    return read_zones(given)


def within_zones(search: Search) -> Search:
    """Of only the zones and their surroundings, unless an area is given."""
    if search.area or not search.zones:
        return search
    return replace(search, area=Area(search.zones.surroundings(_ROUND_THE_ZONES_M), from_file=True))


def with_stac(search: Search, stac: StrPath | None) -> tuple[Search, list[str]]:
    """A search that knows the times of a catalogue's scenes, and those of them that reach its area."""
    if stac is None:
        return search, []
    from planform.deliveries.stac import scenes_in

    search = within_zones(search)
    in_degrees = search.area and np.abs(search.area.shape.bounds[1::2]).max() <= 90
    scenes = scenes_in(stac, search.area.shape if search.area and in_degrees else None)
    return replace(search, times={public_name(source): time for source, time in scenes.items()}), list(scenes)


def band_numbers(bands: Bands | None) -> tuple[int, ...] | None:
    """Checked, as a tuple."""
    try:
        return Reading(None if bands is None else tuple(map(operator.index, np.ravel(bands))) or None).bands
    except (TypeError, ValueError):
        raise PlanformError("bands must be whole numbers") from None


def checked_search(
    manifest: Manifest,
    min_score: float,
    bands: Bands | None = None,
    gsd: float | None = None,
    aoi: AreaLike | None = None,
    types: StrPath | None = None,
    acquired: str | date | None = None,
    mask: StrPath | None = None,
    zones: StrPath | None = None,
) -> Search:
    """The options of `Detector.detect`, checked and read."""
    try:
        min_score = float(min_score)
        gsd = None if gsd is None else float(gsd)
    except (TypeError, ValueError):
        raise PlanformError("min_score and gsd must be numbers") from None
    if not 0 <= min_score <= 1:
        raise PlanformError(f"the least score must be from 0 to 1, not {min_score}")
    if types is not None and not names_kinds(manifest):
        raise PlanformError(f"{types}: is of no use to this model, which names no types")
    return Search(
        min_score,
        Reading(band_numbers(bands), gsd, manifest.working_gsd),
        None if aoi is None else read_area(aoi),
        None if types is None else read_types(types),
        _time(acquired),
        _masks(mask),
        _zones(zones),
    )
