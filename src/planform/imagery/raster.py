"""Whatever GDAL reads, as RGB windows of square ground pixels, in memory that does not grow with the scene."""

import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from rasterio.enums import MaskFlags, Resampling

from planform.arrays import Array, Flags, Floats, Pixels
from planform.errors import PlanformError
from planform.geometry.boxes import transform_points
from planform.imagery import gdal_files, metadata, pictures
from planform.imagery.blocks import Blocks
from planform.imagery.handles import Handles
from planform.imagery.pyramid import Pyramid
from planform.imagery.scene import Picture, Reading, Scene, SceneInfo, SceneView, Window, check_size
from planform.imagery.sources import is_url, public_name
from planform.imagery.stretch import PATCH, Stretch, to_patches

_TILE_CACHE = 128 * 2**20
_STRIP_CACHE = 256 * 2**20
_LANE = 10_240  # A tiled scene is walked down lanes this wide, so that a row of windows fits the cache.
_GAP_CELL = 32
_MAX_BLOCK_PIXELS = 2**29
_NEARLY_SQUARE = 1.02  # Pixels as square as this,
_NEARLY_WORKING = 1.11  # and as near the working resolution as this, are left as they are.
_MOST_SLANT = 0.02

# The stretch is fitted to the whole of a small scene, and to a grid of squares in a large one.
_SMALL_SCENE = 1024
_LEAST_FOCUS = 512
_SQUARE = 96
_PIXELS_A_SQUARE = 1500
_SQUARES_A_SIDE = (6, 16)
_ENOUGH_PATCHES = 300


class Raster(Scene):
    """Make one within `gdal_files.environment`. `described` is a local stand-in for the dataset's metadata."""

    def __init__(
        self, source: str, dataset: Any, reading: Reading, options: Mapping[str, str] | None, described: Any = None
    ) -> None:
        placed_by = described.name if described else source
        described = described or dataset
        name = public_name(source)
        check_size(name, dataset.width, dataset.height)
        if not dataset.count or "complex" in dataset.dtypes[0]:
            raise PlanformError(f"{name}: holds no band of a picture")
        self._source = source
        self._bands = metadata.choose_bands(described, name, reading.bands)
        self._palette = _palette(dataset, self._bands)
        self._flags = dataset.mask_flag_enums[self._bands[0] - 1]
        self._nodata = described.nodata

        georeference = metadata.georeference_of(described, placed_by, name)
        acquired = metadata.acquisition_time(described)
        info = SceneInfo(name, dataset.width, dataset.height, reading.gsd, georeference, acquired, bands=reading.bands)
        self._lay_out_pixels(info, reading.working_gsd)
        self._lay_out_blocks(dataset)
        self._handles = Handles(source, dataset, options, can_reopen=not self._in_order)

        self._lock = threading.Lock()
        self._gaps: list[Floats] = []
        self._deep = dataset.dtypes[self._bands[0] - 1] != "uint8" and self._palette is None
        self._fitted_stretch: Stretch | None = None
        self._focus = Window(0, 0, dataset.width, dataset.height)  # In source pixels.

    def _lay_out_pixels(self, info: SceneInfo, working_gsd: float | None) -> None:
        """Working pixels are square on the ground, and no finer than the working resolution."""
        across = down = info.gsd or 1.0  # Metres a pixel, the second at right angles to the rows.
        self.slant = 0.0
        if info.georeference:
            steps = info.georeference.pixel_steps(info.width / 2, info.height / 2)
            area = abs(float(np.linalg.det(steps)))
            across = float(np.hypot(*steps[0]))
            down = area / across
            self.slant = float(steps[0] @ steps[1]) / area
            info = replace(info, gsd=area**0.5)
        working = max(min(across, down), (info.gsd and working_gsd) or 0)
        scale = np.array([working / across, working / down])
        if scale.max() / scale.min() < _NEARLY_SQUARE and scale.max() < _NEARLY_WORKING:
            scale[:] = 1
        width, height = np.maximum(np.round((info.width, info.height) / scale), 1).astype(int).tolist()
        self.info = info
        self.bounds = Window(0, 0, width, height)
        self.to_source = np.array([[info.width / width, 0, 0], [0, info.height / height, 0]])

    def _lay_out_blocks(self, dataset: Any) -> None:
        rows, columns = dataset.block_shapes[0]
        if rows * columns > _MAX_BLOCK_PIXELS:
            raise PlanformError(
                f"{self.info.source}: its blocks are {columns:,} x {rows:,} px; save it with smaller tiles"
            )
        width = self.bounds.width
        self._striped = columns >= dataset.width > 1024
        # These can only be decoded from the top, so one thread at a time reads them.
        one_strip = (
            dataset.driver == "GTiff" and self._striped and not dataset.get_tag_item("BLOCK_OFFSET_0_1", "TIFF", 1)
        )
        self._in_order = one_strip or dataset.driver in ("PNG", "JPEG", "WEBP")
        self._turn = threading.Lock() if self._in_order else nullcontext()
        if self._striped:
            self.tallest_window = max(_STRIP_CACHE // (3 * width) - 600, 384)
            shape, budget = (width, max(4_000_000 // width // 32, 1) * 32), max(_STRIP_CACHE, 3 * width * 1000)
        else:
            side = min(max(columns, 256 if is_url(self._source) else 512), 2048)
            shape, budget = (side, side), _TILE_CACHE
        self._blocks = Blocks(self.bounds, shape, budget, self._decode)

    def _samples(self, corners: Floats, width: int, height: int) -> tuple[Array, Flags | None]:
        """The bands between two corners in source pixels, at this size, and which pixels hold data if not all do."""
        (left, top), (right, bottom) = corners.tolist()
        window = rasterio.windows.Window(left, top, right - left, bottom - top)
        smooth = Resampling.average if right - left > width and bottom - top >= height else Resampling.bilinear
        how = Resampling.nearest if self._palette is not None else smooth
        with self._handles.one(pixels=int(window.width * window.height)) as dataset:
            try:
                bands = dataset.read(
                    self._bands, window=window, out_shape=(len(self._bands), height, width), resampling=how
                )
                masked = MaskFlags.per_dataset in self._flags and MaskFlags.nodata not in self._flags
                valid = (
                    dataset.read_masks(self._bands[0], window=window, out_shape=(height, width)) > 0 if masked else None
                )
            except rasterio.errors.RasterioError as error:
                place = f"x {left:.0f}-{right:.0f}, y {top:.0f}-{bottom:.0f}"
                reason = gdal_files.gdal_reason(error, self._source)
                raise PlanformError(f"{self.info.source}: cannot read the window {place}: {reason}") from None
        # Zero in every band is a collar that the file does not declare.
        for blank in {self._nodata, 0 if self._palette is None else None} - {None}:
            if (bands[0] == blank).any():
                valid = (bands != blank).any(0) & (True if valid is None else valid)
        if bands.dtype.kind == "f":
            valid = (np.abs(bands) < 1e30).all(0) & (True if valid is None else valid)
        return bands, valid

    def focus(self, window: Window) -> None:
        """The stretch is then fitted there, so that a small area of a remote scene costs few bytes."""
        focus = Window.around(transform_points(window.corners, self.to_source))
        margin = max(_LEAST_FOCUS - max(focus.width, focus.height), 0) // 2
        self._focus = focus.grown(margin).within(self._focus)

    def _patches(self, start: Array, extent: Array, shape: Array) -> Floats:
        bands, valid = self._samples(np.array([start, start + extent]), *shape.tolist())
        return to_patches(bands, np.ones(bands.shape[1:], bool) if valid is None else valid)

    def _fit_stretch(self) -> Stretch:
        origin = np.array(self._focus[:2])
        size = np.array([self._focus.width, self._focus.height])

        def whole(longest: int) -> Floats:
            return self._patches(origin, size, np.maximum(size // max(size.max() // longest, 1), PATCH))

        # At full size wherever that is cheap, since cloud has detail too when seen from far enough.
        if size.max() <= _SMALL_SCENE:
            sample = whole(_SMALL_SCENE // 2)
        else:
            count = int(np.clip(size.prod() ** 0.5 // _PIXELS_A_SQUARE, *_SQUARES_A_SIDE))
            side = np.minimum(size, _SQUARE)
            places = origin + np.linspace(0, size - side, 2 * count + 1)[1::2].astype(int)
            starts = [np.array([x, y]) for y in places[:, 1] for x in places[:, 0]]
            sample = np.concatenate([self._patches(start, side, side) for start in starts])
        if len(sample) <= _ENOUGH_PATCHES:
            sample = whole(2 * _SMALL_SCENE)
        return Stretch.fit(sample if len(sample) else np.zeros((1, len(self._bands), PATCH, PATCH), np.float32))

    def _stretch(self) -> Stretch:
        with self._lock:
            self._fitted_stretch = self._fitted_stretch or self._fit_stretch()
            return self._fitted_stretch

    def _decode(self, block: Window) -> Pixels:
        stretch = self._stretch() if self._deep else None
        bands, valid = self._samples(transform_points(block.corners[::2], self.to_source), block.width, block.height)
        if self._palette is not None:
            pixels: Pixels = self._palette[bands[0]]
        else:
            planes = stretch.apply(bands) if stretch else list(bands)
            pixels = cv2.merge((planes * 3)[:3])
        if valid is None or valid.all():
            return pixels
        self._gaps.append(transform_points(_gap_runs(valid) + block[:2], self.to_source))
        return cv2.copyTo(pixels, valid.view(np.uint8))

    def read(self, window: Window) -> Pixels:
        with self._turn:
            return self._blocks.read(window)

    def in_reading_order(self, windows: list[Window]) -> list[Window]:
        return windows if self._striped else sorted(windows, key=lambda window: window.left // _LANE)

    def take_gaps(self) -> list[Floats]:
        with self._lock:
            return [self._gaps.pop() for _ in range(len(self._gaps))]

    def close(self) -> None:
        self._blocks.clear()
        self._handles.close()


def _palette(dataset: Any, bands: list[int]) -> Array | None:
    if len(bands) > 1 or dataset.colorinterp[bands[0] - 1].name != "palette":
        return None
    table = np.zeros((2**16, 3), np.uint8)
    for index, colour in dataset.colormap(bands[0]).items():
        table[index] = colour[:3]
    return table


def _gap_runs(valid: Flags) -> Floats:
    """Rectangles, [N, 2, 2], that cover the cells with no data at all."""
    filled = np.logical_or.reduceat(valid, np.arange(0, valid.shape[0], _GAP_CELL), 0)
    filled = np.logical_or.reduceat(filled, np.arange(0, valid.shape[1], _GAP_CELL), 1)
    if not filled.any():
        return np.array([[(0, 0), valid.shape[::-1]]], float)
    rows, columns = np.nonzero(np.diff(filled, axis=1, prepend=True, append=True))
    runs = np.column_stack([columns[::2], rows[::2], columns[1::2], rows[::2] + 1]).reshape(-1, 2, 2)
    return np.asarray(np.minimum(runs, np.divide(valid.shape[::-1], _GAP_CELL)) * _GAP_CELL)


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


def open_raster(
    source: str, reading: Reading, options: Mapping[str, str] | None = None, beside: Path | None = None
) -> Scene:
    """Open a file or a URL with GDAL. A URL may have further `options`, and its sidecars `beside` a local path."""
    if not is_url(source):
        gdal_files.files_behind(Path(source))
    with gdal_files.environment(source, options):
        dataset = gdal_files.open_dataset(source)
        with gdal_files.with_sidecars(dataset, beside) if beside else nullcontext() as described:
            raster = Raster(source, dataset, reading, options, described)
        if raster.info.georeference:
            return _Straightened(raster) if abs(raster.slant) > _MOST_SLANT else raster
        orientation = metadata.exif_orientation(dataset) if is_url(source) else pictures.orientation_of(Path(source))

    header = pictures.Header(raster.info.width, raster.info.height, orientation)
    if not any(header.turns):
        return raster
    with raster:
        if raster.bounds.width * raster.bounds.height > _MAX_BLOCK_PIXELS:
            limit = "a picture with an EXIF turn may have at most 500 megapixels"
            raise PlanformError(f"{raster.info.source}: {limit}; save it upright")
        width, height = header.size
        return Picture(header.show_pixels(raster.read(raster.bounds)), replace(raster.info, width=width, height=height))
