"""From a run's networks to the model and the figures in its folder."""

import csv
import io
import logging
from dataclasses import replace
from pathlib import Path

from torch import nn

from planform.datasets import Sample
from planform.evaluation.charts import plot_losses, plot_precision_recall
from planform.families.family import Family
from planform.families.networks import networks_of, pack_weights
from planform.files import write_json, write_text
from planform.model_file import MODEL_IN_RUN, Manifest, Model
from planform.runtimes.pytorch import TorchRuntime
from planform.training import validation
from planform.training.data import RunData
from planform.training.export.calibration import calibrated
from planform.training.export.graphs import to_onnx
from planform.training.export.shortcuts import LEAST_GATE_RECALL, gate_recall
from planform.training.loop.fitting import Loop
from planform.training.settings import METRICS
from planform.training.starting import has_the_classes
from planform.training.validation import Validated, detector_of

log = logging.getLogger(__name__)


def _write_losses(folder: Path, history: list[dict[str, float | str]]) -> None:
    table = io.StringIO()
    writer = csv.DictWriter(table, list(dict.fromkeys(name for row in history for name in row)))
    writer.writeheader()
    writer.writerows(history)
    write_text(folder / "losses.csv", table.getvalue())
    plot_losses(history, folder / "loss.png")


def _model_of(loop: Loop, family: Family, manifest: Manifest, start: Model | None) -> Model:
    """A cascade's finder that was not trained keeps its graphs, so that its boxes stay exactly as they were."""
    declared = family.graphs(manifest)
    networks = nn.ModuleDict({name: loop.networks[name] for name in declared})
    kept = {}
    trained_alone = "gate" if loop.settings.gate_share == 1 else "namer" if loop.settings.namer_share == 1 else None
    if start and trained_alone and start.manifest.finder_classes == manifest.finder_classes:
        kept = {name: graph for name, graph in start.graphs.items() if name != trained_alone}
        manifest = replace(manifest, probes={name: own for name, own in start.manifest.probes.items() if name in kept})
    graphs = {
        name: kept.get(name) or to_onnx(networks[name], graph, with_weights=False) for name, graph in declared.items()
    }
    return Model(manifest, graphs, pack_weights(networks))


def _calibrated(model: Model, loop: Loop, samples: list[Sample]) -> Model:
    runtime = TorchRuntime(networks_of(model), loop.device)
    return calibrated(model, samples, runtime, scores_too=not loop.settings.leaves_the_finder)


def _gate_shortcoming(model: Model, loop: Loop, samples: list[Sample]) -> str | None:
    """Validation pictures are mostly too small for a search to use the gate, so it is tried by itself."""
    if not loop.settings.gate_share:
        return None
    recall = gate_recall(TorchRuntime(networks_of(model), loop.device), model.manifest, samples)
    log.info(f"the gate opens for {recall:.1%} of the labelled objects")
    return "its gate shuts out too many objects; train for longer" if recall < LEAST_GATE_RECALL else None


def _validated(folder: Path, loop: Loop, model: Model, start: Model | None, data: RunData) -> Model:
    """The calibrated model; or the start, if the run had nothing new to teach it and did not improve it."""
    settings = loop.settings
    pixels = validation.affordable_pixels(settings, loop.position.total_steps)
    samples = validation.some_of(data.validation, pixels)
    # A fold is there to be scored, so nothing may be fitted to it.
    model = _calibrated(model, loop, validation.some_of(data.training, pixels) if settings.fold else samples)
    run = Validated.of(detector_of(model, loop.device), samples)
    before = Validated.of(detector_of(start, loop.device), samples) if start else None
    log.info(f"validation, on {len(samples)} of {len(data.validation)} pictures: {run.by_class.summary}")
    for line in validation.table_by_class(run, before).splitlines():
        log.info(line)

    reason = validation.shortcoming(run, before) or _gate_shortcoming(model, loop, samples)
    adds_a_part = settings.kinds or settings.adviser or settings.gate_share
    could_stand_in = start and has_the_classes(start.manifest, data.classes) and not adds_a_part
    if start and before and could_stand_in and loop.was_validated and not validation.is_clearly_better(run, before):
        reason = f"it did not improve on {settings.start}, so the run's model is that one, unchanged"
        model, run = start, before
    if reason:
        log.warning(f"{folder}: {reason}")
    write_json(
        folder / METRICS, run.by_class.metrics | {"start": before and before.finding.metrics, "recommended": not reason}
    )
    plot_precision_recall(run.by_class, folder / "precision-recall.png")
    return model


def finish(folder: Path, loop: Loop, family: Family, manifest: Manifest, start: Model | None, data: RunData) -> None:
    """Write the model, its losses and its figures."""
    model = _model_of(loop, family, manifest, start)
    _write_losses(folder, loop.position.history)
    if data.validation:
        model = _validated(folder, loop, model, start, data)
    model.save(folder / MODEL_IN_RUN)  # Last, since it marks the run as finished.
