"""The box round an aircraft's outline. The smallest rectangle would lie along a wing's edge instead."""

from collections.abc import Sequence

import numpy as np

from planform.arrays import Floats
from planform.geometry.boxes import to_corners

_ORDERS = np.arange(2, 10)
_AXES = np.radians(np.arange(0, 180, 0.25))
_UNTURN = np.exp(-1j * _ORDERS[:, None] * _AXES)


def box_along(points: Floats, heading: float) -> Floats:
    """Corners [4, 2] of the tightest box with this heading round [N, 2] points."""
    sin, cos = np.sin(np.radians(heading)), np.cos(np.radians(heading))
    axes = np.array([[sin, -cos], [cos, sin]])
    local = points @ axes.T
    low, high = local.min(0), local.max(0)
    return to_corners(np.array([*((low + high) / 2 @ axes), *(high - low), heading]))


def box_of_outline(rings: Sequence[Floats]) -> Floats:
    """Corners [4, 2] of the box along the outline's axis of symmetry. Either end may be the nose."""
    steps = (np.arange(8)[:, None] + 0.5) / 8
    vertices = [ring[:, 0] + 1j * ring[:, 1] for ring in rings]
    starts = np.concatenate(vertices)
    edges = np.concatenate([np.roll(ring, -1) - ring for ring in vertices])
    points, weights = (starts + steps * edges).ravel(), np.tile(np.abs(edges), len(steps)) + 1e-12
    points = points - np.average(points, weights=weights)
    # Measured from a mirror axis, every complex moment of the outline is real.
    moments = np.exp(1j * _ORDERS[:, None] * np.angle(points)) @ (weights * np.abs(points) ** 2)
    asymmetry = ((moments[:, None] * _UNTURN).imag ** 2).sum(0)
    return box_along(np.concatenate(rings), float(np.degrees(_AXES[asymmetry.argmin()])) + 90)
