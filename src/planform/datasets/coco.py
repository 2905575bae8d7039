"""COCO's JSON, with boxes, outlines or masks."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from planform.arrays import Floats
from planform.datasets import shapes
from planform.datasets.dota import parse_knows
from planform.datasets.folder import Folder, Label, is_true, number, split_names
from planform.datasets.sample import Dataset
from planform.geometry.boxes import Knows

_BITS, _SIGN, _MORE = 0x1F, 0x10, 0x20  # Of a character in a compressed mask.
_SAMPLED = 500


def is_coco(document: Any) -> bool:
    """Whether parsed JSON is of this format, and has objects rather than captions."""
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        return False
    return not any("caption" in first for first in document["annotations"][:1])


def _runs(counts: str | list[int]) -> list[int]:
    """COCO's text has five bits a character, and from the fourth run on holds the change from the last but one."""
    if not isinstance(counts, str):
        return counts
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - ord("0") for character in counts):
        value |= (code & _BITS) << shift
        shift += 5
        if not code & _MORE:
            value -= (1 << shift) if code & _SIGN else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _polygons(annotation: dict[str, Any]) -> list[Floats]:
    outline = annotation.get("segmentation")
    return [shapes.points_of(ring) for ring in outline if len(ring) > 4] if isinstance(outline, list) else []


def _shape(annotation: dict[str, Any], name: str, diamonds: bool) -> Label:
    turn = number((annotation.get("attributes") or {}).get("rotation") or 0)  # CVAT's.
    if "poly" in annotation:  # Ultralytics' oriented results.
        return Label(shapes.points_of(annotation["poly"]).reshape(8).tolist(), name, Knows.RECTANGLE)
    if isinstance(mask := annotation.get("segmentation"), dict):
        return shapes.outline_label(shapes.rings_of_runs(_runs(mask["counts"]), mask["size"][0], by_columns=True), name)
    polygons = _polygons(annotation)
    if len(polygons) == 1 and len(polygons[0]) == 4 and "knows" in annotation:
        return Label(polygons[0].ravel().tolist(), name, parse_knows(annotation["knows"]))
    if polygons and not turn:
        return shapes.outline_label(polygons, name, diamonds)
    left, top, width, height = map(number, annotation["bbox"])
    return shapes.turned_label((left + width / 2, top + height / 2), width, height, turn, name)


def annotation_label(annotation: dict[str, Any], name: str, diamonds: bool = False, crowds: bool = True) -> Label:
    """`knows` and `difficult` are Planform's additions, which let its own conversions lose nothing."""
    flags = annotation.get("difficult"), (annotation.get("attributes") or {}).get("difficult")
    difficult = any(map(is_true, flags)) or bool(crowds and annotation.get("iscrowd"))
    return _shape(annotation, name, diamonds)._replace(difficult=difficult)


def _labels_by_image(folder: Folder, file: Path, document: Any, names: dict[Any, str]) -> dict[Any, list[Label]]:
    annotations = document["annotations"]
    sample = [polygon for annotation in annotations[:_SAMPLED] for polygon in _polygons(annotation)]
    diamonds = shapes.are_diamonds(sample)
    # CVAT, whose objects have attributes, marks every mask as a crowd.
    crowds = not all("attributes" in annotation for annotation in annotations)
    some_turned = any((annotation.get("attributes") or {}).get("rotation") for annotation in annotations)

    known = {image["id"] for image in document["images"]}
    labels: dict[Any, list[Label]] = defaultdict(list)
    for index, annotation in enumerate(annotations, 1):
        with folder.reading(file, f" annotation {index}"):
            if annotation["image_id"] not in known or annotation["category_id"] not in names:
                raise ValueError("its image_id or category_id is not listed in the file")
            label = annotation_label(annotation, names[annotation["category_id"]], diamonds, crowds)
            labels[annotation["image_id"]] += shapes.with_level_boxes_as_rectangles([label]) if some_turned else [label]
    return labels


def read_coco(folder: Folder, documents: dict[Path, Any]) -> Dataset:
    """A dataset from the parsed files."""
    image_ids, category_ids = {}, dict[Any, str]()
    for file, document in documents.items():
        with folder.reading(file):
            names = {category["id"]: str(category["name"] or "").strip() for category in document["categories"]}
            if not all(names.values()):
                raise ValueError("a category has no name")
            labels = _labels_by_image(folder, file, document, names)
            for index, image in enumerate(document["images"], 1):
                with folder.reading(file, f" image {index}"):
                    picture = folder.picture_for(file, image["file_name"])
                    size = number(image.get("width", 0)), number(image.get("height", 0))
                    folder.add(picture, labels[image["id"]], size, split_names([*folder.folders_of(file), file.stem]))
                    image_ids[picture] = image["id"]
            category_ids |= names
    return replace(folder.finish("coco"), image_ids=image_ids, category_names=category_ids)
