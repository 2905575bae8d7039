"""The namer of `photo`: a classifier of roles, and a slower one to ask when it is unsure."""

import numpy as np

from planform.aircraft.types import TypeTable
from planform.arrays import Floats, Pixels
from planform.chances import logit, sigmoid, softmax
from planform.detections import Detections
from planform.finders.anchored import WORTH_A_CLOSER_LOOK, read_photograph
from planform.finders.finder import Found
from planform.geometry.boxes import to_corners
from planform.imagery.pyramid import resize
from planform.imagery.scene import Scene, Window
from planform.model_file import Manifest
from planform.runtimes.runtime import Runtime

ROLE_CHIP = 224
ROLE_CONTEXT = 1.15

_MOST_WEAK = 6  # Boxes not worth a closer look are named only until a picture has this many.
_WORTH_ADVICE = -0.85  # The adviser is slow, so it sees only aircraft with a logit above this,
_SURE_ROLE = 0.85  # and with no role as likely as this.
_CHIPS_AT_ONCE = 16


class PhotoNamer:
    """Each aircraft's label is its likeliest role, and an unclear role lowers its score."""

    def __init__(self, runtime: Runtime, manifest: Manifest) -> None:
        self._runtime = runtime
        self._has_adviser = bool(manifest.namer and manifest.namer.adviser)
        self._role_power = manifest.role_power

    def look(self, scene: Scene, found: Found) -> Found:
        """The aircraft with their roles as classes."""
        among_the_first = np.arange(len(found.boxes)) < _MOST_WEAK
        found = found.keep((found.logits > WORTH_A_CLOSER_LOOK) | among_the_first)
        chips = np.stack([_chip(scene, box) for box in found.boxes])

        logits = self._ask("roles", chips)
        unclear = (found.logits > _WORTH_ADVICE) & (softmax(logits).max(1) < _SURE_ROLE)
        if self._has_adviser and unclear.any():
            logits[unclear] = (logits[unclear] + self._ask("adviser", chips[unclear])) / 2

        chances = softmax(logits)
        scores = sigmoid(found.logits) * chances.max(1) ** self._role_power
        return Found(found.boxes, logit(scores), chances.argmax(1), chances)

    def describe(self, detections: Detections, chances: Floats | None, types: TypeTable | None) -> Detections:
        """The label says all that there is to say."""
        return detections

    def _ask(self, graph: str, chips: Pixels) -> Floats:
        starts = range(0, len(chips), _CHIPS_AT_ONCE)
        return np.concatenate([self._runtime.run(graph, chips[start : start + _CHIPS_AT_ONCE])[0] for start in starts])


def _chip(scene: Scene, box: Floats) -> Pixels:
    """The box and a little more, stretched to a square."""
    corners = to_corners(box * [1, 1, ROLE_CONTEXT, ROLE_CONTEXT, 1])
    window = Window.around(corners).grown(1).within(scene.bounds)
    return resize(read_photograph(scene, window), ROLE_CHIP, ROLE_CHIP)
