"""Matching anchors to labels by exact rotated IoU, without trying every pair."""

from typing import NamedTuple

import torch
from torch import Tensor

from planform.finders.anchored import STRIDES
from planform.geometry.overlap import box_iou
from planform.models.anchors import AnchorGrid, LevelSizes

POSITIVE_IOU, NEGATIVE_IOU = 0.5, 0.4
_CHUNK = 400_000  # Pairs tested at a time, which bounds memory.


class Pairs(NamedTuple):
    """Labels and anchors that overlap, as indices, and by how much."""

    labels: Tensor
    anchors: Tensor
    ious: Tensor


def _may_overlap(boxes: Tensor, anchors: Tensor) -> Tensor:
    """A cheap upper bound: in the box's frame, the shared area lies within the anchor's envelope."""
    turn, between = torch.deg2rad(boxes[:, 4]), torch.deg2rad(anchors[:, 4] - boxes[:, 4])
    dx, dy = (anchors[:, :2] - boxes[:, :2]).unbind(1)
    offset = torch.stack([dx * turn.sin() - dy * turn.cos(), dx * turn.cos() + dy * turn.sin()], 1).abs()
    envelope = anchors[:, 2:4] * between.cos().abs()[:, None] + anchors[:, 2:4].flip(1) * between.sin().abs()[:, None]
    sides = torch.minimum((envelope + boxes[:, 2:4]) / 2 - offset, torch.minimum(envelope, boxes[:, 2:4])).clamp(min=0)
    areas = boxes[:, 2] * boxes[:, 3] + anchors[:, 2] * anchors[:, 3]
    return sides[:, 0] * sides[:, 1] * (1 + NEGATIVE_IOU) >= NEGATIVE_IOU * areas * 0.999


def overlapping_pairs(boxes: Tensor, grid: AnchorGrid, level_sizes: LevelSizes, anchors: Tensor) -> Pairs:
    """Every pair of a box and an anchor whose IoU is at least NEGATIVE_IOU.

    Two rectangles overlap most when they share a centre, which rules out most shapes. And above an IoU of 1/3
    one must hold the other's centre, which rules out all but the nearest cells.
    """
    shapes = grid.shapes(boxes.device)
    centred = boxes * boxes.new_tensor([0, 0, 1, 1, 1])
    possible = box_iou(centred[:, None, None], shapes[None], torch) >= NEGATIVE_IOU * 0.999
    label, level, shape = possible.nonzero(as_tuple=True)
    stride, cells, first = (table[level] for table in _level_tables(grid, level_sizes, boxes.device))
    reach = torch.maximum(boxes[label, 2:4].norm(dim=1), shapes[level, shape, 2:4].norm(dim=1))[:, None] / 2
    low = ((boxes[label, :2] - reach) / stride - 0.5).ceil().clamp(min=0).long()
    extent = (torch.minimum(((boxes[label, :2] + reach) / stride + 0.5).floor().long(), cells) - low).clamp(min=0)
    counts = extent[:, 0] * extent[:, 1]
    ends = counts.cumsum(0)
    total, chunk = int(counts.sum()), _CHUNK * (16 if boxes.is_cuda else 1)

    parts = [Pairs(label[:0], label[:0], boxes[:0, 0])]
    for start in range(0, total, chunk):
        serial = torch.arange(start, min(start + chunk, total), device=boxes.device)
        group = torch.searchsorted(ends, serial, right=True)
        place, width = serial - (ends - counts)[group], extent[group, 0]
        cell = (low[group, 1] + place // width) * cells[group, 0] + low[group, 0] + place % width
        labels, indices = label[group], (first + shape)[group] + cell * grid.per_cell
        hopeful = _may_overlap(boxes[labels], anchors[indices]).nonzero()[:, 0]
        labels, indices = labels[hopeful], indices[hopeful]
        ious = box_iou(boxes[labels], anchors[indices], torch)
        close = (ious >= NEGATIVE_IOU).nonzero()[:, 0]
        parts.append(Pairs(labels[close], indices[close], ious[close]))
    return Pairs(*map(torch.cat, zip(*parts, strict=True)))


def _level_tables(grid: AnchorGrid, level_sizes: LevelSizes, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """For each level: its stride [L, 1], its columns and rows [L, 2], and its first anchor [L]."""
    cells = torch.tensor([(width, height) for height, width in level_sizes], device=device)
    counts = cells[:, 0] * cells[:, 1] * grid.per_cell
    return torch.tensor(STRIDES, device=device)[:, None], cells, counts.cumsum(0) - counts


def _nearest_pairs(boxes: Tensor, grid: AnchorGrid, level_sizes: LevelSizes, anchors: Tensor) -> Pairs:
    """For each box, the best anchor of the cells that hold its centre."""
    stride, cells, first = _level_tables(grid, level_sizes, boxes.device)
    cell = torch.minimum((boxes[:, None, :2] / stride).long().clamp(min=0), cells - 1)  # [G, L, 2]
    starts = first + (cell[..., 1] * cells[:, 0] + cell[..., 0]) * grid.per_cell
    options = (starts[..., None] + torch.arange(grid.per_cell, device=boxes.device)).flatten(1)
    ious, best = box_iou(boxes[:, None], anchors[options], torch).max(1)
    labels = torch.arange(len(boxes), device=boxes.device)
    return Pairs(labels, options[labels, best], ious)


def assign(boxes: Tensor, pictures: Tensor, grid: AnchorGrid, level_sizes: LevelSizes, anchors: Tensor) -> Pairs:
    """Each anchor that is not plain background, with its best label. Anchors are numbered across the batch.

    A label too small for any anchor to reach POSITIVE_IOU is given its nearest one, as RetinaNet does.
    """
    near, nearest = (
        overlapping_pairs(boxes, grid, level_sizes, anchors),
        _nearest_pairs(boxes, grid, level_sizes, anchors),
    )
    best = torch.zeros_like(nearest.ious).scatter_reduce(0, near.labels, near.ious, "amax")
    nearest = nearest._replace(ious=torch.where(best < POSITIVE_IOU, POSITIVE_IOU, 0.0))
    labels, indices, ious = map(torch.cat, zip(near, nearest, strict=True))
    indices = indices + pictures[labels] * len(anchors)
    order = ious.argsort(descending=True, stable=True)
    order = order[indices[order].argsort(stable=True)]
    first_of_anchor = torch.diff(indices[order], prepend=indices.new_tensor([-1])) != 0
    order = order[first_of_anchor & (ious[order] >= NEGATIVE_IOU)]
    return Pairs(labels[order], indices[order], ious[order])
