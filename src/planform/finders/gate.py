"""The gate looks at everything, cheaply, and says which windows the scout need see."""

from typing import NamedTuple

import cv2
import numpy as np

from planform.arrays import Floats, Ints, Pixels
from planform.finders.sheets import in_a_usual_shape
from planform.runtimes.runtime import Runtime

# In the pixels of a picture before it is halved.
GATE_STRIDE = 16
USUAL_SIZE = 48.0  # Against which it states sizes.
_LARGEST = 150
_CONTEXT = 16  # What the scout is shown beyond an aircraft.
_CENTRE_ERROR = (16, 0.25)  # In pixels, and in sizes.
_WIDEST_GROUP = 256  # Of open cells, so that their window fits a sheet.
_EDGE_STEP = 8  # Windows are whole cells of the scout.

_OPEN_LOGIT = -2  # A cell is open if it passes this and its neighbours,
_SURE_LOGIT = 0  # or this alone.
NEIGHBOURS = np.ones((3, 3), np.uint8)


class Openings(NamedTuple):
    """Ground that may hold aircraft, as [N, 4] left, top, right and bottom edges."""

    windows: Ints = np.zeros((0, 4), int)  # What the scout should see.
    centres: Ints = np.zeros((0, 4), int)  # Where in each an aircraft's centre may be.


def gate_cells(runtime: Runtime, half: Pixels) -> Floats:
    """For a halved picture, a logit and the logarithm of a size in each cell: [h, w, 2]."""
    [[cells]] = runtime.run("gate", in_a_usual_shape(half)[None])
    rows, columns = (-(-2 * side // GATE_STRIDE) for side in half.shape[:2])
    return np.asarray(cells[:rows, :columns])


def _groups(clusters: Ints, middles: Floats) -> Ints:
    """A number for each open cell. A cluster that is too wide is cut, counting from its own corner."""
    corners = np.full((clusters.max() + 1, 2), np.inf)
    np.minimum.at(corners, clusters, middles)
    across, down = ((middles - corners[clusters]) // _WIDEST_GROUP).astype(int).T
    return np.asarray((down * (across.max() + 1) + across) * len(corners) + clusters)


def openings(cells: Floats) -> Openings:
    """Open cells that lie near each other share one."""
    logits = np.ascontiguousarray(cells[..., 0])
    is_peak = logits == cv2.dilate(logits, NEIGHBOURS)
    is_open = (logits > _SURE_LOGIT) | (is_peak & (logits > _OPEN_LOGIT))
    rows, columns = np.divmod(np.flatnonzero(is_open), is_open.shape[1])
    if not len(rows):
        return Openings()
    middles = (np.column_stack([columns, rows]) + 0.5) * GATE_STRIDE
    size = np.minimum(np.exp(cells[rows, columns, 1:]) * USUAL_SIZE, _LARGEST)

    _, clusters = cv2.connectedComponents(cv2.dilate(is_open.view(np.uint8), NEIGHBOURS))
    groups = _groups(clusters[rows, columns].astype(int), middles)
    order = np.argsort(groups)
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))

    def around(reach: Floats) -> Ints:
        low = np.floor(np.minimum.reduceat((middles - reach)[order], starts) / _EDGE_STEP)
        high = np.ceil(np.maximum.reduceat((middles + reach)[order], starts) / _EDGE_STEP)
        return np.asarray(np.hstack([low.clip(min=0), high]).astype(int) * _EDGE_STEP)

    return Openings(around(size / 2 + _CONTEXT), around(_CENTRE_ERROR[0] + _CENTRE_ERROR[1] * size))
