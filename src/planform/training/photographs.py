"""Random views of photographs: shifted, turned, zoomed, stretched and flipped both ways."""

from itertools import product

import numpy as np

from planform.arrays import Floats, Ints, Pixels
from planform.geometry.boxes import from_corners, upright_corners
from planform.imagery.pyramid import view_matrices
from planform.training.crops import log_uniform
from planform.training.store import Objects, Store


def stretched_views(
    store: Store,
    rng: np.random.Generator,
    pictures: Ints,
    centres: Floats,
    extents: Floats,
    side: int,
    turned: bool = True,
) -> tuple[Pixels, Floats]:
    """Each upright region of (width, height) as a square, in a random pose; and the maps back to the pictures."""
    count = len(pictures)
    turn = rng.uniform(-15, 15, count) * (rng.random(count) < 0.4) + rng.choice(
        [0, 90, 180, 270], count, p=[0.64, 0.1, 0.16, 0.1]
    )
    unit = view_matrices(
        np.column_stack([np.zeros((count, 2)), np.ones(count), turn * turned]), side, rng.random(count) < 0.5
    )
    matrices = unit * extents[:, :, None]
    matrices[:, :, 2] += centres
    pixels = np.empty((count, side, side, 3), np.uint8)
    for picture, matrix, out in zip(pictures, matrices, pixels, strict=True):
        store.pyramids[picture].cut(matrix, out, smear=True)
    return pixels, matrices


def photograph_views(store: Store, rng: np.random.Generator, count: int, side: int) -> tuple[Pixels, list[Objects]]:
    """A quarter are mosaics of four, so that the detector cannot assume one aircraft in the middle."""
    pixels, parts = _single_views(store, rng, count, side)
    half = side // 2
    for index in np.flatnonzero(rng.random(count) < 0.25):
        quarters = []
        for (left, top), view, objects in zip(
            product((0, half), repeat=2), *_single_views(store, rng, 4, half), strict=True
        ):
            pixels[index, top : top + half, left : left + half] = view
            quarters.append(objects._replace(boxes=objects.boxes + np.array([left, top, 0, 0, 0])))
        parts[index] = Objects.joined(quarters)
    return pixels, parts


def _single_views(store: Store, rng: np.random.Generator, count: int, side: int) -> tuple[Pixels, list[Objects]]:
    pictures = rng.integers(len(store.pyramids), size=count)
    # Collections are mostly close-ups, so a share is made distant.
    cover = np.where(rng.random(count) < 0.25, log_uniform(rng, 1.3, 8, count), log_uniform(rng, 0.85, 1.35, count))
    aspect = log_uniform(rng, 0.8, 1.25, count)
    cover = cover[:, None] * np.column_stack([aspect, 1 / aspect])
    shift = rng.uniform(-0.5, 0.5, (count, 2)) * (np.abs(cover - 1) * 0.9 + 0.08)
    whole = store.extents[pictures]
    pixels, matrices = stretched_views(store, rng, pictures, (0.5 + shift) * whole, cover * whole, side)

    parts = []
    for picture, matrix in zip(pictures, matrices, strict=True):
        objects, back = store.objects_in(picture), np.linalg.inv(matrix[:, :2])
        centres = (objects.boxes[:, :2] - matrix[:, 2]) @ back.T
        # An aircraft does not fill its box's corners, so a turned box grows as the ellipse inside it does.
        half = np.sqrt((objects.boxes[:, [3, 2]] / 2) ** 2 @ back.T**2)
        # An upright label is the extent of what shows, so here it is cut at the edge.
        low, high = (centres - half).clip(0, side), (centres + half).clip(0, side)
        shown = (high - low).prod(1) / (4 * half.prod(1))
        boxes = from_corners(upright_corners(np.hstack([low, high])))
        parts.append(objects._replace(boxes=boxes, trust=(shown > 0.4).astype(float)).keep(shown > 0.01))
    return pixels, parts
