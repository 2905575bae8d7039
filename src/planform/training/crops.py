"""Random views of overhead imagery: any turn, either hand, and aircraft brought to a range of sizes."""

from typing import NamedTuple

import numpy as np
import simplejpeg

from planform.arrays import Floats, Ints, Pixels
from planform.drawing.apron import draw_apron, scatter_aircraft
from planform.drawing.overlays import add_overlays
from planform.geometry.boxes import Knows, from_corners, sizes, to_corners
from planform.imagery.pyramid import view_matrices
from planform.training.store import Objects, Store

_MADE_SIDE, _MOST_COPIES = 512, 4000


class Crops(NamedTuple):
    pixels: Pixels  # [N, S, S, 3]
    objects: Objects  # In the crops' pixels; `pictures` counts crops.
    pictures: Ints  # [N] where each crop came from
    matrices: Floats  # [N, 2, 3] from crop to picture


def log_uniform(rng: np.random.Generator, low: float, high: float, count: int) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


class Lottery:
    """Draws indices in proportion to weights, in time that does not grow with their number."""

    def __init__(self, weights: Floats) -> None:
        self._totals = np.cumsum(weights, dtype=float)

    def draw(self, rng: np.random.Generator, count: int) -> Ints:
        return self._totals.searchsorted(rng.uniform(0, self._totals[-1], count), "right")


def target_weights(objects: Objects) -> Floats:
    """A yard of two hundred alike must not drown out the pictures with one."""
    return np.asarray((objects.class_ids >= 0) / np.bincount(objects.pictures)[objects.pictures] ** 0.3)


def objects_in_views(store: Store, pictures: Ints, matrices: Floats, side: int) -> Objects:
    """The objects that reach into each view, in its pixels."""
    starts, ends = (store.objects.pictures.searchsorted(pictures + offset) for offset in (0, 1))
    views = np.repeat(np.arange(len(pictures)), ends - starts)
    objects = store.objects.keep(np.arange(len(views)) + (ends - np.cumsum(ends - starts))[views])
    back = np.linalg.inv(matrices[:, :, :2])[views]
    boxes = from_corners((to_corners(objects.boxes) - matrices[views, None, :, 2]) @ back.swapaxes(1, 2))
    near = (np.abs(boxes[:, :2] - side / 2) < side / 2 + sizes(boxes)[:, None] / 2).all(1)
    return objects._replace(boxes=boxes, pictures=views).keep(near)


class Cropper:
    def __init__(self, store: Store, side: int, size_range: tuple[float, float], background: float) -> None:
        self._store, self._side, self._size_range, self._background = store, side, size_range, background
        self._targets, self._places = Lottery(target_weights(store.objects)), Lottery(store.extents.prod(1))
        # An upright label stays true only under quarter turns.
        taught_upright = (store.objects.trust > 0) & (store.objects.knows == Knows.UPRIGHT)
        self._quarters_only = np.isin(np.arange(len(store.extents)), store.objects.pictures[taught_upright])

    def __call__(self, rng: np.random.Generator, count: int) -> Crops:
        store, side = self._store, self._side
        targets = store.objects.keep(self._targets.draw(rng, count))
        size = sizes(targets.boxes)
        near_native = (size * log_uniform(rng, 0.6, 1.6, count)).clip(*self._size_range)
        wanted = np.where(rng.random(count) < 0.4, near_native, log_uniform(rng, *self._size_range, count))
        zoom = (wanted / size).clip(max=3.5)
        centres = targets.boxes[:, :2] + rng.uniform(-0.38, 0.38, (count, 2)) * side / zoom[:, None]

        empty = rng.random(count) < self._background
        pictures = np.where(empty, self._places.draw(rng, count), targets.pictures)
        zoom = np.where(empty, log_uniform(rng, 0.4, 2, count), zoom)
        centres = np.where(empty[:, None], rng.uniform(0.1, 0.9, (count, 2)) * store.extents[pictures], centres)
        square = self._quarters_only[pictures] | (rng.random(count) < 0.2)
        turn = np.where(square, rng.integers(4, size=count) * 90, rng.uniform(0, 360, count))
        matrices = view_matrices(np.column_stack([centres, side / zoom, turn]), side, rng.random(count) < 0.5)

        pixels = np.empty((count, side, side, 3), np.uint8)
        for picture, matrix, out in zip(pictures, matrices, pixels, strict=True):
            store.pyramids[picture].cut(matrix, out)
        return Crops(pixels, objects_in_views(store, pictures, matrices, side), pictures, matrices)


def compressed(pixels: Pixels, quality: int) -> Pixels:
    return np.asarray(simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(pixels, quality, colorsubsampling="420")))


def add_copies(store: Store, per_picture: float, seed: int) -> None:
    """Crops with map overlays and JPEG damage. They are stored, so that their false alarms can be mined."""
    cropper = Cropper(store, _MADE_SIDE, (20, 140), background=0.4)

    def make(index: int) -> tuple[Pixels, Objects]:
        rng = np.random.default_rng([seed, 1, index])
        [pixels], objects, _, _ = cropper(rng, 1)
        if rng.random() < 0.6:
            pixels = add_overlays(pixels, objects.boxes, rng)
        cut = (np.abs(to_corners(objects.boxes * [1, 1, 0.7, 0.7, 1]) - _MADE_SIDE / 2) > _MADE_SIDE / 2).any((1, 2))
        class_ids = np.where(cut | (sizes(objects.boxes) < 13), -1, objects.class_ids)
        return compressed(pixels, int(rng.integers(20, 95))), objects._replace(class_ids=class_ids)

    store.add_made(min(round(per_picture * len(store.pyramids)), _MOST_COPIES), _MADE_SIDE, make)


def add_drawn(store: Store, count: int, seed: int) -> None:
    def make(index: int) -> tuple[Pixels, Objects]:
        # Seeds far from those of the example and the tests.
        own_seed = 1_000_000 * (seed + 1) + index
        boxes = scatter_aircraft(_MADE_SIDE, _MADE_SIDE, 5, own_seed)
        objects = Objects(boxes, np.zeros(len(boxes), int), np.full(len(boxes), Knows.NOSE), np.ones(len(boxes)))
        return draw_apron(_MADE_SIDE, _MADE_SIDE, boxes, own_seed), objects

    store.add_made(count, _MADE_SIDE, make)
