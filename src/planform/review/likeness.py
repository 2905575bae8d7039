"""A few numbers for each aircraft that are near those of aircraft that look like it."""

import base64
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from planform.arrays import Floats
from planform.families import family_of
from planform.imagery.scene import Scene
from planform.model_file import load_model
from planform.namers.chips import namer_answers, namer_views
from planform.review.page_imagery import reading_order
from planform.runtimes.cpu import CpuRuntime

_NUMBERS = 33
_AT_ONCE = 256
_LARGEST_BYTE = 127


@cache
def _runtime(process: int) -> CpuRuntime:
    """One for each process, since a fork does not inherit its threads."""
    model = load_model("overhead")
    features = replace(family_of(model).graphs(model.manifest)["namer"], ends_before="/classify")
    untested = replace(model, manifest=replace(model.manifest, probes={}))  # Its self-test is of the last layer.
    return CpuRuntime(untested, {"namer": features}, one_core_each=True)


def features_of(scene: Scene, boxes: Floats) -> Floats:
    """What the bundled namer sees in each of one or more boxes, before it decides on a kind."""
    order = np.array(reading_order(boxes))
    parts = np.array_split(order, len(order) // _AT_ONCE + 1)
    runtime = _runtime(os.getpid())
    features = np.concatenate([namer_answers(runtime, *namer_views(scene, boxes[part])) for part in parts])
    lengths = np.linalg.norm(features, axis=1, keepdims=True).clip(min=1e-6)
    return np.asarray((features / lengths)[np.argsort(order)])


def packed(features: Sequence[Floats]) -> list[list[str]]:
    """Several scenes' features along the directions in which they differ most, as signed bytes in base 64."""
    centred = np.concatenate(features)
    centred = centred - centred.mean(0)
    _, directions = np.linalg.eigh(centred.T @ centred)
    numbers = centred @ directions[:, -_NUMBERS:]
    rows = (numbers * _LARGEST_BYTE).round().clip(-_LARGEST_BYTE, _LARGEST_BYTE).astype(np.int8)
    by_scene = np.split(rows, np.cumsum([len(own) for own in features])[:-1])
    return [[base64.b64encode(row.tobytes()).decode() for row in own] for own in by_scene]
