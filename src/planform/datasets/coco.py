"""COCO's JSON, with boxes or outlines."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from planform.datasets.dota import parse_knows
from planform.datasets.folder import Folder, Label, number, split_names, upright_label
from planform.datasets.sample import Dataset
from planform.files import read_json
from planform.geometry.boxes import Knows, is_upright
from planform.geometry.outlines import box_of_outline


def coco_documents(folder: Folder) -> dict[Path, Any]:
    """The folder's JSON files that hold COCO boxes, parsed."""
    documents = {}
    for file in folder.with_suffix(".json"):
        if not file.name.startswith(("captions_", "person_keypoints_")):
            document = read_json(file)
            if isinstance(document, dict) and {"images", "annotations"} <= document.keys():
                documents[file] = document
    return documents


def annotation_label(annotation: dict[str, Any], name: str) -> Label:
    """`knows` and `difficult` are Planform's additions, which let its own conversions lose nothing."""
    difficult = bool(annotation.get("iscrowd") or annotation.get("difficult"))
    outline = annotation.get("segmentation")
    rings = [np.reshape([number(v) for v in ring], (-1, 2)) for ring in outline] if isinstance(outline, list) else []
    rings = [ring[:-1] if (ring[0] == ring[-1]).all() else ring for ring in rings if len(ring) > 2]
    if not rings:
        left, top, width, height = map(number, annotation["bbox"])
        return upright_label([left, top, left + width, top + height], name, difficult)
    if len(rings) > 1 or len(rings[0]) != 4:
        return Label(box_of_outline(rings).ravel().tolist(), name, Knows.RECTANGLE, difficult)
    knows = parse_knows(annotation.get("knows", "upright" if is_upright(rings[0][None])[0] else "rectangle"))
    return Label(rings[0].ravel().tolist(), name, knows, difficult)


def read_coco(folder: Folder, documents: dict[Path, Any]) -> Dataset:
    """A dataset from what `coco_documents` found."""
    image_ids, category_ids = {}, dict[Any, str]()
    for file, document in documents.items():
        with folder.reading(file):
            names = {category["id"]: str(category["name"] or "").strip() for category in document["categories"]}
            if not all(names.values()):
                raise ValueError("a category has no name")
            known, labels = {image["id"] for image in document["images"]}, defaultdict(list)
            for index, annotation in enumerate(document["annotations"], 1):
                with folder.reading(file, f" annotation {index}"):
                    if annotation["image_id"] not in known or annotation["category_id"] not in names:
                        raise ValueError("its image_id or category_id is not listed in the file")
                    labels[annotation["image_id"]].append(
                        annotation_label(annotation, names[annotation["category_id"]])
                    )
            for index, image in enumerate(document["images"], 1):
                with folder.reading(file, f" image {index}"):
                    picture = folder.picture_for(file, image["file_name"])
                    size = number(image.get("width", 0)), number(image.get("height", 0))
                    folder.add(picture, labels[image["id"]], size, split_names([*folder.folders_of(file), file.stem]))
                    image_ids[picture] = image["id"]
            category_ids |= names
    return replace(folder.finish("coco"), image_ids=image_ids, category_names=category_ids)
