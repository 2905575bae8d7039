"""One training run, from its settings to the model and figures in its folder."""

import csv
import io
import logging
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from planform.detection.anchored import ROLE_CHIP
from planform.detection.detector import Detector
from planform.detection.model_file import MODEL_IN_RUN, WORKING_GSD, Manifest, Model, load_model
from planform.detection.pytorch import TorchRuntime
from planform.errors import PlanformError
from planform.evaluation.api import evaluate_samples
from planform.evaluation.charts import plot_losses, plot_precision_recall
from planform.evaluation.matching import Match
from planform.files import read_json, write_json, write_text
from planform.geometry.boxes import Knows
from planform.models.catalogue import build, networks_of, pack_weights, state_of
from planform.models.efficientdet import SIZES, role_classifier
from planform.models.layers import freeze
from planform.training.anchored_recipe import train_whole, train_windowed
from planform.training.api import SETTINGS
from planform.training.calibration import calibrated
from planform.training.cascade_recipe import train_cascade
from planform.training.data import RunData, load_data
from planform.training.graphs import to_onnx
from planform.training.loop import CHECKPOINT, Loop
from planform.training.settings import Settings
from planform.training.store import Store
from planform.training.team import Team

log = logging.getLogger(__name__)

_DATA = "data.json"
_ROLE_POWER = 0.5  # An unclear role should lower a score, but not hide a plain aircraft.


def validation_rule(manifest: Manifest) -> Match:
    return "envelope" if max(manifest.knows) == Knows.UPRIGHT else "auto"


def _describe(data: RunData) -> dict[str, object]:
    labels = b"".join(sample.corners.tobytes() + "\n".join(sample.labels.tolist()).encode() for sample in data.training)
    return {
        "classes": list(data.classes),
        "labels_crc32": zlib.crc32(labels),
        "training": [str(sample.picture) for sample in data.training],
        "validation": [str(sample.picture) for sample in data.validation],
    }


def _begin(folder: Path, settings: Settings, data: RunData) -> None:
    if (folder / _DATA).exists() and read_json(folder / _DATA) != _describe(data):
        raise PlanformError(f"{folder}: its data has changed since the run began, so it cannot go on; start a new run")
    write_json(folder / SETTINGS, settings.to_json())
    write_json(folder / _DATA, _describe(data))


def _initial_networks(
    settings: Settings, classes: tuple[str, ...], start: Model | None, resuming: bool
) -> nn.ModuleDict:
    torch.manual_seed(settings.seed)
    pretrained = settings.pretrained and not resuming
    networks = build(settings.architecture, len(classes), pretrained and not start)
    if start:
        # Only the layers that name classes can differ, and they start afresh.
        own, given = networks.state_dict(), state_of(start)
        networks.load_state_dict(
            {name: value for name, value in given.items() if value.shape == own[name].shape}, False
        )
        if settings.adviser and not start.manifest.architecture.adviser:
            networks["adviser"] = role_classifier(len(classes), settings.adviser, pretrained, ROLE_CHIP)
    if settings.frozen:
        freeze(networks.get_submodule("detector.pyramid.backbone"), settings.frozen)
    if settings.teacher:
        networks["teacher"] = role_classifier(len(classes), settings.teacher, pretrained, ROLE_CHIP)
    return networks


def run_training(folder: Path, settings: Settings, team: Team) -> None:
    data, kind = load_data(settings), settings.architecture.kind
    start = load_model(settings.start) if settings.start else None
    resuming = team.from_first((folder / CHECKPOINT).exists)
    networks = _initial_networks(settings, data.classes, start, resuming)
    team.from_first(lambda: _begin(folder, settings, data))
    if team.rank == 0:
        counts = f"{len(data.training)} pictures, validating on {len(data.validation)}"
        log.info(f"training {settings.model} on {team.device}: {counts}; classes: {', '.join(data.classes)}")

    loop, classes = Loop(networks, settings, folder, team), len(data.classes)
    side = settings.side or SIZES[settings.size or "d0"].side
    working_gsd, input_side = (None, side) if kind == "whole" else (WORKING_GSD, None)
    folder.mkdir(parents=True, exist_ok=True)  # On another machine, this is where the store goes.
    with closing(Store(folder)) as store:
        store.add_samples(data.training, data.classes, working_gsd)
        if kind == "cascade":
            knows = train_cascade(loop, store, classes, start is not None and Knows.NOSE in start.manifest.knows)
        else:
            knows = train_whole(loop, store, classes, side) if kind == "whole" else train_windowed(loop, store, classes)
    manifest = Manifest(settings.architecture, data.classes, knows, working_gsd, input_side)
    if settings.roles:
        manifest = replace(manifest, role_power=_ROLE_POWER, format=2)
    if start:
        manifest = replace(manifest, calibration=start.manifest.calibration)
    team.from_first(lambda: _finish(folder, loop, manifest, data))


def _finish(folder: Path, loop: Loop, manifest: Manifest, data: RunData) -> None:
    networks = nn.ModuleDict({name: network for name, network in loop.networks.items() if name != "teacher"})
    graphs = {name: to_onnx(name, network, manifest, with_weights=False) for name, network in networks.items()}
    model, history = Model(manifest, graphs, pack_weights(networks)), loop.position.history
    table = io.StringIO()
    writer = csv.DictWriter(table, list({name: None for row in history for name in row}))
    writer.writeheader()
    writer.writerows(history)
    write_text(folder / "losses.csv", table.getvalue())
    plot_losses(history, folder / "loss.png")
    if data.validation:
        runtime, rule = TorchRuntime(networks_of(model), loop.device), validation_rule(manifest)
        model = calibrated(model, data.validation, rule, runtime)
        evaluation = evaluate_samples(data.validation, Detector(model, runtime=runtime), rule)
        write_json(folder / "metrics.json", evaluation.metrics)
        plot_precision_recall(evaluation, folder / "precision-recall.png")
        log.info(f"validation: {evaluation.summary}")
    model.save(folder / MODEL_IN_RUN)
