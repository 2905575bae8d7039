"""Pascal VOC's XML, and its oriented dialects: MAR20, roLabelImg and FAIR1M."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from planform.datasets import shapes
from planform.datasets.dota import rows_of
from planform.datasets.folder import Folder, Label, is_true, name_key, number, upright_label
from planform.datasets.sample import Dataset
from planform.errors import PlanformError
from planform.files import read_xml
from planform.geometry.boxes import Knows
from planform.imagery.pictures import IMAGE_SUFFIXES

CORNER_TAGS = [
    f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"
]


def xml_files(folder: Folder) -> list[Path]:
    """The folder's label files."""
    files = [file for file in folder.with_suffix(".xml") if not file.name.lower().endswith(".aux.xml")]
    # MAR20 labels everything twice.
    oriented = [file for file in files if any("oriented" in name for name in folder.folders_of(file))]
    return oriented or files


def parsed_xml(file: Path) -> Any:
    """With its tags in lower case."""
    root = read_xml(file)
    for element in root.iter():
        if element.tag is etree.Entity:
            raise PlanformError(f"{file}:{element.sourceline}: XML entities are not expanded; write the text itself")
        element.tag = element.tag.lower() if isinstance(element.tag, str) else element.tag
    return root


def _text(element: Any, tag: str) -> str:
    text: str = (element.findtext(tag) or "").strip()
    if not text:
        raise ValueError(f"<{tag}> is missing or empty")
    return text


def _label(element: Any) -> tuple[Label, str]:
    if element.find("points") is not None:
        points = shapes.points_of([(point.text or "").split(",") for point in element.iterfind("points/point")])
        [label] = shapes.with_level_boxes_as_rectangles(
            [shapes.outline_label([points], _text(element, "possibleresult/name"))]
        )
        return label, "fair1m"
    name = _text(element, "name")
    difficult = is_true(element.findtext("difficult"))
    turned = element.find("robndbox")
    if turned is None:
        bounds = [_text(element, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
        return upright_label(bounds, name, difficult), "voc"
    if turned.find("cx") is None:
        return Label([number(_text(turned, tag)) for tag in CORNER_TAGS], name, Knows.RECTANGLE, difficult), "mar20"
    x, y, width, height, angle = (number(_text(turned, tag)) for tag in ("cx", "cy", "w", "h", "angle"))
    label = shapes.turned_label((x, y), width, height, np.degrees(angle), name)
    return label._replace(knows=Knows.RECTANGLE, difficult=difficult), "rolabelimg"


def _image_sets(folder: Folder) -> dict[str, set[str]]:
    sets = defaultdict(set)
    for file in folder.with_suffix(".txt"):
        if folder.folders_of(file)[-2:] == ["imagesets", "main"] or folder.folders_of(file)[-1:] == ["imagesets"]:
            rows = [fields for _, fields in rows_of(file)]
            if all(len(fields) == 2 and fields[1] in ("-1", "0", "1") for fields in rows):
                continue  # One of VOC's lists by class, not a split.
            for name in map(" ".join, rows):
                stem = Path(name).stem if Path(name).suffix.lower() in IMAGE_SUFFIXES else name
                sets[name_key(stem)].add(file.stem.lower())
    return sets


def read_voc(folder: Folder) -> Dataset:
    """A dataset in Pascal VOC's XML, or in a dialect of it with oriented boxes."""
    dialects, sets = {"voc"}, _image_sets(folder)
    listed = {split for splits in sets.values() for split in splits}
    unlisted = {"unlisted"} if listed & {"train", "trainval"} else {"train"}
    for file in xml_files(folder):
        with folder.reading(file):
            root, labels = parsed_xml(file), []
            if root.tag != "annotation":
                if folder.has_picture(file) and any("object" in str(element.tag) for element in root.iter()):
                    raise ValueError(f"it holds objects under <{root.tag}>, in a form that Planform does not read")
                continue
            for element in root.iter("object"):
                with folder.reading(file, element.sourceline):
                    label, dialect = _label(element)
                    labels.append(label)
                    dialects.add(dialect)
            width, height = (number(root.findtext(f"size/{tag}") or 0) for tag in ("width", "height"))
            # The file's own name comes first: <filename> goes stale when pictures are renamed.
            picture = folder.picture_for(file, None if folder.has_picture(file) else root.findtext(".//filename"))
            splits = frozenset(sets.get(name_key(picture.stem), unlisted)) if sets else None
            folder.add(picture, labels, (width, height), splits)
    return folder.finish(min(dialects))
