"""Collections show an aircraft filling every picture. Empty views and distant aircraft are made from what is there."""

from typing import NamedTuple

import cv2
import numpy as np

from planform.arrays import Floats, Ints, Pixels
from planform.geometry.boxes import from_corners, upright_corners
from planform.imagery.pyramid import resize
from planform.training.crops import Lottery, log_uniform
from planform.training.photographs import stretched_views
from planform.training.store import Objects, Store

_TRIES = 40_000
_SURROUND = 1.3  # A pasted aircraft brings this much of its picture, to fade out in.


class Regions(NamedTuple):
    pictures: Ints
    centres: Floats
    extents: Floats  # Width and height.


def shared_area(centres: Floats, extents: Floats, boxes: Floats) -> Floats:
    """Between each region and each upright box: [R, B]."""
    half, box_half = extents[:, None] / 2, boxes[:, [3, 2]] / 2
    sides = np.minimum(half + box_half - np.abs(centres[:, None] - boxes[:, :2]), 2 * np.minimum(half, box_half))
    return np.asarray(sides.clip(min=0).prod(2))


class Clearings:
    """Regions of the pictures that labels cover little of. Large and busy ones are drawn most, since sky is easy."""

    def __init__(self, store: Store, most_covered: float, seed: int) -> None:
        rng = np.random.default_rng([seed, 3])
        pictures = np.sort(rng.integers(len(store.pyramids), size=_TRIES))
        shares = log_uniform(rng, 0.1, 1, 2 * _TRIES).reshape(-1, 2)
        # Many are pushed against an edge, where the room is.
        places = shares / 2 + rng.uniform(-0.5, 1.5, shares.shape).clip(0, 1) * (1 - shares)
        regions = Regions(pictures, places * store.extents[pictures], shares * store.extents[pictures])
        weights = np.zeros(_TRIES)
        for picture in np.unique(pictures):
            own = np.arange(*pictures.searchsorted([picture, picture + 1]))
            centres, extents = regions.centres[own], regions.extents[own]
            covered = shared_area(centres, extents, store.objects_in(picture).boxes).sum(1) / extents.prod(1)
            for index in own[(covered <= most_covered) & (extents.min(1) > 8)]:
                detail = np.abs(np.diff(_crop(store, regions, index, level=2).astype(float), axis=0)).mean()
                weights[index] = shares[index].prod() ** 0.5 * (min(detail, 12) + 1)
        self.exist = bool(weights.any())
        self._regions, self._lottery = regions, Lottery(weights)

    def draw(self, rng: np.random.Generator, count: int) -> Regions:
        chosen = self._lottery.draw(rng, count)
        return Regions._make(column[chosen] for column in self._regions)


def _crop(store: Store, regions: Regions, index: int, level: int = 0) -> Pixels:
    centre, half = regions.centres[index] / 2**level, regions.extents[index] / 2 ** (level + 1)
    (left, top), (right, bottom) = (centre - half).clip(min=0).astype(int), np.ceil(centre + half).astype(int)
    return store.pyramids[int(regions.pictures[index])].level(level)[top:bottom, left:right]


def _landscape(store: Store, clearings: Clearings, rng: np.random.Generator, side: int) -> Pixels:
    """Up to three bands, each a clear region that is mirrored until it fills its band."""
    pixels, regions = np.empty((side, side, 3), np.uint8), clearings.draw(rng, 3)
    for index, top in enumerate([0, *np.sort(rng.integers(side, size=rng.integers(3)))]):
        crop, zoom = _crop(store, regions, index), log_uniform(rng, 0.6, 2.5, 1)[0] * side
        crop = resize(
            crop, *np.ceil(regions.extents[index] / store.extents[regions.pictures[index]] * zoom).astype(int)
        )
        shift = np.column_stack([np.eye(2), rng.integers(side, size=2)])
        pixels[top:] = cv2.warpAffine(crop, shift, (side, side - top), None, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
    return pixels


def _paste(pixels: Pixels, patch: Pixels, corner: Ints, cut_out: bool, clarity: float) -> None:
    """The patch fades out towards its rim. A cut-out also loses whatever looks like that rim."""
    (left, top), (height, width) = corner, patch.shape[:2]
    down, across = (
        (1 - np.abs(np.linspace(-1, 1, n, dtype=np.float32))) / (1 - 1 / _SURROUND) for n in (height, width)
    )
    opacity = np.outer(down.clip(max=1), across.clip(max=1)) * np.float32(clarity)
    if cut_out:
        small, rim = resize(patch, 16, 16), np.pad(np.zeros((14, 14), np.uint8), 1, constant_values=1)
        behind = resize(cv2.inpaint(small, 1 - rim, 2, cv2.INPAINT_NS), width, height)
        opacity *= (cv2.blur(cv2.absdiff(patch, behind), (3, 3)).max(2).astype(np.float32) / 12 - 0.6).clip(0, 1)
    place = pixels[top : top + height, left : left + width]
    place[:] = cv2.blendLinear(patch, place, opacity, 1 - opacity)


def _patch(store: Store, rng: np.random.Generator, source: Regions, width: int, height: int) -> Pixels:
    [patch], _ = stretched_views(store, rng, *source, max(width, height), turned=False)
    return resize(patch, width, height)


def made_scene(store: Store, clearings: Clearings, rng: np.random.Generator, side: int) -> tuple[Pixels, Objects]:
    """A landscape with aircraft pasted in, and scraps of scenery pasted alike so that a seam is no clue."""
    if rng.random() < 0.25:  # As a closer look at a false alarm sees it.
        return stretched_views(store, rng, *clearings.draw(rng, 1), side)[0][0], Objects()
    pixels, boxes, chosen = _landscape(store, clearings, rng, side), np.zeros((0, 5)), np.zeros(0, int)
    decoys, aircraft = rng.integers(4), rng.integers(7)
    typical, formation = log_uniform(rng, 0.04, 0.45, 1)[0] * side, rng.random() < 0.4
    candidates = np.flatnonzero(store.objects.class_ids >= 0)
    labels = rng.choice(candidates, 1 if formation else aircraft + 1)
    for turn in range(decoys + aircraft):
        label = labels[(turn - decoys) % len(labels)]
        one = store.objects.keep([label])
        source = Regions(one.pictures, one.boxes[:, :2], one.boxes[:, [3, 2]] * _SURROUND)
        shape = source.extents[0] * [1, log_uniform(rng, 0.4, 1.3, 1)[0]]
        size = min(typical * log_uniform(rng, 0.7, 1.4, 1)[0] * _SURROUND, side)
        extent = (shape / shape.max() * size).clip(min=8).astype(int)
        corner = rng.integers(side - extent + 1)
        centre, inner = corner + extent / 2, extent / _SURROUND
        hidden = shared_area(centre[None], inner[None], boxes)[0] / np.minimum(boxes[:, 2:4].prod(1), inner.prod())
        # A neighbour that came along would be an aircraft without a label.
        alone = (shared_area(source.centres, source.extents, store.objects_in(one.pictures[0]).boxes) > 0).sum() == 1
        if turn >= decoys and (not alone or (hidden > 0.3).any()):
            continue
        patch = _patch(store, rng, clearings.draw(rng, 1) if turn < decoys else source, *extent)
        _paste(pixels, patch, corner, rng.random() < 0.75, min(rng.uniform(0.5, 1.8), 1))
        if turn >= decoys:
            box = from_corners(upright_corners(np.hstack([centre - inner / 2, centre + inner / 2])[None]))
            boxes, chosen = np.vstack([boxes, box]), np.append(chosen, label)
    return pixels, store.objects.keep(chosen)._replace(boxes=boxes)
