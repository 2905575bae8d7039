"""Giving labelled aircraft their kinds or roles: from a CSV, or from classes that are kinds or roles already."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from planform.aircraft.kinds import HELICOPTER, NAMES, PLANE, as_name
from planform.arrays import Array
from planform.datasets.folder import name_key, number
from planform.datasets.sample import Dataset, Sample
from planform.errors import PlanformError
from planform.files import StrPath
from planform.geometry.boxes import sizes
from planform.imagery.pictures import is_imagery
from planform.tables import read_rows

_NEAR = 0.3  # In the label's sizes.

_Named = tuple[float, float, str]  # x, y and a kind.


def _read(path: Path) -> dict[str, list[_Named]]:
    """The rows of each picture, by its stem. A kind that the namer does not have counts as no kind."""
    named = defaultdict(list)
    for line, row in read_rows(path, {"picture", "x", "y", "kind"}):
        picture = Path(row["picture"])
        try:
            place = number(row["x"]), number(row["y"])
        except ValueError as error:
            raise PlanformError(f"{path}:{line}: {error}") from None
        if kind := as_name(row["kind"]):
            named[name_key(picture.stem if is_imagery(picture) else picture.name)].append((*place, kind))
    return named


def _kinds_of(sample: Sample, named: Sequence[_Named]) -> Array:
    kinds = np.array([as_name(label) for label in sample.labels.tolist()], object)
    for x, y, kind in named if len(kinds) else ():
        distances = np.linalg.norm(sample.boxes[:, :2] - (x, y), axis=1) / sizes(sample.boxes).clip(min=1)
        if distances.min() < _NEAR:
            kinds[distances.argmin()] = kind
    return kinds.astype(str)


def with_kinds(datasets: Sequence[Dataset], path: StrPath) -> list[Dataset]:
    """Each row of the CSV has a `picture`, the `x` and `y` of a labelled aircraft's centre in it, and a `kind`."""
    named = _read(Path(path))
    if not any(name_key(sample.picture.stem) in named for dataset in datasets for sample in dataset.samples):
        raise PlanformError(f"{path}: names no picture of the data with one of the kinds {', '.join(NAMES[1:])}")

    def kinded(sample: Sample) -> Sample:
        return replace(sample, kinds=_kinds_of(sample, named.get(name_key(sample.picture.stem), [])))

    return [replace(dataset, samples=list(map(kinded, dataset.samples))) for dataset in datasets]


def with_classes_as_kinds(dataset: Dataset) -> Dataset:
    """A label whose class is a kind or a role becomes a plane or a helicopter of that kind."""

    def kinded(sample: Sample) -> Sample:
        kinds = _kinds_of(sample, [])
        labels = np.where(kinds == "", sample.labels, np.where(kinds == HELICOPTER, HELICOPTER, PLANE))
        return replace(sample, labels=labels, kinds=kinds)

    return replace(dataset, samples=list(map(kinded, dataset.samples)))
