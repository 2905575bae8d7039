"""Random views of photographs: shifted, turned, zoomed, stretched and flipped both ways."""

from itertools import product
from typing import NamedTuple

import numpy as np

from planform.arrays import Floats, Ints, Pixels
from planform.geometry.boxes import from_corners, upright_corners
from planform.imagery.pyramid import view_matrices
from planform.training.augmentation.sampling import chance, log_uniform
from planform.training.store import Objects, Store

_TILTED = 0.4  # The share of views,
_MOST_TILT = 15  # and by how many degrees.
_QUARTER_TURNS = {0: 0.64, 90: 0.1, 180: 0.16, 270: 0.1}
_MOSAICS = 0.25
_DISTANT = 0.25  # Collections are mostly close-ups, so this share is made distant.
_DISTANT_COVERS = (1.3, 8)  # A view's side, in sides of its picture.
_NEAR_COVERS = (0.85, 1.35)
_ASPECTS = (0.8, 1.25)
_LEAST_SHOWN = 0.4  # An aircraft of which less shows is neither a target nor background.


class Regions(NamedTuple):
    """Upright parts of pictures."""

    pictures: Ints
    centres: Floats
    extents: Floats  # Width and height.


def stretched_views(
    store: Store, rng: np.random.Generator, regions: Regions, side: int, turned: bool = True
) -> tuple[Pixels, Floats]:
    """Each region as a square, in a random pose; and the maps back to the pictures."""
    count = len(regions.pictures)
    tilts = rng.uniform(-_MOST_TILT, _MOST_TILT, count) * chance(rng, _TILTED, count)
    turns = tilts + rng.choice(list(_QUARTER_TURNS), count, p=list(_QUARTER_TURNS.values()))
    unit_frames = np.column_stack([np.zeros((count, 2)), np.ones(count), turns * turned])
    matrices = view_matrices(unit_frames, side, mirror=chance(rng, 0.5, count)) * regions.extents[:, :, None]
    matrices[:, :, 2] += regions.centres

    pixels = np.empty((count, side, side, 3), np.uint8)
    for picture, matrix, out in zip(regions.pictures, matrices, pixels, strict=True):
        store.pyramids[picture].cut(matrix, out, smear=True)
    return pixels, matrices


def photograph_views(store: Store, rng: np.random.Generator, count: int, side: int) -> tuple[Pixels, list[Objects]]:
    """Views, and each one's objects. Some are mosaics of four, so that an aircraft is not always in the middle."""
    pixels, parts = _single_views(store, rng, count, side)
    half = side // 2
    for index in np.flatnonzero(chance(rng, _MOSAICS, count)):
        views, quarters = _single_views(store, rng, 4, half)
        for (left, top), view, objects in zip(product((0, half), repeat=2), views, quarters, strict=True):
            pixels[index, top : top + half, left : left + half] = view
            objects.boxes[:, :2] += left, top
        parts[index] = Objects.joined(quarters)
    return pixels, parts


def _single_views(store: Store, rng: np.random.Generator, count: int, side: int) -> tuple[Pixels, list[Objects]]:
    pictures = rng.integers(len(store.pyramids), size=count)
    distant = chance(rng, _DISTANT, count)
    covers = np.where(distant, log_uniform(rng, *_DISTANT_COVERS, count), log_uniform(rng, *_NEAR_COVERS, count))
    aspects = log_uniform(rng, *_ASPECTS, count)
    covers = covers[:, None] * np.column_stack([aspects, 1 / aspects])
    room = np.abs(covers - 1) * 0.9 + 0.08
    shifts = rng.uniform(-0.5, 0.5, (count, 2)) * room

    whole = store.extents[pictures]
    pixels, matrices = stretched_views(store, rng, Regions(pictures, (0.5 + shifts) * whole, covers * whole), side)
    pairs = zip(pictures, matrices, strict=True)
    return pixels, [_as_shown(store.objects_in(picture), matrix, side) for picture, matrix in pairs]


def _as_shown(objects: Objects, matrix: Floats, side: int) -> Objects:
    """Upright labels in a view. Such a label is the extent of what shows, so it is cut at the edge."""
    into_view = np.linalg.inv(matrix[:, :2])
    centres = (objects.boxes[:, :2] - matrix[:, 2]) @ into_view.T
    # An aircraft does not fill its box's corners, so a turned box grows as the ellipse inside it does.
    half_extents = np.sqrt((objects.boxes[:, [3, 2]] / 2) ** 2 @ into_view.T**2)
    low = (centres - half_extents).clip(0, side)
    high = (centres + half_extents).clip(0, side)
    shown = (high - low).prod(1) / (4 * half_extents.prod(1))
    boxes = from_corners(upright_corners(np.hstack([low, high])))
    return objects._replace(boxes=boxes, trust=(shown > _LEAST_SHOWN).astype(float)).keep(shown > 0.01)
