"""Whether a quicker form of a model is as accurate."""

import logging
from collections.abc import Mapping, Sequence

from planform.datasets import Sample
from planform.detection.detector import Detector
from planform.evaluation.api import evaluate_samples
from planform.evaluation.metrics import Figures
from planform.model_file import Model
from planform.training.export.calibration import validation_rule

log = logging.getLogger(__name__)


def _figures(model: Model, samples: Sequence[Sample]) -> Figures:
    """With each class's AP weighed by its objects, or one box of a rare class would decide."""
    metrics = evaluate_samples(samples, Detector(model), validation_rule(model.manifest)).metrics
    own = [figures for figures in metrics["classes"].values() if "ap50_95" in figures]
    total = sum(figures["objects"] for figures in own)
    return metrics | {"ap50_95": round(sum(figures["ap50_95"] * figures["objects"] / total for figures in own), 4)}


def is_as_good(
    model: Model, quicker: Model, samples: Sequence[Sample], tolerated: Mapping[str, float], change: str
) -> bool:
    """Whether no figure falls by more than is tolerated. The log says so, under the name of the change."""
    before, after = _figures(model, samples), _figures(quicker, samples)
    holds = all((before.get(key) or 0) - (after.get(key) or 0) <= most for key, most in tolerated.items())
    changes = ", ".join(f"{key} {before[key]} to {after[key]}" for key in tolerated if before.get(key))
    log.info(f"{change}: {changes}; {'keeping' if holds else 'not keeping'} that")
    return holds
