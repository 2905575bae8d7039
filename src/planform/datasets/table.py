"""CSV with upright boxes: a file a photograph, or one file for them all."""

from collections import defaultdict
from pathlib import Path

from planform.datasets.folder import Folder, Label, number, upright_label
from planform.datasets.sample import Dataset
from planform.tables import read_rows

_BOUNDS = ("xmin", "ymin", "xmax", "ymax")


def read_table(folder: Folder) -> Dataset:
    """A dataset of upright boxes in CSV: one file for each picture, or one for all."""
    files = folder.with_suffix(".csv", ".tsv")
    for file in [file for file in files if folder.has_picture(file)] or files:
        with folder.reading(file):
            own = folder.picture_for(file) if folder.has_picture(file) else None
            labels: dict[Path, list[Label]] = defaultdict(list, {own: []} if own else {})
            sizes = {}
            for line_number, row in read_rows(file, {"class", *_BOUNDS}):
                with folder.reading(file, line_number):
                    if not row["class"]:
                        raise ValueError("the class is empty")
                    picture = own or folder.picture_for(file, row["filename"])
                    labels[picture].append(upright_label([row[name] for name in _BOUNDS], row["class"]))
                    sizes[picture] = number(row.get("width") or 0), number(row.get("height") or 0)
            for picture, found in labels.items():
                folder.add(picture, found, sizes.get(picture))
    return folder.finish("csv")
