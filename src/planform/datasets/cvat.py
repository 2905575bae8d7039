"""CVAT's XML for images: boxes, which may be turned, ellipses, polygons and masks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from planform.datasets import shapes
from planform.datasets.folder import Folder, Label, is_true, number, split_names
from planform.datasets.sample import Dataset
from planform.datasets.voc import parsed_xml


def cvat_files(folder: Folder) -> list[Path]:
    """By their root, `annotations`, where VOC's is `annotation`."""

    def is_cvat(file: Path) -> bool:
        with file.open("rb") as opened:
            return b"<annotations" in opened.read(512)

    return [file for file in folder.with_suffix(".xml") if not folder.has_picture(file) and is_cvat(file)]


def _numbers(element: Any, *names: str) -> list[float]:
    return [number(element.attrib[name]) for name in names]


def _shape(element: Any) -> Label:
    name = element.attrib["label"]
    turn = number(element.get("rotation", 0))
    if element.tag == "box":
        left, top, right, bottom = _numbers(element, "xtl", "ytl", "xbr", "ybr")
        return shapes.turned_label(((left + right) / 2, (top + bottom) / 2), right - left, bottom - top, turn, name)
    if element.tag == "ellipse":
        x, y, across, down = _numbers(element, "cx", "cy", "rx", "ry")
        return shapes.turned_label((x, y), 2 * across, 2 * down, turn, name)
    if element.tag == "polygon":
        return shapes.outline_label([shapes.points_of(element.attrib["points"].replace(";", ",").split(","))], name)
    if element.tag == "mask":
        left, top, width = _numbers(element, "left", "top", "width")
        runs = [int(run) for run in element.attrib["rle"].split(",")]
        return shapes.outline_label(shapes.rings_of_runs(runs, int(width), (left, top)), name)
    raise ValueError(f"<{element.tag}> gives no box; use boxes, ellipses, polygons or masks")


def _label(element: Any) -> Label:
    attributes = {child.get("name", "").lower(): child.text for child in element.iterfind("attribute")}
    return _shape(element)._replace(difficult=is_true(attributes.get("difficult")))


def read_cvat(folder: Folder, files: Sequence[Path]) -> Dataset:
    """A dataset from what `cvat_files` found."""
    for file in files:
        with folder.reading(file):
            root = parsed_xml(file)
            if root.find("track") is not None:
                raise ValueError("it holds tracks; export the task as 'CVAT for images'")
            some_turned = any(box.get("rotation") for box in root.iter("box"))
            for image in root.iterfind("image"):
                labels = []
                for element in (child for child in image if child.tag != "tag"):
                    with folder.reading(file, element.sourceline):
                        labels.append(_label(element))
                with folder.reading(file, image.sourceline):
                    subset = image.get("subset", "")
                    picture = folder.picture_for(file, f"{subset or '.'}/{image.attrib['name']}")
                    size = number(image.get("width", 0)), number(image.get("height", 0))
                    labels = shapes.with_level_boxes_as_rectangles(labels) if some_turned else labels
                    folder.add(picture, labels, size, split_names([subset]))
    return folder.finish("cvat")
