"""Making a score the chance that a detection is right, so that 0.5 is the threshold to use."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from planform.arrays import Flags, Floats, Pixels
from planform.datasets import Sample
from planform.detection.detector import Detector
from planform.detection.finder import Runtime, logit, sigmoid
from planform.detection.model_file import Model
from planform.drawing.overlays import add_overlays
from planform.evaluation.matching import Match, match
from planform.imagery.sources import is_plain_picture, open_scene

_PRIOR_STRENGTH = np.array([8, 1.5])  # Keeps a small validation set from moving the slope and bias far.


def fit_logistic(logits: Floats, right: Flags, prior: tuple[float, float]) -> tuple[float, float]:
    features, line = np.column_stack([logits, np.ones(len(logits))]), np.array(prior)
    for _ in range(100):
        chance = sigmoid(features @ line)
        gradient = features.T @ (chance - right) + _PRIOR_STRENGTH * (line - prior)
        step = np.linalg.solve(features.T * (chance * (1 - chance)) @ features + np.diag(_PRIOR_STRENGTH), gradient)
        line = line - step.clip(-0.5, 0.5) / 2
    return round(max(float(line[0]), 0.1), 4), round(float(line[1]), 4)


def _with_overlays(samples: Sequence[Sample]) -> Iterator[Pixels]:
    for index, sample in enumerate(samples):
        with open_scene(sample.picture) as scene:
            yield add_overlays(scene.read(scene.bounds), sample.boxes, np.random.default_rng(index))


def calibrated(model: Model, samples: Sequence[Sample], rule: Match, runtime: Runtime | None = None) -> Model:
    """Fitted on the samples and, for overhead imagery, on copies of them with map text drawn in."""
    detector = Detector(replace(model, manifest=replace(model.manifest, calibration=(1, 0))), runtime=runtime)
    results = list(detector.detect_all([sample.picture for sample in samples], min_score=0.02))
    plain = [sample for sample in samples if model.manifest.working_gsd and is_plain_picture(sample.picture)]
    results += detector.detect_all(_with_overlays(plain), min_score=0.02)
    matches = match([*samples, *plain], results, rule)
    # Where a classifier names roles, a score is the chance of an aircraft, whatever its role.
    hits, counted = matches.outcome(0.5, matches.best(same_class=not model.manifest.architecture.roles))
    line = fit_logistic(logit(matches.scores[counted]), hits[counted], model.manifest.calibration)
    return replace(model, manifest=replace(model.manifest, calibration=line))
