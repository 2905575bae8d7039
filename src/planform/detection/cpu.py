"""The CPU runtime: OpenVINO."""

import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from planform.arrays import Array, Pixels
from planform.detection.cascade import CHIP
from planform.detection.model_file import Model
from planform.errors import PlanformError, first_line
from planform.machine import silence_telemetry

silence_telemetry()

import openvino as ov  # noqa: E402
from openvino import opset13  # noqa: E402

# A graph fixed to one shape runs a third faster, but must be compiled for it. That pays for chips, for a large
# shape that comes again, and for a small one after many bytes.
_CHIPS, _LARGE, _WORTH_FIXING = 4, 6_000_000, 150_000_000
_MANY_CHIPS = 16  # A tenth quicker for each chip, which pays for compiling in a long job.
_MOST_FIXED = 5
Shape = tuple[int, ...]
Key = tuple[str, Shape | None]


class CpuRuntime:
    """With `one_core_each`, every calling thread computes alone; otherwise a call uses all the cores."""

    def __init__(self, model: Model, one_core_each: bool) -> None:
        self._core = ov.Core()
        self._options = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        self._options |= {"INFERENCE_NUM_THREADS": 1} if one_core_each else {}
        self._one_core_each = one_core_each
        weights = cache(model.weights)
        try:
            self._graphs = {name: self._with_weights(name, graph, weights) for name, graph in model.graphs.items()}
        except (RuntimeError, KeyError) as error:
            raise PlanformError(f"the model's graphs cannot be read: {first_line(error)}") from None
        self._lock = threading.Lock()
        self._uses: Counter[Key] = Counter()
        self._chip_bytes = 0
        self._exported: dict[Key, bytes] = {}
        always_needed = [name for name in model.graphs if name != "adviser"]
        keys = [(name, (_CHIPS, CHIP, CHIP, 3) if name == "inspector" else None) for name in always_needed]
        with ThreadPoolExecutor() as pool:
            requests = pool.map(lambda key: [self._compile(*key)], keys)
            self._idle: dict[Key, list[Any]] = dict(zip(keys, requests, strict=True))

    def _with_weights(self, name: str, onnx: bytes, weights: Callable[[], dict[str, Array]]) -> Any:
        graph = self._core.read_model(onnx, b"")
        pixels, *placeholders = graph.get_parameters()
        if not placeholders:
            return graph
        for placeholder in placeholders:
            value = weights()[f"{name}.{placeholder.friendly_name}"]
            value = value.astype(placeholder.get_element_type().to_dtype(), copy=False)
            placeholder.output(0).replace(opset13.constant(value).output(0))
        return ov.Model(graph.get_results(), [pixels])

    def _compile(self, name: str, shape: Shape | None) -> Any:
        """Each thread needs a copy of its own, and importing one is much quicker than compiling it."""
        if exported := self._exported.get((name, shape)):
            return self._core.import_model(exported, "CPU", self._options).create_infer_request()
        with self._lock:
            graph = self._graphs[name].clone()
        if shape:
            graph.reshape(list(shape))
        compiled = self._core.compile_model(graph, "CPU", self._options)
        if self._one_core_each:
            self._exported[name, shape] = compiled.export_model().getvalue()
        return compiled.create_infer_request()

    def _worth_fixing(self, name: str, batch: Pixels) -> bool:
        if not self._one_core_each or len(batch) > 1:
            return self._one_core_each
        self._uses[name, batch.shape] += 1
        return self._uses[name, batch.shape] * batch.size > (batch.size if batch.size > _LARGE else _WORTH_FIXING)

    def run(self, graph: str, batch: Pixels) -> list[Array]:
        if graph != "inspector":
            return self._infer(graph, batch)
        self._chip_bytes += batch.size
        end = len(batch) - len(batch) % _MANY_CHIPS if self._chip_bytes > _WORTH_FIXING else 0
        many = batch[:end].reshape(-1, _MANY_CHIPS, CHIP, CHIP, 3)
        few = np.resize(batch[end:], (-((end - len(batch)) // _CHIPS), _CHIPS, CHIP, CHIP, 3))
        return [np.concatenate([self._infer(graph, part)[0] for part in (*many, *few)])[: len(batch)]]

    def _infer(self, graph: str, batch: Pixels) -> list[Array]:
        with self._lock:
            key = graph, batch.shape if self._worth_fixing(graph, batch) else None
            if key not in self._idle and key[1] and batch.size > _LARGE:
                self._idle.pop((graph, None), None)  # These still hold buffers for the first of that shape.
            idle = self._idle[key] = self._idle.pop(key, [])  # Now the most recently used.
            request = idle.pop() if idle else None
            for stale in [other for other in self._idle if other[1]][:-_MOST_FIXED]:
                del self._idle[stale], self._uses[stale]
                self._exported.pop(stale, None)
        request = request or self._compile(*key)
        batch = np.require(batch, requirements=["C", "W"])  # OpenVINO shares only such memory.
        outputs = list(request.infer([batch], share_inputs=True).to_tuple())
        idle.append(request)
        return outputs
