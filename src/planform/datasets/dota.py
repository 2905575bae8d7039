"""DOTA and UCAS-AOD: a text file a picture, and four corners a line."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from planform.datasets.folder import Folder, Label, number
from planform.datasets.sample import Dataset, Sample
from planform.files import read_text
from planform.geometry.boxes import Knows, from_corners, is_upright

_HEADER = re.compile(r"([A-Za-z_ ]+):(.*)")
_FEWEST_TO_JUDGE = 20
CLASS_NAMES = "classes.txt"  # Lists the classes as they were typed, since a label's is one word.


def as_words(names: Iterable[str]) -> dict[str, str]:
    """A different word for each name."""
    words: dict[str, str] = {}
    for name in sorted(set(names), key=lambda name: (bool(re.search(r"[\s;]", name)), name)):
        word = "-".join(name.replace(";", " ").split())
        while word in words.values():
            word += "_"
        words[name] = word
    return dict(sorted(words.items()))


def _names_as_typed(folder: Folder) -> dict[str, str]:
    lists = [file for file in folder.with_suffix(".txt") if file.name.lower() == CLASS_NAMES]
    names = filter(None, (line.strip() for file in lists for line in read_text(file).splitlines()))
    return {word: name for name, word in as_words(names).items()}


def rows_of(file: Path) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and fields, without blank lines and comments."""
    for line_number, line in enumerate(read_text(file).split("\n"), 1):
        separator = ";" if ";" in line else "," if line.count(",") > 3 and " " not in line.replace(", ", "") else None
        fields = [field.strip() for field in line.split(separator) if field.strip()]
        if fields and not fields[0].startswith("#"):
            yield line_number, fields


def label_files(folder: Folder) -> list[Path]:
    """Text files in a folder of labels, or else those named after a picture."""
    texts = [file for file in folder.with_suffix(".txt") if file.name.lower() != CLASS_NAMES]
    filed = [file for file in texts if any(name.startswith("labeltxt") for name in folder.folders_of(file))]
    return filed or [file for file in texts if folder.has_picture(file) or "labels" in folder.folders_of(file)]


def _dota_label(fields: list[str], knows: Knows, names: Mapping[str, str]) -> Label:
    if len(fields) < 9:
        raise ValueError(f"expected eight coordinates and a class, found {len(fields)} fields")
    corners, words = [number(field) for field in fields[:8]], fields[8:]
    flag = words.pop() if len(words) > 1 and words[-1].isdigit() else "0"
    if len(words) > 1 and any(word.replace(".", "").isdigit() for word in words):
        raise ValueError(f"expected eight coordinates, a class and a difficult flag, found {len(fields)} fields")
    name = " ".join(words)
    return Label(corners, names.get(name, name), knows, int(flag) != 0)


def read_dota(folder: Folder) -> Dataset:
    """A dataset with a text file of four-corner labels for each picture."""
    stated = set()
    names = _names_as_typed(folder)
    for file in label_files(folder):
        with folder.reading(file):
            picture, labels, knows = folder.picture_for(file), [], Knows.NOSE
            for line_number, fields in rows_of(file):
                with folder.reading(file, line_number):
                    if not (header := _HEADER.fullmatch(" ".join(fields))):
                        labels.append(_dota_label(fields, knows, names))
                    elif header[1].lower() == "knows":
                        knows = parse_knows(header[2])
                        stated.add(picture)
            folder.add(picture, labels)
    dataset = folder.finish("dota")
    most = _most_known([sample for sample in dataset.samples if sample.picture not in stated])
    samples = [s if s.picture in stated else replace(s, knows=np.minimum(s.knows, most)) for s in dataset.samples]
    return replace(dataset, samples=samples)


def parse_knows(text: str) -> Knows:
    """What a header line says that its labels know."""
    try:
        return Knows[text.strip().upper()]
    except KeyError:
        raise ValueError(f"expected nose, rectangle or upright, found {text!r}") from None


def _most_known(samples: list[Sample]) -> Knows:
    """DOTA puts the nose edge first, but converters start from, say, the top-left corner. That shows in the angles."""
    corners = np.concatenate([np.zeros((0, 4, 2)), *(sample.corners for sample in samples)])
    headings = np.sort(from_corners(corners)[:, 4])
    if len(headings) == 0 or (is_upright(corners).all() and np.ptp(np.round(headings / 90) % 4) == 0):
        return Knows.UPRIGHT
    widest_gap = np.diff(headings, append=headings[0] + 360).max()
    varied = sum(len(sample.corners) > 0 for sample in samples) >= _FEWEST_TO_JUDGE
    return Knows.RECTANGLE if varied and widest_gap > 170 else Knows.NOSE


def read_ucas(folder: Folder) -> Dataset:
    """The first edge is meant as the nose but is the tail in about one label of nine, so it is not trusted."""
    for file in label_files(folder):
        with folder.reading(file):
            labels, name = [], file.resolve().parent.name.lower()
            for line_number, fields in rows_of(file):
                with folder.reading(file, line_number):
                    if len(fields) != 13:
                        raise ValueError(f"expected 13 numbers, found {len(fields)} fields")
                    labels.append(Label([number(field) for field in fields][:8], name, Knows.RECTANGLE))
            folder.add(folder.picture_for(file), labels)
    return folder.finish("ucas-aod")
