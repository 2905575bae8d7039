"""Training the EfficientDets on whole photographs, and then `photo`'s namer."""

from dataclasses import replace
from functools import partial

import numpy as np

from planform.errors import PlanformError
from planform.geometry.boxes import to_upright
from planform.model_file import Manifest, Naming
from planform.models.anchored import BoxBatch, anchored_loss
from planform.models.efficientdet import SIZES
from planform.models.transformer import FUSIONS
from planform.training.augmentation.colour import recolour_photographs
from planform.training.augmentation.photographs import photograph_views
from planform.training.augmentation.sampling import chance
from planform.training.augmentation.scenery import BackgroundSampler, made_scene
from planform.training.loop.fitting import Loop, Stage
from planform.training.recipes.anchored import box_batch
from planform.training.recipes.photo_namer import train_namer
from planform.training.settings import Settings
from planform.training.store import Objects, Store

_MADE_SCENES = 0.35
_FINDER_SHARE = 0.55
_NAMING_WEIGHT = 5  # Focal loss spends little on telling like classes apart, and the box loss would drown that.
_ROLE_POWER = 0.5  # An unclear role should lower a score, but not hide a plain aircraft.


def plan(settings: Settings, manifest: Manifest, start: Manifest | None) -> Manifest:
    """The model that the settings ask for."""
    rules = {
        f"the size must be one of {', '.join(SIZES)}": settings.size in SIZES,
        f"fusion must be from 1 to {len(FUSIONS)}": settings.fusion in (None, *FUSIONS),
        f"{settings.model} takes no fusion": settings.fusion is None or settings.model == "transeffidet",
        f"{settings.model} takes no finder share, since it has no namer": settings.finder_share is None
        or settings.roles,
        "an adviser needs a role classifier to advise": not settings.adviser or settings.roles,
    }
    for rule, holds in rules.items():
        if not holds:
            raise PlanformError(rule)
    manifest = replace(manifest, input_side=settings.side or SIZES[settings.size or "d0"].side)
    if not settings.roles:
        return manifest
    return replace(manifest, namer=Naming(manifest.classes, settings.roles, settings.adviser), role_power=_ROLE_POWER)


def train(loop: Loop, store: Store, manifest: Manifest, start: Manifest | None) -> Manifest:
    """Returns the manifest with what the model has come to know."""
    settings = loop.settings
    side = manifest.input_side or 0
    store.objects = store.objects._replace(boxes=to_upright(store.objects.boxes))
    background = BackgroundSampler(store, most_covered=0, seed=settings.seed) if manifest.namer else None

    def make_batch(rng: np.random.Generator) -> BoxBatch:
        pixels, parts = photograph_views(store, rng, settings.batch, side)
        if background and background.has_any:
            for index in np.flatnonzero(chance(rng, _MADE_SCENES, settings.batch)):
                pixels[index], parts[index] = made_scene(store, background, rng, side)
        objects = Objects.joined(parts)
        return box_batch(pixels, objects.of_one_class() if manifest.namer else objects, upright=True)

    def fit_detector(class_weight: float, share: float) -> None:
        loss = partial(anchored_loss, class_weight=class_weight)
        loop.fit(Stage("detector", loop.networks["detector"], make_batch, recolour_photographs, loss, share))

    if manifest.namer:
        fit_detector(class_weight=1, share=_FINDER_SHARE if settings.finder_share is None else settings.finder_share)
        train_namer(loop, store, len(manifest.classes))
    else:
        fit_detector(class_weight=_NAMING_WEIGHT, share=1)
    return manifest
