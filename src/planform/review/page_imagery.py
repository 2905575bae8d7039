"""A scene's pictures for a page: all of it, reduced if need be; the ground round its aircraft in full; and chips."""

from typing import NamedTuple

import cv2
import numpy as np

from planform.arrays import Floats
from planform.detections import Detections
from planform.drawing.sheets import cut_out
from planform.geometry.boxes import inverse, transform_points
from planform.imagery.pyramid import resize
from planform.imagery.scene import Scene, Window
from planform.review.bundle import jpeg_text
from planform.review.scene_data import Data, canvas_matrix

_QUALITY = 72
_BYTES_A_PIXEL = 0.12  # About what detailed ground takes as text, at that quality.

_LONGEST_WHOLE = 6144  # A larger scene gets a smaller overview, which leaves room for patches.
_LONGEST_OVERVIEW = 4096
_OVERVIEW_SHARE = 0.3
_SHORTEST_SIDE = 160
_SHRINK = 0.8

_PATCH = 384
_SURROUNDINGS = 4  # In patches from an aircraft.

_CHIP_CONTEXT = 1.5
_READING_BAND = 512


class ChipStyle(NamedTuple):
    """Chips are smaller where there are many."""

    side: int
    quality: int
    bytes_each: int  # About.


def chip_style(count: int) -> ChipStyle:
    """For a page with so many aircraft."""
    if count < 1000:
        return ChipStyle(160, 78, 5500)
    return ChipStyle(112, 78, 3300) if count < 2500 else ChipStyle(80, 62, 1900)


def reading_order(boxes: Floats) -> list[int]:
    """The order in which to visit boxes so that each block of their scene is decoded once."""
    return list(np.lexsort((boxes[:, 0], boxes[:, 1] // _READING_BAND)).tolist())


def chips(scene: Scene, boxes: Floats, to_world: Floats, style: ChipStyle) -> list[Data]:
    """Each box, given in working pixels, turned nose-up."""
    made: list[Data] = [{}] * len(boxes)
    for index in reading_order(boxes):
        chip, into_chip = cut_out(scene, boxes[index], style.side, _CHIP_CONTEXT, boxes[index, 4])
        to_world_here = canvas_matrix(to_world, inverse(into_chip))
        made[index] = {"jpeg": jpeg_text(chip, style.quality), "toWorld": to_world_here, "size": [style.side] * 2}
    return made


def _overview(found: Detections, to_world: Floats, longest: int, most_bytes: float) -> Data:
    pixels, to_source = found.overview(longest)
    size = pixels.shape[1::-1]
    jpeg = jpeg_text(pixels, _QUALITY)
    while len(jpeg) > most_bytes and min(pixels.shape[:2]) > _SHORTEST_SIDE:
        pixels = resize(pixels, int(pixels.shape[1] * _SHRINK), int(pixels.shape[0] * _SHRINK))
        jpeg = jpeg_text(pixels, _QUALITY)
    enlarge = np.eye(2, 3) * np.divide(size, pixels.shape[1::-1])[:, None]
    return {
        "extent": Window.around(transform_points(Window(0, 0, *size).corners, to_source)),
        "picture": {"jpeg": jpeg, "toWorld": canvas_matrix(to_world, to_source, enlarge), "size": pixels.shape[1::-1]},
    }


def _nearest_first(bounds: Window, points: Floats) -> list[Window]:
    """The patches round some points. Among those that are equally near, the busiest come first."""
    windows = list(bounds.tiles(_PATCH, _PATCH))
    counts = np.zeros((-(-bounds.height // _PATCH), -(-bounds.width // _PATCH)), np.float32)
    columns, rows = ((points[bounds.holds(points)] - bounds.origin) // _PATCH).astype(int).T
    np.add.at(counts, (rows, columns), 1)
    if not counts.any():
        return []
    distances = cv2.distanceTransform((counts == 0).view(np.uint8), cv2.DIST_L2, 3).ravel()
    order = np.lexsort((-cv2.blur(counts, (3, 3)).ravel(), distances))
    return [windows[index] for index in order[: (distances <= _SURROUNDINGS).sum()]]


def _patches(scene: Scene, to_world: Floats, points: Floats, most_bytes: float) -> list[Data]:
    affordable = int(2 * most_bytes / (_BYTES_A_PIXEL * _PATCH**2))  # Plain ground takes half as much.
    wanted = _nearest_first(scene.bounds, points)[:affordable]
    by_rows = sorted(wanted, key=lambda window: window.top)
    jpegs = {window: jpeg_text(scene.read(window), _QUALITY) for window in by_rows}
    fits = np.cumsum([len(jpegs[window]) for window in wanted]) <= most_bytes
    return [
        {
            "jpeg": jpegs[window],
            "toWorld": canvas_matrix(to_world, scene.to_source, np.column_stack([np.eye(2), window.origin])),
            "size": [window.width, window.height],
        }
        for window in wanted[: fits.sum()]
    ]


def ground(found: Detections, scene: Scene, to_world: Floats, of_interest: Floats, most_bytes: float) -> Data:
    """The scene's `picture` and its `patches`. `of_interest` are the points, in world units, to keep sharp."""
    bounds = scene.bounds
    longest = max(bounds.width, bounds.height)
    needed = bounds.width * bounds.height * _BYTES_A_PIXEL
    if longest <= _LONGEST_WHOLE and needed <= 2 * most_bytes:
        whole = _overview(found, to_world, longest, most_bytes)
        if max(whole["picture"]["size"]) >= longest:
            return whole | {"patches": []}

    points = transform_points(transform_points(of_interest, inverse(to_world)), inverse(scene.to_source))
    has_room = bounds.holds(points).any() and most_bytes > 2 * _BYTES_A_PIXEL * _PATCH**2
    for_overview = most_bytes * (_OVERVIEW_SHARE if has_room else 1)
    affordable = longest * min(for_overview / needed, 1) ** 0.5
    reduced = _overview(found, to_world, int(np.clip(affordable, _SHORTEST_SIDE, _LONGEST_OVERVIEW)), for_overview)
    left_over = max(most_bytes - len(reduced["picture"]["jpeg"]), 0)
    return reduced | {"patches": _patches(scene, to_world, points, left_over), "reduced": True}
