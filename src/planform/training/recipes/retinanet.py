"""Training the RetinaNets on crops of imagery."""

from dataclasses import replace

import numpy as np

from planform.geometry.boxes import Knows
from planform.model_file import WORKING_GSD, Manifest
from planform.models.anchored import BoxBatch, anchored_loss
from planform.training.augmentation.colour import recolour_overhead
from planform.training.augmentation.copies import damaged_copies
from planform.training.augmentation.crops import Cropper, Hardship
from planform.training.loop.fitting import Loop, Stage
from planform.training.recipes.anchored import box_batch
from planform.training.settings import Settings
from planform.training.store import Store

_ANCHOR_SIZES = (24, 260)
_BACKGROUND = 0.15


def plan(settings: Settings, manifest: Manifest, start: Manifest | None) -> Manifest:
    """The model that the settings ask for."""
    return replace(manifest, working_gsd=WORKING_GSD)


def train(loop: Loop, store: Store, manifest: Manifest, start: Manifest | None) -> Manifest:
    """Returns the manifest with what the model has come to know."""
    settings = loop.settings
    upright = settings.model == "retinanet"
    most = Knows.UPRIGHT if upright else Knows.RECTANGLE
    knows = tuple(min(level, most) for level in store.objects.known_of(len(manifest.classes)))
    store.objects = store.objects.trusted_if_they_know(knows)
    store.add_made(damaged_copies(store, settings.copies, settings.seed), loop.each)
    cropper = Cropper(
        store, settings.side or 512, _ANCHOR_SIZES, _BACKGROUND, Hardship(settings.coarse, settings.clutter)
    )

    def make_batch(rng: np.random.Generator) -> BoxBatch:
        crops = cropper(rng, settings.batch)
        return box_batch(crops.pixels, crops.objects, upright)

    loop.fit(Stage("detector", loop.networks["detector"], make_batch, recolour_overhead, anchored_loss, share=1))
    return replace(manifest, knows=knows)
