"""Background for the inspector: places that hold no aircraft."""

from typing import Any, NamedTuple

import numpy as np
import shapely
import torch

from planform.arrays import Floats, Ints, Pixels
from planform.chances import logit, sigmoid
from planform.finders.cascade import inspect
from planform.finders.scout import peaks
from planform.geometry.boxes import sizes, transform_boxes
from planform.geometry.codes import frames_of
from planform.runtimes.runtime import Runtime
from planform.training.augmentation.colour import recolour_overhead
from planform.training.augmentation.crops import Cropper, ground_weights, target_weights
from planform.training.augmentation.sampling import WeightedSampler, log_uniform
from planform.training.loop.fitting import Loop
from planform.training.loop.precision import mixed_precision
from planform.training.store import Store

_SCOUT_THRESHOLD = 0.1
_MOST_A_VIEW = 50
_SMALLEST_ALARM = 8

_RANDOM_SIZES = (14, 300)
_BESIDE_SHIFT = 0.45  # In the aircraft's sizes.
_BESIDE_ZOOMS = (0.25, 1.6)
_SMALLEST_BESIDE = 12

# A place is too like a label to be background within this distance, in its sizes, and between these ratios of size.
_LIKE_DISTANCE = 0.4
_LIKE_RATIOS = (0.45, 2.2)
# A difficult label may be only the visible scrap of an aircraft, so it claims more.
_DIFFICULT_DISTANCE = 0.7
_DIFFICULT_RATIO = 0.3
_DIFFICULT_REACH = 1.5
_LEAST_DIFFICULT_REACH = 40


class Places(NamedTuple):
    """Where chips can be cut."""

    pictures: Ints
    frames: Floats  # [N, 4] x, y, size and heading

    @classmethod
    def of_table(cls, table: Floats) -> "Places":
        """From [N, 5], with the picture first, as a checkpoint holds them."""
        return cls(table[:, 0].astype(int), table[:, 1:])

    @property
    def boxes(self) -> Floats:
        """A square at each."""
        return self.frames[:, [0, 1, 2, 2, 3]]

    def keep(self, chosen: Any) -> "Places":
        """The rows that an index, a slice or flags choose."""
        return Places(self.pictures[chosen], self.frames[chosen])


def _clear_of_labels(store: Store, table: Floats) -> Floats:
    """Drop each place that is outside its picture, or could fairly be taken for a labelled object."""
    objects = store.objects
    places = Places.of_table(table)
    side_by_side = [4 * store.extents.max(), 0]  # So that one search serves all the pictures.
    centres = objects.boxes[:, :2] + objects.pictures[:, None] * side_by_side
    points = places.frames[:, :2] + places.pictures[:, None] * side_by_side
    size = sizes(objects.boxes)
    reach = np.where(objects.wanted, _LIKE_DISTANCE * size, (_DIFFICULT_REACH * size).clip(min=_LEAST_DIFFICULT_REACH))
    labels, near = shapely.STRtree(shapely.points(points)).query(shapely.points(centres), "dwithin", reach)

    distance = np.linalg.norm(centres[labels] - points[near], axis=1) / size[labels]
    ratio = places.frames[near, 2] / size[labels]
    like_a_target = (ratio > _LIKE_RATIOS[0]) & (ratio < _LIKE_RATIOS[1])
    like_a_scrap = (distance < _DIFFICULT_DISTANCE * ratio.clip(min=1)) & (ratio > _DIFFICULT_RATIO)

    clear = np.asarray(((places.frames[:, :2] > 0) & (places.frames[:, :2] < store.extents[places.pictures])).all(1))
    clear[near[np.where(objects.wanted[labels], like_a_target, like_a_scrap)]] = False
    return np.asarray(table[clear])


def random_background(store: Store, count: int, seed: int) -> Floats:
    """A table of places: half anywhere at all, and half beside or on part of an aircraft."""
    rng = np.random.default_rng([seed, 2])
    half = count // 2
    pictures = WeightedSampler(ground_weights(store)).draw(rng, half)
    anywhere = [pictures, rng.random((half, 2)) * store.extents[pictures], log_uniform(rng, *_RANDOM_SIZES, half)]

    objects = store.objects.keep(WeightedSampler(target_weights(store)).draw(rng, half))
    size = sizes(objects.boxes)
    centres = objects.boxes[:, :2] + rng.normal(0, _BESIDE_SHIFT, (half, 2)) * size[:, None]
    beside = [objects.pictures, centres, (size * log_uniform(rng, *_BESIDE_ZOOMS, half)).clip(min=_SMALLEST_BESIDE)]

    both = np.vstack([np.column_stack(anywhere), np.column_stack(beside)])
    return _clear_of_labels(store, np.column_stack([both, rng.uniform(0, 360, len(both))]))


class _Views(NamedTuple):
    pixels: Pixels
    pictures: Ints
    matrices: Floats


@torch.inference_mode()
def scout_false_alarms(loop: Loop, store: Store, cropper: Cropper, batches: int) -> Floats:
    """A table of what the scout takes for aircraft in fresh random views, at a far lower threshold than in use."""

    def views(rng: np.random.Generator) -> _Views:
        crops = cropper(rng, loop.settings.batch)
        return _Views(crops.pixels, crops.pictures, crops.matrices)

    tables = [np.zeros((0, 5))]
    for batch in loop.batches("mining", views, recolour_overhead, range(batches)):
        with mixed_precision(loop.device):
            maps = loop.networks["scout"].eval()(batch.pixels)
        promising = maps[..., 0].amax((1, 2)) > logit(_SCOUT_THRESHOLD)
        on_host = (tensor[promising].contiguous().cpu().numpy() for tensor in (maps, batch.pictures, batch.matrices))
        for cells, picture, matrix in zip(*on_host, strict=True):
            frames = frames_of(transform_boxes(peaks(cells, _SCOUT_THRESHOLD).boxes[:_MOST_A_VIEW], matrix))
            tables.append(np.column_stack([np.full(len(frames), picture), frames]))
    table = np.concatenate(tables)
    return _clear_of_labels(store, table[Places.of_table(table).frames[:, 2] > _SMALLEST_ALARM])


def inspector_scores(store: Store, runtime: Runtime, pictures: Ints, boxes: Floats) -> Floats:
    """The inspector's chance of an aircraft in each box, from one look."""
    return np.asarray(sigmoid(inspect(runtime, [store.pyramids[picture] for picture in pictures], boxes).logits))
