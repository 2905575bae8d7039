"""The CPU runtime: OpenVINO."""

import logging
import math
import platform
import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from planform.arrays import Array, Pixels
from planform.errors import PlanformError, first_line
from planform.machine import silence_telemetry, usable_cores
from planform.model_file import Model
from planform.runtimes.runtime import Graph
from planform.sharing import is_alone

silence_telemetry()

import openvino as ov  # noqa: E402
from openvino import opset13  # noqa: E402

log = logging.getLogger(__name__)

# OpenVINO sets up its link to NumPy on first use, and deadlocks if two threads get there together.
_FIRST_USE = ov.Tensor(np.zeros(1, np.uint8), shared_memory=True).data

# A graph fixed to one shape runs at least a third faster, but takes a tenth of a second to compile. That pays for
# chips, and in a long job for any shape that keeps coming.
_FEW_CHIPS = 4
_CHIPS_IN_A_LONG_JOB = (8, 4, 2, 1)  # Larger batches are a tenth quicker, and smaller ones need no filling up.
_CHIP_BYTES = 20_000_000  # A job is long once a graph has seen so many,
_PICTURE_BYTES = 60_000_000  # or so many.
_RECENT_CALLS = 1000
_USES_WORTH_FIXING = 3  # Among those;
_USES_WORTH_A_SWAP = 25  # and once there is no room, so that shapes do not keep ousting each other.
_LARGE_BYTES = 6_000_000
_MOST_FIXED_BYTES = 100_000_000  # Of the inputs of all the fixed shapes, of which each thread holds about four times
_LEAST_FIXED_BYTES = 700_000  # as much. Each counts as at least this.
_WORTH_SHARING_BYTES = 1_000_000  # A smaller input is done before a second core has woken.

_INT8_MACHINES = ("x86_64", "amd64")  # On ARM, OpenVINO's int8 kernels give empty or wrong outputs.
_IN_FLOAT = {"LP_TRANSFORMS_MODE": "NO"}
_IN_HALF = {"INFERENCE_PRECISION_HINT": "f16"}  # It has other kernels on ARM, where some of float's go wrong with SME.
_PROBE_SIDE = 64
_PROBE_VALUES = 24
_PROBE_TOLERANCE = 0.15  # Of the largest value. Rounding differs between CPUs by far less.


class _Compiled(NamedTuple):
    """Names a compiled form of a graph."""

    graph: str
    shape: tuple[int, ...] | None  # None for any shape.
    on_all_cores: bool


class _WrongAnswerError(Exception):
    """A compiled graph failed its self-test."""


class CpuRuntime:
    """With `one_core_each`, every calling thread computes alone; otherwise a call uses all the cores."""

    chips_at_once = _CHIPS_IN_A_LONG_JOB[0]

    def __init__(self, model: Model, graphs: Mapping[str, Graph], one_core_each: bool) -> None:
        self._model = model
        self._declared = graphs
        self._one_core_each = one_core_each
        self._core = ov.Core()
        self._lock = threading.Lock()
        self._recent: deque[_Compiled] = deque(maxlen=_RECENT_CALLS)
        self._bytes_seen: Counter[str] = Counter()
        self._is_full = False
        self._exported: dict[_Compiled, bytes] = {}
        self._idle: dict[_Compiled, list[Any]] = {}  # Requests that no thread is using, least recently used first.
        self._options: dict[str, Any] = {
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,
        }
        self._fallback: tuple[str, str, dict[str, str]] | None = "int8", "float, more slowly", _IN_FLOAT
        if platform.machine().lower() not in _INT8_MACHINES:
            self._options |= _IN_FLOAT
            self._fallback = "float", "half precision", _IN_HALF
        weights = cache(model.weights)
        try:
            self._graphs = {name: self._read(name, weights) for name in graphs}
            self._start()
        except KeyError as error:
            raise model.unusable(f"{error} is missing") from None
        except (RuntimeError, ValueError) as error:
            raise model.unusable(f"its graphs cannot be run: {first_line(error)}") from None

    def _read(self, name: str, weights: Callable[[], dict[str, Array]]) -> Any:
        graph = self._core.read_model(self._model.graphs[name], b"")
        pixels, *placeholders = graph.get_parameters()
        for placeholder in placeholders:
            value = weights()[f"{name}.{placeholder.friendly_name}"]
            value = value.astype(placeholder.get_element_type().to_dtype(), copy=False)
            placeholder.output(0).replace(opset13.constant(value).output(0))
        results = graph.get_results()
        if last := self._declared[name].ends_before:
            layer = next(node for node in graph.get_ordered_ops() if node.friendly_name.startswith(last))
            results = [opset13.result(layer.input_value(0))]
        return ov.Model(results, [pixels])

    def _start(self) -> None:
        """Compile what every search needs. Graphs that fail their self-test get one try in another precision."""
        needed = [name for name, graph in self._declared.items() if not graph.on_demand]
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(self._compile_and_test, needed))
        except _WrongAnswerError as error:
            if not self._fallback:
                raise self._nonsense(str(error)) from None
            (wrong, instead, options), self._fallback = self._fallback, None
            log.warning(f"OpenVINO gives wrong {wrong} answers on this machine, so the model runs in {instead}")
            self._options |= options
            self._exported.clear()
            self._start()

    def _compile_and_test(self, name: str) -> None:
        graph = self._declared[name]
        shape = self._test_pattern(name).shape if graph.takes_chips else None
        compiled = _Compiled(name, shape, not self._one_core_each)
        request = self._compile(compiled)
        if expected := self._model.manifest.probes.get(name):
            answer = _summary(request.infer([self._test_pattern(name)])[0])
            tolerance = _PROBE_TOLERANCE * np.abs(expected).max()
            if len(answer) != len(expected) or not np.allclose(answer, expected, atol=tolerance):
                raise _WrongAnswerError(name)
        self._idle[compiled] = [request]

    def _test_pattern(self, name: str) -> Pixels:
        graph = self._declared[name]
        side = graph.side or _PROBE_SIDE
        rows, columns, channels = np.indices((side, side, 3))
        rings = ((rows - side // 2) ** 2 + (columns - side // 3) ** 2) // 4 + 40 * channels
        return np.stack([(rings % 256).astype(np.uint8)] * (_FEW_CHIPS if graph.takes_chips else 1))

    def probe(self, name: str) -> list[float]:
        """Some of a graph's answer to a test pattern. Export stores it, for the self-test on other machines."""
        return _summary(self.run(name, self._test_pattern(name))[0])

    def _nonsense(self, name: str) -> PlanformError:
        machine = f"OpenVINO {ov.__version__.partition('-')[0]} on {platform.machine()}"
        causes = "the model is damaged, or this release of OpenVINO is faulty here"
        return PlanformError(f"{self._model.name}: its {name} gives nonsense with {machine}: {causes}")

    def _compile(self, compiled: _Compiled) -> Any:
        """Each thread needs a copy of its own, and importing one is much quicker than compiling it."""
        options = self._options | {"INFERENCE_NUM_THREADS": usable_cores() if compiled.on_all_cores else 1}
        if exported := self._exported.get(compiled):
            return self._core.import_model(exported, "CPU", options).create_infer_request()
        with self._lock:
            graph = self._graphs[compiled.graph].clone()
        if compiled.shape:
            graph.reshape(list(compiled.shape))
        ready = self._core.compile_model(graph, "CPU", options)
        if not compiled.on_all_cores:
            self._exported[compiled] = ready.export_model().getvalue()
        return ready.create_infer_request()

    def run(self, graph: str, batch: Pixels) -> list[Array]:
        """A network's outputs for uint8 RGB [N, H, W, 3]."""
        self._bytes_seen[graph] += batch.size
        if not self._declared[graph].takes_chips:
            return self._infer(graph, batch)
        answers = [self._infer(graph, part) for part in self._in_fixed_sizes(graph, batch)]
        return [np.concatenate(parts)[: len(batch)] for parts in zip(*answers, strict=True)]

    def _is_a_long_job(self, graph: str) -> bool:
        return self._bytes_seen[graph] > (_CHIP_BYTES if self._declared[graph].takes_chips else _PICTURE_BYTES)

    def _in_fixed_sizes(self, graph: str, chips: Pixels) -> list[Pixels]:
        """The last batch is filled up with repeats."""
        batches = []
        for size in _CHIPS_IN_A_LONG_JOB if self._is_a_long_job(graph) else [_FEW_CHIPS]:
            while len(chips) >= size:
                batches.append(chips[:size])
                chips = chips[size:]
        return [*batches, np.resize(chips, (_FEW_CHIPS, *chips.shape[1:]))] if len(chips) else batches

    def _form_for(self, graph: str, batch: Pixels) -> _Compiled:
        takes_chips = self._declared[graph].takes_chips
        if not self._one_core_each:
            return _Compiled(graph, batch.shape if takes_chips else None, on_all_cores=True)
        is_long = self._is_a_long_job(graph)
        fixed = _Compiled(graph, batch.shape, on_all_cores=is_long and batch.size > _WORTH_SHARING_BYTES and is_alone())
        if takes_chips:
            return fixed
        self._recent.append(fixed)
        enough = _USES_WORTH_A_SWAP if self._is_full else _USES_WORTH_FIXING
        is_worth_it = fixed in self._idle or (is_long and self._recent.count(fixed) >= enough)
        return fixed if is_worth_it else fixed._replace(shape=None)

    def _idle_requests(self, graph: str, batch: Pixels) -> tuple[_Compiled, list[Any]]:
        """The form to run a batch in, and its free requests. Call with the lock held."""
        compiled = self._form_for(graph, batch)
        if compiled not in self._idle and compiled.shape and batch.size > _LARGE_BYTES:
            self._idle.pop(compiled._replace(shape=None), None)  # These still hold buffers for the first of that shape.
        is_new = compiled not in self._idle
        self._idle[compiled] = self._idle.pop(compiled, [])  # Now the most recently used.
        if is_new:
            self._forget_stale_shapes()
        return compiled, self._idle[compiled]

    def _forget_stale_shapes(self) -> None:
        room = _MOST_FIXED_BYTES
        for compiled in reversed(list(self._idle)[:-1]):
            room -= max(math.prod(compiled.shape), _LEAST_FIXED_BYTES) if compiled.shape else 0
            if room < 0 and compiled.shape:
                del self._idle[compiled]
                self._exported.pop(compiled, None)
                self._is_full = True

    def _infer(self, graph: str, batch: Pixels) -> list[Array]:
        with self._lock:
            compiled, idle = self._idle_requests(graph, batch)
            request = idle.pop() if idle else None
        request = request or self._compile(compiled)
        batch = np.require(batch, requirements=["C", "W"])  # OpenVINO shares only such memory.
        outputs = list(request.infer(ov.Tensor(batch, shared_memory=True)).to_tuple())
        idle.append(request)
        if not all(output.size and np.isfinite(output.flat[0]) for output in outputs):
            raise self._nonsense(graph)
        return outputs


def _summary(output: Array) -> list[float]:
    return [round(value, 3) for value in output[:1].ravel()[:_PROBE_VALUES].tolist()]
