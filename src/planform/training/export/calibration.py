"""Making a score the chance that a detection is right, so that 0.5 is the threshold to use; and a role's likewise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from planform.aircraft.kinds import KIND_HAS_ROLE, ROLES, role_of
from planform.arrays import Flags, Floats, Pixels
from planform.chances import logit, sigmoid, softmax
from planform.datasets import Sample
from planform.detection.detector import Detector
from planform.drawing.overlays import add_overlays
from planform.evaluation.matching import Match, match
from planform.finders.finder import Found
from planform.geometry.boxes import Knows, inverse, transform_boxes
from planform.imagery.opening import is_plain_picture, open_scene
from planform.imagery.scene import Reading
from planform.model_file import Manifest, Model
from planform.namers.overhead import names_kinds
from planform.outputs.table import LABEL_SCORE
from planform.runtimes.runtime import Runtime

_LEAST_SCORE = 0.02
_PRIOR_STRENGTH = np.array([8, 1.5])  # Keeps a small validation set from moving the slope and bias far.
_NEWTON_STEPS = 100
_LONGEST_STEP = 0.25
_LEAST_SLOPE = 0.1

_TEMPERATURES = np.geomspace(0.4, 3, 41)
_TEMPERATURE_PRIOR = 5
# Imagery in use is often less clear than that in hand, so roles are calibrated at half its resolution too.
_RESOLUTIONS = (Reading(), Reading(gsd=1, working_gsd=2))


def validation_rule(manifest: Manifest) -> Match:
    """A model that gives only upright boxes is fairly matched to its labels' envelopes."""
    return "envelope" if max(manifest.knows) == Knows.UPRIGHT else "auto"


def fit_logistic(logits: Floats, right: Flags, prior: tuple[float, float]) -> tuple[float, float]:
    """The slope and bias of a logistic regression that is drawn towards the prior ones."""
    features = np.column_stack([logits, np.ones(len(logits))])
    line = np.array(prior, float)
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(features @ line)
        gradient = features.T @ (chances - right) + _PRIOR_STRENGTH * (line - prior)
        hessian = features.T * (chances * (1 - chances)) @ features + np.diag(_PRIOR_STRENGTH)
        line -= (np.linalg.solve(hessian, gradient) / 2).clip(-_LONGEST_STEP, _LONGEST_STEP)
    slope, bias = line.tolist()
    return round(max(slope, _LEAST_SLOPE), 4), round(bias, 4)


def _with_overlays(samples: Sequence[Sample]) -> Iterator[Pixels]:
    for index, sample in enumerate(samples):
        with open_scene(sample.picture, Reading(sample.bands)) as scene:
            yield add_overlays(scene.read(scene.bounds), sample.boxes, np.random.default_rng(index))


def _score_line(detector: Detector, samples: Sequence[Sample], prior: tuple[float, float]) -> tuple[float, float]:
    """Fitted on the samples and, for overhead imagery, on copies of them with map text drawn in."""
    manifest = detector.manifest
    copied = [sample for sample in samples if manifest.working_gsd and is_plain_picture(sample.picture)]
    pictures = [sample.picture for sample in samples]
    results = list(detector.detect_all(pictures, min_score=_LEAST_SCORE, bands=samples[0].bands))
    for found in detector.detect_all(_with_overlays(copied), min_score=_LEAST_SCORE):
        results.append(replace(found, imagery=None))  # Or every copy would stay in memory.
    matches = match([*samples, *copied], results, validation_rule(manifest))
    # Where the class has a chance of its own, a score is the chance of an object, whatever it is called.
    of_any_class = manifest.namer or any(LABEL_SCORE in found.columns for found in results)
    hits, counted = matches.outcome(0.5, matches.best(same_class=not of_any_class))
    return fit_logistic(logit(matches.scores[counted]), hits[counted], prior)


def _right_classes(sample: Sample, manifest: Manifest) -> Flags:
    """[N, C]: which of the namer's classes would be right for each label. None is, for one that cannot be scored."""
    assert manifest.namer is not None
    if not names_kinds(manifest):
        right = sample.labels[:, None] == np.array(manifest.namer.classes)
    else:
        kinds = [""] * len(sample.labels) if sample.kinds is None else sample.kinds.tolist()
        right = (np.array(list(map(role_of, kinds)), str)[:, None] == np.array(ROLES)) @ KIND_HAS_ROLE.T > 0
    return np.asarray(right & (sample.knows == Knows.NOSE)[:, None])


def _naming_evidence(detector: Detector, samples: Sequence[Sample]) -> Iterator[tuple[Floats, Flags]]:
    """The namer's chances for each labelled aircraft that has a name and a nose, and which classes are right."""
    assert detector.namer is not None
    for sample in samples:
        right = _right_classes(sample, detector.manifest)
        named = right.any(1)
        for reading in _RESOLUTIONS if named.any() and detector.manifest.working_gsd else ():
            with open_scene(sample.picture, replace(reading, bands=sample.bands)) as scene:
                boxes = transform_boxes(sample.boxes[named], inverse(scene.to_source))
                chances = detector.namer.look(scene, Found(boxes)).chances
            assert chances is not None
            yield from zip(chances, right[named], strict=True)


def _further_temperature(detector: Detector, samples: Sequence[Sample]) -> float:
    """By how much more the namer's logits should be divided; 1 if no label has a name."""
    evidence = list(_naming_evidence(detector, samples))
    if not evidence:
        return 1
    chances, right_classes = map(np.array, zip(*evidence, strict=True))
    logits = np.log(chances.clip(min=1e-12))

    def cost(temperature: float) -> float:
        right = (softmax(logits / temperature) * right_classes).sum(1)
        return float(-np.log(right).sum() + _TEMPERATURE_PRIOR * np.log(temperature) ** 2)

    return float(min(_TEMPERATURES, key=cost))


def calibrated(
    model: Model, samples: Sequence[Sample], runtime: Runtime | None = None, scores_too: bool = True
) -> Model:
    """The model with its namer's chances fitted to these labels, and with `scores_too` its scores."""
    manifest = model.manifest
    detector = Detector(replace(model, manifest=replace(manifest, calibration=(1, 0))), runtime=runtime)
    if scores_too:
        manifest = replace(manifest, calibration=_score_line(detector, samples, manifest.calibration))
    if namer := manifest.namer:
        temperature = round(namer.temperature * _further_temperature(detector, samples), 3)
        manifest = replace(manifest, namer=replace(namer, temperature=temperature))
    return replace(model, manifest=manifest)
