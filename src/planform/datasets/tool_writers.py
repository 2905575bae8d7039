"""Samples as labelling tools open them: CVAT's XML, labelme's JSON and Label Studio's tasks."""

import math
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from lxml import etree

from planform.datasets.sample import Sample
from planform.geometry.boxes import Knows

_DIGITS = 3


def cvat_xml(samples: Mapping[str, Sample], classes: list[str]) -> str:
    """CVAT for images 1.1, with the samples by their pictures' names. The nose is the top of each turned box."""
    root = etree.Element("annotations")
    etree.SubElement(root, "version").text = "1.1"
    labels = etree.SubElement(etree.SubElement(etree.SubElement(root, "meta"), "task"), "labels")
    for name in classes:
        etree.SubElement(etree.SubElement(labels, "label"), "name").text = name
    for number, (name, sample) in enumerate(samples.items()):
        size = {"width": str(sample.width), "height": str(sample.height)}
        image = etree.SubElement(root, "image", id=str(number), name=name, **size)
        for (x, y, length, span, heading), label, difficult in zip(
            sample.boxes, sample.labels, sample.difficult, strict=True
        ):
            numbers = {"xtl": x - span / 2, "ytl": y - length / 2, "xbr": x + span / 2, "ybr": y + length / 2}
            numbers |= {"rotation": heading} if heading else {}
            written = {key: f"{value:.{_DIGITS}f}" for key, value in numbers.items()}
            box = etree.SubElement(image, "box", label=str(label), occluded="0", z_order="0", **written)
            if difficult:
                etree.SubElement(box, "attribute", name="difficult").text = "true"
    return str(etree.tostring(root, encoding="unicode", pretty_print=True))


def labelme_document(name: str, sample: Sample, turned_boxes: bool) -> dict[str, Any]:
    """X-AnyLabeling has `turned_boxes`. For labelme they are polygons of four points."""
    shapes = []
    for index, corners in enumerate(sample.corners.round(_DIGITS)):
        difficult = bool(sample.difficult[index])
        shape = {"label": str(sample.labels[index]), "points": corners.tolist(), "group_id": None, "flags": {}}
        if not turned_boxes:
            shape |= {"shape_type": "polygon", "flags": {"difficult": True} if difficult else {}}
        elif sample.knows[index] == Knows.UPRIGHT:
            shape |= {"shape_type": "rectangle", "difficult": difficult}
        else:
            shape |= {
                "shape_type": "rotation",
                "difficult": difficult,
                "direction": math.radians(sample.boxes[index, 4]),
            }
        shapes.append(shape)
    picture = {"imagePath": name, "imageData": None, "imageHeight": sample.height, "imageWidth": sample.width}
    return {"version": "5.0.0", "flags": {}, "shapes": shapes, **picture}


def label_studio_task(path: str, sample: Sample) -> dict[str, Any]:
    """For a picture at a path below the root of Label Studio's local files."""
    results = []
    for index, (_, _, length, span, heading) in enumerate(sample.boxes.tolist()):
        x, y = sample.corners[index, 0].tolist()
        value = {
            "x": 100 * x / sample.width,
            "y": 100 * y / sample.height,
            "width": 100 * span / sample.width,
            "height": 100 * length / sample.height,
            "rotation": heading,
            "rectanglelabels": [str(sample.labels[index])],
        }
        size = {"original_width": sample.width, "original_height": sample.height, "image_rotation": 0}
        results.append(
            {
                "id": f"r{index}",
                "type": "rectanglelabels",
                "from_name": "label",
                "to_name": "image",
                **size,
                "value": value,
            }
        )
    return {"data": {"image": f"/data/local-files/?d={quote(path)}"}, "annotations": [{"result": results}]}


def label_studio_interface(classes: list[str]) -> str:
    """The labelling interface that those tasks fit."""
    view = etree.Element("View")
    etree.SubElement(view, "Image", name="image", value="$image", zoom="true")
    labels = etree.SubElement(view, "RectangleLabels", name="label", toName="image", canRotate="true")
    for name in classes:
        etree.SubElement(labels, "Label", value=name)
    return str(etree.tostring(view, encoding="unicode", pretty_print=True))
