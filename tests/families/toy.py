"""A whole family in one file: one convolution finds bright squares of a fixed size."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from planform.families.family import Family
from planform.finders.finder import Found
from planform.runtimes.runtime import Graph
from planform.training.loop.fitting import Stage

CELL = 16


class Cells(nn.Conv2d):
    def __init__(self):
        super().__init__(3, 1, CELL, stride=CELL)

    def forward(self, pixels):
        return super().forward(pixels.permute(0, 3, 1, 2).float() / 255 - 0.5)[:, 0].float()


class Squares:
    nms_iou = 0.5

    def __init__(self, runtime, manifest):
        self.runtime = runtime

    def tiles(self, scene):
        return [scene.bounds]

    def find(self, scene, tile, least_logit):
        [[logits]] = self.runtime.run("cells", scene.read(tile)[None])
        rows, columns = np.nonzero(logits >= least_logit)
        shapes = np.tile([CELL, CELL, 0], (len(rows), 1))
        boxes = np.column_stack([(columns + 0.5) * CELL, (rows + 0.5) * CELL, shapes])
        return Found(boxes, logits[rows, columns], np.zeros(len(rows), int))


class Batch(NamedTuple):
    pixels: torch.Tensor
    filled: torch.Tensor


def train(loop, store, manifest, start):
    def make_batch(rng):
        picture = rng.integers(len(store.pyramids))
        filled = np.zeros(store.extents[picture][::-1] // CELL, np.float32)
        filled[tuple(store.objects_in(picture).boxes[:, [1, 0]].astype(int).T // CELL)] = 1
        return Batch(store.pyramids[picture].level(0)[None], filled[None])

    def loss(network, batch):
        return {"cells": nn.functional.binary_cross_entropy_with_logits(network(batch.pixels), batch.filled)}

    loop.fit(Stage("cells", loop.networks["cells"], make_batch, lambda pixels: pixels, loss, share=1))
    return manifest


FAMILY = Family(
    kind="toy",
    graphs=lambda manifest: {"cells": Graph(("logits",))},
    finder=Squares,
    models={"squares": {"steps": 60, "learning_rate": 0.01}},
    build=lambda manifest, pretrained: {"cells": Cells()},
    plan=lambda settings, manifest, start: manifest,
    recipe=train,
)
