"""Graphs in int8."""

import io
import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import onnx
from torch import nn

from planform.arrays import Array, Pixels
from planform.datasets import Sample
from planform.detection.detector import Detector
from planform.families import family_of
from planform.families.networks import networks_of
from planform.machine import silence_telemetry
from planform.model_file import Model
from planform.runtimes.cpu import CpuRuntime
from planform.runtimes.runtime import Graph
from planform.training.export.graphs import as_exported, to_onnx
from planform.training.export.rounding import round_convolutions
from planform.training.export.shortcuts import gate_recall

T = TypeVar("T")

_PICTURES = 150
_EXAMPLES = 300
_MOST_CHIPS = 32
_LONGEST_SIDE = 1024
_NEARLY_ONE = 0.9995


def _cpu_runtime(model: Model) -> CpuRuntime:
    family = family_of(model)
    return CpuRuntime(model, family.graphs(model.manifest), family.one_core_each)


class _Recorder:
    """Keeps some of what each network is really given."""

    chips_at_once = _MOST_CHIPS

    def __init__(self, model: Model) -> None:
        self._runtime = _cpu_runtime(model)
        self.inputs: dict[str, list[Pixels]] = defaultdict(list)

    def run(self, graph: str, batch: Pixels) -> list[Array]:
        self.inputs[graph].append(batch[:_MOST_CHIPS, :_LONGEST_SIDE, :_LONGEST_SIDE].copy())
        return self._runtime.run(graph, batch)


def _spread_over(items: Sequence[T], most: int) -> Sequence[T]:
    return items[:: math.ceil(len(items) / most)]


def _keep_every_grey_level(graph: Any) -> None:
    """Whatever the examples' range was. A scale of exactly 1 would make OpenVINO run the first layer in float."""
    pixels = next(node.output[0] for node in graph.node if node.op_type == "Cast")
    name = next(node.input[1] for node in graph.node if pixels in node.input)
    scale = next(constant for constant in graph.initializer if constant.name == name)
    scale.CopyFrom(onnx.numpy_helper.from_array(np.array(_NEARLY_ONE, np.float32), name))


def _quantised_graph(network: nn.Module, declared: Graph, examples: Sequence[Pixels]) -> bytes:
    silence_telemetry()
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF makes it look for CUDA.
    import nncf
    from nncf.quantization.range_estimator import RangeEstimatorParametersSet

    nncf.set_log_level(logging.ERROR)
    network = as_exported(network)
    round_convolutions(network, examples, declared.takes_chips)
    graph = onnx.load_from_string(to_onnx(network, declared, with_weights=True))
    in_float = [node.name for node in graph.graph.node if node.name.startswith(declared.float_layers)]
    # Seven-bit weights, or a CPU without VNNI would overflow and give other answers.
    safe = nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE)
    # The extremes, not their mean: many views hold no aircraft, and a scout's peaks would be cut off.
    safe.activations_range_estimator_params = RangeEstimatorParametersSet.MINMAX
    with redirect_stdout(io.StringIO()):  # Its progress bars.
        graph = nncf.quantize(
            graph,
            nncf.Dataset([{"pixels": pixels} for pixels in examples]),
            preset=nncf.QuantizationPreset.MIXED,
            subset_size=len(examples),
            ignored_scope=nncf.Scope(names=in_float, validate=False),
            advanced_parameters=safe,
        )
    _keep_every_grey_level(graph.graph)
    serialised: bytes = graph.SerializeToString()
    return serialised


def quantised(model: Model, samples: Sequence[Sample]) -> Model:
    """The model with int8 graphs, whose ranges are those that the samples bring about."""
    recorder = _Recorder(model)
    detector = Detector(model, runtime=recorder)
    samples = _spread_over([sample for sample in samples if len(sample.corners)] or samples, _PICTURES)
    for sample in samples:
        detector.detect(sample.picture, bands=sample.bands)
    if model.manifest.gate:  # A search shows it only large pictures.
        gate_recall(recorder, model.manifest, samples)

    declared = family_of(model).graphs(model.manifest)
    networks = networks_of(model)
    graphs = {
        name: _quantised_graph(networks[name], declared[name], _spread_over(inputs, _EXAMPLES))
        for name, inputs in recorder.inputs.items()
        if declared[name].int8 and name not in model.manifest.probes  # Those with a probe are in int8 already.
    }
    model = replace(model, graphs=model.graphs | graphs)
    runtime = _cpu_runtime(model)
    probes = model.manifest.probes | {name: runtime.probe(name) for name in graphs}
    return replace(model, manifest=replace(model.manifest, probes=probes))
