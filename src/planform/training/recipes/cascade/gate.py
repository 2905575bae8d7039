"""What the gate should answer: "here" in some cell near each aircraft's centre, and "no" away from all of them."""

import numpy as np

from planform.finders.gate import GATE_STRIDE, USUAL_SIZE
from planform.geometry.boxes import sizes
from planform.imagery.pyramid import halve
from planform.models.cascade import GateBatch
from planform.training.augmentation.crops import Crops

GATE_SIZES = (11, 150)  # Crops bring an aircraft to a size in this range. Larger ones are seen at quarter size.
_TAUGHT_SIZES = (10, 170)
_NEAR = 0.25  # In sizes from the centre.
_ON_IT = 0.5


def gate_batch(crops: Crops) -> GateBatch:
    """The crops at half size, and their targets."""
    objects = crops.objects
    count, side = crops.pixels.shape[:2]
    size = sizes(objects.boxes)
    middles = (np.arange(side // GATE_STRIDE) + 0.5) * GATE_STRIDE
    across, down = np.abs(middles - objects.boxes[:, :2, None]).swapaxes(0, 1)
    distances = np.maximum(down[:, :, None], across[:, None, :])  # [G, cells, cells]

    empty = np.ones((count, *distances.shape[1:]), bool)
    np.logical_and.at(empty, objects.pictures, distances > (GATE_STRIDE + _ON_IT * size)[:, None, None])

    inside = (np.abs(objects.boxes[:, :2] - side / 2) < side / 2).all(1)
    wanted = objects.wanted & inside & (size > _TAUGHT_SIZES[0]) & (size < _TAUGHT_SIZES[1])
    near = distances <= np.maximum(_NEAR * size, 0.75 * GATE_STRIDE)[:, None, None]
    log_sizes = np.log(size / USUAL_SIZE).astype(np.float32)
    pixels = halve(crops.pixels.reshape(-1, side, 3)).reshape(count, side // 2, side // 2, 3)
    return GateBatch._make([pixels, empty, objects.pictures[wanted], near[wanted], log_sizes[wanted]])
