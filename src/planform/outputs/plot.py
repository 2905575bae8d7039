"""A scene with its boxes and noses drawn on it."""

from pathlib import Path

import cv2
from PIL import Image

from planform.detection.detections import Detections
from planform.drawing.sheets import CYAN, draw_boxes
from planform.errors import PlanformError
from planform.files import StrPath
from planform.geometry.boxes import inverse, transform_points
from planform.imagery.pictures import PICTURE_SUFFIXES, write_picture
from planform.outputs.results import require_not_input

_LONGEST = 4096


def plot(detections: Detections, path: StrPath | None = None) -> Image.Image:
    if path is not None:
        if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
            raise PlanformError(f"{path}: a plot must be a .png, .jpg or .webp file")
        require_not_input([Path(path)], [detections.source])
    pixels, to_source = detections.overview(_LONGEST)
    corners = transform_points(detections.corners, inverse(to_source))
    scale = max(max(pixels.shape) / 1400, 1)
    draw_boxes(pixels, corners, detections.knows, CYAN, round(scale + 0.4))
    # An oriented box says enough, unless there are classes to tell apart.
    if len(set(detections.labels.tolist())) > 1 or not detections.knows.all():
        for outline, label, score in zip(corners, detections.labels, detections.scores, strict=True):
            place = max(round(outline[:, 0].min()), 0) + 3, max(round(outline[:, 1].min()) - 4, round(14 * scale))
            for shift, colour in ((1, (0, 0, 0)), (0, CYAN)):
                at = place[0] + shift, place[1] + shift
                cv2.putText(
                    pixels,
                    f"{label} {score:.2f}",
                    at,
                    cv2.FONT_HERSHEY_SIMPLEX,
                    0.5 * scale,
                    colour,
                    round(scale),
                    cv2.LINE_AA,
                )
    if path is not None:
        write_picture(Path(path), pixels)
    return Image.fromarray(pixels)
