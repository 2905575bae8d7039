"""Training the classifier that names an aircraft from its chip, optionally after a stronger teacher."""

import re
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from planform.detection.anchored import ROLE_CHIP, ROLE_CONTEXT
from planform.imagery.pyramid import resize
from planform.training.crops import Lottery, log_uniform
from planform.training.loop import Loop, Loss, MakeBatch, Stage
from planform.training.photographs import stretched_views
from planform.training.scenery import Clearings
from planform.training.store import Store

_CHIPS_A_PICTURE = 4
_SCENERY = 0.1  # The share of chips that show no aircraft, or one in a box far too large.
_CONVOLUTION_RATE = 0.7  # Of the run's rate.
_TRANSFORMER_RATE = 7e-5  # Whatever the run's is, since a pretrained Transformer is easily spoilt.
_TEMPERATURE = 2
_BESIDE_AN_ADVISER = 0.2  # The role classifier's share of what the detector leaves.


class RoleBatch(NamedTuple):
    pixels: Tensor  # [N, 224, 224, 3]
    shares: Tensor  # [N, C] what the softmax should be


def role_batches(store: Store, classes: int, count: int, seed: int) -> MakeBatch:
    """Scenery has every role alike, so that the classifier lowers the score of the detector's false alarms."""
    objects, clearings = store.objects.keep(store.objects.class_ids >= 0), Clearings(store, 0.15, seed)
    lottery = Lottery(np.bincount(objects.class_ids, minlength=classes)[objects.class_ids] ** -0.5)

    def batch(rng: np.random.Generator) -> RoleBatch:
        chosen = objects.keep(lottery.draw(rng, count))
        extents = chosen.boxes[:, [3, 2]] * ROLE_CONTEXT * log_uniform(rng, 0.75, 1.2, 2 * count).reshape(-1, 2)
        centres = chosen.boxes[:, :2] + rng.normal(0, 0.05, (count, 2)) * extents
        pictures, shares = chosen.pictures, np.eye(classes, dtype=np.float32)[chosen.class_ids]
        empty = np.flatnonzero(rng.random(count) < _SCENERY * clearings.exist)
        pictures[empty], centres[empty], extents[empty] = clearings.draw(rng, len(empty))
        shares[empty] = 1 / classes
        pixels, _ = stretched_views(store, rng, pictures, centres, extents, ROLE_CHIP)
        for index in np.flatnonzero(rng.random(count) < 0.15):  # As a distant aircraft is seen.
            pixels[index] = resize(resize(pixels[index], *rng.integers(40, 128, 2).tolist()), ROLE_CHIP, ROLE_CHIP)
        return RoleBatch._make([pixels, shares])

    return batch


def _label_loss(classifier: nn.Module, batch: RoleBatch) -> dict[str, Tensor]:
    return {"role": functional.cross_entropy(classifier(batch.pixels).float(), batch.shares, label_smoothing=0.05)}


def _rate_by_depth(name: str) -> float:
    """A Transformer's early blocks change least, and its new head most."""
    if block := re.search(r"blocks\.(\d+)", name):
        return float(0.8 ** max(11 - int(block[1]), 0))
    return 15 if "head" in name else 1 if "norm" in name else 0.05


def train_roles(loop: Loop, store: Store, classes: int) -> None:
    settings = loop.settings
    batches = role_batches(store, classes, settings.batch * _CHIPS_A_PICTURE, settings.seed)

    def fit(name: str, backbone: str, loss: Loss, share: float) -> None:
        if backbone.startswith("vit"):
            rates = _TRANSFORMER_RATE / settings.learning_rate, 0
            loop.fit(Stage(name, loop.networks[name], batches, loss, share, rates, _rate_by_depth))
        else:
            loop.fit(Stage(name, loop.networks[name], batches, loss, share, (_CONVOLUTION_RATE, 0)))

    def taught_loss(student: nn.Module, batch: RoleBatch) -> dict[str, Tensor]:
        """Half the chips are blends of two, which gives the teacher far more to say than the labels do."""
        own = torch.rand(len(batch.pixels), 1, 1, 1, device=batch.pixels.device).add(0.5).clamp(max=1)
        pixels = batch.pixels * own + batch.pixels.roll(1, 0) * (1 - own)
        with torch.no_grad():
            lesson = (loop.networks["teacher"].eval()(pixels).float() / _TEMPERATURE).softmax(1)
        answer = (student(pixels).float() / _TEMPERATURE).log_softmax(1)
        return {"role": functional.kl_div(answer, lesson, reduction="batchmean") * _TEMPERATURE**2}

    if settings.teacher:
        fit("teacher", settings.teacher, _label_loss, 0.15)
    share = _BESIDE_AN_ADVISER if settings.adviser else 1
    fit("roles", settings.roles or "", taught_loss if settings.teacher else _label_loss, share)
    if settings.adviser:
        fit("adviser", settings.adviser, _label_loss, 1)
