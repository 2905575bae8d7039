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
from planform.detection.search import Search
from planform.detection.work import Plan, Searched
from planform.errors import PlanformError, first_line, require_extra
from planform.imagery.scene import Scene, Window
from planform.imagery.sources import Acquisition, Source, local_names, public_name
from planform.machine import silence_telemetry, usable_cores
from planform.model_file import Model

_RETRIES = 3
_MOST_TILES_A_JOB = 16
_TASKS_A_GPU = 4

_detectors: dict[tuple[str, str], Detector] = {}  # In each worker.


def _plan(detector: Detector, source: Source, search: Search, slots: int) -> Plan:
    def tiles_a_job(scene: Scene, tiles: int) -> int:
        """A picture is already decoded, here; a raster is shared out in jobs worth opening it for."""
        return tiles if scene.is_decoded else min(max(tiles // (2 * slots), 1), _MOST_TILES_A_JOB)

    plan = detector.plan(source, search, tiles_a_job)
    if plan.scene:
        plan.scene.close()
    return plan._replace(scene=None)


def _find(detector: Detector, source: Source, search: Search, tiles: list[Window]) -> Searched:
    with detector.open(source, search) as scene:
        return detector.find(scene, tiles, search)


def _on_worker(model: Model, device: str, work: Callable[..., Any], *arguments: Any) -> Any:
    if (model.digest, device) not in _detectors:
        _detectors.clear()
        _detectors[model.digest, device] = Detector(model, device)
    try:
        return work(_detectors[model.digest, device], *arguments)
    except PlanformError as error:
        return error  # As a value, since bad input is not worth a retry or a traceback.


class RayWorkers:
    """`Workers` on a cluster."""

    def __init__(self, ray: Any, detector: Detector) -> None:
        gpu = detector.device != "cpu"
        resources = ray.cluster_resources()
        if gpu and not resources.get("GPU"):
            raise PlanformError("the Ray cluster has no GPU")
        self._ray = ray
        self._device = detector.device
        self._model = ray.put(detector.model)
        self._task = ray.remote(num_cpus=1, num_gpus=gpu / _TASKS_A_GPU, max_retries=_RETRIES, max_calls=0)(_on_worker)
        self._slots = int(resources["GPU"] * _TASKS_A_GPU) if gpu else max(int(resources.get("CPU", 0)), 1)
        self.capacity = 2 * self._slots
        self._waiters = ThreadPoolExecutor(self.capacity)

    def _call(self, work: Callable[..., Any], source: Source, *arguments: Any) -> Any:
        name = public_name(source)
        if files := tuple(str(Path(file).absolute()) for file in local_names(source)):  # Workers run elsewhere.
            source = replace(source, files=files) if isinstance(source, Acquisition) else files[0]
        try:
            outcome = self._ray.get(self._task.remote(self._model, self._device, work, source, *arguments))
        except self._ray.exceptions.RayError as error:
            raise PlanformError(f"{name}: failed on the cluster: {first_line(error)}") from None
        if isinstance(outcome, PlanformError):
            raise outcome
        return outcome

    def bytes_held(self, source: Source) -> int:
        """None, since scenes are opened on the cluster."""
        return 0

    def plan(self, source: Source, search: Search) -> Future[Plan]:
        """Start opening a scene."""

        def plan_under_own_name() -> Plan:
            plan: Plan = self._call(_plan, source, search, self._slots)
            return plan._replace(source=source, info=replace(plan.info, source=public_name(source)))

        return self._waiters.submit(plan_under_own_name)

    def find(self, plan: Plan, tiles: list[Window], search: Search) -> Future[Searched]:
        """Start searching some of its tiles."""
        return self._waiters.submit(self._call, _find, plan.source, search, tiles)


@contextmanager
def _without_api_server() -> Iterator[None]:
    """Even with the dashboard and usage reports off, this process of Ray's asks cloud metadata services where it is.

    Ray has no public way to leave it out. So pyproject.toml caps Ray at the last release on which this was tested.
    """
    from ray._private.node import Node

    original = Node.start_api_server
    Node.start_api_server = lambda *arguments, **options: None
    try:
        yield
    finally:
        Node.start_api_server = original


@contextmanager
def ray_workers(address: str, detector: Detector) -> Iterator[RayWorkers]:
    """Join the cluster at an address, or with 'local' start one that only this machine can reach."""
    require_extra("ray", "ray")
    silence_telemetry()
    options: dict[str, Any] = {}
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this keeps Ray on loopback.
        options = {"_node_ip_address": "127.0.0.1", "include_dashboard": False, "num_cpus": max(usable_cores(), 2)}
    import ray

    try:
        with _without_api_server():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (ConnectionError, ValueError) as error:
        raise PlanformError(f"{address}: cannot join a Ray cluster there: {first_line(error)}") from None
    try:
        yield RayWorkers(ray, detector)
    finally:
        ray.shutdown()
