"""What every namer does."""

from typing import Protocol

from planform.aircraft.types import TypeTable
from planform.arrays import Floats
from planform.detections import Detections
from planform.finders.finder import Found
from planform.imagery.scene import Scene


class Namer(Protocol):
    """Says what each aircraft is: first from its pixels, and then, once it is measured, in words."""

    def look(self, scene: Scene, found: Found) -> Found:
        """The same aircraft with their classes and the chances of those. There is at least one."""

    def describe(self, detections: Detections, chances: Floats | None, types: TypeTable | None) -> Detections:
        """A whole scene's detections with the namer's columns. `chances` is None if there are no detections."""
