"""The CPU runtime: OpenVINO."""

import threading
from collections import Counter
from typing import Any

import numpy as np

from planform.arrays import Array, Pixels
from planform.detection.model_file import Model
from planform.errors import PlanformError, first_line
from planform.machine import silence_telemetry

silence_telemetry()

import openvino as ov  # noqa: E402
from openvino import opset13  # noqa: E402

# A graph fixed to one shape runs about a third faster but must be compiled, which pays after this many bytes.
_WORTH_FIXING = 40_000_000
_MOST_FIXED = 4
Shape = tuple[int, ...]


class CpuRuntime:
    """With `one_core_each`, every calling thread computes alone; otherwise a call uses all the cores."""

    def __init__(self, model: Model, one_core_each: bool) -> None:
        self._core = ov.Core()
        self._options = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        self._one_core_each = one_core_each
        try:
            self._graphs = {name: self._with_weights(name, model) for name in model.graphs}
        except (RuntimeError, KeyError) as error:
            raise PlanformError(f"the model's graphs cannot be read: {first_line(error)}") from None
        self._lock = threading.Lock()
        self._bytes_seen: Counter[tuple[str, Shape | None]] = Counter()
        self._idle: dict[tuple[str, Shape | None], list[Any]] = {}

    def _with_weights(self, name: str, model: Model) -> Any:
        graph = self._core.read_model(model.graphs[name], b"")
        pixels, *placeholders = graph.get_parameters()
        if not placeholders:
            return graph
        weights = model.weights()
        for placeholder in placeholders:
            value = weights[f"{name}.{placeholder.friendly_name}"].astype(placeholder.get_element_type().to_dtype())
            placeholder.output(0).replace(opset13.constant(value).output(0))
        return ov.Model(graph.get_results(), [pixels])

    def _new_request(self, name: str, shape: Shape | None) -> Any:
        graph = self._graphs[name].clone()
        if shape:
            graph.reshape(list(shape))
        options = self._options | ({"INFERENCE_NUM_THREADS": 1} if self._one_core_each else {})
        return self._core.compile_model(graph, "CPU", options).create_infer_request()

    def _idle_requests(self, name: str, shape: Shape, size: int) -> tuple[list[Any], Shape | None]:
        with self._lock:
            if self._one_core_each and shape[0] == 1:
                self._bytes_seen[name, shape] += size
            fixed = shape if self._bytes_seen[name, shape] > _WORTH_FIXING else None
            idle = self._idle[name, fixed] = self._idle.pop((name, fixed), [])  # Now the most recently used.
            for stale in [key for key in self._idle if key[1]][:-_MOST_FIXED]:
                del self._idle[stale], self._bytes_seen[stale]
            return idle, fixed

    def run(self, graph: str, batch: Pixels) -> list[Array]:
        idle, fixed = self._idle_requests(graph, batch.shape, batch.size)
        try:
            request = idle.pop()
        except IndexError:
            request = self._new_request(graph, fixed)
        batch = np.require(batch, requirements=["C", "W"])  # OpenVINO shares only such memory.
        outputs = list(request.infer([batch], share_inputs=True).to_tuple())
        idle.append(request)
        return outputs
