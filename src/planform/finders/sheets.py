"""Giving a network only a few shapes of input, since a runtime must prepare for each that it meets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from planform.arrays import Array, Flags, Ints, Pixels
from planform.imagery.pyramid import pad_to
from planform.imagery.scene import Window
from planform.runtimes.runtime import Runtime
from planform.sharing import side_by_side

SHEET = 512  # The width of a sheet, and its greatest height.
_STEP = 128  # Of heights and widths.
_COMMON_SIDES = range(257, 513)  # Datasets have many such pictures, for which a whole step would be much.


class Sheet(NamedTuple):
    """What a network answered for some windows, packed side by side."""

    cells: Array  # [h, w, C]
    indices: Ints  # [N] of the windows
    places: Ints  # [N, 4] their edges on the sheet


def _usual_side(side: int) -> int:
    return side + -side % (_STEP // 2 if side in _COMMON_SIDES else _STEP)


def in_a_usual_shape(pixels: Pixels) -> Pixels:
    """A whole picture, with black added below and to the right."""
    return pad_to(pixels, _usual_side(pixels.shape[1]), _usual_side(pixels.shape[0]))


def inside(points: Array, edges: Ints) -> Flags:
    """Whether points are within left, top, right and bottom edges, pair by pair, with broadcasting."""
    return np.asarray(((points >= edges[..., :2]) & (points < edges[..., 2:])).all(-1))


def packed(windows: Sequence[Window]) -> list[dict[int, Window]]:
    """Each sheet's places, by the index of their window.

    From the tallest down, each window goes on the first shelf that has room, or else starts one.
    """
    sheets: list[dict[int, Window]] = []
    heights: list[int] = []
    shelves: list[list[int]] = []  # Each is a sheet, a top and the width that is used.
    for index in sorted(range(len(windows)), key=lambda index: -windows[index].height):
        width, height = windows[index].width, windows[index].height
        shelf = next((shelf for shelf in shelves if shelf[2] + width <= SHEET), None)
        if shelf is None:
            sheet = next((sheet for sheet, used in enumerate(heights) if used + height <= SHEET), len(sheets))
            if sheet == len(sheets):
                sheets.append({})
                heights.append(0)
            shelves.append(shelf := [sheet, heights[sheet], 0])
            heights[sheet] += height
        sheet, top, left = shelf
        sheets[sheet][index] = Window(left, top, left + width, top + height)
        shelf[2] += width
    return sheets


def run_on_windows(runtime: Runtime, graph: str, pixels: Pixels, windows: Sequence[Window]) -> list[Sheet]:
    """For a graph that answers with a grid of cells, and windows of whole cells, each of which fits a sheet."""

    def run(places: dict[int, Window]) -> Sheet:
        height = max(place.bottom for place in places.values())
        sheet = np.zeros((height + -height % _STEP, SHEET, 3), np.uint8)
        for index, (left, top, _, _) in places.items():
            piece = pixels[windows[index].slices]
            sheet[top : top + piece.shape[0], left : left + piece.shape[1]] = piece
        [[cells]] = runtime.run(graph, sheet[None])
        return Sheet(cells, np.array(list(places)), np.array(list(places.values())))

    return side_by_side(run, packed(windows))
