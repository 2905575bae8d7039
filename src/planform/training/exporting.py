"""A run as a model to hand on: int8 where that holds accuracy, or plain ONNX for other programs."""

import logging
from dataclasses import replace
from pathlib import Path

from planform.datasets import read_dataset
from planform.detection.detector import Detector
from planform.detection.model_file import Model, load_model
from planform.evaluation.api import evaluate_samples
from planform.files import StrPath, atomic
from planform.models.catalogue import networks_of
from planform.training.api import SETTINGS, stored_settings
from planform.training.calibration import calibrated
from planform.training.compacting import compacted
from planform.training.data import load_data
from planform.training.graphs import to_onnx
from planform.training.quantising import quantised
from planform.training.run import validation_rule

log = logging.getLogger(__name__)

_TOLERATED_LOSS = 0.005  # Of best F1, and twice that of AP50-95.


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


def released(source: StrPath, data: StrPath | None, int8: bool, compact: bool) -> Model:
    model, samples = compacted(load_model(source)) if compact else load_model(source), []
    if data is not None:
        dataset = read_dataset(data)
        samples = (dataset.split("val") if "val" in dataset.splits else dataset).samples
    elif (Path(source) / SETTINGS).exists() and int8 and model.manifest.architecture.kind == "cascade":
        samples = load_data(stored_settings(Path(source))).validation
    if not samples:
        return model
    rule = validation_rule(model.manifest)
    if int8 and model.manifest.architecture.kind == "cascade":
        small = replace(model, graphs=quantised(model, _plain_graphs(model), samples))
        before, after = (evaluate_samples(samples, Detector(each), rule).metrics for each in (model, small))
        losses = [
            ((before.get(key) or 0) - (after.get(key) or 0)) / scale for key, scale in (("best_f1", 1), ("ap50_95", 2))
        ]
        holds = max(losses) <= _TOLERATED_LOSS
        kept = "int8" if holds else "float"
        log.info(f"best F1 {before['best_f1']} in float and {after['best_f1']} in int8: keeping {kept}")
        model = small if holds else model
    return calibrated(model, samples, rule)
