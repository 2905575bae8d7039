"""From imagery to `Detections`."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from functools import cache
from typing import Any

import numpy as np

from planform.detection.anchored import WholePicture, Windowed
from planform.detection.cascade import Cascade
from planform.detection.detections import Detections
from planform.detection.finder import Finder, Found, Runtime, logit, sigmoid
from planform.detection.model_file import Manifest, Model, load_model
from planform.detection.work import Plan, Search, Searched, Workers
from planform.errors import PlanformError, require_extra
from planform.files import StrPath
from planform.geometry.boxes import to_corners, transform_points
from planform.imagery.area import AreaLike, read_area, without_gaps
from planform.imagery.scene import Scene, Window
from planform.imagery.sources import Reading, Source
from planform.machine import usable_cores

log = logging.getLogger(__name__)

DEFAULT_SCORE = 0.5
DOUBTFUL_SHARE = 0.2  # Of the least score: candidates above that are worth a person's look.
_AIRCRAFT_NAMES = ["plane", "aircraft", "airplane", "aeroplane"]
_SMALLEST_M, _LARGEST_M = 4, 125  # From a microlight to the widest wing that has flown, with room for error.
_COARSE_GSD = 2.0  # An airliner is 18 px long here.
_MOST_THREADS = 16


class Detector:
    """A loaded model. `model` is a bundled name, a model file or a run folder; `device` is cpu or cuda."""

    def __init__(
        self, model: StrPath | Model = "overhead", device: str = "cpu", runtime: Runtime | None = None
    ) -> None:
        self.model, self.device = load_model(model), device
        self.manifest = self.model.manifest
        self.finder = _finder(self.manifest, runtime or _runtime(self.model, device))
        # The cascade's networks are too small to share out, so each core takes windows of its own.
        one_core_each = self.manifest.architecture.kind == "cascade" or device != "cpu"
        self._threads = _Threads(self, min(usable_cores(), _MOST_THREADS) if one_core_each else 1)

    def search(
        self,
        min_score: float = DEFAULT_SCORE,
        bands: Sequence[int] | None = None,
        gsd: float | None = None,
        aoi: AreaLike | None = None,
    ) -> Search:
        if not 0 <= min_score <= 1:
            raise PlanformError(f"the least score must be from 0 to 1, not {min_score}")
        reading = Reading(tuple(bands) if bands else None, gsd, self.manifest.working_gsd)
        return Search(min_score, reading, None if aoi is None else read_area(aoi))

    def detect(self, source: Source, **options: Any) -> Detections:
        """Search a file, a URL or an RGB array. The options are min_score, bands, gsd and aoi."""
        [result] = self.detect_all([source], **options)
        return result

    def detect_all(self, sources: Iterable[Source], **options: Any) -> Iterator[Detections]:
        """As `detect` for each source in order, but faster, since reading overlaps with the networks."""
        for result in self.stream(sources, self.search(**options)):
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
        workers = workers or self._threads
        ahead: deque[Future[Plan]] = deque()

        def plans() -> Iterator[Future[Plan]]:
            for source in sources:
                ahead.append(workers.plan(source, search))
                if len(ahead) > workers.capacity:
                    yield ahead.popleft()
            while ahead:
                yield ahead.popleft()

        for done, planned in enumerate(plans()):
            try:
                plan = planned.result()
                jobs = [workers.find(plan, cores, search) for cores in plan.portions]
                with plan.scene or nullcontext():
                    try:
                        for count, job in enumerate(jobs):
                            on_progress(done + count / len(jobs))
                            plan.done.append(job.result())
                    finally:
                        wait([job for job in jobs if not job.cancel()])
                yield self._finish(plan)
            except PlanformError as error:
                yield error
            on_progress(done + 1)

    def plan(
        self, source: Source, search: Search, portion: Callable[[Scene, int], int] = lambda scene, cores: 1
    ) -> Plan:
        """`portion` says how many of a scene's cores make one job."""
        scene = search.open(source)
        cores = self.finder.cores(scene)
        size = portion(scene, len(cores))
        if len(cores) > size:
            portions = [cores[start : start + size] for start in range(0, len(cores), size)]
            return Plan(source, scene.info, scene.to_source, portions, [], scene)
        with scene:
            return Plan(source, scene.info, scene.to_source, [], [self.find(scene, cores, search)], None)

    def find(self, scene: Scene, cores: list[Window], search: Search) -> Searched:
        slope, bias = self.manifest.calibration
        least_logit = (logit(max(search.min_score, 1e-3)) - bias) / slope
        found = Found.joined([self.finder.find(scene, core, least_logit) for core in cores])
        return Searched(found.keep(scene.holds(found.boxes[:, :2])), scene.take_gaps())

    def _finish(self, plan: Plan) -> Detections:
        slope, bias = self.manifest.calibration
        found = Found.joined([part.found for part in plan.done]).without_repeats(self.finder.overlap)
        info = without_gaps(plan.info, [gaps for part in plan.done for gaps in part.gaps])
        detections = Detections(
            info,
            transform_points(to_corners(found.boxes), plan.to_source),
            sigmoid(slope * found.logits.astype(float) + bias),
            np.array(self.manifest.classes)[found.class_ids],
            np.array(self.manifest.knows, np.uint8)[found.class_ids],
            plan.source,
        )
        if not info.gsd or not self.manifest.working_gsd:
            return detections
        if info.gsd > _COARSE_GSD:
            smallest = f"aircraft under {info.gsd * 18:.0f} m will be missed"
            log.warning(f"{info.source}: at {info.gsd:.3g} m a pixel it is too coarse: {smallest}")
        size = detections.extent_m.max(1)
        return detections[~np.isin(detections.labels, _AIRCRAFT_NAMES) | ((size > _SMALLEST_M) & (size < _LARGEST_M))]


class _Threads:
    def __init__(self, detector: Detector, count: int) -> None:
        self._detector, self._pool, self.capacity = detector, ThreadPoolExecutor(count), count + 1

    def plan(self, source: Source, search: Search) -> Future[Plan]:
        return self._pool.submit(self._detector.plan, source, search)

    def find(self, plan: Plan, cores: list[Window], search: Search) -> Future[Searched]:
        assert plan.scene is not None
        return self._pool.submit(self._detector.find, plan.scene, cores, search)


def _finder(manifest: Manifest, runtime: Runtime) -> Finder:
    if manifest.architecture.kind == "cascade":
        return Cascade(runtime, manifest.knows)
    if manifest.architecture.kind == "windowed":
        return Windowed(runtime)
    return WholePicture(runtime, manifest)


def _runtime(model: Model, device: str) -> Runtime:
    if device == "cpu":
        from planform.detection.cpu import CpuRuntime

        return CpuRuntime(model, one_core_each=model.manifest.architecture.kind == "cascade")
    require_extra("torch", "train")
    from planform.detection.pytorch import TorchRuntime, torch_device, with_norms_folded
    from planform.models.catalogue import networks_of

    return TorchRuntime(with_norms_folded(networks_of(model)), torch_device(device))


_bundled_detector = cache(Detector)


def detect(source: Source, *, model: StrPath = "overhead", device: str = "cpu", **options: Any) -> Detections:
    """Find the aircraft in a file, a URL or an RGB array. See `Detector.detect` for the options."""
    detector = _bundled_detector(str(model), device) if model in ("overhead", "photo") else Detector(model, device)
    return detector.detect(source, **options)
