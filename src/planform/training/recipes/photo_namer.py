"""Training the classifiers that name an aircraft in a photograph from its chip."""

from functools import partial
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from planform.imagery.pyramid import resize
from planform.namers.photo import ROLE_CHIP, ROLE_CONTEXT
from planform.training.augmentation.colour import recolour_photographs
from planform.training.augmentation.photographs import Regions, stretched_views
from planform.training.augmentation.sampling import WeightedSampler, chance, log_uniform
from planform.training.augmentation.scenery import BackgroundSampler
from planform.training.loop.fitting import Loop, MakeBatch
from planform.training.recipes.classifiers import TEACHER, distillation, fit_classifier
from planform.training.store import Store

_CHIPS_A_PICTURE = 4
_ZOOMS = (0.75, 1.2)
_SHIFT = 0.05
_SCENERY = 0.1  # The share of chips that show no aircraft, or one in a box far too large,
_MOST_COVERED = 0.15  # which covers no more than this of it.
_DISTANT = 0.15  # The share of chips that are blurred as a distant aircraft is,
_DISTANT_SIDES = (40, 128)  # to this many pixels.
_SMOOTHING = 0.05
_TEACHER_SHARE = 0.15
_BESIDE_AN_ADVISER = 0.2  # The role classifier's share of what the detector leaves.


class RoleBatch(NamedTuple):
    """Chips, and what their softmax should be."""

    pixels: Tensor  # [N, 224, 224, 3]
    shares: Tensor  # [N, C]


def role_batches(store: Store, classes: int, count: int, seed: int) -> MakeBatch:
    """Scenery has every role alike, so that the classifier lowers the score of the detector's false alarms."""
    objects = store.objects.keep(store.objects.wanted)
    sampler = WeightedSampler(np.bincount(objects.class_ids)[objects.class_ids] ** -0.5)
    background = BackgroundSampler(store, _MOST_COVERED, seed)

    def make_batch(rng: np.random.Generator) -> RoleBatch:
        chosen = objects.keep(sampler.draw(rng, count))
        extents = chosen.boxes[:, [3, 2]] * ROLE_CONTEXT * log_uniform(rng, *_ZOOMS, 2 * count).reshape(-1, 2)
        centres = chosen.boxes[:, :2] + rng.normal(0, _SHIFT, (count, 2)) * extents
        regions = Regions(chosen.pictures, centres, extents)
        shares = np.eye(classes, dtype=np.float32)[chosen.class_ids]

        empty = np.flatnonzero(chance(rng, _SCENERY * background.has_any, count))
        for column, scenery in zip(regions, background.draw(rng, len(empty)), strict=True):
            column[empty] = scenery
        shares[empty] = 1 / classes

        pixels, _ = stretched_views(store, rng, regions, ROLE_CHIP)
        for index in np.flatnonzero(chance(rng, _DISTANT, count)):
            small = resize(pixels[index], *rng.integers(*_DISTANT_SIDES, 2).tolist())
            pixels[index] = resize(small, ROLE_CHIP, ROLE_CHIP)
        return RoleBatch._make([pixels, shares])

    return make_batch


def _label_loss(classifier: nn.Module, batch: RoleBatch) -> dict[str, Tensor]:
    logits = classifier(batch.pixels).float()
    return {"role": functional.cross_entropy(logits, batch.shares, label_smoothing=_SMOOTHING)}


def train_namer(loop: Loop, store: Store, classes: int) -> None:
    """The teacher, if there is one; the role classifier; and the adviser, if there is one."""
    settings = loop.settings
    batches = role_batches(store, classes, settings.batch * _CHIPS_A_PICTURE, settings.seed)
    fit = partial(fit_classifier, loop, batches=batches, recolour=recolour_photographs)
    if settings.teacher:
        fit(TEACHER, settings.teacher, loss=_label_loss, share=_TEACHER_SHARE)
    loss = distillation(loop.networks[TEACHER]) if settings.teacher else _label_loss
    fit("roles", settings.roles, loss=loss, share=_BESIDE_AN_ADVISER if settings.adviser else 1)
    if settings.adviser:
        fit("adviser", settings.adviser, loss=_label_loss, share=1)
