"""What the scout and the inspector are shown, and what they should answer."""

from typing import Any

import cv2
import numpy as np

from planform.arrays import Floats, Pixels
from planform.detection.cascade import CELL_SIZE, CHIP, CHIP_CONTEXT, STRIDE, cell_frames, chip_matrices, cut_chips
from planform.geometry import codes
from planform.geometry.boxes import Knows, sizes
from planform.models.cascade import ChipBatch, ScoutBatch
from planform.training.crops import Crops, Lottery, log_uniform
from planform.training.store import Objects, Store

SCOUT_SIZES = (13, 220)
_LEAST_SIGMA = 4.5
_STRETCH = 0.07


def _floats(values: Any) -> Any:
    return np.asarray(values, np.float32)


def _known_parts(objects: Objects) -> Floats:
    """[N, 10]: how far each number of the code can be learnt from a label."""
    known = np.repeat(objects.trust[:, None], codes.CODE_SIZE, 1)
    known[:, 4:6] *= objects.knows[:, None] == Knows.NOSE
    return known


def scout_batch(crops: Crops) -> ScoutBatch:
    objects, count, side = crops.objects, len(crops.pixels), crops.pixels.shape[1]
    boxes, size = objects.boxes, sizes(objects.boxes)
    inside = (np.abs(boxes[:, :2] - side / 2) < side / 2).all(1)
    wanted = (objects.class_ids >= 0) & inside & (size > SCOUT_SIZES[0] * 0.8) & (size < SCOUT_SIZES[1] * 1.3)
    sigma = np.maximum(0.14 * np.sqrt(boxes[:, 2] * boxes[:, 3]), _LEAST_SIGMA)
    sigma = np.where(wanted, sigma, np.maximum(0.2 * size, _LEAST_SIGMA))
    distance = ((np.arange(side // STRIDE) + 0.5) * STRIDE - boxes[:, :2, None]) ** 2  # [G, 2, cells]
    distance -= distance.min(2, keepdims=True) * inside[:, None, None]  # The nearest cell gets exactly 1.
    across, down = _floats(np.exp(-distance / (2 * sigma[:, None, None] ** 2))).swapaxes(0, 1)

    heat = np.zeros((count, side // STRIDE, side // STRIDE), np.float32)
    owners, ignored = np.zeros(heat.shape, int), np.zeros(heat.shape, bool)
    starts = objects.pictures.searchsorted(np.arange(count + 1))
    for crop in np.unique(objects.pictures):
        own = slice(starts[crop], starts[crop + 1])
        bells = down[own, :, None] * across[own, None, :]
        ignored[crop] = (bells[~wanted[own]] > 0.1).any(0)
        bells[~wanted[own]] = 0
        heat[crop], owners[crop] = bells.max(0), bells.argmax(0) + own.start
    heat[heat < 0.02] = 0
    # A large aircraft covers more cells, but should count no more than a small one.
    weight = _floats(~ignored)
    weight[heat > 0] = np.maximum((_LEAST_SIGMA / sigma[owners[heat > 0]]) ** 2, 0.15 * (1 - heat[heat > 0]))
    weight[heat == 1] = 1

    stating = heat > 0.4
    (_, rows, columns), owner = np.nonzero(stating), owners[stating]
    share = heat[stating] / np.bincount(owner, heat[stating], len(boxes))[owner]
    code_weight = _known_parts(objects)[owner] * share[:, None] * [0, 0, 1, 1, 0.25, 0.25, 0.25, 0.25, 0.15, 0.15]
    code_weight[:, :2] = (share * CELL_SIZE / size[owner] * (0.2 + 0.5 * objects.trust[owner]))[:, None]
    targets = codes.encode(boxes[owner], cell_frames(rows, columns))
    return ScoutBatch._make(
        [crops.pixels, heat, weight, np.flatnonzero(stating), _floats(targets), _floats(code_weight)]
    )


def _about_axes(boxes: Floats, factors: Floats) -> Floats:
    """[N, 2, 3] maps that scale each box's length and span by its two factors, and leave its centre in place."""
    sin, cos = np.sin(np.radians(boxes[:, 4])), np.cos(np.radians(boxes[:, 4]))
    axes = np.stack([sin, cos, -cos, sin], -1).reshape(-1, 2, 2)  # Columns: ahead, and to the right.
    linear, centres = axes * factors[:, None] @ axes.swapaxes(1, 2), boxes[:, :2, None]
    return np.concatenate([linear, centres - linear @ centres], 2)


class ChipSampler:
    """Jittered labels, and background places [picture, x, y, size, heading], each drawn by its weight."""

    def __init__(self, store: Store, label_weights: Floats, background: Floats, background_weights: Floats) -> None:
        self._store, self._background = store, background
        self._labels, self._places = Lottery(label_weights), Lottery(background_weights)

    def __call__(self, rng: np.random.Generator, count: int) -> ChipBatch:
        objects = self._store.objects.keep(self._labels.draw(rng, count))
        places = self._background[self._places.draw(rng, count)]
        present = rng.random(count) < 0.6
        # Stretched aircraft are of no known type, so they must be measured and not remembered.
        stretch = np.exp(rng.normal(0, _STRETCH, (count, 1)) * [1, -1] * (rng.random((count, 1)) < 0.7))
        unstretch = _about_axes(np.where(present[:, None], objects.boxes, places[:, [1, 2, 3, 3, 4]]), 1 / stretch)
        objects.boxes[:, 2:4] *= stretch
        frames = np.where(present[:, None], codes.frames_of(objects.boxes), places[:, 1:])
        pictures = np.where(present, objects.pictures, places[:, 0]).astype(int)

        # From the small errors of a second look to the large ones of a poor candidate.
        spread = log_uniform(rng, 0.15, 1.2, count)
        frames[:, :2] += (rng.normal(0, 0.07, (count, 2)) * spread[:, None]).clip(-0.2, 0.2) * frames[:, 2:3]
        frames[:, 2] *= np.exp(rng.normal(0, 0.15, count) * spread)
        any_way = (rng.random(count) < 0.15) | (present & (objects.trust == 0))
        frames[:, 3] += np.where(any_way, rng.uniform(0, 360, count), rng.normal(0, 12, count) * spread)
        frames[:, 3] += 180 * (rng.random(count) < np.where(objects.knows == Knows.NOSE, 0.06, 0.5))
        if (upright := (objects.trust > 0) & (objects.knows == Knows.UPRIGHT)).any():
            frames[upright, 3] = np.round(frames[upright, 3] / 90) * 90

        mirror = rng.random(count) < 0.5
        coarser = np.minimum(
            rng.choice(3, count, p=[0.75, 0.18, 0.07]), np.log2(frames[:, 2].clip(15, 105) / 15).astype(int)
        )
        matrices = unstretch[:, :, :2] @ chip_matrices(frames, mirror)
        matrices[:, :, 2] += unstretch[:, :, 2]
        chips = cut_chips([self._store.pyramids[p] for p in pictures], matrices, coarser)
        targets = codes.encode(objects.boxes, frames) * present[:, None]
        targets = np.where(mirror[:, None], codes.mirrored(targets), targets)
        for index in np.flatnonzero(rng.random(count) < 0.1):
            present[index] &= _cut_off(chips[index], targets[index, :2], rng)
        # Precision comes from the later looks, so sharp and well-aimed chips count most.
        care = present * np.where(any_way, 0.4, 1.6 - spread) * np.where(coarser, 0.5, 1.3)
        weight = _known_parts(objects) * care[:, None] * [1, 1, 3, 3, 0.3, 0.3, 0.3, 0.3, 0.25, 0.25]
        return ChipBatch._make([chips, np.where(present, objects.class_ids, -1), _floats(targets), _floats(weight)])


def _cut_off(chip: Pixels, offset: Floats, rng: np.random.Generator) -> bool:
    """Black out all beyond a line, as a picture's edge does. Says whether two thirds of the aircraft are left."""
    size, most_is_left = CHIP / CHIP_CONTEXT, bool(rng.random() < 0.6)
    outward = np.exp(2j * np.pi * rng.random())
    depth = rng.uniform(0.18, 0.6) if most_is_left else rng.uniform(-0.15, 0.1)
    edge = CHIP / 2 * (1 + 1j) + (complex(*offset) / codes.OFFSET_GAIN + depth * outward) * size
    beyond = edge + outward * CHIP * np.array([1j, 2 + 1j, 2 - 1j, -1j])
    cv2.fillConvexPoly(chip, np.column_stack([beyond.real, beyond.imag]).astype(np.int32), (0, 0, 0))
    return most_is_left
