"""Pooling a run's datasets, and setting some of it aside for validation."""

import logging
from collections import Counter
from typing import NamedTuple

import numpy as np

from planform.datasets import Dataset, Sample, read_dataset
from planform.datasets.kinds import with_kinds
from planform.datasets.reading import choose_classes
from planform.datasets.splitting import partition
from planform.errors import PlanformError
from planform.geometry.boxes import Knows
from planform.training.settings import Settings

log = logging.getLogger(__name__)

_MOST_HELD_OUT = 0.4  # Of a class.


class RunData(NamedTuple):
    """The pictures on each side, and the classes of those that are trained on."""

    training: list[Sample]
    validation: list[Sample]
    classes: tuple[str, ...]


def load_data(settings: Settings) -> RunData:
    """A test split is left alone unless `split` names it. A picture in both train and val is only trained on."""
    datasets = choose_classes(
        [read_dataset(path).with_bands(settings.bands) for path in settings.data], settings.classes
    )
    if settings.kinds:
        datasets = with_kinds(datasets, settings.kinds)
    training, validation = [], []
    for dataset in datasets:
        own_training, own_validation = _own_sides(dataset, settings)
        training += own_training
        validation += own_validation

    if settings.fold:
        held_out, count = settings.fold
        folds = partition(training + validation, [1 / count] * count, settings.seed)
        validation = folds.pop(held_out)
        training = [sample for fold in folds for sample in fold]
    elif not training:
        training, validation = validation, []
    if not validation:
        training, validation = _hold_out(training, settings)

    if all(sample.difficult.all() for sample in training):
        raise PlanformError(f"{', '.join(settings.data)}: the training pictures hold no labelled object")
    classes = sorted({name for sample in training for name in sample.labels.tolist()})
    return RunData(training, validation, tuple(classes))


def _own_sides(dataset: Dataset, settings: Settings) -> tuple[list[Sample], list[Sample]]:
    """What a dataset's own splits give for training and for validation."""
    if not settings.noses:
        dataset = dataset.knowing_at_most(Knows.RECTANGLE)
    usable = [s for s in dataset.samples if "train" in s.splits or not s.splits & {"test", "unlisted"}]
    if settings.split:
        training = dataset.split(settings.split).samples
    else:
        training = [sample for sample in usable if "train" in sample.splits or "val" not in sample.splits]
    trained_on = {sample.picture for sample in training}
    validation = [sample for sample in usable if "val" in sample.splits and sample.picture not in trained_on]
    if unused := len(dataset.samples) - len(trained_on | {sample.picture for sample in usable}):
        log.info(f"{dataset.root}: {unused} pictures are in a test split, or in no split's list, and are not used")
    return training, validation


def _hold_out(samples: list[Sample], settings: Settings) -> tuple[list[Sample], list[Sample]]:
    share = settings.validation_share
    try:
        training, validation = partition(samples, [1 - share, share], settings.seed)
    except PlanformError as error:
        log.warning(f"nothing can be held out, so scores will be neither calibrated nor validated: {error}")
        return samples, []
    # A class that is in few scenes must not be held out nearly whole.
    everywhere, held_out = (
        Counter(name for one in own for name in one.labels[~one.difficult]) for own in (samples, validation)
    )
    scarce = [name for name, count in held_out.items() if count > max(_MOST_HELD_OUT, 2 * share) * everywhere[name]]
    if len(everywhere) < 2 or not settings.keeps_namer:  # A run from an earlier release goes on with its own sides.
        return training, validation
    returned = {sample for sample in validation if np.isin(sample.labels[~sample.difficult], scarce).any()}
    if len(returned) == len(validation):
        log.warning("no scene can be held out and leave each class enough to learn from, so nothing is validated")
    return training + [one for one in validation if one in returned], [one for one in validation if one not in returned]
