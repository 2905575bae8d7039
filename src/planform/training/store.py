"""Training pictures, decoded once into a scratch file, so that memory stays bounded however large the data."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from planform.arrays import Floats, Ints, Pixels
from planform.datasets import Sample
from planform.errors import PlanformError
from planform.geometry.boxes import inverse, transform_boxes
from planform.imagery.pyramid import Pyramid
from planform.imagery.sources import Reading, is_plain_picture, open_scene
from planform.machine import usable_cores

_LEVELS, _TILE = 6, 2048


class Objects(NamedTuple):
    boxes: Floats = np.zeros((0, 5))
    class_ids: Ints = np.zeros(0, int)  # -1 for a difficult object, which is neither a target nor background.
    knows: Ints = np.zeros(0, np.uint8)
    trust: Floats = np.zeros(0)  # In the box, from 0 to 1. At 0 a label only shows that something is there.
    pictures: Ints = np.zeros(0, int)  # Ascending.

    def keep(self, chosen: Any) -> "Objects":
        return Objects(*(column[chosen] for column in self))

    @staticmethod
    def joined(parts: Sequence["Objects"]) -> "Objects":
        """One part for each picture, in order."""
        numbered = [part._replace(pictures=np.full(len(part.boxes), index)) for index, part in enumerate(parts)]
        return Objects(*map(np.concatenate, zip(Objects(), *numbered, strict=True)))


class Store:
    def __init__(self, scratch_folder: Path) -> None:
        self._folder, self._used = scratch_folder, 0
        # With no name, the file goes when the process does, however that ends.
        self._file = tempfile.TemporaryFile(dir=scratch_folder)  # noqa: SIM115
        self.pyramids: list[Pyramid] = []
        self.extents = np.zeros((0, 2), int)  # Width and height.
        self.objects = Objects()

    def objects_in(self, picture: int) -> Objects:
        return self.objects.keep(slice(*self.objects.pictures.searchsorted([picture, picture + 1])))

    def _extend(self, extents: Sequence[tuple[int, int]], fill: Callable[[int, Pyramid], Objects]) -> None:
        shapes = [[(max(h >> level, 1), max(w >> level, 1), 3) for level in range(_LEVELS)] for w, h in extents]
        ends = np.cumsum(np.prod(shapes, 2, dtype=np.int64))
        if ends[-1] > shutil.disk_usage(self._folder).free:
            raise PlanformError(f"{self._folder}: decoding the pictures needs {ends[-1] / 1e9:.1f} GB of free disk")
        space = np.asarray(np.memmap(self._file, np.uint8, "r+", self._used, int(ends[-1])))
        blocks = iter(np.split(space, ends))
        pyramids = [Pyramid.of_levels([next(blocks).reshape(shape) for shape in levels]) for levels in shapes]
        with ThreadPoolExecutor(usable_cores()) as pool:
            added = list(pool.map(fill, range(len(pyramids)), pyramids))
        self.objects = Objects.joined([*map(self.objects_in, range(len(self.pyramids))), *added])
        self.extents, self._used = np.concatenate([self.extents, extents]), self._used + int(ends[-1])
        self.pyramids += pyramids

    def add_samples(self, samples: Sequence[Sample], classes: Sequence[str], working_gsd: float | None) -> None:
        reading = Reading(working_gsd=working_gsd)

        def extent(sample: Sample) -> tuple[int, int]:
            if is_plain_picture(sample.picture):
                return sample.width, sample.height
            with open_scene(sample.picture, reading) as scene:
                return scene.bounds.width, scene.bounds.height

        def fill(index: int, pyramid: Pyramid) -> Objects:
            sample = samples[index]
            with open_scene(sample.picture, reading) as scene:
                for window in scene.bounds.tiles(_TILE, _TILE):
                    _paste(pyramid, scene.read(window), window.left, window.top)
            boxes = transform_boxes(sample.boxes, inverse(scene.to_source))
            class_ids = np.array([classes.index(name) for name in sample.labels.tolist()], int)
            class_ids[sample.difficult | (boxes[:, 2:4].min(1) < 1)] = -1
            boxes[:, 2:4] = boxes[:, 2:4].clip(min=1)
            return Objects(boxes, class_ids, sample.knows, np.ones(len(boxes)))

        self._extend([extent(sample) for sample in samples], fill)

    def add_made(self, count: int, side: int, make: Callable[[int], tuple[Pixels, Objects]]) -> None:
        def fill(index: int, pyramid: Pyramid) -> Objects:
            pixels, objects = make(index)
            _paste(pyramid, pixels, 0, 0)
            return objects

        if count:
            self._extend([(side, side)] * count, fill)

    def close(self) -> None:
        self.pyramids.clear()
        self._file.close()


def _paste(pyramid: Pyramid, pixels: Pixels, left: int, top: int) -> None:
    part = Pyramid(pixels)
    for index, level in enumerate(pyramid.levels):
        height, width = part.level(index).shape[:2]
        place = level[top >> index :, left >> index :][:height, :width]
        place[:] = part.level(index)[: place.shape[0], : place.shape[1]]
