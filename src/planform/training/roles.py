"""Training the classifier that names an aircraft from its chip, optionally after a stronger teacher."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from planform.detection.anchored import ROLE_CHIP, ROLE_CONTEXT
from planform.imagery.pyramid import resize
from planform.training.crops import Lottery, log_uniform
from planform.training.loop import Loop, Stage
from planform.training.photographs import stretched_views
from planform.training.store import Store

_CHIPS_A_PICTURE = 4
_TEACHER_RATE, _STUDENT_RATE = 0.02, 0.7  # Of the run's rate: a pretrained Transformer is easily spoilt.
_TEMPERATURE = 2


class RoleBatch(NamedTuple):
    pixels: Tensor  # [N, 224, 224, 3]
    class_ids: Tensor


def _label_loss(classifier: nn.Module, batch: RoleBatch) -> dict[str, Tensor]:
    return {"role": functional.cross_entropy(classifier(batch.pixels).float(), batch.class_ids, label_smoothing=0.1)}


def train_roles(loop: Loop, store: Store, classes: int) -> None:
    objects = store.objects.keep(store.objects.class_ids >= 0)
    lottery = Lottery(np.bincount(objects.class_ids, minlength=classes)[objects.class_ids] ** -0.5)

    def batches(rng: np.random.Generator) -> RoleBatch:
        count = loop.settings.batch * _CHIPS_A_PICTURE
        chosen = objects.keep(lottery.draw(rng, count))
        extents = chosen.boxes[:, [3, 2]] * ROLE_CONTEXT * log_uniform(rng, 0.7, 1.25, 2 * count).reshape(-1, 2)
        centres = chosen.boxes[:, :2] + rng.normal(0, 0.05, (count, 2)) * extents
        pixels, _ = stretched_views(store, rng, chosen.pictures, centres, extents, ROLE_CHIP)
        for index in np.flatnonzero(rng.random(count) < 0.15):  # As a distant aircraft is seen.
            pixels[index] = resize(resize(pixels[index], *rng.integers(40, 128, 2).tolist()), ROLE_CHIP, ROLE_CHIP)
        return RoleBatch._make([pixels, chosen.class_ids])

    def taught_loss(student: nn.Module, batch: RoleBatch) -> dict[str, Tensor]:
        """Half the chips are blends of two, which gives the teacher far more to say than the labels do."""
        own = torch.rand(len(batch.pixels), 1, 1, 1, device=batch.pixels.device).add(0.5).clamp(max=1)
        pixels = batch.pixels * own + batch.pixels.roll(1, 0) * (1 - own)
        with torch.no_grad():
            lesson = (loop.networks["teacher"].eval()(pixels).float() / _TEMPERATURE).softmax(1)
        answer = (student(pixels).float() / _TEMPERATURE).log_softmax(1)
        return {"role": functional.kl_div(answer, lesson, reduction="batchmean") * _TEMPERATURE**2}

    if loop.settings.teacher:
        loop.fit(Stage("teacher", loop.networks["teacher"], batches, _label_loss, 0.15, (_TEACHER_RATE, 0)))
    loss = taught_loss if loop.settings.teacher else _label_loss
    loop.fit(Stage("roles", loop.networks["roles"], batches, loss, 1, (_STUDENT_RATE, 0)))
