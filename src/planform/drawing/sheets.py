"""Boxes drawn on pictures, and sheets of small pictures."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from planform.arrays import Array, Floats, Pixels
from planform.geometry.boxes import Knows, from_corners, inverse, transform_boxes, transform_points
from planform.imagery.pictures import write_picture
from planform.imagery.pyramid import Pyramid, view_matrices
from planform.imagery.scene import Scene, Window

Colour = tuple[int, int, int]
CYAN, ORANGE, GREEN, RED, GREY = (0, 220, 255), (255, 150, 0), (60, 230, 90), (255, 70, 70), (190, 190, 190)
TILE, _COLUMNS, _CAPTION = 160, 10, 30


def draw_boxes(pixels: Pixels, corners: Floats, knows: Array, colour: Colour, thickness: int = 1) -> None:
    """A known nose gets an orange arrowhead."""

    def fixed_point(points: Floats) -> Array:
        return np.round((points - 0.5) * 16).astype(np.int32)

    cv2.polylines(pixels, list(fixed_point(corners)), True, colour, thickness, cv2.LINE_AA, 4)
    for left, right, tail, _ in corners[knows == Knows.NOSE]:
        nose, ahead = (left + right) / 2, (right - tail) / max(float(np.linalg.norm(right - tail)), 1e-9)
        size = max(float(np.linalg.norm(right - left)) * 0.12, 3)
        side = np.array([-ahead[1], ahead[0]]) * size
        cv2.fillPoly(
            pixels,
            [fixed_point(np.array([nose - side, nose + side, nose + ahead * size * 1.5]))],
            ORANGE,
            cv2.LINE_AA,
            4,
        )


def cut_out(scene: Scene, box: Floats, side: int, context: float, heading: float = 0) -> tuple[Pixels, Floats]:
    """A square round a box in working pixels, and the map from source pixels into it."""
    width = max(float(box[2:4].max()), 8) * context
    window = Window.around(box[:2]).grown(int(width * 0.75) + 2).within(scene.bounds)
    [matrix] = view_matrices(np.array([[*box[:2], width, heading]]), side)
    pixels = np.zeros((side, side, 3), np.uint8)
    if window.width and window.height:
        Pyramid(scene.read(window)).cut(matrix - [[0, 0, window.left], [0, 0, window.top]], pixels)
    return pixels, inverse(scene.to_source @ np.vstack([matrix, [0, 0, 1]]))


def labelled_tile(scene: Scene, corners: Floats, layers: Sequence[tuple[Floats, Array, Colour]]) -> Pixels:
    """The surroundings of [4, 2] corners, with layers of corners, what they know, and a colour drawn in."""
    pixels, into_tile = cut_out(
        scene, transform_boxes(from_corners(corners[None]), inverse(scene.to_source))[0], TILE, 2.2
    )
    for outlines, knows, colour in layers:
        outlines = transform_points(outlines, into_tile)
        near = (np.abs(outlines.mean(1) - TILE / 2) < 2 * TILE).all(1)
        draw_boxes(pixels, outlines[near], knows[near], colour)
    return pixels


def write_sheet(path: Path, tiles: Sequence[tuple[Pixels, str, str]]) -> None:
    """Each tile has two lines of caption."""
    rows = max(-(-len(tiles) // _COLUMNS), 1)
    sheet = Image.new("RGB", (min(max(len(tiles), 1), _COLUMNS) * (TILE + 4), rows * (TILE + _CAPTION)), (24, 26, 30))
    for index, (pixels, *caption) in enumerate(tiles):
        left, top = index % _COLUMNS * (TILE + 4) + 2, index // _COLUMNS * (TILE + _CAPTION) + 2
        sheet.paste(Image.fromarray(pixels), (left, top))
        ImageDraw.Draw(sheet).text((left, top + TILE), "\n".join(line[:28] for line in caption), "white", spacing=2)
    write_picture(path, np.asarray(sheet), drawn_on=True)
