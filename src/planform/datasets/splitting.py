"""Seeded splits that keep the tiles of one scene, and the copies of one picture, on the same side."""

import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise

import cv2
import numpy as np
import shapely

from planform.arrays import Pixels
from planform.datasets.sample import Sample
from planform.errors import PlanformError
from planform.imagery.opening import open_scene
from planform.imagery.pictures import PICTURE_SUFFIXES
from planform.imagery.pyramid import resize
from planform.imagery.scene import Window
from planform.imagery.sources import sidecars
from planform.machine import usable_cores

_DERIVED_NAME = re.compile(
    r"""(
        [._](jpe?g|png|tiff?|webp)\.rf\.\w+      # Roboflow's augmented copies
      | __[\d.]+__\d+___\d+                      # DOTA's tiles
      | (_\d+){4} | [_-](tile|patch|crop)[_-]?\d+([_-]\d+)* | _[xr]\d+_?[yc]\d+
      | [_-](aug|augmented|copy|flip|flipped|[hv]flip|rot|rotated)[_-]?\d* | \ -\ copy
    )+$""",
    re.VERBOSE | re.IGNORECASE,
)
_GROUP_PREFIX = re.compile(r"g\d+(?=_\d+$)")
_DATE = re.compile(r"(?<!\d)(19|20)\d\d_(0[1-9]|1[0-2])_([0-2]\d|3[01])(_[0-2]\d_[0-5]\d_[0-5]\d)?(?!\d)")
_TOUCHING_PX = 2
_THUMBNAIL = 16
_SAME = 0.97  # Correlation of two thumbnails above which they show one picture.


def scene_name(stem: str) -> str:
    """What is left of a name without the marks that tiling and augmenting tools add."""
    if group := _GROUP_PREFIX.match(stem):
        return group[0]
    # A date's numbers are not a tile's four edges.
    after_date = date.end() if (date := _DATE.search(stem)) else 0
    return stem[:after_date] + _DERIVED_NAME.sub("", stem[after_date:]) or stem


def scenes_across_splits(samples: Sequence[Sample]) -> list[tuple[int, int]]:
    """Pairs in different splits that are named as parts or copies of one scene, or share ground on the map."""
    firsts: dict[str, dict[frozenset[str], int]] = defaultdict(dict)
    for index, sample in enumerate(samples):
        if scene_name(sample.picture.stem) != sample.picture.stem:  # Each split may have a 0001.jpg of its own.
            firsts[scene_name(sample.picture.stem)].setdefault(sample.splits, index)
    named = [pair for by_split in firsts.values() for pair in pairwise(by_split.values())]
    pairs = dict.fromkeys([*named, *overlapping_on_the_map(samples)])
    return [(first, second) for first, second in pairs if samples[first].splits != samples[second].splits]


def overlapping_on_the_map(samples: Sequence[Sample]) -> list[tuple[int, int]]:
    """Pairs of georeferenced pictures that share ground."""
    outlines = {}
    for index, sample in enumerate(samples):
        if sample.picture.suffix.lower() in PICTURE_SUFFIXES and not sidecars(sample.picture):
            continue
        with suppress(PlanformError), open_scene(sample.picture) as scene:  # Reading its pixels reports that.
            if georeference := scene.info.georeference:
                inner = Window(0, 0, sample.width, sample.height).grown(-_TOUCHING_PX)
                outlines[index] = shapely.Polygon(georeference.to_lonlat(inner.corners))
    if not outlines:
        return []
    indices = np.array(list(outlines))
    pairs = indices[shapely.STRtree(list(outlines.values())).query(list(outlines.values()), "intersects")].T
    return [(first, second) for first, second in pairs.tolist() if first < second]


def _thumbnail(sample: Sample) -> Pixels:
    with open_scene(sample.picture) as scene:
        grey = cv2.cvtColor(scene.overview(256), cv2.COLOR_RGB2GRAY)
    return resize(grey.astype(np.float32), _THUMBNAIL, _THUMBNAIL)


def repeated_pictures(samples: Sequence[Sample], problems: list[str] | None = None) -> list[tuple[int, int]]:
    """Pairs that show the same picture, also when it was resized, recompressed, flipped or turned by quarters.

    Every picture is decoded; one that cannot be goes into `problems`, or raises if there is no such list.
    """

    if not samples:
        return []

    def thumbnail(sample: Sample) -> Pixels:
        try:
            return _thumbnail(sample)
        except PlanformError as error:
            if problems is None:
                raise
            problems.append(str(error))
            return np.zeros((_THUMBNAIL, _THUMBNAIL), np.float32)

    with ThreadPoolExecutor(usable_cores()) as pool:
        small = np.array(list(pool.map(thumbnail, samples))).reshape(-1, _THUMBNAIL, _THUMBNAIL)
    # Second differences, so that two plain skies with one gradient do not count as the same.
    detail = (
        4 * small[:, 1:-1, 1:-1] - small[:, :-2, 1:-1] - small[:, 2:, 1:-1] - small[:, 1:-1, :-2] - small[:, 1:-1, 2:]
    )
    strength = np.sqrt((detail**2).sum((1, 2)))
    detail /= np.maximum(strength, 1)[:, None, None]
    poses = np.stack([np.rot90(side, turns, (1, 2)) for side in (detail, detail[:, ::-1]) for turns in range(4)], 1)
    poses = poses.reshape(len(samples), 8, -1)
    # Copies have nearly the same spread of detail in any pose, so only neighbours in that order need comparing.
    order = np.argsort(np.abs(poses[:, 0]).sum(1), kind="stable")
    pairs = []
    for start in range(0, len(order), 256):
        rows, columns = order[start : start + 256], order[start : start + 1024]
        likeness = (poses[rows].reshape(len(rows) * 8, -1) @ poses[columns, 0].T).reshape(len(rows), 8, -1).max(1)
        later = np.triu(likeness > _SAME, 1)
        pairs += [(int(rows[row]), int(columns[later[row].argmax()])) for row in np.flatnonzero(later.any(1))]
    return pairs


def _groups(samples: Sequence[Sample]) -> list[list[int]]:
    first_of: dict[str, int] = {}
    leader = [first_of.setdefault(scene_name(s.picture.stem), index) for index, s in enumerate(samples)]

    def root(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    for first, second in [*repeated_pictures(samples), *overlapping_on_the_map(samples)]:
        leader[root(first)] = root(second)
    groups = defaultdict(list)
    for index in range(len(samples)):
        groups[root(index)].append(index)
    return list(groups.values())


def partition(samples: Sequence[Sample], shares: Sequence[float], seed: int = 0) -> list[list[Sample]]:
    """Parts with about these shares of the pictures, each with its share of those that hold objects."""
    groups = _groups(samples)
    if len(groups) < len(shares):
        raise PlanformError(f"{len(shares)} parts need as many separate scenes, but the data has {len(groups)}")
    groups = [groups[index] for index in np.random.default_rng(seed).permutation(len(groups))]
    # Large groups go first, while there is still room to balance them.
    groups.sort(key=lambda group: -int(len(group) * 20 / len(samples)))
    parts: list[list[int]] = [[] for _ in shares]
    filled = np.zeros((2, len(shares)))
    for group in groups:
        stratum = filled[int(any(len(samples[index].corners) for index in group))]
        part = int(np.lexsort((-np.array(shares), stratum / shares, filled.any(0)))[0])
        parts[part] += group
        stratum[part] += len(group)
    return [[samples[index] for index in sorted(part)] for part in parts]
