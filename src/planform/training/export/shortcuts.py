"""A cascade's shortcuts, each of which is taken only if validation pictures show that it loses next to nothing."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planform.datasets import Sample
from planform.detection.detector import Detector
from planform.evaluation.api import evaluate_samples
from planform.finders.gate import gate_cells, openings
from planform.finders.sheets import inside
from planform.geometry.boxes import inverse, sizes, transform_boxes
from planform.imagery.opening import open_scene
from planform.imagery.pyramid import halve
from planform.imagery.scene import Reading, Window
from planform.model_file import Manifest, Model
from planform.runtimes.runtime import Runtime
from planform.training.export.calibration import validation_rule

log = logging.getLogger(__name__)

LEAST_GATE_RECALL = 0.97
_GATED_SIZES = (16, 120)  # Smaller aircraft are found in a closer look, and larger ones at quarter size.
_LONGEST_SIDE = 2048  # Of the part of each picture that is tried.

_STRICT_THRESHOLD = 0.4  # It spares the inspector about two thirds of the scout's false alarms.
_ENOUGH_OBJECTS = 300
_TOLERATED_LOSS = 0.002


def gate_recall(runtime: Runtime, manifest: Manifest, samples: Sequence[Sample]) -> float:
    """The share of the labelled objects that the gate lets the scout see."""
    seen: list[bool] = []
    for sample in samples:
        with open_scene(sample.picture, Reading(sample.bands, working_gsd=manifest.working_gsd)) as scene:
            part = Window(0, 0, _LONGEST_SIDE, _LONGEST_SIDE).within(scene.bounds)
            opened = openings(gate_cells(runtime, halve(scene.read(part))))
            boxes = transform_boxes(sample.boxes[~sample.difficult], inverse(scene.to_source))
        wanted = part.holds(boxes[:, :2]) & (sizes(boxes) > _GATED_SIZES[0]) & (sizes(boxes) < _GATED_SIZES[1])
        seen.extend(inside(centre, opened.centres).any().item() for centre in boxes[wanted, :2])
    return float(np.mean(seen)) if seen else 1.0


def with_a_strict_scout(model: Model, samples: Sequence[Sample]) -> Model:
    """A well-trained scout is sure of nearly every aircraft, so its doubts need no inspection."""
    if "scout" not in model.graphs or sum(len(sample.labels) for sample in samples) < _ENOUGH_OBJECTS:
        return model
    thresholds = Manifest.scout_threshold, _STRICT_THRESHOLD
    lenient, strict = (replace(model, manifest=replace(model.manifest, scout_threshold=own)) for own in thresholds)
    rule = validation_rule(model.manifest)
    before, after = (evaluate_samples(samples, Detector(one), rule).metrics["best_f1"] for one in (lenient, strict))
    chosen = strict if (before or 0) - (after or 0) <= _TOLERATED_LOSS else lenient
    log.info(f"with a strict scout: best_f1 {before} to {after}; its threshold is {chosen.manifest.scout_threshold}")
    return chosen
