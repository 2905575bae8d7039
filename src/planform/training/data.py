"""Pooling a run's datasets, and setting some of it aside for validation."""

import logging
from typing import NamedTuple

from planform.datasets import Sample, read_dataset
from planform.datasets.reading import choose_classes
from planform.datasets.splitting import partition
from planform.errors import PlanformError
from planform.geometry.boxes import Knows
from planform.training.settings import Settings

log = logging.getLogger(__name__)


class RunData(NamedTuple):
    training: list[Sample]
    validation: list[Sample]
    classes: tuple[str, ...]


def load_data(settings: Settings) -> RunData:
    """A test split is never touched. A picture in both train and val is only trained on."""
    training, validation = [], []
    for dataset in choose_classes([read_dataset(path) for path in settings.data], settings.classes):
        dataset = dataset if settings.noses else dataset.knowing_at_most(Knows.RECTANGLE)
        usable = [
            sample for sample in dataset.samples if not sample.splits & {"test", "unlisted"} or "train" in sample.splits
        ]
        if settings.split:
            own = dataset.split(settings.split).samples
        else:
            own = [sample for sample in usable if "train" in sample.splits or "val" not in sample.splits]
        if unused := len(dataset.samples) - len({sample.picture for sample in usable + own}):
            log.info(f"{dataset.root}: {unused} pictures are in a test split, or in no split's list, and are not used")
        training += own
        validation += [sample for sample in _others(usable, own) if "val" in sample.splits]
    if settings.fold:
        held_out, count = settings.fold
        folds = partition(training + validation, [1 / count] * count, settings.seed)
        validation, training = folds.pop(held_out), [sample for fold in folds for sample in fold]
    elif not training and validation:
        training, validation = validation, []
    if not validation:
        try:
            training, validation = partition(
                training, [1 - settings.validation_share, settings.validation_share], settings.seed
            )
        except PlanformError as error:
            log.warning(f"nothing can be held out, so scores will be neither calibrated nor validated: {error}")
    if not any((~sample.difficult).any() for sample in training):
        raise PlanformError(f"{', '.join(settings.data)}: the training pictures hold no labelled object")
    classes = sorted({name for sample in training for name in sample.labels.tolist()})
    return RunData(training, validation, tuple(classes))


def _others(samples: list[Sample], taken: list[Sample]) -> list[Sample]:
    pictures = {sample.picture for sample in taken}
    return [sample for sample in samples if sample.picture not in pictures]
