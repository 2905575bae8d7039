"""Searching on a Ray cluster. Each worker runs the same `Detector.plan` and `Detector.find` as a local thread."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from planform.detection.detector import Detector
from planform.detection.model_file import Model
from planform.detection.work import Plan, Search, Searched
from planform.errors import PlanformError, first_line, require_extra
from planform.imagery.scene import Picture, Scene, Window
from planform.imagery.sources import Source, is_url, public_name
from planform.machine import silence_telemetry, usable_cores

_RETRIES, _LARGEST_PORTION = 3, 16
_detectors: dict[tuple[str, str], Detector] = {}  # In each worker.


def _plan(detector: Detector, source: Source, search: Search, slots: int) -> Plan:
    def portion(scene: Scene, cores: int) -> int:
        # A picture is already decoded, here; a raster is shared out in portions worth opening it for.
        return cores if isinstance(scene, Picture) else min(max(cores // (2 * slots), 1), _LARGEST_PORTION)

    plan = detector.plan(source, search, portion)
    if plan.scene:
        plan.scene.close()
    return plan._replace(scene=None)


def _find(detector: Detector, source: Source, search: Search, cores: list[Window]) -> Searched:
    with search.open(source) as scene:
        return detector.find(scene, cores, search)


def _on_worker(model: Model, device: str, work: Callable[..., Any], *arguments: Any) -> Any:
    if (model.digest, device) not in _detectors:
        _detectors.clear()
        _detectors[model.digest, device] = Detector(model, device)
    try:
        return work(_detectors[model.digest, device], *arguments)
    except PlanformError as error:
        return error  # As a value, since bad input is not worth a retry or a traceback.


class RayWorkers:
    def __init__(self, ray: Any, detector: Detector) -> None:
        self._ray, self._device = ray, detector.device
        gpu = detector.device != "cpu"
        slots = int(ray.cluster_resources().get("GPU" if gpu else "CPU", 0))
        if gpu and not slots:
            raise PlanformError("the Ray cluster has no GPU")
        self._task = ray.remote(num_cpus=1, num_gpus=0.25 * gpu, max_retries=_RETRIES, max_calls=0)(_on_worker)
        self._model, self._slots = ray.put(detector.model), max(slots, 1) * (4 if gpu else 1)
        self.capacity = 2 * self._slots
        self._waiters = ThreadPoolExecutor(self.capacity)

    def _call(self, work: Callable[..., Any], source: Source, *arguments: Any) -> Any:
        # Workers have another current folder.
        found_at = (
            str(Path(source).absolute()) if isinstance(source, str | Path) and not is_url(str(source)) else source
        )
        try:
            outcome = self._ray.get(self._task.remote(self._model, self._device, work, found_at, *arguments))
        except self._ray.exceptions.RayError as error:
            raise PlanformError(f"{public_name(str(source))}: failed on the cluster: {first_line(error)}") from None
        if isinstance(outcome, PlanformError):
            raise outcome
        return outcome

    def plan(self, source: Source, search: Search) -> Future[Plan]:
        def plan_under_own_name() -> Plan:
            plan: Plan = self._call(_plan, source, search, self._slots)
            name = public_name(str(source)) if isinstance(source, str | Path) else plan.info.source
            return plan._replace(source=source, info=replace(plan.info, source=name))

        return self._waiters.submit(plan_under_own_name)

    def find(self, plan: Plan, cores: list[Window], search: Search) -> Future[Searched]:
        return self._waiters.submit(self._call, _find, plan.source, search, cores)


@contextmanager
def ray_workers(address: str, detector: Detector) -> Iterator[RayWorkers]:
    """Join the cluster at an address, or with 'local' start one that only this machine can reach."""
    require_extra("ray", "ray")
    silence_telemetry()
    options: dict[str, Any] = {}
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this keeps Ray on loopback.
        options = {"_node_ip_address": "127.0.0.1", "include_dashboard": False, "num_cpus": max(usable_cores(), 2)}
    from unittest.mock import patch

    import ray

    try:
        # Even with the dashboard and usage reports off, this process would ask cloud metadata services where it is.
        with patch("ray._private.node.Node.start_api_server"):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (ConnectionError, ValueError) as error:
        raise PlanformError(f"{address}: cannot join a Ray cluster there: {first_line(error)}") from None
    try:
        yield RayWorkers(ray, detector)
    finally:
        ray.shutdown()
