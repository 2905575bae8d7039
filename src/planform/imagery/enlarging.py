"""Coarse imagery, enlarged until its aircraft are of the sizes that a finder knows."""

import cv2
import numpy as np

from planform.arrays import Pixels
from planform.imagery.scene import Scene, SceneView, Window

_FACTORS = {1.4: 3, 0.7: 2}  # From so many metres a pixel.
_REACH = 2  # Of bicubic interpolation, in pixels.


def enlarged_if_coarse(scene: Scene) -> Scene:
    """The scene as it is, if it is sharp enough or its scale is not known."""
    factor = next((factor for least, factor in _FACTORS.items() if (scene.working_gsd or 0) >= least), 1)
    return Enlarged(scene, factor) if factor > 1 else scene


class Enlarged(SceneView):
    """A scene at a whole number of times its size, so that every window is enlarged alike."""

    def __init__(self, whole: Scene, factor: int) -> None:
        super().__init__(whole)
        self._factor = factor
        self.bounds = Window(*(edge * factor for edge in whole.bounds))
        self.to_source = whole.to_source / [factor, factor, 1]
        self.tallest_window = whole.tallest_window * factor

    def _reduced(self, window: Window) -> Window:
        return Window.around(window.corners / self._factor)

    def focus(self, window: Window) -> None:
        self.whole.focus(self._reduced(window))

    def read(self, window: Window) -> Pixels:
        needed = self._reduced(window).grown(_REACH).within(self.whole.bounds)
        if not window.width or not window.height:
            return np.zeros((window.height, window.width, 3), np.uint8)
        covered = Window(*(edge * self._factor for edge in needed))
        pixels = cv2.resize(self.whole.read(needed), (covered.width, covered.height), interpolation=cv2.INTER_CUBIC)
        return pixels[window.relative_to(covered).slices]
