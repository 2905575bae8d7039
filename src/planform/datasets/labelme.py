"""labelme's JSON, which X-AnyLabeling writes too: a file a picture."""

import base64
import io
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from planform.datasets import shapes
from planform.datasets.folder import Folder, Label, is_true, number, upright_label
from planform.datasets.sample import Dataset
from planform.geometry.boxes import Knows


def is_labelme(document: Any) -> bool:
    """Whether parsed JSON is of this format."""
    return isinstance(document, dict) and isinstance(document.get("shapes"), list)


def _label(parts: list[dict[str, Any]]) -> Label:
    """Several parts are the polygons of one group, such as an aircraft behind a bridge."""
    shape = parts[0]
    name, kind, points = str(shape["label"]), shape.get("shape_type") or "polygon", shapes.points_of(shape["points"])
    if kind == "polygon":
        return shapes.outline_label([shapes.points_of(part["points"]) for part in parts], name)
    if kind == "rectangle" and len(points) > 1:
        return upright_label([*points.min(0), *points.max(0)], name)
    if kind in ("rotation", "oriented_rectangle", "quadrilateral") and len(points) == 4:
        return Label(points.ravel().tolist(), name, Knows.RECTANGLE)
    if kind == "circle" and len(points) == 2:
        radius = np.linalg.norm(points[1] - points[0])
        return upright_label([*(points[0] - radius), *(points[0] + radius)], name)
    if kind == "mask":
        try:
            mask = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L"))
        except OSError:
            raise ValueError("the mask is damaged") from None
        return shapes.outline_label(shapes.rings_of_mask(mask, points.min(0)), name)
    raise ValueError(f"a {kind} of {len(points)} points gives no box")


def _is_difficult(shape: dict[str, Any]) -> bool:
    return is_true(shape.get("difficult")) or is_true((shape.get("flags") or {}).get("difficult"))


def read_labelme(folder: Folder, documents: dict[Path, Any]) -> Dataset:
    """A dataset from the parsed files."""
    for file, document in documents.items():
        with folder.reading(file):
            objects = defaultdict(list)
            for index, shape in enumerate(document["shapes"], 1):
                grouped = shape.get("group_id") is not None and shape.get("shape_type") == "polygon"
                objects[(shape["label"], shape["group_id"]) if grouped else index].append((index, shape))
            labels = []
            for parts in objects.values():
                with folder.reading(file, f" shape {parts[0][0]}"):
                    labels.append(_label([shape for _, shape in parts])._replace(difficult=_is_difficult(parts[0][1])))
            # The file's own name comes first: imagePath goes stale when pictures are renamed.
            picture = folder.picture_for(file, None if folder.has_picture(file) else document["imagePath"])
            folder.add(
                picture, labels, (number(document.get("imageWidth") or 0), number(document.get("imageHeight") or 0))
            )
    return folder.finish("labelme")
