"""A run as a model to hand on: int8 where that holds accuracy, or plain ONNX for other programs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from planform.datasets import Dataset, Sample, read_dataset
from planform.evaluation.classes import in_the_models_words
from planform.families import family_of
from planform.families.networks import networks_of
from planform.files import StrPath, atomic
from planform.model_file import Model, load_model
from planform.training.data import load_data
from planform.training.export.calibration import calibrated
from planform.training.export.checking import is_as_good
from planform.training.export.compacting import compacted
from planform.training.export.graphs import to_onnx
from planform.training.export.quantising import quantised
from planform.training.export.shortcuts import with_fewer_looks
from planform.training.settings import SETTINGS, stored_settings

_TOLERATED_LOSSES = {"best_f1": 0.005, "ap50_95": 0.01, "role_accuracy": 0.01}


def _plain_graphs(model: Model) -> dict[str, bytes]:
    networks = networks_of(model)
    declared = family_of(model).graphs(model.manifest)
    return {name: to_onnx(networks[name], graph, with_weights=True) for name, graph in declared.items()}


def write_onnx_folder(model: Model, folder: Path) -> None:
    """The manifest, and a self-contained float graph for each network."""
    graphs = _plain_graphs(model)
    with atomic(folder) as scratch:
        scratch.mkdir()
        (scratch / "manifest.json").write_text(replace(model.manifest, probes={}).to_json(), encoding="utf-8")
        for name, graph in graphs.items():
            (scratch / f"{name}.onnx").write_bytes(graph)


def released(source: StrPath, data: StrPath | None, int8: bool, compact: bool) -> Model:
    """The model quantised and calibrated on `data`, or on its run's validation pictures, where there are any."""
    model = load_model(source)
    int8 = int8 and any(graph.int8 for graph in family_of(model).graphs(model.manifest).values())
    samples: Sequence[Sample] = []
    settings = stored_settings(Path(source)) if (Path(source) / SETTINGS).exists() else None
    if data is not None:
        dataset = read_dataset(data).with_bands(settings.bands if settings else None)
        dataset = dataset.split("val") if "val" in dataset.splits else dataset
        samples = in_the_models_words(dataset, model.manifest).samples
    elif int8 and settings:
        validation = Dataset(Path(source), "", load_data(settings).validation)
        samples = in_the_models_words(validation, model.manifest).samples

    if compact:
        model = compacted(model)
    if samples and int8:
        small = quantised(model, samples)
        model = small if is_as_good(model, small, samples, _TOLERATED_LOSSES, "from float to int8") else model
    if not samples:
        return model
    own_run = settings if data is None else None
    model = calibrated(model, samples, scores_too=not (own_run and own_run.leaves_the_finder))
    return model if own_run and own_run.namer_share == 1 else with_fewer_looks(model, samples)
