"""A namer of the user's own classes: by each aircraft's look and, where the scale is known, its size."""

from dataclasses import replace

import numpy as np

from planform.aircraft.types import TypeTable
from planform.arrays import Floats
from planform.chances import softmax
from planform.detections import Detections
from planform.finders.finder import Found
from planform.imagery.scene import Scene
from planform.model_file import Manifest
from planform.namers.chips import chip_logits
from planform.outputs.table import LABEL_SCORE
from planform.runtimes.runtime import Runtime

_DEGREES_OF_FREEDOM = 4
_PIXEL_ERROR = 0.6


class ClassNamer:
    """Gives the label, and its chance as `label_score`."""

    def __init__(self, runtime: Runtime, manifest: Manifest) -> None:
        assert manifest.namer is not None
        self._runtime = runtime
        self._naming = manifest.namer

    def look(self, scene: Scene, found: Found) -> Found:
        """The aircraft with the chances of the classes."""
        chances = softmax(chip_logits(self._runtime, scene, found.boxes) / self._naming.temperature)
        return found._replace(class_ids=chances.argmax(1), chances=chances)

    def describe(self, detections: Detections, chances: Floats | None, types: TypeTable | None) -> Detections:
        """With sizes weighed in."""
        chances = np.zeros((0, len(self._naming.classes))) if chances is None else chances
        if self._naming.sizes and detections.scene.gsd:
            chances = softmax(np.log(chances.clip(min=1e-12)) + self._log_likelihoods(detections, detections.scene.gsd))
        labels = np.array(self._naming.classes)[chances.argmax(1)]
        return replace(detections, labels=labels).with_columns({LABEL_SCORE: chances.max(1).round(4)})

    def _log_likelihoods(self, detections: Detections, gsd: float) -> Floats:
        """[N, C]: of each aircraft's length and span, were it of each class. They follow Student's t in logarithms."""
        usual, spreads = np.split(np.array(self._naming.sizes), 2, axis=1)
        measured = detections.extent_m.clip(min=gsd)[:, None]
        spreads = np.hypot(spreads, _PIXEL_ERROR * gsd / measured)
        distance = ((np.log(measured / usual) / spreads) ** 2).sum(2)
        tail = -(_DEGREES_OF_FREEDOM / 2 + 1) * np.log1p(distance / _DEGREES_OF_FREEDOM)
        return np.asarray(tail - np.log(spreads).sum(2))
