"""Greedy non-maximum suppression of oriented boxes, in near-linear time."""

import numpy as np
import shapely

from planform.arrays import Floats, Ints
from planform.geometry.boxes import to_corners
from planform.geometry.overlap import box_iou, envelope_shapes

_BLOCK = 256


def _might_pass(boxes: Floats, threshold: float) -> tuple[Ints, ...]:
    """The pairs whose circles meet, and whose areas are near enough for such an IoU."""
    centres = boxes[:, 0] + 1j * boxes[:, 1]
    radii, areas = np.hypot(boxes[:, 2], boxes[:, 3]) / 2, boxes[:, 2] * boxes[:, 3]
    near = np.abs(centres[:, None] - centres) <= radii[:, None] + radii
    alike = areas[:, None] >= threshold * areas
    return np.nonzero(near & alike & alike.T)


def suppress(boxes: Floats, scores: Floats, threshold: float) -> Ints:
    """Indices of the boxes kept, best first. A box goes if a better kept one has IoU above `threshold`.

    The best boxes still standing are settled a block at a time, and only the winners search the rest.
    So a pile of boxes on one object costs its size, not its square.
    """
    order = np.argsort(-scores, kind="stable")
    if len(order) < 2:
        return order
    boxes = boxes[order].astype(float)
    shapes = envelope_shapes(to_corners(boxes)) if len(boxes) > _BLOCK else np.zeros(0, object)
    everything = shapely.STRtree(shapes)
    standing = np.ones(len(boxes), bool)

    def beaten(better: Ints, worse: Ints) -> tuple[Ints, Ints]:
        open_pairs = (better < worse) & standing[worse]
        better, worse = better[open_pairs], worse[open_pairs]
        if not len(better):
            return better, worse
        close = box_iou(boxes[better], boxes[worse]) > threshold
        return better[close], worse[close]

    for start in range(0, len(boxes), _BLOCK):
        block = start + np.flatnonzero(standing[start : start + _BLOCK])
        rows, columns = _might_pass(boxes[block], threshold)
        better, worse = beaten(block[rows], block[columns])
        for winner, loser in zip(better.tolist(), worse.tolist(), strict=True):  # Sorted by `better`.
            if standing[winner]:
                standing[loser] = False
        if start + _BLOCK < len(boxes):
            winners = block[standing[block]]
            rows, others = everything.query(shapes[winners])
            standing[beaten(winners[rows], others)[1]] = False
    return order[standing]
