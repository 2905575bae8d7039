"""Training the overhead namer on nose-up chips, from the labels' kinds or classes, or from a teacher."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from planform.aircraft.kinds import NAMES, PLANE, kinds_called
from planform.arrays import Flags, Floats, Ints, Pixels
from planform.finders.cascade import CHIP, chip_matrices, inspect
from planform.geometry.codes import frames_of
from planform.imagery.pyramid import cut_each
from planform.models.cascade import ChipNamer
from planform.namers.chips import NAMER_CONTEXT
from planform.runtimes.runtime import Runtime
from planform.training.augmentation.colour import recolour_overhead
from planform.training.augmentation.crops import Hardship, target_weights
from planform.training.augmentation.sampling import WeightedSampler, chance
from planform.training.loop.fitting import Loop, MakeBatch
from planform.training.recipes.cascade.chips import harden_chips, random_halvings
from planform.training.recipes.classifiers import TEACHER, distillation, fit_classifier
from planform.training.store import Store

_CHIPS_A_CROP = 3
_TEACHER_CHIPS_A_CROP = 1
_TEACHER_SHARE = 0.3
_UNNAMED_WEIGHT = 0.3  # Such a label says only "no helicopter", unless a teacher can say more,
_UNNAMED_WEIGHT_WHEN_TAUGHT = 2.5  # and then it shows airports that the named ones do not.

# The finder's errors, as standard deviations.
_SHIFT = 0.025
_ZOOM = 0.06
_TURN = 4
_BACKWARDS = 0.02
_ANY_WAY = 0.02
_HELICOPTER_ANY_WAY = 0.2

_FRAMED = 0.1  # The share of chips that end in black, since some kinds come only as small pictures of their own.
_MOST_FRAME = 14
_SMOOTHING = 0.03
_MEASURING_ERROR = 0.03  # No class is taken to vary less than this.
_SPREAD_PER_DEVIATION = 1.5  # Of the median absolute one.


class KindBatch(NamedTuple):
    """Chips, and the kinds that each one's label allows."""

    pixels: Tensor  # [N, 98, 98, 3]
    allowed: Tensor  # [N, K] flags


def _frame_in_black(chip: Pixels, rng: np.random.Generator) -> None:
    rows, columns = np.ogrid[-CHIP // 2 : CHIP // 2, -CHIP // 2 : CHIP // 2]
    turned = (columns + 1j * rows) * np.exp(2j * np.pi * rng.random())
    chip[np.maximum(np.abs(turned.real), np.abs(turned.imag)) > CHIP / 2 - rng.uniform(0, _MOST_FRAME)] = 0


def _by_square_roots(weights: Floats, groups: Ints) -> Floats:
    """Weights by which each group is drawn by the square root of its number."""
    return np.asarray(weights / np.sqrt(np.bincount(groups, weights)[groups]).clip(min=1e-9))


def kind_batches(store: Store, count: int, unnamed_weight: float, hardship: Hardship) -> MakeBatch:
    """Chips of every kind of aircraft."""
    name_ids = store.objects.name_ids
    weights = _by_square_roots(target_weights(store), name_ids)
    weights *= np.where(name_ids == NAMES.index(PLANE), unnamed_weight, 1)
    allowed = np.array([kinds_called(name) for name in NAMES])
    return _batches(store, count, weights, allowed[name_ids], hardship)


def _batches(store: Store, count: int, weights: Floats, allowed: Flags, hardship: Hardship) -> MakeBatch:
    """`weights` and `allowed` have a row for each of the store's labels."""
    sampler = WeightedSampler(weights)

    def make_batch(rng: np.random.Generator) -> KindBatch:
        drawn = sampler.draw(rng, count)
        objects = store.objects.keep(drawn)
        frames = frames_of(objects.boxes)
        frames[:, :2] += rng.normal(0, _SHIFT, (count, 2)) * frames[:, 2:3]
        frames[:, 2] *= np.exp(rng.normal(0, _ZOOM, count))
        frames[:, 3] += rng.normal(0, _TURN, count) + 180 * chance(rng, _BACKWARDS, count)
        any_way = chance(rng, np.where(objects.are_helicopters, _HELICOPTER_ANY_WAY, _ANY_WAY), count)
        frames[:, 3] += (any_way | (objects.trust == 0)) * rng.uniform(0, 360, count)

        matrices = chip_matrices(frames, chance(rng, 0.5, count), NAMER_CONTEXT)
        pyramids = [store.pyramids[picture] for picture in objects.pictures]
        chips = cut_each(pyramids, matrices, CHIP, random_halvings(frames[:, 2], rng))
        harden_chips(chips, NAMER_CONTEXT, hardship, rng)
        for index in np.flatnonzero(chance(rng, _FRAMED, count)):
            _frame_in_black(chips[index], rng)
        return KindBatch._make([chips, allowed[drawn]])

    return make_batch


def kind_loss(namer: nn.Module, batch: KindBatch) -> dict[str, Tensor]:
    """Cross-entropy with the allowed kinds' chances summed, so that a label may give only a role."""
    log_chances = namer(batch.pixels).float().log_softmax(1)
    right = log_chances.masked_fill(~batch.allowed, -torch.inf).logsumexp(1)
    return {"role": -(1 - _SMOOTHING) * right.mean() - _SMOOTHING * log_chances.mean()}


def train_namer(loop: Loop, store: Store, is_new: bool, hardship: Hardship) -> None:
    """With all that is left of the budget. A new namer starts as a copy of the inspector."""
    settings = loop.settings
    fit = partial(fit_classifier, loop, recolour=recolour_overhead)
    if settings.teacher:
        batches = kind_batches(store, settings.batch * _TEACHER_CHIPS_A_CROP, _UNNAMED_WEIGHT, hardship)
        fit(TEACHER, settings.teacher, batches, loss=kind_loss, share=_TEACHER_SHARE)

    namer = loop.networks["namer"]
    assert isinstance(namer, ChipNamer)
    if is_new and not loop.has_begun("namer"):
        namer.start_from(loop.networks["inspector"])
    unnamed_weight = _UNNAMED_WEIGHT_WHEN_TAUGHT if settings.teacher else _UNNAMED_WEIGHT
    batches = kind_batches(store, settings.batch * _CHIPS_A_CROP, unnamed_weight, hardship)
    fit("namer", None, batches, loss=distillation(loop.networks[TEACHER]) if settings.teacher else kind_loss, share=1)


def train_class_namer(
    loop: Loop, store: Store, class_ids: Ints, classes: int, is_new: bool, hardship: Hardship
) -> None:
    """With the whole budget, on the classes that the store's labels had."""
    namer = loop.networks["namer"]
    assert isinstance(namer, ChipNamer)
    if is_new and not loop.has_begun("namer"):
        namer.start_from(loop.networks["inspector"])
    weights = _by_square_roots(target_weights(store), class_ids.clip(min=0))
    allowed = class_ids[:, None] == np.arange(classes)
    batches = _batches(store, loop.settings.batch * _CHIPS_A_CROP, weights, allowed, hardship)
    fit_classifier(loop, "namer", None, batches, recolour_overhead, kind_loss, share=1)


def class_sizes(store: Store, runtime: Runtime, class_ids: Ints, classes: int) -> list[list[float]] | None:
    """`Naming.sizes`, as the finder measures them; None unless every class has a label whose scale is known."""
    scaled = np.flatnonzero(np.isfinite(store.gsds[store.objects.pictures]) & (class_ids >= 0))
    if len(np.unique(class_ids[scaled])) < classes:
        return None
    objects = store.objects.keep(scaled)
    pyramids = [store.pyramids[picture] for picture in objects.pictures]
    boxes = inspect(runtime, pyramids, inspect(runtime, pyramids, objects.boxes).boxes).boxes
    logarithms = np.log(boxes[:, 2:4] * store.gsds[objects.pictures, None])
    rows = []
    for own in (logarithms[class_ids[scaled] == class_id] for class_id in range(classes)):
        usual = np.median(own, 0)
        spreads = np.hypot(_SPREAD_PER_DEVIATION * np.median(np.abs(own - usual), 0), _MEASURING_ERROR)
        rows.append(np.concatenate([np.exp(usual), spreads]).round(3).tolist())
    return rows
