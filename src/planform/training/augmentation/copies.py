"""Pictures that are added to the store, so that their false alarms can be mined: damaged copies, and drawn aprons."""

import numpy as np
import simplejpeg

from planform.aircraft.kinds import PLANE
from planform.arrays import Pixels
from planform.drawing.apron import draw_apron, scatter_aircraft
from planform.drawing.overlays import add_overlays
from planform.geometry.boxes import sizes, to_corners
from planform.training.augmentation.crops import Cropper
from planform.training.store import DIFFICULT, Maker, Objects, Store

_SIDE = 512
_MOST_COPIES = 4000
_COPY_SIZES = (20, 140)
_WITH_OVERLAYS = 0.6
_JPEG_QUALITIES = (20, 95)
_SMALLEST_TARGET = 13
_CORE = 0.7  # Of a box's sides. An aircraft that is cut further in than this is difficult.
_AIRCRAFT_AN_APRON = 5
_APRON_SEEDS = 1_000_000  # Far from those of the example and the tests.


def compressed(pixels: Pixels, quality: int) -> Pixels:
    """As a JPEG of this quality would show them."""
    return np.asarray(simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(pixels, quality, colorsubsampling="420")))


def with_scraps_difficult(objects: Objects, side: int) -> Objects:
    """In a picture of their own, objects that are tiny or much cut by its edge are no targets."""
    cores = to_corners(objects.boxes * [1, 1, _CORE, _CORE, 1])
    cut = ((cores < 0) | (cores > side)).any((1, 2))
    scraps = cut | (sizes(objects.boxes) < _SMALLEST_TARGET)
    return objects._replace(class_ids=np.where(scraps, DIFFICULT, objects.class_ids))


def damaged_copies(store: Store, per_picture: float, seed: int) -> Maker:
    """Crops with map overlays and JPEG damage."""
    cropper = Cropper(store, _SIDE, _COPY_SIZES, background=0.4)

    def make(index: int) -> tuple[Pixels, Objects]:
        rng = np.random.default_rng([seed, 1, index])
        [pixels], objects, _, _ = cropper(rng, 1)
        if rng.random() < _WITH_OVERLAYS:
            pixels = add_overlays(pixels, objects.boxes, rng)
        return compressed(pixels, int(rng.integers(*_JPEG_QUALITIES))), with_scraps_difficult(objects, _SIDE)

    return Maker(min(round(per_picture * len(store.pyramids)), _MOST_COPIES), _SIDE, make)


def drawn_aprons(count: int, seed: int) -> Maker:
    """Wholly drawn pictures, like the example."""

    def make(index: int) -> tuple[Pixels, Objects]:
        own_seed = _APRON_SEEDS * (seed + 1) + index
        boxes = scatter_aircraft(_SIDE, _SIDE, _AIRCRAFT_AN_APRON, own_seed)
        objects = Objects.aircraft(boxes, [PLANE] * len(boxes), np.ones(len(boxes)))
        return draw_apron(_SIDE, _SIDE, boxes, own_seed), objects

    return Maker(count, _SIDE, make)
