"""The cascade's graphs in int8."""

import io
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import onnx

from planform.arrays import Array, Pixels
from planform.datasets import Sample
from planform.detection.cpu import CpuRuntime
from planform.detection.detector import Detector
from planform.detection.model_file import Model
from planform.machine import silence_telemetry

_EXAMPLES = 150


class _Recorder:
    """Keeps some of what each network is really given."""

    def __init__(self, model: Model) -> None:
        self._runtime = CpuRuntime(model, one_core_each=True)
        self.inputs: dict[str, list[Pixels]] = defaultdict(list)

    def run(self, graph: str, batch: Pixels) -> list[Array]:
        self.inputs[graph].append(batch[:32, :1024, :1024].copy())
        return self._runtime.run(graph, batch)


def _keep_every_grey_level(graph: Any) -> None:
    """Whatever the examples' range was. A scale of exactly 1 would make OpenVINO run the first layer in float."""
    pixels = next(node.output[0] for node in graph.node if node.op_type == "Cast")
    name = next(node.input[1] for node in graph.node if pixels in node.input)
    scale = next(constant for constant in graph.initializer if constant.name == name)
    scale.CopyFrom(onnx.numpy_helper.from_array(np.array(0.9995, np.float32), name))


def quantised(model: Model, plain_graphs: dict[str, bytes], samples: Sequence[Sample]) -> dict[str, bytes]:
    silence_telemetry()
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF makes it look for CUDA.
    import nncf

    nncf.set_log_level(logging.ERROR)
    recorder, graphs = _Recorder(model), dict(model.graphs)
    detector, busy = Detector(model, runtime=recorder), [sample for sample in samples if len(sample.corners)] or samples
    for sample in busy[:: -(-len(busy) // _EXAMPLES)]:
        detector.detect(sample.picture)
    for name, inputs in recorder.inputs.items():
        graph, inputs = onnx.load_from_string(plain_graphs[name]), inputs[:: -(-len(inputs) // (2 * _EXAMPLES))]
        # The inspector's last layers state the box, and cost little, so they stay in float.
        last = [node.name for node in graph.graph.node if node.name.startswith(("/verdict", "/classify"))]
        # Seven-bit weights, or a CPU without VNNI would overflow and give other answers.
        safe = nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE)
        with redirect_stdout(io.StringIO()):  # Its progress bars.
            graph = nncf.quantize(
                graph,
                nncf.Dataset([{"pixels": pixels} for pixels in inputs]),
                preset=nncf.QuantizationPreset.MIXED,
                subset_size=len(inputs),
                ignored_scope=nncf.IgnoredScope(names=last, validate=False),
                advanced_parameters=safe,
            )
        _keep_every_grey_level(graph.graph)
        graphs[name] = graph.SerializeToString()
    return graphs
