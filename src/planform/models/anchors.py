"""Anchors, and the five numbers that take an anchor to a box.

The first paper writes a box as (x, y, w, h, θ), with θ in [-90°, 0°) from the x axis to the side w. On screen
that is our box with span w, length h and angle θ, so the two differ only in the order of the sides.
"""

from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

from planform.finders.anchored import STRIDES

_GAINS = (5.0, 5.0, 2.5, 2.5, 1 / 20)  # Bring typical targets to about the same size.
LevelSizes = list[tuple[int, int]]


@dataclass(frozen=True)
class AnchorGrid:
    """The anchors that each cell of each level has."""

    ratios: tuple[float, ...]
    angles: tuple[float, ...] = (0,)
    scales: tuple[float, ...] = (1, 2 ** (1 / 3), 2 ** (2 / 3))
    base_sizes: tuple[int, ...] = (32, 64, 128, 256, 512)

    @property
    def per_cell(self) -> int:
        """The number of anchors in a cell."""
        return len(self.ratios) * len(self.angles) * len(self.scales)

    @property
    def rotated(self) -> bool:
        """Whether any anchor is not upright."""
        return self.angles != (0,)

    def shapes(self, device: torch.device) -> Tensor:
        """Each level's anchors, centred on the origin: [levels, A, 5]."""
        kinds = list(product(self.scales, self.ratios, self.angles))
        rows = [[(0, 0, b * s * r**0.5, b * s / r**0.5, angle) for s, r, angle in kinds] for b in self.base_sizes]
        return torch.tensor(rows, dtype=torch.float32, device=device)

    def boxes(self, level_sizes: LevelSizes, device: torch.device) -> Tensor:
        """Every anchor, by level, row, column and shape: [sum of H * W * A, 5]."""
        levels = []
        for (height, width), stride, shapes in zip(level_sizes, STRIDES, self.shapes(device), strict=True):
            along = shapes.new_tensor([[stride, 0, 0, 0, 0], [0, stride, 0, 0, 0]])
            x = (torch.arange(width, device=device) + 0.5)[None, :, None, None] * along[0]
            y = (torch.arange(height, device=device) + 0.5)[:, None, None, None] * along[1]
            levels.append((x + y + shapes).reshape(-1, 5))
        return torch.cat(levels)


def _by_quarters(boxes: Tensor, quarters: Tensor) -> Tensor:
    """The same rectangles, with their angles less by so many right angles."""
    x, y, length, span, angle = boxes.unbind(-1)
    odd = quarters - 2 * torch.floor(quarters / 2) > 0.5
    return torch.stack(
        [x, y, torch.where(odd, span, length), torch.where(odd, length, span), angle - 90 * quarters], -1
    )


def in_paper_range(boxes: Tensor) -> Tensor:
    """The same rectangles, with angles from -90 up to but not including 0."""
    boxes = _by_quarters(boxes, torch.floor(boxes[..., 4] / 90) + 1)
    return _by_quarters(boxes, (boxes[..., 4] >= 0).float())  # Rounding can land exactly on 0.


def encode(boxes: Tensor, anchors: Tensor) -> Tensor:
    """A box is written in whichever of its equal forms lies nearest the anchor's angle.

    So the target does not jump when a box turns through 0° or -90°, and a square is no special case.
    """
    boxes = _by_quarters(boxes, torch.round((boxes[..., 4] - anchors[..., 4]) / 90))
    size = (anchors[..., 2:3] * anchors[..., 3:4]).sqrt()
    shift, growth = (boxes[..., :2] - anchors[..., :2]) / size, (boxes[..., 2:4] / anchors[..., 2:4]).log()
    return torch.cat([shift, growth, boxes[..., 4:] - anchors[..., 4:]], -1) * boxes.new_tensor(_GAINS)


def decode(deltas: Tensor, anchors: Tensor, rotated: bool) -> Tensor:
    """Upright anchors have four deltas, and keep their angle of 0."""
    deltas = deltas / deltas.new_tensor(_GAINS[: 5 if rotated else 4])
    centres = anchors[:, :2] + deltas[..., :2] * (anchors[:, 2:3] * anchors[:, 3:4]).sqrt()
    extents = anchors[:, 2:4] * deltas[..., 2:4].clamp(-4, 4).exp()
    if rotated:
        return in_paper_range(torch.cat([centres, extents, anchors[:, 4:] + deltas[..., 4:]], -1))
    return torch.cat([centres, extents, torch.zeros_like(deltas[..., :1])], -1)
