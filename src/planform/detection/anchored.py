"""Models that score a grid of anchors: in windows for imagery, or on a whole photograph at once."""

import numpy as np

from planform.arrays import Floats, Pixels
from planform.detection.finder import Found, Runtime, even_cores, is_blank, logit, origin_shift, sigmoid
from planform.detection.model_file import Manifest
from planform.geometry.boxes import from_corners, sizes, to_corners
from planform.imagery.pyramid import pad_to_multiple, resize
from planform.imagery.scene import Scene, Window

ROLE_CHIP = 224
ROLE_CONTEXT = 1.15
MOST_IN_A_PHOTOGRAPH = 100
_DISTANT, _WORTH_A_CLOSER_LOOK, _MOST_CLOSER_LOOKS = 0.2, -2.0, 12  # A share of each side, a logit, a count.
_MOST_WEAK = 6  # Boxes not worth a closer look are named only until a picture has this many.
_WORTH_ADVICE, _SURE_ROLE = -0.85, 0.85  # The adviser is slow, so it sees only likely aircraft of unclear role.
_CORE, _MARGIN = 1280, 256


def _score_anchors(runtime: Runtime, pixels: Pixels) -> Found:
    [boxes], [logits] = runtime.run("detector", pixels[None])
    return (
        Found(boxes, logits.max(1), logits.argmax(1))
        if logits.shape[1] > 1
        else Found(boxes, logits[:, 0], np.zeros(len(boxes), np.uint8))
    )


class Windowed:
    overlap = 0.3

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def cores(self, scene: Scene) -> list[Window]:
        return even_cores(scene, _CORE)

    def find(self, scene: Scene, core: Window, least_logit: float) -> Found:
        view = core.grown(_MARGIN).within(scene.bounds)
        pixels = scene.read(view)
        if is_blank(pixels):
            return Found()
        pixels = pad_to_multiple(pixels, 128)
        found = _score_anchors(self._runtime, pixels)
        # A cell's anchors all describe one aircraft, so only its best goes on to suppression.
        by_cell = found.logits.reshape(sum(pixels.size // 3 // 4**level for level in range(3, 8)), -1)
        best = np.arange(len(by_cell)) * by_cell.shape[1] + by_cell.argmax(1)
        found = found.keep(best[found.logits[best] >= least_logit]).without_repeats(self.overlap)
        found = found._replace(boxes=found.boxes + origin_shift(view))
        return found.keep(core.grown(32).holds(found.boxes[:, :2]))


def _placed(boxes: Floats, width: int, height: int, window: Window) -> Floats:
    """Upright boxes in a picture of this size, cut at its edges, as they lie when it is stretched over a window."""
    corners = (to_corners(boxes.astype(float)) / (width, height)).clip(0, 1)
    return from_corners(corners * (window.width, window.height) + window[:2])


class WholePicture:
    """The picture is stretched to a square, whatever its shape, as it was in training."""

    overlap = 0.5

    def __init__(self, runtime: Runtime, manifest: Manifest) -> None:
        self._runtime, self._side = runtime, manifest.input_side or 0
        self._architecture, self._role_power = manifest.architecture, manifest.role_power

    def cores(self, scene: Scene) -> list[Window]:
        return scene.in_reading_order([scene.bounds])

    def find(self, scene: Scene, core: Window, least_logit: float) -> Found:
        pixels = scene.read(core) if max(core.width, core.height) <= 8192 else scene.overview(4096)
        whole = Window(0, 0, pixels.shape[1], pixels.shape[0])
        found = self._look(pixels, whole, min(least_logit, _WORTH_A_CLOSER_LOOK))
        distant = (found.boxes[:, 2:4] < _DISTANT * np.array(pixels.shape[:2])).all(1)
        for index in np.flatnonzero(distant & (found.logits > _WORTH_A_CLOSER_LOOK))[:_MOST_CLOSER_LOOKS]:
            # A distant aircraft is a few cells wide, so it is looked at again from as near as most training pictures.
            box = found.boxes[index]
            near = Window.around(box[:2]).grown(int(sizes(box) * 0.7) + 1).within(whole)
            closer = self._look(pixels, near, -5, best_only=True)
            if len(closer.boxes):
                found.boxes[index], found.logits[index], found.class_ids[index] = (part[0] for part in closer)
        found = found.keep(found.logits >= least_logit)
        if self._architecture.roles and len(found.boxes):
            found = found.keep((found.logits > _WORTH_A_CLOSER_LOOK) | (np.arange(len(found.boxes)) < _MOST_WEAK))
            roles = self._roles(pixels, found)
            chances = sigmoid(found.logits) * roles.max(1) ** self._role_power
            found = Found(found.boxes, logit(chances), roles.argmax(1))
        found = found._replace(boxes=_placed(found.boxes, whole.width, whole.height, core))
        return found.keep(found.logits >= least_logit)

    def _look(self, pixels: Pixels, window: Window, least_logit: float, best_only: bool = False) -> Found:
        found = _score_anchors(self._runtime, resize(pixels[window.slices], self._side, self._side))
        found = found.keep([found.logits.argmax()]) if best_only else found
        found = found.keep(found.logits >= least_logit).without_repeats(self.overlap).keep(slice(MOST_IN_A_PHOTOGRAPH))
        found = found._replace(boxes=_placed(found.boxes, self._side, self._side, window))
        return found.keep(found.boxes[:, 2:4].min(1) > 0)

    def _roles(self, pixels: Pixels, found: Found) -> Floats:
        """Each class's probability, from the box stretched to a square."""
        bounds = Window(0, 0, pixels.shape[1], pixels.shape[0])
        windows = map(Window.around, to_corners(found.boxes * [1, 1, ROLE_CONTEXT, ROLE_CONTEXT, 1]))
        chips = np.stack(
            [resize(pixels[each.grown(1).within(bounds).slices], ROLE_CHIP, ROLE_CHIP) for each in windows]
        )
        logits = self._name("roles", chips)
        unclear = (found.logits > _WORTH_ADVICE) & (_softmax(logits).max(1) < _SURE_ROLE)
        if self._architecture.adviser and unclear.any():
            logits[unclear] = (logits[unclear] + self._name("adviser", chips[unclear])) / 2
        return _softmax(logits)

    def _name(self, graph: str, chips: Pixels) -> Floats:
        return np.concatenate([self._runtime.run(graph, chips[at : at + 16])[0] for at in range(0, len(chips), 16)])


def _softmax(logits: Floats) -> Floats:
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True)))
