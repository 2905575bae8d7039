"""A cascade's shortcuts, each of which is taken only if validation pictures show that it loses next to nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from planform.datasets import Sample
from planform.finders.gate import gate_cells, openings
from planform.finders.sheets import inside
from planform.geometry.boxes import inverse, sizes, transform_boxes
from planform.imagery.opening import open_scene
from planform.imagery.pyramid import halve
from planform.imagery.scene import Reading, Window
from planform.model_file import Manifest, Model
from planform.runtimes.runtime import Runtime
from planform.training.export.checking import is_as_good

LEAST_GATE_RECALL = 0.97
_GATED_SIZES = (16, 120)  # Smaller aircraft are found in a closer look, and larger ones at quarter size.
_LONGEST_SIDE = 2048  # Of the part of each picture that is tried.

_STRICT_THRESHOLD = 0.4  # It spares the inspector about two thirds of the scout's false alarms.
_SETTLED_IOU = 0.96
_ENOUGH_OBJECTS = 300
_TOLERATED_LOSSES = {"best_f1": 0.002, "ap50_95": 0.005}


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


def with_fewer_looks(model: Model, samples: Sequence[Sample]) -> Model:
    """A well-trained cascade need not inspect what its scout doubts, nor look a third time at a box that is settled."""
    if "scout" not in model.graphs or sum(len(sample.labels) for sample in samples) < _ENOUGH_OBJECTS:
        return model
    thorough = replace(model.manifest, scout_threshold=Manifest.scout_threshold, settled_iou=Manifest.settled_iou)
    quick = replace(model.manifest, scout_threshold=_STRICT_THRESHOLD, settled_iou=_SETTLED_IOU)
    before, after = (replace(model, manifest=manifest) for manifest in (thorough, quick))
    return after if is_as_good(before, after, samples, _TOLERATED_LOSSES, "with fewer looks") else before
