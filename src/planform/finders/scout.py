"""The scout marks the centres of aircraft, with a rough box for each."""

import cv2
import numpy as np

from planform.arrays import Array, Floats, Ints, Pixels
from planform.chances import logit
from planform.finders.finder import Found
from planform.finders.gate import NEIGHBOURS, Openings
from planform.finders.sheets import in_a_usual_shape, inside, run_on_windows
from planform.geometry import codes
from planform.imagery.scene import Window
from planform.runtimes.runtime import Runtime

STRIDE = 8
CELL_SIZE = 32.0  # The frame against which it states its boxes.
_MOST_OPEN = 0.7  # Of a picture. Packing openings into sheets wastes the rest.


def cell_frames(rows: Array, columns: Array) -> Floats:
    """The frames of the scout's cells: [N, 4]."""
    frames = np.zeros((len(rows), 4))
    frames[:, 0], frames[:, 1], frames[:, 2] = (columns + 0.5) * STRIDE, (rows + 0.5) * STRIDE, CELL_SIZE
    return frames


def _peak_cells(cells: Floats, threshold: float) -> tuple[Ints, Ints]:
    heat = np.ascontiguousarray(cells[..., 0])
    is_peak = (heat > float(logit(threshold))) & (heat == cv2.dilate(heat, NEIGHBOURS))
    return np.divmod(np.flatnonzero(is_peak), heat.shape[1])


def _found(answers: Floats, rows: Ints, columns: Ints) -> Found:
    if not len(rows):
        return Found()
    return Found(codes.decode(answers[:, 1:], cell_frames(rows, columns)), answers[:, 0], np.zeros(len(rows), int))


def peaks(cells: Floats, threshold: float) -> Found:
    """Boxes at the 3x3 peaks of the scout's [H, W, 11] output."""
    rows, columns = _peak_cells(cells, threshold)
    return _found(cells[rows, columns], rows, columns)


def scout_all_of(runtime: Runtime, pixels: Pixels, threshold: float) -> Found:
    """What it finds in a whole picture."""
    [[cells]] = runtime.run("scout", in_a_usual_shape(pixels)[None])
    return peaks(cells, threshold)


def scout_openings(runtime: Runtime, pixels: Pixels, openings: Openings, threshold: float) -> Found:
    """What it finds in a picture's openings. If they are most of it, all of it is scouted."""
    windows = [Window(*edges) for edges in openings.windows.tolist()]
    if sum(window.width * window.height for window in windows) > _MOST_OPEN * pixels.shape[0] * pixels.shape[1]:
        return scout_all_of(runtime, pixels, threshold)
    if not windows:
        return Found()
    answers, cells_in_picture = [], []
    for cells, indices, places in run_on_windows(runtime, "scout", pixels, windows):
        rows, columns = _peak_cells(cells, threshold)
        on_sheet = np.column_stack([columns, rows]) * STRIDE
        peak, place = np.nonzero(inside(on_sheet[:, None], places))
        in_picture = on_sheet[peak] - places[place, :2] + openings.windows[indices[place], :2]
        expected = inside(in_picture, openings.centres[indices[place]])
        answers.append(cells[rows, columns][peak[expected]])
        cells_in_picture.append(in_picture[expected] // STRIDE)
    columns, rows = np.concatenate(cells_in_picture).T
    return _found(np.concatenate(answers), rows, columns)
