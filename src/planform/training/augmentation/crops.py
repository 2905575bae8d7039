"""Random views of overhead imagery: any turn, either hand, and aircraft brought to a range of sizes."""

from typing import NamedTuple

import cv2
import numpy as np

from planform.arrays import Floats, Ints, Pixels
from planform.geometry.boxes import Knows, from_corners, sizes, to_corners
from planform.imagery.pyramid import cut_each, resize, view_matrices
from planform.training.augmentation.clutter import add_clutter
from planform.training.augmentation.sampling import WeightedSampler, chance, log_uniform
from planform.training.store import DIFFICULT, Objects, Store

FEWEST_PIXELS = 7.5  # An aircraft that coarse imagery showed smaller than this is neither a target nor background.

_NEAR_NATIVE = 0.4  # The share of crops that keep nearly their picture's scale,
_NATIVE_ZOOMS = (0.6, 1.6)  # within these factors.
_MOST_ZOOM = 3.5
_BACKGROUND_ZOOMS = (0.4, 2)
_OFF_CENTRE = 0.38  # How far a crop's target may be from its middle, in sides.
_SQUARE = 0.2  # The share of crops that are turned by right angles only.
_ENLARGEMENTS = (1.4, 3.2)

# How fast an object's weight falls with the number like it in its picture. Stored helicopters stand in long rows,
# with no rotors, and the few that have rotors must not be lost among them.
_CROWDING = 0.3
_HELICOPTER_CROWDING = 0.8
_HELICOPTER_WEIGHT = 2


class Hardship(NamedTuple):
    """How much harder than the pictures the views are made."""

    coarse: float = 0  # The share that look like enlarged coarse imagery.
    clutter: float = 0  # The share in which an aircraft is crowded or shaded.


NO_HARDSHIP = Hardship()


class Crops(NamedTuple):
    """A batch of views."""

    pixels: Pixels  # [N, S, S, 3]
    objects: Objects  # In the crops' pixels; `pictures` counts crops.
    pictures: Ints  # [N] where each crop came from
    matrices: Floats  # [N, 2, 3] from crop to picture


def target_weights(store: Store) -> Floats:
    """How often to draw each object. A yard of two hundred alike must not drown out the pictures with one."""
    objects = store.objects
    groups = 2 * objects.pictures + objects.are_helicopters
    alike = np.bincount(groups)[groups]
    weights = np.where(objects.are_helicopters, _HELICOPTER_WEIGHT / alike**_HELICOPTER_CROWDING, 1 / alike**_CROWDING)
    return np.asarray(weights * objects.wanted * store.weights[objects.pictures])


def ground_weights(store: Store) -> Floats:
    """How often to draw each picture for a view of anywhere in it."""
    return np.asarray(store.extents.prod(1) * store.weights)


def objects_in_views(store: Store, pictures: Ints, matrices: Floats, side: int) -> Objects:
    """The objects that reach into each view, in its pixels."""
    starts = store.objects.pictures.searchsorted(pictures)
    ends = store.objects.pictures.searchsorted(pictures + 1)
    counts = ends - starts
    views = np.repeat(np.arange(len(pictures)), counts)
    objects = store.objects.keep(np.arange(len(views)) + (ends - np.cumsum(counts))[views])

    into_view = np.linalg.inv(matrices[:, :, :2])[views]
    boxes = from_corners((to_corners(objects.boxes) - matrices[views, None, :, 2]) @ into_view.swapaxes(1, 2))
    near = (np.abs(boxes[:, :2] - side / 2) < side / 2 + sizes(boxes)[:, None] / 2).all(1)
    return objects._replace(boxes=boxes, pictures=views).keep(near)


def coarsen(pixels: Pixels, factor: float, rng: np.random.Generator) -> None:
    """Make a square look like imagery with pixels so many times as wide that has been enlarged again."""
    side = len(pixels)
    reduced = max(round(side / factor), 4)
    small = cv2.GaussianBlur(resize(pixels, reduced, reduced), (3, 3), rng.uniform(0.2, 0.7))
    pixels[:] = cv2.resize(small, (side, side), interpolation=cv2.INTER_CUBIC)


class Cropper:
    """Cuts crops round the labels and, for a share of `background`, anywhere."""

    def __init__(
        self,
        store: Store,
        side: int,
        size_range: tuple[float, float],
        background: float,
        hardship: Hardship = NO_HARDSHIP,
    ) -> None:
        self._store = store
        self._side = side
        self._size_range = size_range
        self._background = background
        self._hardship = hardship
        self._targets = WeightedSampler(target_weights(store))
        self._grounds = WeightedSampler(ground_weights(store))
        # An upright label stays true only under quarter turns.
        taught_upright = (store.objects.trust > 0) & (store.objects.knows == Knows.UPRIGHT)
        self._quarters_only = np.isin(np.arange(len(store.extents)), store.objects.pictures[taught_upright])

    def __call__(self, rng: np.random.Generator, count: int) -> Crops:
        """So many crops."""
        pictures, centres, zooms = self._places(rng, count)
        square = self._quarters_only[pictures] | chance(rng, _SQUARE, count)
        turns = np.where(square, rng.integers(4, size=count) * 90, rng.uniform(0, 360, count))
        frames = np.column_stack([centres, self._side / zooms, turns])
        matrices = view_matrices(frames, self._side, mirror=chance(rng, 0.5, count))
        pixels = cut_each([self._store.pyramids[picture] for picture in pictures], matrices, self._side)
        objects = objects_in_views(self._store, pictures, matrices, self._side)

        if self._hardship.clutter:
            self._clutter(pixels, objects, rng)
        if self._hardship.coarse:
            factors = np.where(chance(rng, self._hardship.coarse, count), log_uniform(rng, *_ENLARGEMENTS, count), 1)
            for index in np.flatnonzero(factors > 1):
                coarsen(pixels[index], factors[index], rng)
            objects.class_ids[sizes(objects.boxes) / factors[objects.pictures] < FEWEST_PIXELS] = DIFFICULT
        return Crops(pixels, objects, pictures, matrices)

    def _clutter(self, pixels: Pixels, objects: Objects, rng: np.random.Generator) -> None:
        """Round one or two aircraft of a crop, or round nothing in one that has none, so that it is no clue."""
        for index in np.flatnonzero(chance(rng, self._hardship.clutter, len(pixels))):
            boxes = rng.permutation(objects.boxes[objects.pictures == index])[:2]
            for box in boxes:
                add_clutter(pixels[index], box[:2], float(sizes(box)), rng)
            if not len(boxes):
                add_clutter(
                    pixels[index], rng.uniform(0, self._side, 2), log_uniform(rng, *self._size_range, 1)[0], rng
                )

    def _places(self, rng: np.random.Generator, count: int) -> tuple[Ints, Floats, Floats]:
        """Each crop's picture, centre and zoom."""
        targets = self._store.objects.keep(self._targets.draw(rng, count))
        size = sizes(targets.boxes)
        near_native = (size * log_uniform(rng, *_NATIVE_ZOOMS, count)).clip(*self._size_range)
        shown = np.where(chance(rng, _NEAR_NATIVE, count), near_native, log_uniform(rng, *self._size_range, count))
        zooms = (shown / size).clip(max=_MOST_ZOOM)
        shifts = rng.uniform(-_OFF_CENTRE, _OFF_CENTRE, (count, 2)) * self._side / zooms[:, None]

        anywhere = chance(rng, self._background, count)
        pictures = np.where(anywhere, self._grounds.draw(rng, count), targets.pictures)
        zooms = np.where(anywhere, log_uniform(rng, *_BACKGROUND_ZOOMS, count), zooms)
        random_centres = rng.uniform(0.1, 0.9, (count, 2)) * self._store.extents[pictures]
        return pictures, np.where(anywhere[:, None], random_centres, targets.boxes[:, :2] + shifts), zooms
