"""One training run, from its settings to the model and figures in its folder."""

import copy
import logging
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from planform.detection.detector import Detector
from planform.errors import PlanformError
from planform.evaluation.api import evaluate_samples
from planform.families import family_called
from planform.families.family import Family
from planform.families.networks import build_networks
from planform.files import read_json, write_json
from planform.geometry.boxes import Knows
from planform.model_file import Manifest, Model, load_model
from planform.models.layers import Resize, chip_classifier, freeze
from planform.runtimes.pytorch import TorchRuntime
from planform.training.data import RunData, load_data
from planform.training.finishing import finish
from planform.training.loop.checkpoint import CHECKPOINT
from planform.training.loop.fitting import Loop
from planform.training.loop.processes import ProcessGroup
from planform.training.recipes.classifiers import TEACHER
from planform.training.settings import Settings, store_settings
from planform.training.starting import take_weights
from planform.training.store import Store
from planform.training.validation import affordable_pixels, merit, some_of

log = logging.getLogger(__name__)

_DATA = "data.json"


def run_training(folder: Path, settings: Settings, group: ProcessGroup) -> None:
    """Train from the folder's checkpoint, or from the start if it has none, and write the model."""
    family = family_called(settings.model)
    data = load_data(settings)
    start = load_model(settings.start) if settings.start else None
    manifest = _planned(family, settings, data, start)
    resuming = group.from_first((folder / CHECKPOINT).exists)
    networks = _initial_networks(family, settings, manifest, start, settings.pretrained and not resuming)

    group.from_first(lambda: _begin(folder, settings, data))
    if group.rank == 0:
        counts = f"{len(data.training)} pictures, validating on {len(data.validation)}"
        log.info(f"training {settings.model} on {group.device}: {counts}; classes: {', '.join(data.classes)}")
    loop = Loop(networks, settings, folder, group)
    if data.validation and not settings.fold:  # A fold is there to be scored, so it may not choose the weights.
        loop.judge = lambda steps: _judge(loop, manifest, data, steps)
    folder.mkdir(parents=True, exist_ok=True)  # On another machine, this is where the store goes.
    with closing(Store(folder)) as store:
        store.add_samples(data.training, data.classes, manifest.working_gsd)
        trained = family.recipe(loop, store, manifest, start and start.manifest)
    loop.restore_best()
    group.from_first(lambda: finish(folder, loop, family, trained, start, data))


def _planned(family: Family, settings: Settings, data: RunData, start: Model | None) -> Manifest:
    """The manifest of the model to be trained, but for what its classes will know."""
    manifest = Manifest(family.kind, settings.architecture, data.classes, (Knows.UPRIGHT,) * len(data.classes))
    if start:
        manifest = replace(manifest, calibration=start.manifest.calibration)
    manifest = family.plan(settings, manifest, start and start.manifest)
    if settings.teacher and not manifest.namer:
        raise PlanformError("a teacher needs a namer to teach")
    return manifest


def _initial_networks(
    family: Family, settings: Settings, manifest: Manifest, start: Model | None, pretrained: bool
) -> nn.ModuleDict:
    torch.manual_seed(settings.seed)
    needs_new_backbone = not start or not family.graphs(manifest).keys() <= start.graphs.keys()
    networks = build_networks(manifest, pretrained and needs_new_backbone)
    if start:
        take_weights(networks, manifest, start)
    if settings.frozen:
        freeze(networks.get_submodule("detector.pyramid.backbone"), settings.frozen)
    if settings.teacher and manifest.namer:
        teacher = chip_classifier(len(manifest.namer.classes), settings.teacher, pretrained, family.teacher_side)
        teacher[0] = nn.Sequential(teacher[0], Resize(family.teacher_side))
        networks[TEACHER] = teacher
    return networks


def _describe(data: RunData) -> dict[str, object]:
    checksum = 0
    for sample in data.training:
        names = [*sample.labels.tolist(), *([] if sample.kinds is None else sample.kinds.tolist())]
        checksum = zlib.crc32(sample.corners.tobytes() + "\n".join(names).encode(), checksum)
    return {
        "classes": list(data.classes),
        "labels_crc32": checksum,
        "training": [str(sample.picture) for sample in data.training],
        "validation": [str(sample.picture) for sample in data.validation],
    }


def _begin(folder: Path, settings: Settings, data: RunData) -> None:
    if (folder / _DATA).exists() and read_json(folder / _DATA) != _describe(data):
        raise PlanformError(f"{folder}: its data has changed since the run began, so it cannot go on; start a new run")
    store_settings(settings, folder)
    write_json(folder / _DATA, _describe(data))


def _judge(loop: Loop, manifest: Manifest, data: RunData, steps: int) -> float:
    """How good the networks now are, on as many validation pictures as so many steps can afford."""
    samples = some_of(data.validation, affordable_pixels(loop.settings, steps))
    # What the labels know stands in for what the model will, which decides only whether its boxes are turned.
    knows = max(sample.knows.max(initial=0) for sample in data.training) if manifest.working_gsd else Knows.UPRIGHT
    known = manifest if any(manifest.knows) else replace(manifest, knows=(Knows(knows),) * len(manifest.classes))
    runtime = TorchRuntime(copy.deepcopy(loop.networks).eval(), loop.device)
    graphs = dict.fromkeys(family_called(loop.settings.model).graphs(manifest), b"")
    detector = Detector(Model(known, graphs, b""), runtime=runtime)
    return merit(evaluate_samples(samples, detector, "centre" if manifest.working_gsd else "auto").metrics)
