"""Training pictures, decoded once into a scratch file, so that memory stays bounded however large the data."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from planform.aircraft.kinds import HELICOPTER, NAMES, PLANE, as_name
from planform.arrays import Flags, Floats, Ints, Pixels
from planform.datasets import Sample
from planform.errors import PlanformError
from planform.geometry.boxes import Knows, inverse, transform_boxes
from planform.imagery.lighting import Brightened
from planform.imagery.opening import is_plain_picture, open_scene
from planform.imagery.pyramid import Pyramid
from planform.imagery.scene import Reading
from planform.machine import usable_cores

DIFFICULT = -1  # The class of an object that is neither a target nor background.
_LEVELS = 6
_TILE = 2048


class Objects(NamedTuple):
    """Labels, a row each."""

    boxes: Floats = np.zeros((0, 5))
    class_ids: Ints = np.zeros(0, int)
    knows: Ints = np.zeros(0, np.uint8)
    trust: Floats = np.zeros(0)  # In the box, from 0 to 1. At 0 a label only shows that something is there.
    name_ids: Ints = np.zeros(0, int)  # What each is called, as an index into `NAMES`.
    pictures: Ints = np.zeros(0, int)  # Ascending.

    @classmethod
    def aircraft(cls, boxes: Floats, names: Sequence[str], trust: Floats) -> "Objects":
        """Drawn or pasted aircraft: all of the first class, with noses."""
        count = len(boxes)
        name_ids = np.array([NAMES.index(name) for name in names], int)
        return cls(boxes, np.zeros(count, int), np.full(count, Knows.NOSE, np.uint8), trust, name_ids)

    @property
    def wanted(self) -> Flags:
        """Which are not difficult."""
        return np.asarray(self.class_ids != DIFFICULT)

    @property
    def are_helicopters(self) -> Flags:
        """Which are labelled as helicopters."""
        return np.asarray(self.name_ids == NAMES.index(HELICOPTER))

    def known_of(self, classes: int) -> tuple[Knows, ...]:
        """For each class, the most that any of its labels knows."""
        return tuple(Knows(self.knows[self.class_ids == class_id].max(initial=0)) for class_id in range(classes))

    def trusted_if_they_know(self, knows: Sequence[Knows]) -> "Objects":
        """With no trust in the boxes that are difficult, or that know less than their class is to."""
        return self._replace(trust=self.trust * (self.knows >= np.array(knows)[self.class_ids]) * self.wanted)

    def of_one_class(self) -> "Objects":
        """As a finder is taught them when a namer tells the classes apart."""
        return self._replace(class_ids=self.class_ids.clip(max=0))

    def keep(self, chosen: Any) -> "Objects":
        """The rows that an index, a slice or flags choose."""
        return Objects._make(column[chosen] for column in self)

    @staticmethod
    def joined(parts: Sequence["Objects"]) -> "Objects":
        """One part for each picture, in order."""
        numbered = [part._replace(pictures=np.full(len(part.boxes), index)) for index, part in enumerate(parts)]
        return Objects._make(map(np.concatenate, zip(Objects(), *numbered, strict=True)))


class Store:
    """Every picture as a pyramid, and every label."""

    def __init__(self, scratch_folder: Path) -> None:
        self._folder = scratch_folder
        # With no name, the file goes when the process does, however that ends.
        self._file = tempfile.TemporaryFile(dir=scratch_folder)  # noqa: SIM115
        self._used_bytes = 0
        self.pyramids: list[Pyramid] = []
        self.extents = np.zeros((0, 2), int)  # Each picture's width and height.
        self.weights = np.zeros(0)  # How much each picture counts when views are drawn.
        self.gsds = np.zeros(0)  # Metres a pixel of each labelled picture, or NaN.
        self.objects = Objects()

    def objects_in(self, picture: int) -> Objects:
        """One picture's labels."""
        start, end = self.objects.pictures.searchsorted([picture, picture + 1])
        return self.objects.keep(slice(start, end))

    def _allot(self, extents: Sequence[tuple[int, int]]) -> list[Pyramid]:
        """Empty pyramids in the scratch file."""
        shapes = [[(max(h >> level, 1), max(w >> level, 1), 3) for level in range(_LEVELS)] for w, h in extents]
        ends = np.cumsum(np.prod(shapes, 2, dtype=np.int64))
        needed = int(ends[-1])
        if needed > shutil.disk_usage(self._folder).free:
            raise PlanformError(f"{self._folder}: decoding the pictures needs {needed / 1e9:.1f} GB of free disk")
        space = np.asarray(np.memmap(self._file, np.uint8, "r+", self._used_bytes, needed))
        self._used_bytes += needed
        blocks = iter(np.split(space, ends))
        return [Pyramid.of_levels([next(blocks).reshape(shape) for shape in levels]) for levels in shapes]

    def _append(self, pyramids: list[Pyramid], objects: Iterable[Objects], weight: float = 1) -> None:
        self.objects = Objects.joined([*map(self.objects_in, range(len(self.pyramids))), *objects])
        self.extents = np.concatenate([self.extents, [pyramid.level(0).shape[1::-1] for pyramid in pyramids]])
        self.weights = np.concatenate([self.weights, np.full(len(pyramids), weight)])
        self.pyramids += pyramids

    def add_samples(self, samples: Sequence[Sample], classes: Sequence[str], working_gsd: float | None) -> None:
        """Decode labelled pictures, reduced to the working resolution if they are finer."""
        reading = Reading(samples[0].bands, working_gsd=working_gsd)
        gsds = {}

        def extent(sample: Sample) -> tuple[int, int]:
            if is_plain_picture(sample.picture):
                return sample.width, sample.height
            with open_scene(sample.picture, reading) as scene:
                return scene.bounds.width, scene.bounds.height

        def fill(sample: Sample, pyramid: Pyramid) -> Objects:
            with open_scene(sample.picture, reading) as stored:
                scene = Brightened(stored) if working_gsd else stored  # As a detector sees it.
                gsds[sample] = scene.working_gsd or np.nan
                for window in scene.bounds.tiles(_TILE, _TILE):
                    _paste(pyramid, scene.read(window), window.left, window.top)
            return _objects_of(sample, classes, inverse(scene.to_source))

        pyramids = self._allot([extent(sample) for sample in samples])
        with ThreadPoolExecutor(usable_cores()) as pool:
            self._append(pyramids, pool.map(fill, samples, pyramids))
        self.gsds = np.array([gsds[sample] for sample in samples])

    def add_made(self, maker: "Maker", each: Callable[[Callable[[int], Objects], int], Iterable[Objects]]) -> None:
        """Add made pictures. `each(work, count)` calls `work` for every index, perhaps in forked processes."""
        if not maker.count:
            return
        pyramids = self._allot([(maker.side, maker.side)] * maker.count)

        def fill(index: int) -> Objects:
            pixels, objects = maker.make(index)
            _paste(pyramids[index], pixels, 0, 0)
            return objects

        self._append(pyramids, each(fill, maker.count), maker.weight)

    def close(self) -> None:
        """Let go of the scratch file."""
        self.pyramids.clear()
        self._file.close()


@dataclass(frozen=True)
class Maker:
    """Square pictures to be made. Each depends on its index alone."""

    count: int
    side: int
    make: Callable[[int], tuple[Pixels, Objects]]
    weight: float = 1


def _objects_of(sample: Sample, classes: Sequence[str], to_working: Floats) -> Objects:
    boxes = transform_boxes(sample.boxes, to_working)
    class_ids = np.array([classes.index(label) for label in sample.labels.tolist()], int)
    class_ids[sample.difficult | (boxes[:, 2:4].min(1) < 1)] = DIFFICULT
    boxes[:, 2:4] = boxes[:, 2:4].clip(min=1)
    names = sample.labels if sample.kinds is None else sample.kinds
    name_ids = np.array([NAMES.index(as_name(name) or PLANE) for name in names.tolist()], int)
    return Objects(boxes, class_ids, sample.knows, np.ones(len(boxes)), name_ids)


def _paste(pyramid: Pyramid, pixels: Pixels, left: int, top: int) -> None:
    part = Pyramid(pixels)
    for index, level in enumerate(pyramid.levels):
        height, width = part.level(index).shape[:2]
        place = level[top >> index :, left >> index :][:height, :width]
        place[:] = part.level(index)[: place.shape[0], : place.shape[1]]
