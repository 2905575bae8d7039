"""From imagery to `Detections`."""

import logging
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from planform.aircraft.kinds import HELICOPTER, means_plane
from planform.aircraft.types import read_types
from planform.arrays import Flags, Ints
from planform.chances import logit, sigmoid
from planform.detection.work import Plan, Search, Searched, Threads, Workers
from planform.detections import Detections
from planform.errors import PlanformError, require_extra
from planform.families import family_of
from planform.files import StrPath
from planform.finders.finder import Finder, Found
from planform.geometry.boxes import to_corners, transform_points
from planform.imagery.area import AreaLike, read_area, without_gaps
from planform.imagery.scene import Reading, Scene, Window
from planform.imagery.sources import Source, SourceLike, as_source
from planform.machine import usable_cores
from planform.model_file import BUNDLED_NAMES, Model, load_model
from planform.namers.namer import Namer
from planform.runtimes.runtime import Runtime

log = logging.getLogger(__name__)

DEFAULT_SCORE = 0.5
DOUBTFUL_SHARE = 0.2  # Of the least score: candidates above that are worth a person's look.

_LEAST_SCORE = 1e-3
_MOST_THREADS = 16
_MOST_BYTES_AHEAD = 400 * 2**20  # Of the scenes that are open at once, unless one alone is more.
_SMALLEST_M = 4  # From a microlight
_LARGEST_M = 125  # to the widest wing that has flown, with room for error.
_SMALLEST_PX = 18
_COARSE_GSD = 2.0  # An airliner is that small here.

Bands = int | Sequence[int] | Ints


class _Engine(NamedTuple):
    """The parts of a detector that have threads, which a forked process does not inherit."""

    process: int
    finder: Finder
    namer: Namer | None
    threads: Threads


class Detector:
    """A loaded model. It can be pickled, and used from several threads and after a fork.

    Args:
        model: overhead, photo, a model file or a run folder.
        device: cpu, cuda or cuda:N. A GPU needs the `train` extra.
        runtime: What runs the model's graphs, in place of the device's usual one.
    """

    def __init__(
        self, model: StrPath | Model = "overhead", device: str = "cpu", runtime: Runtime | None = None
    ) -> None:
        self.model = load_model(model)
        self.manifest = self.model.manifest
        self.device = device
        self._family = family_of(self.model)
        self._given_runtime = runtime
        self._pickled_as = model if model in BUNDLED_NAMES else self.model
        self._engines = [self._start()]

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, (self._pickled_as, self.device, self._given_runtime)

    def _start(self) -> _Engine:
        family = self._family
        runtime = self._given_runtime or self._runtime()
        namer = family.namer(runtime, self.manifest) if family.namer and self.manifest.namer else None
        side_by_side = family.one_core_each or self.device != "cpu"
        threads = Threads(min(usable_cores(), _MOST_THREADS) if side_by_side else 1, self.plan, self.find)
        return _Engine(os.getpid(), family.finder(runtime, self.manifest), namer, threads)

    def _runtime(self) -> Runtime:
        if self.device == "cpu":
            from planform.runtimes.cpu import CpuRuntime

            return CpuRuntime(self.model, self._family.graphs(self.manifest), self._family.one_core_each)

        require_extra("torch", "train")
        from planform.families.networks import networks_of
        from planform.runtimes.pytorch import TorchRuntime, torch_device, with_norms_folded

        return TorchRuntime(with_norms_folded(networks_of(self.model)), torch_device(self.device))

    @property
    def _engine(self) -> _Engine:
        if self._engines[-1].process != os.getpid():
            self._engines.append(self._start())  # The parent's is kept, since freeing it would wait for its threads.
        return self._engines[-1]

    @property
    def namer(self) -> Namer | None:
        """The model's namer, if it has one."""
        return self._engine.namer

    def detect(
        self,
        source: SourceLike,
        *,
        min_score: float = DEFAULT_SCORE,
        bands: Bands | None = None,
        gsd: float | None = None,
        aoi: AreaLike | None = None,
        types: StrPath | None = None,
    ) -> Detections:
        """Find the aircraft in one scene.

        Args:
            source: A path, a URL, a Pillow image, or an array of uint8 RGB with the shape (height, width, 3).
            min_score: The least score that counts as found.
            bands: The red, green and blue bands, or one grey band, counted from 1.
            gsd: Metres a pixel, for a picture with no georeference.
            aoi: Search only here: a vector file, or west, south, east and north.
            types: A CSV of the types to choose from, in place of the bundled table.
        """
        [found] = self.detect_all([source], min_score=min_score, bands=bands, gsd=gsd, aoi=aoi, types=types)
        return found

    def detect_all(
        self,
        sources: Iterable[SourceLike],
        *,
        min_score: float = DEFAULT_SCORE,
        bands: Bands | None = None,
        gsd: float | None = None,
        aoi: AreaLike | None = None,
        types: StrPath | None = None,
    ) -> Iterator[Detections]:
        """As `detect` for each source in order, but faster, since reading overlaps with the networks."""
        if (
            isinstance(sources, str | os.PathLike)
            or not isinstance(sources, Iterable)
            or getattr(sources, "ndim", 0) == 3
        ):
            raise PlanformError("detect_all takes several sources, such as a list of paths; for one, use detect")
        for result in self.stream(map(as_source, sources), self.search(min_score, bands, gsd, aoi, types)):
            if isinstance(result, PlanformError):
                raise result
            yield result

    def search(
        self,
        min_score: float = DEFAULT_SCORE,
        bands: Bands | None = None,
        gsd: float | None = None,
        aoi: AreaLike | None = None,
        types: StrPath | None = None,
    ) -> Search:
        """The options of `detect`, checked and read."""
        try:
            min_score = float(min_score)
            gsd = None if gsd is None else float(gsd)
            numbers = () if bands is None else tuple(map(operator.index, np.ravel(bands)))
        except (TypeError, ValueError):
            raise PlanformError("min_score and gsd must be numbers, and bands whole numbers") from None
        if not 0 <= min_score <= 1:
            raise PlanformError(f"the least score must be from 0 to 1, not {min_score}")
        if types is not None and not (self.manifest.namer and self.manifest.working_gsd):
            raise PlanformError(f"{types}: is of no use to this model, which names no types")
        reading = Reading(numbers or None, gsd, self.manifest.working_gsd)
        area = None if aoi is None else read_area(aoi)
        return Search(min_score, reading, area, None if types is None else read_types(types))

    def stream(
        self,
        sources: Iterable[Source],
        search: Search,
        on_progress: Callable[[float], None] = lambda scenes_done: None,
        workers: Workers | None = None,
    ) -> Iterator[Detections | PlanformError]:
        """A result, or the reason for none, for each source in order."""
        workers = workers or self._engine.threads
        for done, planned in enumerate(_planned_ahead(sources, search, workers)):
            try:
                plan = planned.result()
                for share in _search_tiles(plan, search, workers):
                    on_progress(done + share)
                yield self._finish(plan, search)
            except PlanformError as error:
                yield error
            on_progress(done + 1)

    def plan(
        self, source: Source, search: Search, tiles_a_job: Callable[[Scene, int], int] = lambda scene, tiles: 1
    ) -> Plan:
        """Open a scene and share its tiles out into jobs. If it is one job, do that."""
        scene = search.open(source)
        tiles = self._engine.finder.tiles(scene)
        size = tiles_a_job(scene, len(tiles))
        if len(tiles) > size:
            jobs = [tiles[start : start + size] for start in range(0, len(tiles), size)]
            return Plan(source, scene.info, scene.to_source, jobs, [], scene)
        with scene:
            return Plan(source, scene.info, scene.to_source, [], [self.find(scene, tiles, search)], None)

    def find(self, scene: Scene, tiles: list[Window], search: Search) -> Searched:
        """One job: find the aircraft in some tiles, and have the namer look at them."""
        _, finder, namer, _ = self._engine
        slope, bias = self.manifest.calibration
        least_logit = (logit(max(search.min_score, _LEAST_SCORE)) - bias) / slope
        parts = []
        for tile in tiles:
            found = finder.find(scene, tile, least_logit)
            found = found.keep(scene.holds(found.boxes[:, :2]))
            if namer and len(found.boxes):
                found = namer.look(scene, found)
            parts.append(found.keep(found.logits >= least_logit))
        return Searched(Found.joined(parts), scene.take_gaps())

    def _finish(self, plan: Plan, search: Search) -> Detections:
        _, finder, namer, _ = self._engine
        slope, bias = self.manifest.calibration
        found = Found.joined([part.found for part in plan.done]).after_nms(finder.nms_iou)
        detections = Detections(
            without_gaps(plan.info, [gaps for part in plan.done for gaps in part.gaps]),
            transform_points(to_corners(found.boxes), plan.to_source),
            sigmoid(slope * found.logits + bias),
            np.array(self.manifest.classes)[found.class_ids],
            np.array(self.manifest.knows, np.uint8)[found.class_ids],
            plan.source,
        )
        if namer:
            detections = namer.describe(detections, found.chances, search.types)
        return _of_possible_size(detections) if self.manifest.working_gsd else detections


def _planned_ahead(sources: Iterable[Source], search: Search, workers: Workers) -> Iterator[Future[Plan]]:
    """Each source's plan in order, with as many of the next begun as the workers and the memory have room for."""
    ahead: deque[tuple[Future[Plan], int]] = deque()
    for source in sources:
        size = workers.bytes_held(source)
        while ahead and size + sum(held for _, held in ahead) > _MOST_BYTES_AHEAD:
            yield ahead.popleft()[0]
        ahead.append((workers.plan(source, search), size))
        if len(ahead) > workers.capacity:
            yield ahead.popleft()[0]
    while ahead:
        yield ahead.popleft()[0]


def _search_tiles(plan: Plan, search: Search, workers: Workers) -> Iterator[float]:
    """Have a plan's jobs done and close its scene. Yields the share that is finished."""
    jobs = [workers.find(plan, tiles, search) for tiles in plan.jobs]
    with plan.scene or nullcontext():
        try:
            for count, job in enumerate(jobs):
                yield count / len(jobs)
                plan.done.append(job.result())
        finally:
            wait([job for job in jobs if not job.cancel()])


def _of_possible_size(detections: Detections) -> Detections:
    """Where the scale is known, without what is too small or too large to be the aircraft that it is called."""
    gsd = detections.scene.gsd
    if not gsd:
        return detections
    if gsd > _COARSE_GSD:
        smallest = f"aircraft under {gsd * _SMALLEST_PX:.0f} m will be missed"
        log.warning(f"{detections.source}: at {gsd:.3g} m a pixel it is too coarse: {smallest}")
    size = detections.extent_m.max(1)
    is_aircraft = np.array([means_plane(label) or label == HELICOPTER for label in detections.labels.tolist()], bool)
    possible: Flags = (size > _SMALLEST_M) & (size < _LARGEST_M)
    return detections[np.flatnonzero(possible | ~is_aircraft)]


_bundled_detector = cache(Detector)


def detect(
    source: SourceLike,
    *,
    model: StrPath = "overhead",
    device: str = "cpu",
    min_score: float = DEFAULT_SCORE,
    bands: Bands | None = None,
    gsd: float | None = None,
    aoi: AreaLike | None = None,
    types: StrPath | None = None,
) -> Detections:
    """Find the aircraft in one scene. A bundled model stays loaded for the next call.

    `model` and `device` are as for `Detector`, and the other arguments as for `Detector.detect`.
    """
    detector = _bundled_detector(str(model), device) if model in BUNDLED_NAMES else Detector(model, device)
    return detector.detect(source, min_score=min_score, bands=bands, gsd=gsd, aoi=aoi, types=types)
