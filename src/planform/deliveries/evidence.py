"""Whether two products were taken at one time. Each test gives True, False, or None if it cannot tell."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
import shapely

from planform.arrays import Floats
from planform.deliveries.products import Product
from planform.geometry.boxes import transform_points
from planform.imagery.mosaic import OpenFiles, read_into_view, view_of
from planform.imagery.raster_file import RasterFile
from planform.imagery.scene import Window
from planform.vendors.times import has_clock, moment_of

ONE_OCCASION_SECONDS = 10  # The frames of a strip are nearer than this, and the views of a stereo pair are not.

_FINEST_M = 1.0  # Overlaps are compared at no finer than this, which still shows a light aircraft.
_SIDE = 384
_BLUR = 1.2
_RIM = np.ones((7, 7), np.uint8)
_FEWEST_PIXELS = 300
_QUANTILES = np.linspace(0, 1, 65)
_LEAST_SPREAD = 0.2  # Of the usual level. Flatter ground looks the same on any day.
_MOST_MEAN_CHANGE = 0.035  # These two are shares of the spread.
_MOST_CHANGE = 0.35

_ON_ONE_GRID = 0.05  # Pixels.
_SHORTEST_JOIN = 48
_LONGEST_JOIN = 4096
_ALONG_A_JOIN = 3  # Pixels that are averaged, to be rid of noise.
_MOST_STEP_AT_A_JOIN = 2  # Beside the steps on either side of it.
_LEAST_RELIEF = 3  # The spread along a join, in such steps.


def number_occasions(products: Sequence[Product]) -> None:
    """Give each product whose time has a clock its `occasion`."""
    timed = [(moment_of(time), product) for product in products if (time := product.info.acquired) and has_clock(time)]
    timed.sort(key=lambda pair: pair[0])
    for _, product in timed[:1]:
        product.occasion = 0
    for (earlier, previous), (later, product) in pairwise(timed):
        assert previous.occasion is not None
        product.occasion = previous.occasion + ((later - earlier).total_seconds() > ONE_OCCASION_SECONDS)


def by_times_and_names(first: Product, second: Product) -> bool | None:
    """What the vendor says."""
    if first.occasion is not None and second.occasion is not None:
        return first.occasion == second.occasion
    if first.info.acquired and second.info.acquired and first.info.acquired[:10] != second.info.acquired[:10]:
        return False
    if first.dates_in_path - second.dates_in_path and second.dates_in_path - first.dates_in_path:
        return False
    return True if first.family == second.family else None


def _grey(file: RasterFile, to_frame: Floats, window: Window, size: tuple[int, int], green: bool = False) -> Floats:
    """A window of a frame of pixels, as a file shows it; 0 where it has no data."""
    width, height = size
    grey = np.zeros((height, width), np.float32)
    to_view = view_of(window.corners[::2], width, height) @ np.vstack([to_frame, [0, 0, 1]])
    if part := read_into_view(file, to_view[:2], width, height):
        grey[part[0].slices] = part[1][..., 1] if green else part[1].sum(2, dtype=np.float32)
    return grey


def same_view(first: Floats, second: Floats) -> bool | None:
    """Whether two grey pictures differ only in their tones. One aircraft more or fewer is a difference."""
    valid = cv2.erode(((first != 0) & (second != 0)).view(np.uint8), _RIM) > 0
    if valid.sum() < _FEWEST_PIXELS:
        return None
    values = [cv2.GaussianBlur(grey, (7, 7), _BLUR)[valid] for grey in (first, second)]
    tones = [np.sort(own)[(_QUANTILES * (len(own) - 1)).astype(int)] for own in values]
    textured = True
    for own, other in ((0, 1), (1, 0)):
        spread = tones[own][-2] - tones[own][1]
        least = _LEAST_SPREAD * abs(np.median(tones[own]))
        textured &= bool(spread > least)
        # Without the two extremes, or a white aircraft would be matched to whatever is whitest in the other.
        gain = spread / max(tones[other][-2] - tones[other][1], 1e-9)
        within = values[other].clip(tones[other][1], tones[other][-2])
        expected = np.interp(within, tones[other][1:-1], tones[own][1:-1]) + gain * (values[other] - within)
        change = np.abs(values[own] - expected) / max(spread, least, 1e-9)
        if change.mean() > _MOST_MEAN_CHANGE or change.max() > _MOST_CHANGE:
            return False
    return True if textured else None


def by_overlap(first: Product, second: Product, shared: Any, files: OpenFiles) -> bool | None:
    """Whether all the ground that they share, a shape in the first's pixels, shows the same."""
    into_first, _ = second.placed_in(first)
    step = max(first.gsd, second.gsd, _FINEST_M) / first.gsd
    green = first.channels == second.channels == 3  # One band's tones map exactly to another's; a sum's do not.
    verdict = None
    side = round(_SIDE * step)
    for window in Window.around(shapely.get_coordinates(shared).round(3)).tiles(side, side):
        size = max(round(window.width / step), 1), max(round(window.height / step), 1)
        own = _grey(files[first.source], np.eye(2, 3), window, size, green)
        same = same_view(own, _grey(files[second.source], into_first, window, size, green))
        if same is False:
            return False
        verdict = verdict or same
    return verdict


def by_join(first: Product, second: Product, files: OpenFiles) -> bool | None:
    """For two that abut on one grid: whether they are numbered as tiles, or the picture runs on across the join."""
    into_first, _ = second.placed_in(first)
    if not first.is_like(second) or np.abs(into_first - np.eye(2, 3) * [1, 1, 0])[:, :2].max() > 1e-4:
        return None
    if np.abs(into_first[:, 2] - into_first[:, 2].round()).max() > _ON_ONE_GRID:
        return None
    beside = Window.around(transform_points(second.bounds.corners, into_first).round())
    shared = beside.within(first.bounds)
    if first.is_numbered_like(second):
        return True
    upright = shared.height > shared.width
    if upright:
        edge = shared.right if beside.right > first.bounds.right else shared.left
        strip = Window(edge - 2, shared.top, edge + 2, min(shared.bottom, shared.top + _LONGEST_JOIN))
    else:
        edge = shared.bottom if beside.bottom > first.bounds.bottom else shared.top
        strip = Window(shared.left, edge - 2, min(shared.right, shared.left + _LONGEST_JOIN), edge + 2)

    size = strip.width, strip.height
    own = _grey(files[first.source], np.eye(2, 3), strip, size)
    lines = np.where(own != 0, own, _grey(files[second.source], into_first, strip, size))
    lines = lines.T if upright else lines
    lines = lines[:, (lines != 0).all(0)]
    if lines.shape[1] < _SHORTEST_JOIN:
        return None
    before, across, after = np.abs(np.diff(cv2.blur(lines, (_ALONG_A_JOIN, 1)), axis=0)).mean(1)
    usual = max(before, after)
    if lines[1:3].std(1).min() <= _LEAST_RELIEF * usual and across <= _MOST_STEP_AT_A_JOIN * usual:
        return None
    return bool(across <= _MOST_STEP_AT_A_JOIN * usual)
