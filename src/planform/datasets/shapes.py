"""From the shapes that labelling tools draw to labels: turned boxes, polygons and masks."""

from collections.abc import Sequence

import cv2
import numpy as np

from planform.arrays import Floats, Ints
from planform.datasets.folder import Label, number
from planform.geometry.boxes import Knows, is_upright, to_corners
from planform.geometry.outlines import box_along, box_of_outline

_MOST_MASK_PIXELS = 100_000_000
_ROUNDING = 0.002

# A diamond's measures, as shares of its length or its span.
_LEAST_WING_OFFSET = 0.06  # From the middle of the fuselage.
_MOST_SIDEWAYS = 0.04
_MOST_SKEW = 0.1  # The cosine of the angle between the diagonals.


def turned_label(centre: Sequence[float], width: float, height: float, degrees: float, name: str) -> Label:
    """A box that is turned clockwise about its centre."""
    if width < 0 or height < 0:
        raise ValueError("the box ends before it starts")
    corners = to_corners(np.array([*centre, height, width, degrees]))
    return Label(corners.ravel().tolist(), name, Knows.RECTANGLE if degrees % 360 else Knows.UPRIGHT)


def with_level_boxes_as_rectangles(labels: Sequence[Label]) -> list[Label]:
    """Where a labeller turned some boxes, the others were left level on purpose."""
    return [label._replace(knows=max(label.knows, Knows.RECTANGLE)) for label in labels]


def points_of(values: Sequence[object]) -> Floats:
    """[N, 2] from x1, y1, x2 and so on, or from pairs, without a last point that repeats the first."""
    points = np.reshape([number(value) for value in np.ravel(np.array(values, object))], (-1, 2))
    return points[:-1] if len(points) > 1 and (points[0] == points[-1]).all() else points


def is_kite(ring: Floats) -> bool:
    """Nose, wing tip, tail, wing tip: the diagonals are square to each other, and the wings are off centre."""
    if len(ring) != 4:
        return False
    fuselage, wings = ring[0] - ring[2], ring[1] - ring[3]
    length, span = np.linalg.norm(fuselage), np.linalg.norm(wings)
    off_centre = (ring[0] + ring[2] - ring[1] - ring[3]) / 2
    offset = abs(off_centre @ fuselage) > _LEAST_WING_OFFSET * length**2
    mirrored = abs(off_centre @ wings) < _MOST_SIDEWAYS * span**2
    return bool(offset and mirrored and abs(fuselage @ wings) < _MOST_SKEW * length * span)


def _is_rectangle(ring: Floats) -> bool:
    from_centre = np.linalg.norm(ring - ring.mean(0), axis=1)
    return bool(np.ptp(from_centre) < _ROUNDING * from_centre.mean())


def are_diamonds(rings: Sequence[Floats]) -> bool:
    """Whether a file's polygons are RarePlanes' diamonds. One whose wings are central looks like a turned square."""
    return sum(map(is_kite, rings)) > len(rings) / 3


def box_of_diamond(ring: Floats) -> Floats:
    """Corners [4, 2], with the nose edge first."""
    x, y = ring[0] - ring[2]
    return box_along(ring, np.degrees(np.arctan2(x, -y)))


def outline_label(rings: Sequence[Floats], name: str, diamonds: bool = False) -> Label:
    """Four points are a box, or a diamond if the file has those. More are an outline."""
    if not rings or min(map(len, rings)) < 3:
        raise ValueError("a polygon needs three points or more")
    if len(rings) > 1 or len(rings[0]) != 4:
        return Label(box_of_outline(rings).ravel().tolist(), name, Knows.RECTANGLE)
    if is_kite(rings[0]) or (diamonds and not _is_rectangle(rings[0])):
        return Label(box_of_diamond(rings[0]).ravel().tolist(), name, Knows.NOSE)
    return Label(rings[0].ravel().tolist(), name, Knows.UPRIGHT if is_upright(rings[0][None])[0] else Knows.RECTANGLE)


def rings_of_mask(mask: Ints, origin: Sequence[float] = (0, 0)) -> list[Floats]:
    """The outlines of a mask's parts, along the outer edges of their pixels."""
    # At twice the size, the centres of the outermost pixels are within a quarter of a pixel of those edges.
    doubled = np.kron(mask != 0, np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        raise ValueError("the mask is empty")
    return [(contour[:, 0] + 0.5) / 2 + origin for contour in contours]


def rings_of_runs(
    runs: Sequence[int], line: int, origin: Sequence[float] = (0, 0), by_columns: bool = False
) -> list[Floats]:
    """Of a mask as the lengths of its runs, background first, along rows or columns that are `line` pixels long."""
    lengths = np.array(runs, np.int64)
    if line < 1 or len(lengths) < 2 or lengths.min() < 0 or lengths[1::2].sum() > _MOST_MASK_PIXELS:
        raise ValueError("the mask is empty or damaged")
    starts, counts = np.cumsum(lengths)[:-1:2], lengths[1::2]
    places = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    points = np.column_stack(np.divmod(places, line))[:, :: 1 if by_columns else -1]
    if not len(points) or np.prod(np.ptp(points, axis=0) + 1.0) > _MOST_MASK_PIXELS:
        raise ValueError("the mask is empty or damaged")
    corner = points.min(0)
    mask = np.zeros(np.ptp(points, axis=0)[::-1] + 1, np.uint8)
    mask[points[:, 1] - corner[1], points[:, 0] - corner[0]] = 1
    return rings_of_mask(mask, corner + origin)
