"""From imagery to `Detections`."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import nullcontext
from dataclasses import replace
from datetime import date
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from planform.chances import logit, sigmoid
from planform.deliveries.api import acquisitions
from planform.deliveries.listing import is_delivery
from planform.detection import limits
from planform.detection.search import Bands, Search, checked_search
from planform.detection.work import Plan, Searched, Threads, Workers
from planform.detections import Detections
from planform.errors import PlanformError, require_extra
from planform.families import family_of
from planform.files import StrPath
from planform.finders.finder import Finder, Found
from planform.geometry.boxes import from_corners, to_corners, transform_points
from planform.imagery.area import AreaLike
from planform.imagery.scene import Scene, Window
from planform.imagery.sources import Source, SourceLike, as_source
from planform.machine import usable_cores
from planform.model_file import BUNDLED_NAMES, Model, load_model
from planform.namers.namer import Namer
from planform.outputs.table import LABEL_SCORE
from planform.runtimes.runtime import Runtime

DEFAULT_SCORE = 0.5
DOUBTFUL_SHARE = 0.2  # Of the least score: candidates above that are worth a person's look.

_LEAST_SCORE = 1e-3
_MOST_THREADS = 16
_MOST_BYTES_AHEAD = 400 * 2**20  # Of the scenes that are open at once, unless one alone is more.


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
        acquired: str | date | None = None,
        mask: StrPath | None = None,
        zones: StrPath | None = None,
    ) -> Detections:
        """Find the aircraft in one scene.

        Args:
            source: A path, a URL, a folder or zip of one acquisition, a Pillow image, or an array of uint8 RGB with
                the shape (height, width, 3).
            min_score: The least score that counts as found.
            bands: The red, green and blue bands, or one grey band, counted from 1.
            gsd: Metres a pixel, whatever the file says.
            aoi: Search only here: a vector file, or west, south, east and north.
            types: A CSV of the types to choose from, in place of the bundled table.
            acquired: When it was taken, whatever the file says: a datetime, a date or ISO 8601. No zone means UTC.
            mask: A raster or vector file that marks cloud, in place of the delivery's own; or "none".
            zones: A vector file of named polygons, or FILE:LAYER. Each aircraft gets the column `zone`.
        """
        search = checked_search(self.manifest, min_score, bands, gsd, aoi, types, acquired, mask, zones)
        sources = list(_each_acquisition([source]))
        if len(sources) > 1:
            raise PlanformError(f"{source!s}: holds {len(sources)} acquisitions or pictures; detect_all gives each")
        [found] = self._results(sources, search)
        return found

    def detect_all(
        self,
        sources: Iterable[SourceLike] | StrPath,
        *,
        min_score: float = DEFAULT_SCORE,
        bands: Bands | None = None,
        gsd: float | None = None,
        aoi: AreaLike | None = None,
        types: StrPath | None = None,
        acquired: str | date | None = None,
        mask: StrPath | None = None,
        zones: StrPath | None = None,
    ) -> Iterator[Detections]:
        """As `detect` for each source in order, but faster, since reading overlaps with the networks.

        A folder or a zip gives a result for each acquisition in it. To have files grouped, pass them through
        `planform.acquisitions`.
        """
        if isinstance(sources, str | os.PathLike) and is_delivery(os.fsdecode(sources)):
            sources = [sources]
        if isinstance(sources, str) or not isinstance(sources, Iterable) or getattr(sources, "ndim", 0) == 3:
            raise PlanformError("detect_all takes several sources, such as a list of paths; for one, use detect")
        search = checked_search(self.manifest, min_score, bands, gsd, aoi, types, acquired, mask, zones)
        yield from self._results(_each_acquisition(sources), search)

    def _results(self, sources: Iterable[Source], search: Search) -> Iterator[Detections]:
        for result in self.stream(sources, search):
            if isinstance(result, PlanformError):
                raise result
            yield result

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

    def open(self, source: Source, search: Search) -> Scene:
        """A source as this model's finder should see it."""
        return search.open(source, enlarge=self._family.enlarges)

    def plan(
        self, source: Source, search: Search, tiles_a_job: Callable[[Scene, int], int] = lambda scene, tiles: 1
    ) -> Plan:
        """Open a scene and share its tiles out into jobs. If it is one job, do that."""
        scene = self.open(source, search)
        info = search.described(source, scene.info)
        tiles = self._engine.finder.tiles(scene)
        size = tiles_a_job(scene, len(tiles))
        if len(tiles) > size:
            jobs = [tiles[start : start + size] for start in range(0, len(tiles), size)]
            return Plan(source, info, scene.to_source, jobs, [], scene)
        with scene:
            return Plan(source, info, scene.to_source, [], [self.find(scene, tiles, search)], None)

    def find(self, scene: Scene, tiles: list[Window], search: Search) -> Searched:
        """One job: find the aircraft in some tiles, and have the namer look at them."""
        _, finder, namer, _ = self._engine
        slope, bias = self.manifest.calibration
        on_the_map = scene.info.georeference and self.manifest.working_gsd
        least_score = min(search.min_score, DOUBTFUL_SHARE * DEFAULT_SCORE) if on_the_map else search.min_score
        least_logit = (logit(max(least_score, _LEAST_SCORE)) - bias) / slope
        parts = []
        for tile in tiles:
            found = finder.find(scene, tile, least_logit)
            found = found.keep(scene.holds(found.boxes[:, :2]))
            if namer and len(found.boxes):
                found = namer.look(scene, found)
            parts.append(found.keep(found.logits >= least_logit))
        return Searched(Found.joined(parts), scene.take_unseen())

    def _finish(self, plan: Plan, search: Search) -> Detections:
        _, finder, namer, _ = self._engine
        slope, bias = self.manifest.calibration
        found = Found.joined([part.found for part in plan.done]).after_nms(finder.nms_iou)
        corners = transform_points(to_corners(found.boxes), plan.to_source)
        scores = sigmoid(slope * found.logits + bias)
        unseen = [part.unseen for part in plan.done]
        info = limits.with_unseen_ground(plan.info, unseen, from_corners(corners[scores >= DEFAULT_SCORE]))
        if working_gsd := self.manifest.working_gsd:
            info = limits.with_smallest(info, self._family.smallest_px, working_gsd)

        labels = np.array(self.manifest.classes)[found.class_ids]
        knows = np.array(self.manifest.knows, np.uint8)[found.class_ids]
        detections = Detections(info, corners, scores, labels, knows, plan.source)
        if namer:
            detections = namer.describe(detections, found.chances, search.types)
        elif found.chances is not None and found.chances.shape[1] > 1:
            detections = detections.with_columns({LABEL_SCORE: found.chances.max(1).round(4)})
        detections = limits.outside_the_mask(detections, plan.info)
        detections = limits.of_possible_size(detections) if working_gsd else detections
        if search.zones:
            if not detections.ground:
                raise PlanformError(f"{detections.source}: has no georeference, so zones cannot be placed on it")
            detections = detections.with_columns({"zone": search.zones.names_at(detections.ground.centres)})
        return with_least_score(detections, search.min_score) if info.georeference and working_gsd else detections


def with_least_score(found: Detections, min_score: float) -> Detections:
    """Only those that score so much. A georeferenced scene keeps the others aside, for comparing it with another."""
    weak = found.scores < min_score
    kept = found[np.flatnonzero(~weak)]
    if not weak.any() or not found.scene.georeference:
        return kept
    rows = np.column_stack([found.boxes, np.floor(found.scores * 1000) / 1000, found.knows])[weak].round(3).tolist()
    return replace(kept, scene=replace(found.scene, doubtful=[*rows, *(found.scene.doubtful or ())]))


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


def _each_acquisition(sources: Iterable[SourceLike]) -> Iterator[Source]:
    for source in map(as_source, sources):
        yield from acquisitions(source) if isinstance(source, str) and is_delivery(source) else [source]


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
    acquired: str | date | None = None,
    mask: StrPath | None = None,
    zones: StrPath | None = None,
) -> Detections:
    """Find the aircraft in one scene. A bundled model stays loaded for the next call.

    `model` and `device` are as for `Detector`, and the other arguments as for `Detector.detect`.
    """
    detector = _bundled_detector(str(model), device) if model in BUNDLED_NAMES else Detector(model, device)
    return detector.detect(
        source,
        min_score=min_score,
        bands=bands,
        gsd=gsd,
        aoi=aoi,
        types=types,
        acquired=acquired,
        mask=mask,
        zones=zones,
    )
