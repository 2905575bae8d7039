"""Any tool's detections, from DOTA Task 1 files or COCO's results JSON."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from planform.aircraft.kinds import are_all_aircraft
from planform.datasets import Dataset
from planform.datasets.coco import annotation_label
from planform.datasets.dota import rows_of
from planform.datasets.folder import Label, name_key, number
from planform.datasets.yolo import line_label
from planform.detections import Detections
from planform.errors import PlanformError
from planform.files import read_json
from planform.geometry.boxes import Knows, clockwise, is_upright
from planform.imagery.pictures import IMAGE_SUFFIXES
from planform.imagery.scene import SceneInfo

_TASK1 = re.compile(r"task1_(.+)\.txt", re.IGNORECASE)
Row = tuple[Path, float, Label]


class _Pictures:
    """Results name pictures; one in the chosen split comes before a namesake in another."""

    def __init__(self, dataset: Dataset, chosen: Dataset) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for sample in chosen.samples:
            self._by_name[name_key(sample.picture.stem)].append(sample.picture)
        for picture in [*(sample.picture for sample in dataset.samples), *dataset.unlabelled]:
            self._by_name.setdefault(name_key(picture.stem), [picture])
        self.named = cache(self._named)

    def _named(self, name: str) -> Path:
        stem = Path(name).stem if Path(name).suffix.lower() in IMAGE_SUFFIXES else name
        found = self._by_name.get(name_key(stem), [])
        if len(found) != 1:
            raise ValueError(f"the data has {len(found) or 'no'} pictures called {stem}")
        return found[0]


def _dota_rows(file: Path, label: str, pictures: _Pictures) -> Iterator[Row]:
    for line, fields in rows_of(file):
        try:
            if len(fields) < 10:
                raise ValueError(f"expected a picture, a score and eight coordinates, found {len(fields)} fields")
            score, *corners = map(number, fields[-9:])
            yield pictures.named(" ".join(fields[:-9])), score, Label(corners, label, Knows.NOSE)
        except ValueError as error:
            raise PlanformError(f"{file}:{line}: {error}") from None


def _coco_rows(file: Path, dataset: Dataset, pictures: _Pictures) -> Iterator[Row]:
    """Without COCO labels, image_id is the picture's name. Classes count from 1, in YOLO's order or the alphabet's."""
    entries = read_json(file)
    if not isinstance(entries, list):
        raise PlanformError(f"{file}:1: COCO results are a list of detections")
    by_id = {dataset.image_ids[s.picture]: s.picture for s in dataset.samples if s.picture in dataset.image_ids}
    numbered = {int(s.picture.stem): s.picture for s in dataset.samples if s.picture.stem.isdecimal()}
    names = dataset.category_names or dict(enumerate(dataset.classes, 1))
    if not by_id and any(isinstance(entry, dict) and entry.get("category_id") == 0 for entry in entries):
        names = {number - 1: name for number, name in names.items()}  # As older releases of Ultralytics count.
    for index, entry in enumerate(entries, 1):
        try:
            picture = (by_id or numbered).get(entry["image_id"]) or pictures.named(str(entry["image_id"]))
            if entry["category_id"] not in names:
                raise ValueError(f"the data has no category {entry['category_id']}")
            yield picture, number(entry["score"]), annotation_label(entry, names[entry["category_id"]])
        except (KeyError, TypeError, ValueError) as error:
            raise PlanformError(
                f"{file}: detection {index}: {error}{' is missing' if isinstance(error, KeyError) else ''}"
            ) from None


def _yolo_rows(folder: Path, dataset: Dataset, pictures: _Pictures) -> Iterator[Row]:
    """What Ultralytics' save_txt writes with save_conf: a label's fields, and then the score."""
    names = {str(number - 1): name for number, name in dataset.category_names.items()}
    sizes = {sample.picture: (sample.width, sample.height) for sample in dataset.samples}
    for file in sorted(folder.glob("*.txt")):
        for line, fields in rows_of(file):
            try:
                if len(fields) % 2:
                    raise ValueError("it has no score; save the results with save_conf=True")
                picture = pictures.named(file.stem)
                label = line_label(fields[:-1], names, picture)
                corners = np.reshape(label.corners, (4, 2)) * sizes.get(picture, 1)
                yield picture, number(fields[-1]), label._replace(corners=corners.ravel().tolist())
            except ValueError as error:
                raise PlanformError(f"{file}:{line}: {error}") from None


def _is_yolo_results(path: Path, dataset: Dataset) -> bool:
    names = [file.name for file in path.glob("*.txt")]
    return dataset.format.startswith("yolo") and bool(names) and not any(map(_TASK1.fullmatch, names))


def _dota_files(path: Path, classes: list[str]) -> dict[str, Path]:
    folder = path if path.exists() else path.with_suffix("")  # Where `detect` puts results of several classes.
    files = sorted(folder.iterdir()) if folder.is_dir() else [path]
    named = {unquote(found[1]): file for file in files if (found := _TASK1.fullmatch(file.name))}
    if folder.is_dir() and not named:
        raise PlanformError(f"{folder}: holds no Task1_<class>.txt file")
    if not named and len(classes) > 1:
        raise PlanformError(
            f"{path}: the data has several classes; pick one with --classes, or name the file Task1_<class>.txt"
        )
    return named or {classes[0] if classes else "plane": path}


def as_results_class_them(path: Path, dataset: Dataset) -> Dataset:
    """One DOTA file that is not named for a class holds planes and helicopters alike, so they are scored as one."""
    one_file = path.is_file() and path.suffix.lower() != ".json" and not _TASK1.fullmatch(path.name)
    if one_file and len(dataset.classes) > 1 and are_all_aircraft(dataset.classes):
        return dataset.with_classes({"*": "aircraft"})
    return dataset


def read_results(path: Path, dataset: Dataset, chosen: Dataset) -> tuple[list[Detections], list[str]]:
    """Detections for each sample of `chosen`, a part of `dataset`; and the classes that the tool looked for."""
    pictures = _Pictures(dataset, chosen)
    if path.suffix.lower() == ".json":
        ids_repeat = len(set(dataset.image_ids.values())) < len(dataset.image_ids)  # Each split may count from 1.
        rows, offered = list(_coco_rows(path, chosen if ids_repeat else dataset, pictures)), list(dataset.classes)
        offered += sorted({label.name for *_, label in rows} - set(offered))
    elif _is_yolo_results(path, dataset):
        rows, offered = list(_yolo_rows(path, dataset, pictures)), list(dataset.category_names.values())
    else:
        files = _dota_files(path, list(chosen.classes))
        rows, offered = [row for label, file in files.items() for row in _dota_rows(file, label, pictures)], list(files)
    corners = clockwise(np.array([label.corners for *_, label in rows], float).reshape(-1, 4, 2))
    knows = np.array([label.knows for *_, label in rows], np.uint8) * np.uint8(not is_upright(corners).all())
    everything = Detections(
        SceneInfo("", 0, 0),
        corners,
        np.array([row[1] for row in rows]),
        np.array([row[2].name for row in rows], str),
        knows,
    )
    members = defaultdict(list)
    for index, row in enumerate(rows):
        members[row[0]].append(index)
    return [everything[np.array(members[sample.picture], int)] for sample in chosen.samples], offered
