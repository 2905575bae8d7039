"""Validating a run: on the way, to keep its best weights, and at the end, beside the model that it started from."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from planform.aircraft.kinds import HELICOPTER, means_plane
from planform.datasets import Sample
from planform.detection.detector import Detector
from planform.evaluation.api import detected
from planform.evaluation.matching import match
from planform.evaluation.metrics import Evaluation, Figures
from planform.families.networks import networks_of
from planform.model_file import Model
from planform.runtimes.pytorch import TorchRuntime
from planform.training.export.calibration import validation_rule
from planform.training.settings import Settings

log = logging.getLogger(__name__)

_LEAST_PIXELS = 4_000_000
_PIXELS_PER_PIXEL_TRAINED = 0.3  # A pass costs a third of a step, so this makes it a tenth of the training.
_USUAL_SIDE = 512
_CLEARLY_FEWER = 0.8  # Of the start's errors, and fewer by
_LEAST_GAIN = 3  # so many. Less is within the noise of a validation set.
_CLEARLY_TIGHTER = 0.02  # In AP50-95.
_POOR_F1 = 0.5


def some_of(samples: Sequence[Sample], pixels: float) -> list[Sample]:
    """A fixed random choice with about so many pixels in all, and at least one picture, in their own order."""
    order = np.random.default_rng(0).permutation(len(samples))
    taken = np.cumsum([samples[index].width * samples[index].height for index in order]) <= pixels
    return [samples[index] for index in np.sort(order[: max(taken.sum(), 1)])]


def affordable_pixels(settings: Settings, steps: int) -> float:
    """How much may be validated on after so many steps, so that a short run is not followed by a long wait."""
    return max(_PIXELS_PER_PIXEL_TRAINED * steps * settings.batch * (settings.side or _USUAL_SIDE) ** 2, _LEAST_PIXELS)


def detector_of(model: Model, device: torch.device) -> Detector:
    """Through PyTorch, since training must do without OpenVINO."""
    return Detector(model, runtime=TorchRuntime(networks_of(model), device))


def merit(metrics: Figures) -> float:
    """One figure to choose weights by. It does not depend on calibration."""
    parts = [metrics.get("best_f1"), metrics.get("ap50_95", metrics.get("ap50")), metrics.get("role_accuracy")]
    return float(sum(part or 0 for part in parts))


class Validated(NamedTuple):
    """How a model did on the validation pictures."""

    by_class: Evaluation
    finding: Evaluation  # With all classes as one.

    @classmethod
    def of(cls, detector: Detector, samples: Sequence[Sample]) -> "Validated":
        """A model's classes are matched to the labels' in any case, and planes in any usual spelling."""
        labelled = {name.casefold(): name for sample in samples for name in sample.labels.tolist()}
        plane = next((name for name in labelled.values() if means_plane(name)), None)
        names = {
            name: labelled.get(name.casefold()) or (means_plane(name) and plane) or name
            for name in detector.manifest.classes
        }
        results = []
        for found in detected(samples, detector):
            found = replace(found, labels=np.array([names[name] for name in found.labels.tolist()], str))
            # Most datasets leave helicopters unlabelled, so finding one is no error.
            results.append(found if HELICOPTER in labelled else found[found.labels != HELICOPTER])
        rule = validation_rule(detector.manifest)
        alike = [replace(sample, labels=np.full(len(sample.labels), "object")) for sample in samples]
        found_alike = [replace(found, labels=np.full(len(found), "object")) for found in results]
        return cls(
            Evaluation(samples, match(samples, results, rule)), Evaluation(alike, match(alike, found_alike, rule))
        )


def _errors(evaluation: Evaluation) -> int:
    return int(evaluation.metrics["missed"] + evaluation.metrics["false_alarms"])


def _clearly_fewer(errors: int, others: int) -> bool:
    return errors <= min(_CLEARLY_FEWER * others, others - _LEAST_GAIN)


def is_clearly_better(run: Validated, start: Validated) -> bool:
    """For two models with the same classes: it makes fewer errors, or no more with tighter boxes."""
    errors, earlier = _errors(run.by_class), _errors(start.by_class)
    tighter = run.by_class.metrics.get("ap50_95", 0) - start.by_class.metrics.get("ap50_95", 0) > _CLEARLY_TIGHTER
    return _clearly_fewer(errors, earlier) or (errors <= earlier and tighter)


def shortcoming(run: Validated, start: Validated | None) -> str | None:
    """Why a run's model should not be used, if there is a reason."""
    if start and _clearly_fewer(_errors(start.finding), _errors(run.finding)):
        counts = f"{_errors(run.finding)} misses and false alarms against {_errors(start.finding)}"
        return f"it is worse than the model that it started from: {counts}"
    if run.by_class.metrics["objects"] and (run.by_class.metrics["recall"] or 0) < _POOR_F1:
        return f"it gets only {run.by_class.metrics['recall']:.0%} of the labelled objects right; train for longer"
    return None


def table_by_class(run: Validated, start: Validated | None) -> str:
    """The start's share that it finds is under any label."""

    def shown(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    rows = [["class", "objects", "precision", "recall", "F1", *(["start finds", "start's F1"] if start else [])]]
    for name, figures in [*run.by_class.metrics["classes"].items(), ("(all)", run.by_class.metrics)]:
        rows.append([name, str(figures["objects"]), *(shown(figures[key]) for key in ("precision", "recall", "f1"))])
        if start:
            matches = start.by_class.matches
            own = ~matches.difficult & (True if figures is run.by_class.metrics else matches.truth.labels == name)
            theirs = start.by_class.metrics["classes"].get(name, start.by_class.metrics)
            finds = 1 - start.finding.missed[own].mean() if own.any() else None
            rows[-1] += [shown(finds), shown(theirs["f1"] or None)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
