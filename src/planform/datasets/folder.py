"""What all readers share: finding pictures, collecting labels, and naming problems by file and line."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from planform.arrays import Floats
from planform.datasets.sample import Dataset, Sample
from planform.errors import PlanformError
from planform.geometry.boxes import Knows, clockwise
from planform.imagery.opening import header_of
from planform.imagery.pictures import IMAGE_SUFFIXES
from planform.marks import is_drawn_on, visible_files

MAX_COORDINATE = 1e7
_SPLIT_WORD = re.compile(r"(?:^|[_\- .])(trainval|train|val|test)(?:ing|id|idation)?\d*(?:$|[_\- .])")


class Label(NamedTuple):
    """One labelled object, as a reader gives it."""

    corners: Sequence[float]  # x1, y1 ... x4, y4
    name: str
    knows: Knows
    difficult: bool = False


def number(text: object) -> float:
    """A coordinate, or a ValueError that quotes the text."""
    try:
        value = float(text)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        value = math.nan
    if not abs(value) < MAX_COORDINATE:
        raise ValueError(f"expected a number, found {text!r}")
    return value


def is_true(flag: object) -> bool:
    """A flag as JSON or as text."""
    return str(flag).strip().lower() in ("1", "true")


def upright_label(bounds: Iterable[object], name: str, difficult: bool = False) -> Label:
    """From left, top, right and bottom."""
    left, top, right, bottom = map(number, bounds)
    if right < left or bottom < top:
        raise ValueError("the box ends before it starts")
    return Label([left, top, right, top, right, bottom, left, bottom], name, Knows.UPRIGHT, difficult)


def name_key(name: str) -> str:
    """Names compare equal across letter case and across the ways that systems store accents."""
    return unicodedata.normalize("NFC", name).casefold()


def split_names(parts: Iterable[str]) -> frozenset[str]:
    """The split that the innermost of these folder or file names stands for."""
    found = [match[1] for part in parts if (match := _SPLIT_WORD.search(part.lower()))]
    return frozenset(found[-1:])


def _untangled(corners: Floats) -> tuple[Floats, Floats]:
    """Corners listed in a Z are put in order round their centre; the flags say which were."""
    edges = np.roll(corners, -1, 1) - corners
    following = np.roll(edges, -1, 1)
    turns = edges[..., 0] * following[..., 1] - edges[..., 1] * following[..., 0]
    crossed = ((turns > 0).sum(1) == 2) & ((turns < 0).sum(1) == 2)
    for index in np.flatnonzero(crossed):
        x, y = (corners[index] - corners[index].mean(0)).T
        corners[index] = corners[index, np.argsort(np.arctan2(y, x))]
    return clockwise(corners), crossed


class Folder:
    """A dataset's files, and what a reader has made of them so far."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = visible_files(root)
        self.pictures = [file for file in self.with_suffix(*IMAGE_SUFFIXES) if not is_drawn_on(file)]
        self.samples: dict[Path, Sample] = {}
        self.problems: list[str] = []
        self._labelled: set[Path] = set()
        self._by_stem = defaultdict(list)
        for picture in self.pictures:
            self._by_stem[name_key(picture.stem)].append(picture)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        """The files with any of these lower-case suffixes."""
        return [file for file in self.files if file.suffix.lower() in suffixes]

    def has_picture(self, label_file: Path) -> bool:
        """Whether some picture has the file's stem."""
        return name_key(label_file.stem) in self._by_stem

    def folders_of(self, file: Path) -> list[str]:
        """The names of the folders between the root and a file, in lower case."""
        return [part.lower() for part in file.parts[len(self.root.parts) : -1]]

    def picture_for(self, label_file: Path, name: str | None = None) -> Path:
        """The picture with this name, or the label file's; of several, the one in the most similar folder."""
        named = label_file if name is None else label_file.parent / name.replace("\\", "/")
        bare = name is not None and named.suffix.lower() not in IMAGE_SUFFIXES
        options = self._by_stem.get(name_key(named.name if bare else named.stem), [])
        if not options:
            raise ValueError(f"there is no picture called {named.stem if name is None else named.name}")
        if len(options) == 1:
            return options[0]
        near = {*self.folders_of(named), *split_names([label_file.stem])}

        def likeness(picture: Path) -> tuple[int, bool]:
            folders = self.folders_of(picture)
            return len(near & {*folders, *split_names(folders)}), picture.name == named.name

        best, second = sorted(options, key=likeness, reverse=True)[:2]
        if likeness(best) == likeness(second):
            raise ValueError(f"the labels could be those of {best} or of {second}")
        return best

    @contextmanager
    def reading(self, file: Path, place: int | str | None = None) -> Iterator[None]:
        """Note a problem in this block against the file and line, and carry on after the block."""
        try:
            yield
        except PlanformError as error:
            self.problems.append(str(error))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            reason = f"{error} is missing" if isinstance(error, KeyError) else error
            self.problems.append(f"{file}{'' if place is None else f':{place}'}: {reason}")

    def add(
        self,
        picture: Path,
        labels: list[Label],
        stated_size: tuple[float, float] | None = None,
        splits: frozenset[str] | None = None,
        normalised: bool = False,
    ) -> None:
        """Give a picture its labels. Normalised corners are shares of its width and height."""
        if picture in self._labelled:
            raise ValueError(f"{picture.name} already has labels from another file")
        self._labelled.add(picture)
        header = header_of(picture)
        corners = np.array([label.corners for label in labels], float).reshape(-1, 4, 2)
        if normalised:
            corners *= header.size
        elif labels and stated_size and all(stated_size) and stated_size != header.size:
            if stated_size != (header.stored_width, header.stored_height):
                stated, actual = "{:g} x {:g}".format(*stated_size), "{} x {}".format(*header.size)
                raise ValueError(f"the labels are for a picture of {stated} px, but {picture.name} is {actual}")
            corners = header.show_points(corners)  # The labelling tool ignored the EXIF orientation.
        corners, crossed = _untangled(corners)
        knows = np.array([label.knows for label in labels], np.uint8)
        self.samples[picture] = Sample(
            picture,
            *header.size,
            corners,
            np.array([label.name for label in labels], str),
            np.array([label.difficult for label in labels], bool),
            np.where(crossed, np.minimum(knows, Knows.RECTANGLE), knows).astype(np.uint8),
            splits or split_names(self.folders_of(picture)),
        )

    def finish(self, format_name: str, unlabelled_are_empty: bool = False) -> Dataset:
        """The dataset of all that was added."""
        unlabelled = [picture for picture in self.pictures if picture not in self._labelled]
        for picture in unlabelled if unlabelled_are_empty else []:
            with self.reading(picture):
                self.add(picture, [])
        samples = [self.samples[picture] for picture in self.pictures if picture in self.samples]
        return Dataset(self.root, format_name, samples, self.problems, unlabelled, unlabelled_are_empty)
