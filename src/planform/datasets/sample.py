"""The one sample type that every reader gives."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from planform.arrays import Array, Flags, Floats
from planform.errors import PlanformError
from planform.geometry.boxes import Knows, from_corners

ClassChoice = str | Iterable[str] | Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Sample:
    """A picture and its labels, in the pixels that a viewer shows. Corners may lie outside the picture."""

    picture: Path
    width: int
    height: int
    corners: Floats  # [N, 4, 2], clockwise, nose edge first where that is known
    labels: Array  # [N] class names
    difficult: Flags  # [N] neither a target nor background
    knows: Array  # [N] of Knows
    splits: frozenset[str] = frozenset()
    kinds: Array | None = None  # [N] each aircraft's kind or role, where those are given
    bands: tuple[int, ...] | None = None  # As the user chose them.

    @cached_property
    def boxes(self) -> Floats:
        """The labels as oriented boxes: [N, 5]."""
        return from_corners(self.corners)

    def keep(self, chosen: Any) -> Self:
        """The labels that an index, a slice or flags choose."""
        return replace(
            self,
            corners=self.corners[chosen],
            labels=self.labels[chosen],
            difficult=self.difficult[chosen],
            knows=self.knows[chosen],
            kinds=None if self.kinds is None else self.kinds[chosen],
        )


@dataclass(frozen=True)
class Dataset:
    """Labelled pictures, and what was wrong with their files."""

    root: Path
    format: str
    samples: list[Sample]
    problems: list[str] = field(default_factory=list)
    unlabelled: list[Path] = field(default_factory=list)  # Pictures with no label file.
    unlabelled_are_empty: bool = False  # Otherwise they are left out.
    # COCO results refer to pictures and classes by these numbers.
    image_ids: dict[Path, Any] = field(default_factory=dict)
    category_names: dict[Any, str] = field(default_factory=dict)

    @property
    def classes(self) -> dict[str, int]:
        """The number of labels of each class."""
        return dict(sorted(Counter(name for sample in self.samples for name in sample.labels.tolist()).items()))

    @property
    def splits(self) -> dict[str, int]:
        """The number of pictures in each split."""
        return dict(sorted(Counter(name for sample in self.samples for name in sample.splits).items()))

    @property
    def unlabelled_note(self) -> str | None:
        """A line that says what became of the pictures with no label file, if there are any."""
        if not self.unlabelled:
            return None
        fate = "taken as empty, as is usual for YOLO" if self.unlabelled_are_empty else "left out"
        count, example = len(self.unlabelled), self.unlabelled[0].name
        return f"{self.root}: pictures with no label file, {fate}: {count}, such as {example}"

    def split(self, name: str) -> Self:
        """Only the pictures of one split."""
        samples = [sample for sample in self.samples if name.lower() in sample.splits]
        if not samples:
            raise PlanformError(f"{self.root}: has no split '{name}'; it has {', '.join(self.splits) or 'none'}")
        return replace(self, samples=samples)

    def knowing_at_most(self, knows: Knows) -> Self:
        """With no label trusted for more than this."""
        return replace(self, samples=[replace(s, knows=np.minimum(s.knows, np.uint8(knows))) for s in self.samples])

    def with_bands(self, bands: tuple[int, ...] | None) -> Self:
        """With these read as red, green and blue, or as grey."""
        return replace(self, samples=[replace(sample, bands=bands) for sample in self.samples]) if bands else self

    def with_classes(self, names: Mapping[str, str]) -> Self:
        """Keep the classes named, under their new names. '*' stands for all the others."""
        samples = []
        for sample in self.samples:
            renamed = np.array([renamed_class(name, names) for name in sample.labels.tolist()], str)
            samples.append(replace(sample, labels=renamed).keep(renamed != ""))
        return replace(self, samples=samples)


def renamed_class(name: str, names: Mapping[str, str]) -> str:
    """Empty for a class that is not kept."""
    return names.get(name.casefold(), names.get("*", ""))


def parse_classes(choice: ClassChoice, present: Iterable[str]) -> dict[str, str]:
    """'plane,A2=jet', a list of those, or a mapping, to {old name in lower case: new name}."""
    if isinstance(choice, Mapping):
        pairs = list(choice.items())
    else:
        parts = [part.partition("=") for part in (choice.split(",") if isinstance(choice, str) else choice)]
        pairs = [(old.strip(), new.strip() or old.strip()) for old, _, new in parts if old.strip()]
    known = {name.casefold(): name for name in present}
    for old, _ in pairs:
        if old != "*" and old.casefold() not in known:
            raise PlanformError(f"the data has no class '{old}'; it has {', '.join(sorted(known.values())) or 'none'}")
    return {old.casefold(): new for old, new in pairs}
