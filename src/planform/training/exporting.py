"""A run as a model to hand on: int8 where that holds accuracy, or plain ONNX for other programs."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from planform.arrays import Array, Pixels
from planform.datasets import Sample, read_dataset
from planform.detection.cpu import CpuRuntime
from planform.detection.detector import Detector
from planform.detection.model_file import Model, load_model
from planform.evaluation.api import evaluate_samples
from planform.files import StrPath, atomic
from planform.machine import silence_telemetry
from planform.models.catalogue import networks_of
from planform.training.api import SETTINGS, stored_settings
from planform.training.calibration import calibrated
from planform.training.data import load_data
from planform.training.graphs import to_onnx
from planform.training.run import validation_rule

log = logging.getLogger(__name__)

_TOLERATED_LOSS = 0.005  # Of best F1, and twice that of AP50-95.
_EXAMPLES = 150


def _plain_graphs(model: Model) -> dict[str, bytes]:
    return {
        name: to_onnx(name, network, model.manifest, with_weights=True) for name, network in networks_of(model).items()
    }


def write_onnx_folder(model: Model, folder: Path) -> None:
    graphs = _plain_graphs(model)
    with atomic(folder) as scratch:
        scratch.mkdir()
        (scratch / "manifest.json").write_text(model.manifest.to_json(), encoding="utf-8")
        for name, graph in graphs.items():
            (scratch / f"{name}.onnx").write_bytes(graph)


class _Recorder(CpuRuntime):
    """Keeps some of what each network is really given."""

    def __init__(self, model: Model) -> None:
        super().__init__(model, one_core_each=True)
        self.inputs: dict[str, list[Pixels]] = defaultdict(list)

    def run(self, graph: str, batch: Pixels) -> list[Array]:
        self.inputs[graph].append(batch[:32, :1024, :1024].copy())
        return super().run(graph, batch)


def _quantised(model: Model, samples: Sequence[Sample]) -> Model:
    silence_telemetry()
    import nncf
    import onnx

    nncf.set_log_level(logging.ERROR)
    recorder, graphs = _Recorder(model), {}
    detector, busy = Detector(model, runtime=recorder), [sample for sample in samples if len(sample.corners)] or samples
    for sample in busy[:: -(-len(busy) // _EXAMPLES)]:
        detector.detect(sample.picture)
    for name, packed in _plain_graphs(model).items():
        graph, inputs = onnx.load_from_string(packed), recorder.inputs[name]
        if not inputs:
            return model
        # The last layers state the box, and cost little, so they stay in float.
        last = [node.name for node in graph.graph.node if node.name.startswith(("/head", "/verdict", "/classify"))]
        inputs = inputs[:: -(-len(inputs) // (2 * _EXAMPLES))]
        graphs[name] = nncf.quantize(
            graph,
            nncf.Dataset([{"pixels": pixels} for pixels in inputs]),
            subset_size=len(inputs),
            ignored_scope=nncf.IgnoredScope(names=last, validate=False),
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                # Seven-bit weights, or a CPU without VNNI would overflow and give other answers.
                overflow_fix=nncf.OverflowFix.ENABLE,
            ),
        ).SerializeToString()
    return replace(model, graphs=graphs)


def released(source: StrPath, data: StrPath | None, int8: bool) -> Model:
    model, samples = load_model(source), []
    if data is not None:
        dataset = read_dataset(data)
        samples = (dataset.split("val") if "val" in dataset.splits else dataset).samples
    elif (Path(source) / SETTINGS).exists() and int8 and model.manifest.architecture.kind == "cascade":
        samples = load_data(stored_settings(Path(source))).validation
    if not samples:
        return model
    rule = validation_rule(model.manifest)
    if int8 and model.manifest.architecture.kind == "cascade":
        small = _quantised(model, samples)
        before, after = (evaluate_samples(samples, Detector(each), rule).metrics for each in (model, small))
        losses = [
            ((before.get(key) or 0) - (after.get(key) or 0)) / scale for key, scale in (("best_f1", 1), ("ap50_95", 2))
        ]
        holds = max(losses) <= _TOLERATED_LOSS
        kept = "int8" if holds else "float"
        log.info(f"best F1 {before['best_f1']} in float and {after['best_f1']} in int8: keeping {kept}")
        model = small if holds else model
    return calibrated(model, samples, rule)
