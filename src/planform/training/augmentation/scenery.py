"""Collections show an aircraft filling every picture. Empty views and distant aircraft are made from what is there."""

import cv2
import numpy as np

from planform.arrays import Floats, Ints, Pixels
from planform.geometry.boxes import from_corners, upright_corners
from planform.imagery.pyramid import resize
from planform.training.augmentation.photographs import Regions, stretched_views
from planform.training.augmentation.sampling import WeightedSampler, log_uniform
from planform.training.store import Objects, Store

_TRIES = 40_000
_SMALLEST_PATCH = 8  # Pixels.
_BUSIEST = 12  # Grey levels from row to row, beyond which a region is drawn no more often.

_EMPTY_VIEWS = 0.25  # The share of made scenes that are as a closer look at a false alarm sees it.
_MOST_BANDS = 3
_BAND_ZOOMS = (0.6, 2.5)
_MOST_DECOYS = 3
_MOST_AIRCRAFT = 6
_AIRCRAFT_SIZES = (0.04, 0.45)  # In sides of the scene.
_FORMATIONS = 0.4  # The share of scenes whose aircraft are all alike.
_SURROUND = 1.3  # A pasted aircraft brings this much of its picture, to fade out in.
_CUT_OUT = 0.75
_MOST_HIDDEN = 0.3
_RIM_SIDE = 16


def shared_area(centres: Floats, extents: Floats, boxes: Floats) -> Floats:
    """Between each region and each upright box: [R, B]."""
    half = extents[:, None] / 2
    box_half = boxes[:, [3, 2]] / 2
    overlap = half + box_half - np.abs(centres[:, None] - boxes[:, :2])
    return np.asarray(np.minimum(overlap, 2 * np.minimum(half, box_half)).clip(min=0).prod(2))


class BackgroundSampler:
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
            extents = regions.extents[own]
            covered = shared_area(regions.centres[own], extents, store.objects_in(picture).boxes).sum(1)
            clear = (covered / extents.prod(1) <= most_covered) & (extents.min(1) > _SMALLEST_PATCH)
            for index in own[clear]:
                detail = np.abs(np.diff(_crop(store, regions, index, level=2).astype(float), axis=0)).mean()
                weights[index] = shares[index].prod() ** 0.5 * (min(detail, _BUSIEST) + 1)

        self.has_any = bool(weights.any())
        self._regions = regions
        self._sampler = WeightedSampler(weights)

    def draw(self, rng: np.random.Generator, count: int) -> Regions:
        """So many regions."""
        chosen = self._sampler.draw(rng, count)
        return Regions._make(column[chosen] for column in self._regions)


def _crop(store: Store, regions: Regions, index: int, level: int = 0) -> Pixels:
    centre = regions.centres[index] / 2**level
    half = regions.extents[index] / 2 ** (level + 1)
    left, top = (centre - half).clip(min=0).astype(int)
    right, bottom = np.ceil(centre + half).astype(int)
    return store.pyramids[int(regions.pictures[index])].level(level)[top:bottom, left:right]


def _landscape(store: Store, background: BackgroundSampler, rng: np.random.Generator, side: int) -> Pixels:
    """Bands, each a clear region that is mirrored until it fills its band."""
    pixels = np.empty((side, side, 3), np.uint8)
    regions = background.draw(rng, _MOST_BANDS)
    tops = [0, *np.sort(rng.integers(side, size=rng.integers(_MOST_BANDS)))]
    for index, top in enumerate(tops):
        [zoom] = log_uniform(rng, *_BAND_ZOOMS, 1)
        share = regions.extents[index] / store.extents[regions.pictures[index]]
        crop = resize(_crop(store, regions, index), *np.ceil(share * zoom * side).astype(int))
        shift = np.column_stack([np.eye(2), rng.integers(side, size=2)])
        pixels[top:] = cv2.warpAffine(crop, shift, (side, side - top), None, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
    return pixels


def _fade(count: int) -> Floats:
    """1 along the middle of a patch, falling to 0 across its surround."""
    from_edge = 1 - np.abs(np.linspace(-1, 1, count, dtype=np.float32))
    return np.asarray(from_edge / (1 - 1 / _SURROUND)).clip(max=1)


def _unlike_rim(patch: Pixels) -> Floats:
    """From 0 to 1: how much each pixel differs from the rim's colours carried inward."""
    inside = np.pad(np.ones((_RIM_SIDE - 2, _RIM_SIDE - 2), np.uint8), 1)
    behind = cv2.inpaint(resize(patch, _RIM_SIDE, _RIM_SIDE), inside, 2, cv2.INPAINT_NS)
    difference = cv2.absdiff(patch, resize(behind, patch.shape[1], patch.shape[0]))
    return np.asarray((cv2.blur(difference, (3, 3)).max(2).astype(np.float32) / 12 - 0.6).clip(0, 1))


def _paste(pixels: Pixels, store: Store, source: Regions, corner: Ints, extent: Ints, rng: np.random.Generator) -> None:
    """The patch fades out towards its rim. Most also lose whatever looks like that rim."""
    left, top = corner
    width, height = extent
    [square], _ = stretched_views(store, rng, source, max(width, height), turned=False)
    patch = resize(square, width, height)
    opacity = np.outer(_fade(height), _fade(width))
    if rng.random() < _CUT_OUT:
        opacity *= _unlike_rim(patch)
    opacity *= np.float32(min(rng.uniform(0.5, 1.8), 1))  # Haze.
    place = pixels[top : top + height, left : left + width]
    place[:] = cv2.blendLinear(patch, place, opacity, 1 - opacity)


def made_scene(
    store: Store, background: BackgroundSampler, rng: np.random.Generator, side: int
) -> tuple[Pixels, Objects]:
    """A landscape with aircraft pasted in, and scraps of scenery pasted alike so that a seam is no clue."""
    if rng.random() < _EMPTY_VIEWS:
        [pixels], _ = stretched_views(store, rng, background.draw(rng, 1), side)
        return pixels, Objects()

    pixels = _landscape(store, background, rng, side)
    decoys = rng.integers(_MOST_DECOYS + 1)
    aircraft = rng.integers(_MOST_AIRCRAFT + 1)
    [typical_size] = log_uniform(rng, *_AIRCRAFT_SIZES, 1) * side
    labels = rng.choice(np.flatnonzero(store.objects.wanted), 1 if rng.random() < _FORMATIONS else aircraft + 1)

    boxes = np.zeros((0, 5))
    pasted = []
    for turn in range(-decoys, aircraft):
        label = labels[turn % len(labels)]
        one = store.objects.keep([label])
        source = Regions(one.pictures, one.boxes[:, :2], one.boxes[:, [3, 2]] * _SURROUND)
        shape = source.extents[0] * [1, *log_uniform(rng, 0.4, 1.3, 1)]
        size = min(typical_size * log_uniform(rng, 0.7, 1.4, 1)[0] * _SURROUND, side)
        extent = (shape / shape.max() * size).clip(min=_SMALLEST_PATCH).astype(int)
        corner = rng.integers(side - extent + 1)
        if turn < 0:
            _paste(pixels, store, background.draw(rng, 1), corner, extent, rng)
            continue

        centre = corner + extent / 2
        inner = extent / _SURROUND
        hidden = shared_area(centre[None], inner[None], boxes)[0] / np.minimum(boxes[:, 2:4].prod(1), inner.prod())
        # A neighbour that came along would be an aircraft without a label.
        in_patch = shared_area(source.centres, source.extents, store.objects_in(one.pictures[0]).boxes) > 0
        if in_patch.sum() == 1 and (hidden <= _MOST_HIDDEN).all():
            _paste(pixels, store, source, corner, extent, rng)
            bounds = np.hstack([centre - inner / 2, centre + inner / 2])
            boxes = np.vstack([boxes, from_corners(upright_corners(bounds[None]))])
            pasted.append(label)
    return pixels, store.objects.keep(np.array(pasted, int))._replace(boxes=boxes)
