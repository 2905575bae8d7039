"""What RetinaNet and EfficientDet share: two heads over five levels of anchors, and focal loss."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from planform.models.anchors import AnchorGrid, LevelSizes, decode, encode
from planform.models.assignment import POSITIVE_IOU, assign

_ALPHA, _GAMMA, _PRIOR = 0.25, 2, 0.002


class Head(nn.Module):
    """A tower, which is told the level it works on, and a last convolution; all levels share both."""

    def __init__(self, tower: nn.Module, last: nn.Module, per_anchor: int) -> None:
        super().__init__()
        self.tower, self.last, self.per_anchor = tower, last, per_anchor

    def forward(self, levels: list[Tensor]) -> Tensor:
        """The pyramid's levels to a row for each anchor."""
        maps = [self.last(self.tower(level, index)) for index, level in enumerate(levels)]
        rows = [level.permute(0, 2, 3, 1).reshape(level.shape[0], -1, self.per_anchor) for level in maps]
        return torch.cat(rows, 1).float()  # [N, HWA, per_anchor]


class AnchoredDetector(nn.Module):
    """A feature pyramid with a class head and a box head, as both papers have."""

    def __init__(self, pyramid: nn.Module, class_head: Head, box_head: Head, grid: AnchorGrid) -> None:
        super().__init__()
        self.pyramid, self.class_head, self.box_head, self.grid = pyramid, class_head, box_head, grid
        for head, bias in ((class_head, math.log(_PRIOR / (1 - _PRIOR))), (box_head, 0)):
            last = [layer for layer in head.last.modules() if isinstance(layer, nn.Conv2d)][-1]
            nn.init.normal_(last.weight, std=0.01)
            nn.init.constant_(last.get_parameter("bias"), bias)

    def heads(self, pixels: Tensor) -> tuple[Tensor, Tensor, LevelSizes]:
        """Class logits and box offsets for each anchor, and the size of each level."""
        levels = self.pyramid(pixels)
        return self.class_head(levels), self.box_head(levels), [(level.shape[2], level.shape[3]) for level in levels]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """[N, H, W, 3] to each anchor's box, [N, HWA, 5], and class logits, [N, HWA, C]."""
        logits, deltas, level_sizes = self.heads(pixels)
        return decode(deltas, self.grid.boxes(level_sizes, pixels.device), self.grid.rotated), logits


class BoxBatch(NamedTuple):
    """Pictures and their labelled boxes."""

    pixels: Tensor  # [N, S, S, 3]
    boxes: Tensor  # [G, 5]
    pictures: Tensor  # [G] which picture each box is in
    class_ids: Tensor  # [G], -1 for a label that is neither a target nor background


def focal_loss(logits: Tensor, present: bool) -> Tensor:
    """-α (1 - p)^γ log p, where p is the probability given to the truth."""
    wrong = -logits if present else logits
    return (_ALPHA if present else 1 - _ALPHA) * wrong.sigmoid() ** _GAMMA * functional.softplus(wrong)


def anchored_loss(detector: nn.Module, batch: BoxBatch, class_weight: float = 1) -> dict[str, Tensor]:
    """Focal loss for the classes, and a box loss for the anchors that match a label."""
    assert isinstance(detector, AnchoredDetector)
    logits, deltas, level_sizes = detector.heads(batch.pixels)
    anchors = detector.grid.boxes(level_sizes, logits.device)
    labels, indices, ious = assign(batch.boxes, batch.pictures, detector.grid, level_sizes, anchors)
    logits, deltas = logits.flatten(0, 1), deltas.flatten(0, 1)
    positive = ((ious >= POSITIVE_IOU) & (batch.class_ids[labels] >= 0)).nonzero()[:, 0]
    labels, matched = labels[positive], indices[positive]
    class_ids, count = batch.class_ids[labels], max(len(matched), len(batch.pixels))

    background = torch.ones_like(logits)
    background[indices] = 0
    background[matched] = 1 - functional.one_hot(class_ids, logits.shape[1]).float()
    classes = (focal_loss(logits, False) * background).sum() + focal_loss(logits[matched, class_ids], True).sum()
    targets = encode(batch.boxes[labels], anchors[matched % len(anchors)])[:, : deltas.shape[1]]
    misfit = functional.smooth_l1_loss(deltas[matched], targets, reduction="sum", beta=1 / 9)
    return {"class": class_weight * classes / count, "box": misfit / (4 * count)}
