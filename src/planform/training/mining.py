"""Background for the inspector: places as [picture, x, y, size, heading] that hold no aircraft."""

from typing import NamedTuple

import numpy as np
import shapely
import torch

from planform.arrays import Floats, Ints, Pixels
from planform.detection.cascade import inspect, peaks
from planform.detection.finder import Runtime, logit, sigmoid
from planform.geometry.boxes import sizes, transform_boxes
from planform.geometry.codes import frames_of
from planform.training.crops import Cropper, Lottery, log_uniform, target_weights
from planform.training.loop import Loop
from planform.training.precision import mixed_precision
from planform.training.store import Store

_THRESHOLD = 0.1


def _clear_of_labels(store: Store, places: Floats) -> Floats:
    """Drop each place that could fairly be taken for a labelled object."""
    objects, apart = store.objects, 4 * store.extents.max()  # Pictures are laid side by side, for one search.
    size, difficult = sizes(objects.boxes), objects.class_ids < 0
    centres = objects.boxes[:, :2] + objects.pictures[:, None] * [apart, 0]
    points = places[:, 1:3] + places[:, :1] * [apart, 0]
    reach = np.maximum(size * np.where(difficult, 1.5, 0.5), 40 * difficult)
    labels, near = shapely.STRtree(shapely.points(points)).query(shapely.points(centres), "dwithin", reach)
    distance, ratio = (
        np.linalg.norm(centres[labels] - points[near], axis=1) / size[labels],
        places[near, 3] / size[labels],
    )
    # A difficult label may be only the visible scrap of an aircraft.
    alike = np.where(
        difficult[labels],
        (distance < 0.7 * np.maximum(ratio, 1)) & (ratio > 0.3),
        (distance < 0.4) & (ratio > 0.45) & (ratio < 2.2),
    )
    inside = ((places[:, 1:3] > 0) & (places[:, 1:3] < store.extents[places[:, 0].astype(int)])).all(1)
    inside[near[alike]] = False
    return np.asarray(places[inside])


def random_background(store: Store, count: int, seed: int) -> Floats:
    """Half anywhere at all, and half beside or on part of an aircraft."""
    rng, count = np.random.default_rng([seed, 2]), count // 2
    pictures = Lottery(store.extents.prod(1)).draw(rng, count)
    anywhere = [pictures, rng.random((count, 2)) * store.extents[pictures], log_uniform(rng, 14, 300, count)]
    objects = store.objects.keep(Lottery(target_weights(store.objects)).draw(rng, count))
    size = sizes(objects.boxes)
    centres = objects.boxes[:, :2] + rng.normal(0, 0.45, (count, 2)) * size[:, None]
    beside = [objects.pictures, centres, (size * log_uniform(rng, 0.25, 1.6, count)).clip(min=12)]
    places = np.vstack([np.column_stack(anywhere), np.column_stack(beside)])
    return _clear_of_labels(store, np.column_stack([places, rng.uniform(0, 360, len(places))]))


class _Views(NamedTuple):
    pixels: Pixels
    pictures: Ints
    matrices: Floats


@torch.inference_mode()
def scout_false_alarms(loop: Loop, store: Store, cropper: Cropper, batches: int) -> Floats:
    """What the scout takes for aircraft in fresh random views, at a far lower threshold than in use."""

    def views(rng: np.random.Generator) -> _Views:
        crops = cropper(rng, loop.settings.batch)
        return _Views(crops.pixels, crops.pictures, crops.matrices)

    places = [np.zeros((0, 5))]
    for batch in loop.batches("mining", views, range(batches)):
        with mixed_precision(loop.device):
            maps = loop.networks["scout"].eval()(batch.pixels).contiguous().cpu().numpy()
        for cells, picture, matrix in zip(maps, batch.pictures.tolist(), batch.matrices.cpu().numpy(), strict=True):
            if cells[..., 0].max() > logit(_THRESHOLD):
                frames = frames_of(transform_boxes(peaks(cells, _THRESHOLD).boxes[:50], matrix))
                places.append(np.column_stack([np.full(len(frames), picture), frames]))
    found = np.concatenate(places)
    return _clear_of_labels(store, found[found[:, 3] > 8])


def inspector_scores(store: Store, runtime: Runtime, pictures: Ints, boxes: Floats) -> Floats:
    return np.asarray(sigmoid(inspect(runtime, [store.pyramids[picture] for picture in pictures], boxes).logits))
