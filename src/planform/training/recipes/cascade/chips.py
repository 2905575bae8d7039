"""What the inspector is shown, and what it should answer."""

import cv2
import numpy as np

from planform.arrays import Flags, Floats, Ints, Pixels
from planform.finders.cascade import CHIP, CHIP_CONTEXT, chip_matrices
from planform.geometry import codes
from planform.geometry.boxes import Knows
from planform.imagery.pyramid import cut_each
from planform.models.cascade import ChipBatch
from planform.training.augmentation.clutter import add_clutter
from planform.training.augmentation.crops import FEWEST_PIXELS, NO_HARDSHIP, Hardship, coarsen
from planform.training.augmentation.sampling import WeightedSampler, chance, log_uniform
from planform.training.recipes.cascade.completion import known_parts
from planform.training.recipes.cascade.mining import Places
from planform.training.store import Objects, Store

_AIRCRAFT_SHARE = 0.6
_BACKGROUND = -1  # Its class.

# Stretched aircraft are of no known type, so they must be measured and not remembered.
_STRETCHED = 0.7
_STRETCH = 0.07

# How badly a chip is aimed. These are standard deviations at a spread of 1, and spreads run from the small errors of
# a second look to the large ones of a poor candidate.
_SPREADS = (0.15, 1.2)
_SHIFT = 0.07
_MOST_SHIFT = 0.2
_ZOOM = 0.15
_TURN = 12
_ANY_WAY = 0.15  # The share of chips at a random heading.
_BACKWARDS = 0.06

_HALVINGS = (0.75, 0.18, 0.07)  # How often a chip is cut at full, half and quarter resolution,
_LEAST_AFTER_HALVING = 15  # if so many pixels are left.
_MOST_COARSE_PIXELS = 24

_CUT_OFF = 0.1
_MOSTLY_LEFT = 0.6  # The share of cut aircraft that are still targets.
_CUT_DEPTHS = {True: (0.18, 0.6), False: (-0.15, 0.1)}  # From the centre, in sizes.

# Precision comes from the later looks, so sharp and well-aimed chips count most.
_CODE_WEIGHTS = [1, 1, 3, 3, 0.3, 0.3, 0.3, 0.3, 0.25, 0.25]
_ANY_WAY_WEIGHT = 0.4
_BEST_AIMED_WEIGHT = 1.6
_SHARP_WEIGHT = 1.3
_BLURRED_WEIGHT = 0.5
_HELICOPTER_WEIGHT = 0.4  # Its box depends on where the blades have stopped.


def _scaling_about_axes(frames: Floats, factors: Floats) -> Floats:
    """[N, 2, 3] maps that scale along and across each frame by its two factors, and leave its centre in place."""
    sin, cos = np.sin(np.radians(frames[:, 3])), np.cos(np.radians(frames[:, 3]))
    axes = np.stack([sin, cos, -cos, sin], -1).reshape(-1, 2, 2)  # Columns: ahead, and to the right.
    linear = axes * factors[:, None] @ axes.swapaxes(1, 2)
    centres = frames[:, :2, None]
    return np.concatenate([linear, centres - linear @ centres], 2)


def _misaim(frames: Floats, objects: Objects, spreads: Floats, any_way: Flags, rng: np.random.Generator) -> None:
    count = len(frames)
    shifts = (rng.normal(0, _SHIFT, (count, 2)) * spreads[:, None]).clip(-_MOST_SHIFT, _MOST_SHIFT)
    frames[:, :2] += shifts * frames[:, 2:3]
    frames[:, 2] *= np.exp(rng.normal(0, _ZOOM, count) * spreads)
    frames[:, 3] += np.where(any_way, rng.uniform(0, 360, count), rng.normal(0, _TURN, count) * spreads)
    frames[:, 3] += 180 * chance(rng, np.where(objects.knows == Knows.NOSE, _BACKWARDS, 0.5), count)
    upright = (objects.trust > 0) & (objects.knows == Knows.UPRIGHT)
    frames[upright, 3] = np.round(frames[upright, 3] / 90) * 90


def random_halvings(sizes: Floats, rng: np.random.Generator) -> Ints:
    """For aircraft of these sizes, how many levels coarser than need be to cut each chip from."""
    most = np.log2((sizes / _LEAST_AFTER_HALVING).clip(min=1)).astype(int)
    return np.asarray(np.minimum(rng.choice(len(_HALVINGS), len(sizes), p=_HALVINGS), most))


def harden_chips(chips: Pixels, context: float, hardship: Hardship, rng: np.random.Generator) -> Flags:
    """Crowd some, and leave others only a few pixels to the aircraft. Says which were changed."""
    crowded = chance(rng, hardship.clutter, len(chips))
    for index in np.flatnonzero(crowded):
        add_clutter(chips[index], np.full(2, CHIP / 2), CHIP / context, rng)
    chosen = chance(rng, hardship.coarse, len(chips))
    pixels_across = log_uniform(rng, FEWEST_PIXELS, _MOST_COARSE_PIXELS, len(chips)) * context
    for index in np.flatnonzero(chosen):
        coarsen(chips[index], CHIP / pixels_across[index], rng)
    return chosen | crowded


def _cut_off(chip: Pixels, offset: Floats, rng: np.random.Generator) -> bool:
    """Black out all beyond a line, as a picture's edge does. Says whether two thirds of the aircraft are left."""
    mostly_left = bool(rng.random() < _MOSTLY_LEFT)
    outward = np.exp(2j * np.pi * rng.random())
    from_middle = complex(*offset) / codes.OFFSET_GAIN + rng.uniform(*_CUT_DEPTHS[mostly_left]) * outward
    edge = CHIP / 2 * (1 + 1j) + from_middle * CHIP / CHIP_CONTEXT
    beyond = edge + outward * CHIP * np.array([1j, 2 + 1j, 2 - 1j, -1j])
    cv2.fillConvexPoly(chip, np.column_stack([beyond.real, beyond.imag]).astype(np.int32), (0, 0, 0))
    return mostly_left


class ChipSampler:
    """Chips of labels and of background places, each drawn by its weight."""

    def __init__(
        self,
        store: Store,
        label_weights: Floats,
        background: Places,
        background_weights: Floats,
        hardship: Hardship = NO_HARDSHIP,
    ) -> None:
        self._store = store
        self._background = background
        self._labels = WeightedSampler(label_weights)
        self._places = WeightedSampler(background_weights)
        self._hardship = hardship

    def __call__(self, rng: np.random.Generator, count: int) -> ChipBatch:
        """So many chips, with their targets."""
        objects = self._store.objects.keep(self._labels.draw(rng, count))
        places = self._background.keep(self._places.draw(rng, count))
        present = chance(rng, _AIRCRAFT_SHARE, count)
        pictures = np.where(present, objects.pictures, places.pictures)

        stretch = np.exp(np.outer(rng.normal(0, _STRETCH, count) * chance(rng, _STRETCHED, count), [1, -1]))
        objects.boxes[:, 2:4] *= stretch
        frames = np.where(present[:, None], codes.frames_of(objects.boxes), places.frames)
        unstretch = _scaling_about_axes(frames, 1 / stretch)

        spreads = log_uniform(rng, *_SPREADS, count)
        any_way = chance(rng, _ANY_WAY, count) | (present & (objects.trust == 0))
        _misaim(frames, objects, spreads, any_way, rng)
        mirror = chance(rng, 0.5, count)
        matrices = unstretch[:, :, :2] @ chip_matrices(frames, mirror)
        matrices[:, :, 2] += unstretch[:, :, 2]

        halvings = random_halvings(frames[:, 2], rng)
        chips = cut_each([self._store.pyramids[picture] for picture in pictures], matrices, CHIP, halvings)
        blurred = harden_chips(chips, CHIP_CONTEXT, self._hardship, rng) | (halvings > 0)

        targets = codes.encode(objects.boxes, frames) * present[:, None]
        targets = np.where(mirror[:, None], codes.mirrored(targets), targets)
        for index in np.flatnonzero(chance(rng, _CUT_OFF, count)):
            present[index] &= _cut_off(chips[index], targets[index, :2], rng)

        care = present * np.where(any_way, _ANY_WAY_WEIGHT, _BEST_AIMED_WEIGHT - spreads)
        care *= np.where(blurred, _BLURRED_WEIGHT, _SHARP_WEIGHT)
        care *= np.where(objects.are_helicopters, _HELICOPTER_WEIGHT, 1)
        weights = known_parts(objects) * care[:, None] * _CODE_WEIGHTS
        class_ids = np.where(present, objects.class_ids, _BACKGROUND)
        return ChipBatch._make([chips, class_ids, np.float32(targets), np.float32(weights)])
