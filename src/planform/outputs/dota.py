"""Results as DOTA's Task 1, which has a file for each class and no column for it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from planform.aircraft.kinds import are_all_aircraft
from planform.errors import PlanformError
from planform.files import write_text
from planform.outputs.table import CORNER_FIELDS, Table


def require_distinct_stems(sources: Sequence[str]) -> None:
    """A line names its picture by the stem alone."""
    first: dict[str, int] = {}
    for index, source in enumerate(sources):
        if (other := first.setdefault(Path(source).stem, index)) != index:
            reason = "and DOTA results could not tell them apart"
            raise PlanformError(f"{source}: has the same name as {sources[other]}, {reason}")


def files_for(path: Path, classes: Iterable[str]) -> dict[Path, str | None]:
    """The files that `path` stands for, each with its class. Planes and helicopters share one, as one class does."""
    names = sorted(set(classes))
    if len(names) < 2 or are_all_aircraft(names):
        return {path: None}
    safe = ["".join(c if c.isalnum() or c in " -_." else quote(c, safe="") for c in name) for name in names]
    return {path.with_suffix("") / f"Task1_{stem}.txt": name for stem, name in zip(safe, names, strict=True)}


def write_dota(tables: Sequence[Table], path: Path, label: str | None) -> None:
    """The aircraft with one label, or all of them."""
    lines = []
    for table in tables:
        columns = table.columns
        corners = np.column_stack([columns[name] for name in CORNER_FIELDS]).tolist()
        rows = zip(columns["source"], columns["label"], columns["score"], corners, strict=True)
        for source, own_label, score, values in rows:
            if label in (None, own_label):
                stem = " ".join(Path(source).stem.splitlines())
                lines.append(f"{stem} {score:.6f} {' '.join(f'{value:.2f}' for value in values)}\n")
    write_text(path, "".join(lines))
