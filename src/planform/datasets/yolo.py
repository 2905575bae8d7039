"""YOLO and YOLO-OBB: a class number and coordinates from 0 to 1 on each line."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from planform.datasets.dota import label_files, rows_of
from planform.datasets.folder import Folder, Label, number, upright_label
from planform.datasets.sample import Dataset
from planform.errors import PlanformError
from planform.files import read_text
from planform.geometry.boxes import Knows, is_upright
from planform.geometry.outlines import box_of_outline
from planform.imagery.opening import header_of


def read_description(folder: Folder) -> dict[str, Any] | None:
    """data.yaml, or any other YAML file with class names."""
    for file in sorted(folder.with_suffix(".yaml", ".yml"), key=lambda file: file.stem.lower() != "data"):
        try:
            description = yaml.safe_load(read_text(file))
        except yaml.YAMLError as error:
            line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
            raise PlanformError(f"{file}:{line}: not valid YAML: {getattr(error, 'problem', '')}") from None
        if isinstance(description, dict) and isinstance(description.get("names"), list | dict):
            return description
    return None


def _class_names(folder: Folder, description: dict[str, Any]) -> dict[str, str] | None:
    names = description.get("names")
    lists = [file for file in folder.files if file.name.lower() in ("classes.txt", "obj.names")]
    if names is None and lists:
        names = [line.strip() for line in read_text(lists[0]).splitlines() if line.strip()]
    if names is None:
        return None
    return {str(key): str(name) for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}


def _split_members(folder: Folder, description: dict[str, Any]) -> dict[Path, frozenset[str]]:
    """Paths in data.yaml are often those of another machine, so they are matched by their endings."""
    members: dict[Path, frozenset[str]] = {}
    for split in ("train", "val", "test"):
        entries = description.get(split) or []
        if split != "train" and entries == description.get("train"):
            continue  # It is named only because Ultralytics wants both.
        for entry in [entries] if isinstance(entries, str) else entries:
            parts = [part for part in str(entry).replace("\\", "/").split("/") if part not in ("", ".", "..")]
            endings = (folder.root.joinpath(*parts[start:]) for start in range(len(parts)))
            place = next((ending for ending in endings if ending.exists()), None)
            if place and place.is_file():
                pictures = []
                for line_number, line in enumerate(read_text(place).splitlines(), 1):
                    with folder.reading(place, line_number):
                        pictures += [folder.picture_for(place, line.strip())] if line.strip() else []
            else:
                pictures = [p for p in folder.pictures if place and p.parts[: len(place.parts)] == place.parts]
            members |= {picture: members.get(picture, frozenset()) | {split} for picture in pictures}
    return members


def line_label(fields: list[str], names: dict[str, str] | None, picture: Path) -> Label:
    """From a class number and coordinates, which stay shares of the picture."""
    key, values = f"{number(fields[0]):g}", [number(field) for field in fields[1:]]
    if names is not None and key not in names:
        raise ValueError(f"class {fields[0]} is not among the {len(names)} names")
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"expected a class and 4 or 8 coordinates, found {len(fields)} fields")
    if max(map(abs, values)) > 2:
        raise ValueError("YOLO coordinates run from 0 to 1, but these look like pixels")
    name = names[key] if names else key
    if len(values) == 4:
        x, y, width, height = values
        return upright_label([x - width / 2, y - height / 2, x + width / 2, y + height / 2], name)
    if len(values) != 8:
        size = header_of(picture).size
        values = (box_of_outline([np.reshape(values, (-1, 2)) * size]) / size).ravel().tolist()
    return Label(values, name, Knows.RECTANGLE)


def read_yolo(folder: Folder) -> Dataset:
    """A dataset with a text file of normalised labels for each picture."""
    description = read_description(folder) or {}
    names, members = _class_names(folder, description), _split_members(folder, description)
    for file in label_files(folder):
        with folder.reading(file):
            picture, labels = folder.picture_for(file), []
            for line_number, fields in rows_of(file):
                with folder.reading(file, line_number):
                    labels.append(line_label(fields, names, picture))
            folder.add(picture, labels, splits=members.get(picture), normalised=True)
    oriented = any(sample.knows.any() for sample in folder.samples.values())
    dataset = folder.finish("yolo-obb" if oriented else "yolo", unlabelled_are_empty=True)
    numbered = names or {name: name for name in dataset.classes}
    # Ultralytics' results count the classes from 1, in this order.
    dataset = replace(dataset, category_names={int(key) + 1: name for key, name in numbered.items() if key.isdecimal()})
    level = all(is_upright(sample.corners).all() for sample in dataset.samples)
    return dataset.knowing_at_most(Knows.UPRIGHT if level else Knows.RECTANGLE)
