"""A stretch that follows the light across a scene, with no seams.

The scene's usual stretch holds wherever it suits the ground. A cell that it would leave burnt out or nearly black asks
for its own. Each corner of a cell gets a stretch that serves the four cells round it, and pixels blend their cell's
four corners.
"""

from collections.abc import Callable
from enum import IntEnum
from itertools import product

import cv2
import numpy as np

from planform.arrays import Array, Pixels
from planform.imagery.scene import Scene, SceneView, Window
from planform.imagery.stretch import PATCH, Limits, Stretch, to_patches

CELL = 256
_GLANCE = 8  # A cell is first judged by one pixel in so many, each way.
_PATCHES_A_SIDE = 8
_FEWEST_SAMPLES = 16
_OUTLIERS = 50  # One value in so many, at either end.

_DARK_BYTE = 40  # Eight-bit imagery is left as it is wherever it gets as bright as this.
_DARK_SHARE = 0.1  # Of the usual range: deep ground whose highlights stay below this is too dark.
_CONTRAST_PER_NOISE = 5  # Neighbouring glances differ by less than this on sea, cloud and other blank ground.
_LEAST_NOISE = 0.5  # Of whole numbers.


class _Verdict(IntEnum):
    UNJUDGED = 0
    SUITED = 1
    BLANK = 2  # It has nothing to show, so any stretch will do.
    UNSUITED = 3


def _is_blank(raw: Array) -> bool:
    green = raw[::_GLANCE, :, raw.shape[2] // 2].astype(np.float32)
    glance = green[:, :-1:_GLANCE]
    valid = glance != 0
    pairs = valid[:, 1:] & valid[:, :-1]
    if pairs.sum() < _FEWEST_SAMPLES:
        return True
    noise = np.median(np.abs(green[:, 1::_GLANCE] - glance)[valid])
    contrast = np.percentile(np.abs(np.diff(glance, axis=1))[pairs], 99.5)
    return bool(contrast <= _CONTRAST_PER_NOISE * max(noise, _LEAST_NOISE * (raw.dtype.kind != "f")))


def _own_limits(raw: Array) -> Limits | None:
    step = CELL // _PATCHES_A_SIDE
    rows, columns = (np.flatnonzero(np.arange(side) % step < PATCH) for side in raw.shape[:2])
    patches = to_patches(raw[rows][:, columns])
    return Limits.of(patches) if len(patches) >= _PATCHES_A_SIDE else None


class Lighting:
    """Turns what `read_raw` gives into eight bits. With no `usual` stretch, it is in eight bits already."""

    def __init__(self, read_raw: Callable[[Window], Array], bounds: Window, usual: Stretch | None) -> None:
        self._read_raw = read_raw
        self._bounds = bounds
        self._usual = usual
        self._verdicts = np.zeros((bounds.bottom // CELL + 1, bounds.right // CELL + 1), np.uint8)
        self._limits: dict[tuple[int, int], Limits] = {}  # Of the unsuited cells.

    def read(self, window: Window) -> Pixels:
        """A window in eight-bit RGB."""
        raw = self._read_raw(window)
        if not raw.size or (self._usual is None and self._is_light(raw, window)):
            return self._stretched(raw, self._usual)
        around = self._judged(_cells_under(window.grown(CELL).within(self._bounds)))
        if not (around == _Verdict.UNSUITED).any():
            return self._stretched(raw, self._usual)

        pixels = np.empty((window.height, window.width, 3), np.uint8)
        cells = _cells_under(window)
        rows, columns = range(cells.top, cells.bottom + 1), range(cells.left, cells.right + 1)
        corners = {corner: self._at_corner(*corner) for corner in product(rows, columns)}
        for row, column in product(rows[:-1], columns[:-1]):
            cell = _cell(row, column)
            part = cell.within(window)
            place = part.relative_to(window).slices
            own = [corners[row + down, column + across] for down, across in product((0, 1), (0, 1))]
            pixels[place] = self._blended(raw[place], own, part.relative_to(cell))
        return pixels

    def _is_light(self, raw: Array, window: Window) -> bool:
        verdicts = self._verdicts[_cells_under(window).slices]
        if (verdicts == _Verdict.SUITED.value).all():
            return True
        if not _is_light_in_every_cell(raw, window):
            return False
        verdicts[:] = _Verdict.SUITED
        return True

    def _stretched(self, raw: Array, stretch: Stretch | None) -> Pixels:
        pixels = stretch.apply(raw) if stretch else raw
        return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)

    def _blended(self, raw: Array, corners: list[Stretch | None], part: Window) -> Pixels:
        """`corners` are the top two and then the bottom two, and `part` is where the values lie in their cell."""
        if all(stretch is self._usual for stretch in corners):
            return self._stretched(raw, self._usual)
        down, across = ((np.mgrid[part.slices] + 0.5) / CELL).astype(np.float32)
        top_left, top_right, bottom_left, bottom_right = (self._stretched(raw, stretch) for stretch in corners)
        top = cv2.blendLinear(top_left, top_right, 1 - across, across)
        bottom = cv2.blendLinear(bottom_left, bottom_right, 1 - across, across)
        return cv2.blendLinear(top, bottom, 1 - down, down)

    def _at_corner(self, row: int, column: int) -> Stretch | None:
        """Wide enough for each of the cells that meet there."""
        rows, columns = range(max(row - 1, 0), row + 1), range(max(column - 1, 0), column + 1)
        wanted = [self._limits[cell] for cell in product(rows, columns) if cell in self._limits]
        if (self._verdicts[rows.start : rows.stop, columns.start : columns.stop] == _Verdict.SUITED).any():
            if self._usual is None or not wanted:
                return self._usual
            wanted.append(self._usual.limits)
        return Stretch(Limits.spanning(wanted)) if wanted else self._usual

    def _judged(self, cells: Window) -> Array:
        """The verdicts on some cells. Two threads may judge one cell, and will agree."""
        verdicts = self._verdicts[cells.slices]
        for row, column in (np.argwhere(verdicts == _Verdict.UNJUDGED) + np.array([cells.top, cells.left])).tolist():
            verdict, limits = self._judge(self._read_raw(_cell(row, column).within(self._bounds)))
            if limits:
                self._limits[row, column] = limits
            self._verdicts[row, column] = verdict
        return verdicts

    def _judge(self, raw: Array) -> tuple[_Verdict, Limits | None]:
        usual = self._usual
        glance = raw[::_GLANCE, ::_GLANCE, raw.shape[2] // 2]
        if usual is None and glance.size and glance.max() >= _DARK_BYTE:
            return _Verdict.SUITED, None
        values = np.sort(glance[glance != 0])
        if len(values) < _FEWEST_SAMPLES:
            return _Verdict.BLANK, None
        if usual and _suits(usual, values[len(values) // _OUTLIERS], values[-1 - len(values) // _OUTLIERS]):
            return _Verdict.SUITED, None
        if _is_blank(raw):
            return _Verdict.BLANK, None

        limits = _own_limits(raw)
        if limits is None or (usual and limits.is_cloud_beside(usual.limits)):
            return _Verdict.BLANK, None
        green = len(limits.middle) // 2
        if usual and _suits(usual, limits.middle[green], limits.middle[green], limits.high[green]):
            return _Verdict.SUITED, None
        return _Verdict.UNSUITED, limits


def _suits(usual: Stretch, darkest: float, brightest: float, highlights: float | None = None) -> bool:
    """Whether a range of green is within a stretch's, and is not all at the bottom of it."""
    green = len(usual.limits.low) // 2
    low, high = usual.limits.low[green], usual.limits.high[green]
    margin = _DARK_SHARE * (high - low)
    return bool(darkest > low - margin and brightest < high + 2 * margin and (highlights or brightest) > low + margin)


def _cell(row: int, column: int) -> Window:
    return Window(column * CELL, row * CELL, (column + 1) * CELL, (row + 1) * CELL)


def _cells_under(window: Window) -> Window:
    return Window(window.left // CELL, window.top // CELL, -(-window.right // CELL), -(-window.bottom // CELL))


def _is_light_in_every_cell(pixels: Pixels, window: Window) -> bool:
    """A quick look that settles nearly every window. It takes only pixels that a cell's own glance does."""
    step = 2 * _GLANCE
    light = pixels[-window.top % step :: step, -window.left % step :: step, pixels.shape[2] // 2] >= _DARK_BYTE
    for axis, start in enumerate((window.top, window.left)):
        cell_of_each = (start + -start % step + step * np.arange(light.shape[axis])) // CELL
        light = np.logical_or.reduceat(light, np.flatnonzero(np.diff(cell_of_each, prepend=-1)), axis)
    cells = _cells_under(window)
    return light.shape == (cells.height, cells.width) and bool(light.all())


class Brightened(SceneView):
    """An eight-bit scene whose dark parts are stretched."""

    def __init__(self, whole: Scene) -> None:
        super().__init__(whole)
        self._lighting = Lighting(whole.read, whole.bounds, None)

    def read(self, window: Window) -> Pixels:
        return self._lighting.read(window)
