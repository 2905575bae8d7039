"""Many sources in one go: with progress, past bad files, and from where a killed batch stopped."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext

from planform.detection.cluster import ray_workers
from planform.detection.detector import Detector
from planform.detection.journal import Journal
from planform.detection.search import Search
from planform.detections import Detections
from planform.errors import PlanformError
from planform.imagery.sources import Acquisition
from planform.progress import Progress

log = logging.getLogger(__name__)


def detect_batch(
    detector: Detector,
    sources: Sequence[str | Acquisition],
    search: Search,
    journal: Journal | None = None,
    ray: str | None = None,
) -> tuple[list[Detections], int]:
    """The results in the order of their sources, and how many sources failed. Each failure is logged."""
    done = {source: result for source in sources if journal and (result := journal.recall(source)) is not None}
    if done:
        log.info(f"going on after {len(done)} of {len(sources)} pictures, which an earlier run finished")
    todo = [source for source in sources if source not in done]
    with ray_workers(ray, detector) if ray else nullcontext() as workers, Progress("detecting") as progress:
        results = detector.stream(todo, search, lambda count: progress.update(count / len(todo)), workers)
        for source, outcome in zip(todo, results, strict=True):
            if isinstance(outcome, PlanformError):
                log.error(str(outcome))
                continue
            done[source] = outcome
            if journal:
                journal.record(source, outcome)
    return [done[source] for source in sources if source in done], len(sources) - len(done)
