"""Exact intersection over union, and the search for boxes that may overlap."""

from typing import Any

import numpy as np
import shapely

from planform.arrays import Floats, Ints
from planform.geometry.boxes import corner_offsets, envelopes

_NEXT = [1, 2, 3, 0]
_TINY = 1e-12


def box_iou(first: Any, second: Any, xp: Any = np) -> Any:
    """IoU of boxes, pair by pair, with broadcasting. `xp` is NumPy or PyTorch."""
    x, y = corner_offsets(second, xp)
    shift = second[..., :2] - first[..., :2]
    return _iou(first, x + shift[..., :1], y + shift[..., 1:], xp)


def quadrilateral_iou(boxes: Floats, corners: Floats) -> Floats:
    """IoU of boxes with quadrilaterals, as labels are drawn, pair by pair."""
    offsets = corners - boxes[..., None, :2]
    return np.asarray(_iou(boxes, offsets[..., 0], offsets[..., 1], np))


def _iou(boxes: Any, x: Any, y: Any, xp: Any) -> Any:
    """In a box's own frame the shared area is the integral of clamp(v) du round the other's outline.

    That is continuous in every input, so shared edges and equal boxes are not special cases.
    """
    turn = xp.deg2rad(boxes[..., 4:])
    sin, cos = xp.sin(turn), xp.cos(turn)
    half_u, half_v = boxes[..., 3:4] / 2, boxes[..., 2:3] / 2
    u, v = x * cos + y * sin, y * cos - x * sin
    du, dv = u[..., _NEXT] - u, v[..., _NEXT] - v

    start = xp.clip(u, -half_u, half_u)
    end = start[..., _NEXT]
    run = xp.where(du == 0, _TINY, du)
    v_start, v_end = v + dv * xp.clip((start - u) / run, 0, 1), v + dv * xp.clip((end - u) / run, 0, 1)
    low, high = xp.minimum(v_start, v_end), xp.maximum(v_start, v_end)
    floor, ceiling = xp.clip(low, -half_v, half_v), xp.clip(high, -half_v, half_v)
    inside = ceiling - floor + _TINY
    above = xp.maximum(high, half_v) - xp.maximum(low, half_v)
    below = xp.minimum(high, -half_v) - xp.minimum(low, -half_v)
    mean = (inside * (floor + ceiling) / 2 + (above - below) * half_v) / (inside + above + below)

    area, other = boxes[..., 2] * boxes[..., 3], abs((du * (v + dv / 2)).sum(-1))
    shared = xp.minimum(abs(((end - start) * mean).sum(-1)), xp.minimum(area, other))
    return shared / xp.clip(area + other - shared, _TINY, None)


def envelope_shapes(corners: Floats) -> Any:
    """Upright envelopes as Shapely polygons."""
    return shapely.box(*envelopes(corners).T)


def touching_pairs(first: Floats, second: Floats) -> tuple[Ints, Ints]:
    """Indices of the pairs of [N, 4, 2] corners whose upright envelopes touch."""
    rows, columns = shapely.STRtree(envelope_shapes(second)).query(envelope_shapes(first))
    return rows, columns
