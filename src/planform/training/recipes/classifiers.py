"""What the namers' recipes share: the rates for pretrained networks, and learning from a teacher."""

import re
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from planform.training.loop.fitting import Loop, Loss, MakeBatch, Recolour, Stage

TEACHER = "teacher"  # The name of its network and of its stage.

_CONVOLUTION_RATE = 0.7  # Of the run's rate.
_TRANSFORMER_RATE = 7e-5  # Whatever the run's is, since a pretrained Transformer is easily spoilt.
_LAST_BLOCK = 11
_RATE_A_BLOCK_EARLIER = 0.8
_HEAD_RATE = 15
_EMBEDDING_RATE = 0.05
_TEMPERATURE = 2


def _rate_by_depth(name: str) -> float:
    """A Transformer's early blocks change least, and its new head most."""
    if block := re.search(r"blocks\.(\d+)", name):
        return float(_RATE_A_BLOCK_EARLIER ** max(_LAST_BLOCK - int(block[1]), 0))
    if "head" in name:
        return _HEAD_RATE
    return 1 if "norm" in name else _EMBEDDING_RATE


def fit_classifier(
    loop: Loop, name: str, backbone: str | None, batches: MakeBatch, recolour: Recolour, loss: Loss, share: float
) -> None:
    """Train the network of this name as a stage of the same name, at the rate that suits its backbone."""
    network = loop.networks[name]
    if backbone and backbone.startswith("vit"):
        rates = _TRANSFORMER_RATE / loop.settings.learning_rate, 0
        loop.fit(Stage(name, network, batches, recolour, loss, share, rates, _rate_by_depth))
    else:
        loop.fit(Stage(name, network, batches, recolour, loss, share, (_CONVOLUTION_RATE, 0)))


def distillation(teacher: nn.Module) -> Loss:
    """A loss by which a student learns to answer as the teacher does."""

    def loss(student: nn.Module, batch: Any) -> dict[str, Tensor]:
        # Half the chips are blends of two, which gives the teacher far more to say than the labels do.
        own = torch.rand(len(batch.pixels), 1, 1, 1, device=batch.pixels.device).add(0.5).clamp(max=1)
        pixels = batch.pixels * own + batch.pixels.roll(1, 0) * (1 - own)
        with torch.no_grad():
            lesson = (teacher.eval()(pixels).float() / _TEMPERATURE).softmax(1)
        answer = (student(pixels).float() / _TEMPERATURE).log_softmax(1)
        return {"role": functional.kl_div(answer, lesson, reduction="batchmean") * _TEMPERATURE**2}

    return loss
