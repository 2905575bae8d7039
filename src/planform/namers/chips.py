"""Showing a cascade's namer each aircraft, nose up."""

import numpy as np

from planform.arrays import Floats, Pixels
from planform.chances import softmax
from planform.finders.cascade import CHIP, chip_matrices
from planform.geometry.boxes import sizes
from planform.geometry.codes import frames_of
from planform.imagery.pyramid import Pyramid, cut_each
from planform.imagery.scene import Scene, Window
from planform.runtimes.runtime import Runtime

NAMER_CONTEXT = 1.2
_REACH = 0.87  # In sizes from the centre: half a chip's diagonal, and a little more.
_AT_ONCE = 256
_CLEAR = 0.9  # An aircraft with no class as likely as this gets a second look, in a mirror.


def chip_logits(runtime: Runtime, scene: Scene, boxes: Floats) -> Floats:
    """[N, C] for one or more boxes in a scene's working pixels."""
    starts = range(0, len(boxes), _AT_ONCE)
    return np.concatenate([_logits(runtime, scene, boxes[start : start + _AT_ONCE]) for start in starts])


def namer_chips(scene: Scene, boxes: Floats) -> Pixels:
    """What the namer is shown of each box."""
    windows = [Window.around(box[:2]).grown(int(sizes(box) * _REACH) + 2).within(scene.bounds) for box in boxes]
    frames = frames_of(boxes)
    frames[:, :2] -= [window.origin for window in windows]
    pyramids = [Pyramid(scene.read(window)) for window in windows]
    return cut_each(pyramids, chip_matrices(frames, context=NAMER_CONTEXT), CHIP)


def _logits(runtime: Runtime, scene: Scene, boxes: Floats) -> Floats:
    chips = namer_chips(scene, boxes)
    [logits] = runtime.run("namer", chips)
    unclear = softmax(logits).max(1) < _CLEAR
    if unclear.any():
        [in_a_mirror] = runtime.run("namer", chips[unclear, :, ::-1])
        logits[unclear] = (logits[unclear] + in_a_mirror) / 2
    return logits.astype(float)
