"""Training the RetinaNets on crops of imagery, and the EfficientDets on whole photographs."""

import numpy as np

from planform.arrays import Pixels
from planform.geometry.boxes import Knows, sizes, to_upright
from planform.models.anchored import BoxBatch, anchored_loss
from planform.training.completion import class_knows
from planform.training.crops import Cropper, add_copies
from planform.training.loop import Loop, Stage
from planform.training.photographs import photograph_views
from planform.training.roles import train_roles
from planform.training.store import Objects, Store

_ANCHOR_SIZES = (24, 260)


def _batch(pixels: Pixels, objects: Objects, upright: bool) -> BoxBatch:
    boxes, side = to_upright(objects.boxes) if upright else objects.boxes, pixels.shape[1]
    wanted = (objects.trust > 0) & (np.abs(boxes[:, :2] - side / 2) < side / 2).all(1) & (sizes(boxes) > 10)
    return BoxBatch._make([pixels, boxes.astype(np.float32), objects.pictures, np.where(wanted, objects.class_ids, -1)])


def train_windowed(loop: Loop, store: Store, classes: int) -> tuple[Knows, ...]:
    settings, objects = loop.settings, store.objects
    most = Knows.UPRIGHT if settings.model == "retinanet" else Knows.RECTANGLE
    knows = tuple(min(level, most) for level in class_knows(objects, classes))
    store.objects = objects._replace(trust=objects.trust * (objects.knows >= np.array(knows)[objects.class_ids]))
    add_copies(store, settings.copies, settings.seed)
    cropper = Cropper(store, settings.side or 512, _ANCHOR_SIZES, background=0.15)

    def batches(rng: np.random.Generator) -> BoxBatch:
        crops = cropper(rng, settings.batch)
        return _batch(crops.pixels, crops.objects, upright=most == Knows.UPRIGHT)

    loop.fit(Stage("detector", loop.networks["detector"], batches, anchored_loss, 1))
    return knows


def train_whole(loop: Loop, store: Store, classes: int, side: int) -> tuple[Knows, ...]:
    settings = loop.settings
    store.objects = store.objects._replace(boxes=to_upright(store.objects.boxes))

    def batches(rng: np.random.Generator) -> BoxBatch:
        pixels, objects = photograph_views(store, rng, settings.batch, side)
        if settings.roles:  # The detector only finds; the classifier names.
            objects = objects._replace(class_ids=objects.class_ids.clip(max=0))
        return _batch(pixels, objects, upright=True)

    loop.fit(Stage("detector", loop.networks["detector"], batches, anchored_loss, 0.55 if settings.roles else 1))
    if settings.roles:
        train_roles(loop, store, classes)
    return (Knows.UPRIGHT,) * classes
