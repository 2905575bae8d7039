"""Recognising a folder's format from what is in it."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from planform.datasets import coco, cvat, dota, label_studio, labelme, table, voc, yolo
from planform.datasets.folder import Folder
from planform.datasets.sample import ClassChoice, Dataset, parse_classes
from planform.errors import PlanformError
from planform.files import StrPath, read_json

log = logging.getLogger(__name__)

_FORMATS = "DOTA, UCAS-AOD, VOC, FAIR1M, YOLO, COCO, CVAT, labelme, Label Studio, CSV or GIS"
_JSON_FORMATS = (
    (coco.is_coco, coco.read_coco),
    (labelme.is_labelme, labelme.read_labelme),
    (label_studio.is_label_studio, label_studio.read_label_studio),
)


def _text_format(files: list[Path]) -> str:
    """Lines vote, so that one malformed line is reported as that and not as another format."""
    votes: Counter[str] = Counter()
    for file in files:
        for _, fields in dota.rows_of(file):
            numeric = all(field.lstrip("+-.")[:1].isdigit() for field in fields)
            if numeric and len(fields) in (5, 9, 13):
                pixels = any(float(field) > 2 for field in fields[1:] if field.replace(".", "", 1).isdigit())
                votes["ucas" if len(fields) == 13 and (pixels or "e+" in fields[0]) else "yolo"] += 1
            elif len(fields) > 8:
                votes["dota"] += 1
        if votes.total() > 50:
            break
    return max(votes, key=votes.__getitem__, default="dota")


def _read_json(folder: Folder) -> Dataset | None:
    documents = {file: read_json(file) for file in folder.with_suffix(".json") if "person_keypoints_" not in file.name}
    for is_of_format, read in _JSON_FORMATS:
        if own := {file: document for file, document in documents.items() if is_of_format(document)}:
            return read(folder, own)
    return None


def _read(folder: Folder) -> Dataset:
    texts = dota.label_files(folder)
    if texts and any(name.startswith("labeltxt") for name in folder.folders_of(texts[0])):
        return dota.read_dota(folder)
    if texts and yolo.read_description(folder):
        return yolo.read_yolo(folder)
    if files := cvat.cvat_files(folder):
        return cvat.read_cvat(folder, files)
    if any(map(folder.has_picture, voc.xml_files(folder))) and (dataset := voc.read_voc(folder)).samples:
        return dataset
    if texts:
        return {"dota": dota.read_dota, "ucas": dota.read_ucas, "yolo": yolo.read_yolo}[_text_format(texts)](folder)
    if from_json := _read_json(folder):
        return from_json
    if files := folder.with_suffix(".geojson", ".gpkg", ".shp", ".fgb"):
        from planform.datasets.vector import read_vectors

        return read_vectors(folder, files)
    if folder.with_suffix(".csv", ".tsv"):
        return table.read_table(folder)
    if folder.problems:
        return folder.finish("voc")
    if yolo.read_description(folder):
        return yolo.read_yolo(folder)
    if voc.xml_files(folder):
        return voc.read_voc(folder)
    raise PlanformError(f"{folder.root}: found no labels in {_FORMATS} form")


def read_dataset(path: StrPath, *, strict: bool = True) -> Dataset:
    """Read a labelled folder. Unless `strict` is off, its first problem is an error."""
    root = Path(path)
    if not root.is_dir():
        raise PlanformError(
            f"{root}: {'name the folder that holds pictures and labels' if root.exists() else 'no such folder'}"
        )
    folder = Folder(root)
    if not folder.pictures:
        raise PlanformError(f"{root}: the folder holds no pictures")
    [dataset] = choose_classes([_read(folder)], None)
    if strict and dataset.problems:
        others = len(dataset.problems) - 1
        raise PlanformError(dataset.problems[0] + (f" (and {others} more: see planform data check)" if others else ""))
    if strict and dataset.unlabelled_note:
        log.warning(dataset.unlabelled_note)
    if strict and not dataset.samples:
        raise PlanformError(f"{root}: none of the pictures has labels")
    return dataset


def choose_classes(datasets: Sequence[Dataset], classes: ClassChoice | None) -> list[Dataset]:
    """Apply the user's choice; with none, spellings of a class that differ only in case become the commonest."""
    counts = sum((Counter(dataset.classes) for dataset in datasets), Counter[str]())
    if classes:
        names = parse_classes(classes, counts)
    else:
        names = {name.casefold(): name for name, _ in reversed(counts.most_common())}
        if len(names) == len(counts):
            return list(datasets)
    return [dataset.with_classes(names) for dataset in datasets]
