"""Showing a cascade's namer each aircraft, nose up."""

from collections.abc import Sequence

import numpy as np

from planform.arrays import Floats
from planform.chances import softmax
from planform.finders.cascade import chip_matrices, run_on_chips
from planform.geometry.codes import frames_of
from planform.imagery.pyramid import Pyramid
from planform.imagery.scene import Scene, Window
from planform.runtimes.runtime import Runtime

NAMER_CONTEXT = 1.2
_REACH = 0.87  # In sizes from the centre: half a chip's diagonal, and a little more.
_AT_ONCE = 256
_CLEAR = 0.9  # An aircraft with no class as likely as this gets a second look, in a mirror.


def namer_views(scene: Scene, boxes: Floats) -> tuple[list[Pyramid], Floats]:
    """The surroundings of each box, and its frame there."""
    frames = frames_of(boxes)
    reach = frames[:, 2:3] * _REACH + 3
    edges = np.hstack([frames[:, :2] - reach, frames[:, :2] + reach]).astype(int).tolist()
    windows = [Window(*own).within(scene.bounds) for own in edges]
    frames[:, :2] -= [window[:2] for window in windows]
    return [Pyramid(scene.read(window)) for window in windows], frames


def chip_logits(runtime: Runtime, scene: Scene, boxes: Floats) -> Floats:
    """[N, C] for one or more boxes in a scene's working pixels."""
    starts = range(0, len(boxes), _AT_ONCE)
    return np.concatenate([_logits(runtime, scene, boxes[start : start + _AT_ONCE]) for start in starts])


def namer_answers(runtime: Runtime, pyramids: Sequence[Pyramid], frames: Floats, mirror: bool = False) -> Floats:
    """For one or more views."""
    return run_on_chips(runtime, "namer", pyramids, chip_matrices(frames, mirror, NAMER_CONTEXT)).astype(float)


def _logits(runtime: Runtime, scene: Scene, boxes: Floats) -> Floats:
    pyramids, frames = namer_views(scene, boxes)
    logits = namer_answers(runtime, pyramids, frames)
    unclear = np.flatnonzero(softmax(logits).max(1) < _CLEAR)
    if len(unclear):
        in_a_mirror = namer_answers(runtime, [pyramids[index] for index in unclear], frames[unclear], mirror=True)
        logits[unclear] = (logits[unclear] + in_a_mirror) / 2
    return logits
