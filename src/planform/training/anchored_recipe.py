"""Training the RetinaNets on crops of imagery, and the EfficientDets on whole photographs."""

from functools import partial

import numpy as np

from planform.arrays import Pixels
from planform.geometry.boxes import Knows, sizes, to_upright
from planform.models.anchored import BoxBatch, anchored_loss
from planform.training.completion import class_knows
from planform.training.crops import Cropper, add_copies
from planform.training.loop import Loop, Stage
from planform.training.photographs import photograph_views
from planform.training.roles import train_roles
from planform.training.scenery import Clearings, made_scene
from planform.training.store import Objects, Store

_ANCHOR_SIZES = (24, 260)
_MADE_SCENES = 0.35
_NAMING_WEIGHT = 5  # Focal loss spends little on telling like classes apart, and the box loss would drown that.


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

    clearings = Clearings(store, most_covered=0, seed=settings.seed) if settings.roles else None

    def batches(rng: np.random.Generator) -> BoxBatch:
        pixels, parts = photograph_views(store, rng, settings.batch, side)
        if clearings and clearings.exist:
            for index in np.flatnonzero(rng.random(settings.batch) < _MADE_SCENES):
                pixels[index], parts[index] = made_scene(store, clearings, rng, side)
        objects = Objects.joined(parts)
        if settings.roles:  # The detector only finds; the classifier names.
            objects = objects._replace(class_ids=objects.class_ids.clip(max=0))
        return _batch(pixels, objects, upright=True)

    share = 0.55 if settings.finder_share is None else settings.finder_share
    loss = partial(anchored_loss, class_weight=1 if settings.roles else _NAMING_WEIGHT)
    loop.fit(Stage("detector", loop.networks["detector"], batches, loss, share if settings.roles else 1))
    if settings.roles:
        train_roles(loop, store, classes)
    return (Knows.UPRIGHT,) * classes
