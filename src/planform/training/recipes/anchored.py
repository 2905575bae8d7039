"""What the recipes of the RetinaNets and the EfficientDets share."""

import numpy as np

from planform.arrays import Pixels
from planform.geometry.boxes import sizes, to_upright
from planform.models.anchored import BoxBatch
from planform.training.store import DIFFICULT, Objects

_SMALLEST_TARGET = 10


def box_batch(pixels: Pixels, objects: Objects, upright: bool) -> BoxBatch:
    """Labels that are untrusted, tiny or centred outside their view are neither targets nor background."""
    boxes = to_upright(objects.boxes) if upright else objects.boxes
    side = pixels.shape[1]
    inside = (np.abs(boxes[:, :2] - side / 2) < side / 2).all(1)
    wanted = (objects.trust > 0) & inside & (sizes(boxes) > _SMALLEST_TARGET)
    class_ids = np.where(wanted, objects.class_ids, DIFFICULT)
    return BoxBatch._make([pixels, boxes.astype(np.float32), objects.pictures, class_ids])
