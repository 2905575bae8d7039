"""Whatever GDAL reads, as RGB windows of square ground pixels, in memory that does not grow with the scene."""

import logging
import threading
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from planform.arrays import Array, Flags, Floats, Pixels
from planform.errors import PlanformError
from planform.geometry.boxes import transform_points
from planform.imagery import pictures
from planform.imagery.blocks import Blocks
from planform.imagery.lighting import Lighting
from planform.imagery.pyramid import Pyramid
from planform.imagery.raster_file import MAX_BLOCK_PIXELS, RasterFile, RawPixels
from planform.imagery.scene import Picture, Reading, Scene, SceneView, Unseen, Window, runs_of
from planform.imagery.sources import is_url
from planform.imagery.stretch import PATCH, Limits, Stretch, to_patches

log = logging.getLogger(__name__)

_TILE_CACHE = 128 * 2**20
_STRIP_CACHE = 256 * 2**20
_LANE = 10_240  # A tiled scene is walked down lanes this wide, so that a row of windows fits the cache.
_ROWS_IN_A_LANE = 4352  # That its cache holds.
_ROWS_AROUND_A_WINDOW = 1300
_LOWEST_WINDOW = 384
_STRIP_PIXELS = 4_000_000
_BLOCK_SIDES = (512, 2048)
_REMOTE_BLOCK_SIDE = 256
_GAP_CELL = 32
_NEARLY_SQUARE = 1.02  # Pixels as square as this,
_NEARLY_WORKING = 1.11  # and as near the working resolution as this, are left as they are.
_MOST_SLANT = 0.02

# The usual stretch is fitted to the whole of a small scene, and to a grid of squares in a large one.
_SMALL_SCENE = 1024
_LEAST_FOCUS = 512
_SQUARE = 96
_PIXELS_A_SQUARE = 1500
_SQUARES_A_SIDE = (6, 16)
_ENOUGH_PATCHES = 300


class Raster(Scene):
    """A file or a mosaic as a scene."""

    def __init__(self, raw: RawPixels, reading: Reading) -> None:
        self._raw = raw
        self._lay_out_pixels(reading)
        self._lay_out_blocks()
        self._lock = threading.Lock()
        self._turn = threading.Lock() if raw.storage.in_order else nullcontext()
        self._gaps: list[Floats] = []
        self._focus = self.bounds
        self._fitted_lighting: Lighting | None = None

    def _lay_out_pixels(self, reading: Reading) -> None:
        """Working pixels are square on the ground, and no finer than the working resolution."""
        info = self._raw.info
        gsd = reading.gsd or info.gsd
        across = down = gsd or 1.0  # Metres a pixel, the second at right angles to the rows.
        correction = 1.0
        self.slant = 0.0
        if info.georeference and gsd:
            steps = info.georeference.pixel_steps(info.width / 2, info.height / 2)
            area = abs(float(np.linalg.det(steps)))
            correction = round(gsd / area**0.5, 6)
            across = float(np.hypot(*steps[0])) * correction
            down = gsd**2 / across
            self.slant = float(steps[0] @ steps[1]) / area
        working = max(min(across, down), (gsd and reading.working_gsd) or 0)
        scale = np.array([working / across, working / down])
        if scale.max() / scale.min() < _NEARLY_SQUARE and scale.max() < _NEARLY_WORKING:
            scale[:] = 1
        width, height = np.maximum(np.round((info.width, info.height) / scale), 1).astype(int).tolist()
        self.info = replace(info, gsd=gsd, scale_correction=correction, bands=reading.bands)
        self.bounds = Window(0, 0, width, height)
        self.to_source = np.array([[info.width / width, 0, 0], [0, info.height / height, 0]])

    def _lay_out_blocks(self) -> None:
        storage = self._raw.storage
        bytes_a_pixel = self._raw.channels * np.dtype(self._raw.dtype).itemsize
        self._lane = _LANE * min(3 / bytes_a_pixel, 1)
        if storage.striped or storage.lane:
            width = round(storage.lane / self.to_source[0, 0]) if storage.lane else self.bounds.width
            self._lane = width * max(self._lane // width, 1)
            row_bytes = bytes_a_pixel * int(self._lane)
            self.tallest_window = max(_STRIP_CACHE // row_bytes - _ROWS_AROUND_A_WINDOW, _LOWEST_WINDOW)
            shape = width, max(_STRIP_PIXELS // width // _GAP_CELL, 1) * _GAP_CELL
            budget = row_bytes * min(self.tallest_window + _ROWS_AROUND_A_WINDOW, _ROWS_IN_A_LANE)
        else:
            least = _REMOTE_BLOCK_SIDE if is_url(self.info.source) else _BLOCK_SIDES[0]
            side = int(np.clip(storage.block_width, least, _BLOCK_SIDES[1]))
            shape, budget = (side, side), _TILE_CACHE
        self._blocks = Blocks(self.bounds, shape, budget // bytes_a_pixel, self._decode)

    def _decode(self, block: Window) -> Array:
        raw = self._raw.read(transform_points(block.corners[::2], self.to_source), block.width, block.height)
        if not raw[::_GAP_CELL, ::_GAP_CELL].any(2).all():
            self._gaps.append(transform_points(_gap_runs(raw) + block[:2], self.to_source))
        return raw

    def focus(self, window: Window) -> None:
        """The stretch is then fitted there, so that a small area of a remote scene costs few bytes."""
        margin = max(_LEAST_FOCUS - max(window.width, window.height), 0) // 2
        self._focus = window.grown(margin).within(self.bounds)

    def _usual_stretch(self) -> Stretch:
        focus = Window.around(transform_points(self._focus.corners, self.to_source).round(3))
        origin = np.array(focus[:2])
        size = np.array([focus.width, focus.height])

        def patches(start: Array, extent: Array, shape: Array) -> Floats:
            return to_patches(self._raw.read(np.array([start, start + extent]), *shape.tolist()))

        def whole(longest: int) -> Floats:
            return patches(origin, size, np.maximum(size // max(size.max() // longest, 1), PATCH))

        # At full size wherever that is cheap, since cloud has detail too when seen from far enough.
        if size.max() <= _SMALL_SCENE:
            sample = whole(_SMALL_SCENE // 2)
        else:
            count = int(np.clip(size.prod() ** 0.5 // _PIXELS_A_SQUARE, *_SQUARES_A_SIDE))
            side = np.minimum(size, _SQUARE)
            places = origin + np.linspace(0, size - side, 2 * count + 1)[1::2].astype(int)
            starts = [np.array([x, y]) for y in places[:, 1] for x in places[:, 0]]
            sample = np.concatenate([patches(start, side, side) for start in starts])
        if len(sample) <= _ENOUGH_PATCHES:
            sample = whole(2 * _SMALL_SCENE)
        return Stretch(Limits.of(sample if len(sample) else np.zeros((1, self._raw.channels, PATCH, PATCH))))

    def _lighting(self) -> Lighting:
        with self._lock:
            self._fitted_lighting = self._fitted_lighting or Lighting(
                self._blocks.read, self._focus, self._usual_stretch()
            )
            return self._fitted_lighting

    def read(self, window: Window) -> Pixels:
        with self._turn:
            if self._raw.dtype != "uint8":
                return self._lighting().read(window)
            pixels = self._blocks.read(window)
        return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)

    def in_reading_order(self, windows: list[Window]) -> list[Window]:
        return (
            sorted(windows, key=lambda window: window.left // self._lane) if not self._raw.storage.striped else windows
        )

    def take_unseen(self) -> Unseen:
        return Unseen(gaps=[self._gaps.pop() for _ in range(len(self._gaps))], cloud=[])

    def close(self) -> None:
        self._blocks.clear()
        self._raw.close()


def _gap_runs(raw: Array) -> Floats:
    """Rectangles, [N, 2, 2], that cover the cells with no data at all."""
    height, width, channels = raw.shape
    filled: Flags = np.logical_or.reduceat(raw.reshape(height, -1) != 0, np.arange(0, height, _GAP_CELL), 0)
    filled = np.logical_or.reduceat(filled, np.arange(0, width, _GAP_CELL) * channels, 1)
    if not filled.any():
        return np.array([[(0, 0), (width, height)]], float)
    return np.asarray(np.minimum(runs_of(~filled) * _GAP_CELL, (width, height)))


class _Straightened(SceneView):
    """A raster whose columns lean on the ground, as in an oblique view, with its rows slid back."""

    def __init__(self, raster: Raster) -> None:
        super().__init__(raster)
        lean = raster.slant * raster.bounds.height
        self._to_raster = np.array([[1, -raster.slant, min(lean, 0)], [0, 1, 0]])
        self.bounds = Window(0, 0, raster.bounds.width + int(abs(lean)) + 1, raster.bounds.height)
        self.to_source = raster.to_source @ np.vstack([self._to_raster, [0, 0, 1]])

    def focus(self, window: Window) -> None:
        self.whole.focus(Window.around(transform_points(window.corners, self._to_raster)))

    def read(self, window: Window) -> Pixels:
        needed = Window.around(transform_points(window.corners, self._to_raster)).grown(1).within(self.whole.bounds)
        pixels = np.zeros((window.height, window.width, 3), np.uint8)
        if needed.width and needed.height:
            shift = transform_points(np.array(window[:2], float), self._to_raster) - needed[:2]
            Pyramid(self.whole.read(needed)).cut(np.column_stack([self._to_raster[:, :2], shift]), pixels)
        return pixels


def on_the_ground(raw: RawPixels, reading: Reading) -> Scene:
    """Georeferenced pixels as a scene."""
    raster = Raster(raw, reading)
    return _Straightened(raster) if abs(raster.slant) > _MOST_SLANT else raster


def scene_of(file: RasterFile, reading: Reading) -> Scene:
    """An open file as a scene, turned as a viewer shows it if it is not on a map."""
    name = file.info.source
    if file.pages > 1 and not file.page:
        log.warning(f"{name}: only the first of its {file.pages} pages is read; planform.acquisitions lists them all")
    if file.info.georeference:
        return on_the_ground(file, reading)
    if file.lacks_a_crs:
        log.warning(f"{name}: has map coordinates but no CRS, so its results are in pixels")

    raster = Raster(file, reading)
    orientation = file.exif_orientation or pictures.orientation_of(Path(file.source))
    header = pictures.Header(raster.info.width, raster.info.height, orientation)
    if not any(header.turns):
        return raster
    with raster:
        if raster.bounds.width * raster.bounds.height > MAX_BLOCK_PIXELS:
            raise PlanformError(f"{name}: a picture with an EXIF turn may have at most 500 megapixels; save it upright")
        width, height = header.size
        return Picture(header.show_pixels(raster.read(raster.bounds)), replace(raster.info, width=width, height=height))
