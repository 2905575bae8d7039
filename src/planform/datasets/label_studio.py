"""Label Studio's JSON and JSON-MIN exports. Their coordinates are percentages of the picture."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from planform.aircraft.kinds import PLANE
from planform.datasets import shapes
from planform.datasets.folder import Folder, Label, number
from planform.datasets.sample import Dataset
from planform.geometry.boxes import Knows
from planform.imagery.pictures import is_imagery

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")

Region = dict[str, Any]  # A result's value, with the size of its picture.


def _addresses(task: dict[str, Any]) -> Iterator[str]:
    for value in (task.get("data") or task).values():
        if isinstance(value, str):
            address = unquote(value.partition("?d=")[2] or value.partition("?")[0])
            yield from [address] if is_imagery(Path(address)) else []


def is_label_studio(document: Any) -> bool:
    """Whether parsed JSON is of this format."""
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and bool({"annotations", "annotation_id"} & first.keys()) and any(_addresses(first))


def _regions(task: dict[str, Any]) -> list[Region] | None:
    """None for a task that nobody has done. Of several annotations, the ground truth counts, or else the last."""
    if "annotations" not in task:
        lists = (value for value in task.values() if isinstance(value, list))
        return [region for regions in lists for region in regions if "original_width" in region]
    done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
    if not done:
        return None
    # A shape and its label may be two results with one id.
    regions: dict[object, Region] = defaultdict(dict)
    for index, result in enumerate(max(reversed(done), key=lambda one: bool(one.get("ground_truth")))["result"]):
        if "original_width" in result:
            regions[result.get("id", index)] |= result | result["value"]
    return list(regions.values())


def _label(region: Region) -> Label:
    name = next((str(names[0]) for key, names in region.items() if key.endswith("labels") and names), PLANE)
    scale = np.array([number(region["original_width"]), number(region["original_height"])]) / 100
    if "points" in region:
        return shapes.outline_label([shapes.points_of(region["points"]) * scale], name)
    if not {"height", "radiusY"} & region.keys():
        raise ValueError("it gives no box; use rectangles, ellipses or polygons")
    place = np.array([number(region["x"]), number(region["y"])]) * scale
    turn = number(region.get("rotation") or 0)
    if "radiusY" in region:
        width, height = 2 * scale * (number(region["radiusX"]), number(region["radiusY"]))
        return shapes.turned_label(place, width, height, turn, name)
    # A rectangle is turned about its first corner.
    width, height = scale * (number(region["width"]), number(region["height"]))
    to_centre = complex(width, height) / 2 * np.exp(1j * np.radians(turn))
    return shapes.turned_label(place + np.array([to_centre.real, to_centre.imag]), width, height, turn, name)


def _picture(folder: Folder, file: Path, task: dict[str, Any]) -> Path:
    address = next(_addresses(task), "").lstrip("/")
    with suppress(ValueError):
        return folder.picture_for(file, address)
    return folder.picture_for(file, _UPLOAD_PREFIX.sub("", Path(address).name))  # As it was before it was uploaded.


def read_label_studio(folder: Folder, documents: dict[Path, Any]) -> Dataset:
    """A dataset from the parsed files."""
    read = []
    for file, tasks in documents.items():
        for index, task in enumerate(tasks, 1):
            with folder.reading(file, f" task {index}"):
                if (regions := _regions(task)) is not None:
                    size = (regions[0]["original_width"], regions[0]["original_height"]) if regions else None
                    read.append((file, index, _picture(folder, file, task), list(map(_label, regions)), size))
    some_turned = any(label.knows > Knows.UPRIGHT for *_, labels, _ in read for label in labels)
    for file, index, picture, labels, size in read:
        with folder.reading(file, f" task {index}"):
            folder.add(picture, shapes.with_level_boxes_as_rectangles(labels) if some_turned else labels, size)
    return folder.finish("label-studio")
