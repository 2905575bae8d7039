"""Whatever GDAL reads, as RGB windows of square ground pixels, in memory that does not grow with the scene."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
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
from planform.imagery.pyramid import Pyramid
from planform.imagery.scene import Picture, Scene, SceneInfo, SceneView, Window
from planform.imagery.sources import Reading, check_size, is_url, public_name
from planform.imagery.stretch import Stretch, to_patches

_TILE_CACHE, _STRIP_CACHE = 128 * 2**20, 256 * 2**20
_LANE = 10_240  # A tiled scene is walked down lanes this wide, so that a row of windows fits the cache.
_GAP_CELL = 32
_MAX_BLOCK_PIXELS = 2**29


class Raster(Scene):
    def __init__(self, source: str, dataset: Any, reading: Reading) -> None:
        name, self._source = public_name(source), source
        check_size(name, dataset.width, dataset.height)
        if not dataset.count or "complex" in dataset.dtypes[0]:
            raise PlanformError(f"{name}: holds no band of a picture")
        georeference, gsd = metadata.georeference_of(dataset, name), reading.gsd
        self._bands = metadata.choose_bands(dataset, name, reading.bands)
        across = down = gsd or 1.0  # Metres a pixel, the second at right angles to the rows.
        slant = 0.0
        if georeference:
            steps = georeference.pixel_steps(dataset.width / 2, dataset.height / 2)
            across, area = float(np.hypot(*steps[0])), abs(float(np.linalg.det(steps)))
            down, slant, gsd = area / across, float(steps[0] @ steps[1]) / area, area**0.5
        working = max(min(across, down), (gsd and reading.working_gsd) or 0)
        scale = np.array([working / across, working / down])
        if scale.max() / scale.min() < 1.02 and scale.max() < 1.11:
            scale[:] = 1
        width, height = np.maximum(np.round((dataset.width, dataset.height) / scale), 1).astype(int).tolist()
        acquired = metadata.acquisition_time(dataset)
        self.info = SceneInfo(name, dataset.width, dataset.height, gsd, georeference, acquired, bands=reading.bands)
        self.bounds, self.slant = Window(0, 0, width, height), slant
        self.to_source = np.array([[dataset.width / width, 0, 0], [0, dataset.height / height, 0]])

        self._idle, self._gaps, self._gaps_lock = [dataset], list[Floats](), threading.Lock()
        self._palette = _palette(dataset, self._bands)
        self._flags, self._nodata = dataset.mask_flag_enums[self._bands[0] - 1], dataset.nodata
        self._lay_out_blocks(dataset)
        deep = dataset.dtypes[self._bands[0] - 1] != "uint8" and self._palette is None
        self._stretch = self._fit_stretch(dataset) if deep else None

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
        in_order = one_strip or dataset.driver in ("PNG", "JPEG", "WEBP")
        self._turn = threading.Lock() if in_order else nullcontext()
        if self._striped:
            self.tallest_window = max(_STRIP_CACHE // (3 * width) - 600, 384)
            shape, budget = (width, max(4_000_000 // width // 32, 1) * 32), max(_STRIP_CACHE, 3 * width * 1000)
        else:
            side = min(max(columns, 256 if is_url(self._source) else 512), 2048)
            shape, budget = (side, side), _TILE_CACHE
        self._blocks = Blocks(self.bounds, shape, budget, self._decode)

    @contextmanager
    def _dataset(self) -> Iterator[Any]:
        """A handle that no other thread is using."""
        with gdal_files.environment(self._source):
            try:
                dataset = self._idle.pop()
            except IndexError:
                dataset = gdal_files.open_dataset(self._source)
            try:
                yield dataset
            finally:
                self._idle.append(dataset)

    def _samples(self, corners: Floats, width: int, height: int) -> tuple[Array, Flags | None]:
        """The bands between two corners in source pixels, at this size, and which pixels hold data if not all do."""
        (left, top), (right, bottom) = corners.tolist()
        window = rasterio.windows.Window(left, top, right - left, bottom - top)
        smooth = Resampling.average if right - left > width and bottom - top >= height else Resampling.bilinear
        how = Resampling.nearest if self._palette is not None else smooth
        with self._dataset() as dataset:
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

    def _fit_stretch(self, dataset: Any) -> Stretch:
        size = np.array([dataset.width, dataset.height])

        def patches(corners: Floats, shape: Array) -> Floats:
            bands, valid = self._samples(corners, *shape.tolist())
            return to_patches(bands, np.ones(bands.shape[1:], bool) if valid is None else valid)

        def whole(longest: int) -> Floats:
            return patches(np.array([[0, 0], size]), np.maximum(size // max(size.max() // longest, 1), 8))

        # At full size wherever that is cheap, since cloud has detail too when seen from far enough.
        if size.max() <= 1024 or (is_url(self._source) and dataset.overviews(1)):
            sample = whole(512)
        else:
            count, side = int(np.clip(size.prod() ** 0.5 // 1500, 6, 16)), np.minimum(size, 96)
            places = np.linspace(0, size - side, 2 * count + 1)[1::2].astype(int)
            starts = [np.array([x, y]) for y in places[:, 1] for x in places[:, 0]]
            sample = np.concatenate([patches(np.array([start, start + side]), side) for start in starts])
        sample = sample if len(sample) > 300 else whole(2048)
        return Stretch.fit(sample if len(sample) else np.zeros((1, len(self._bands), 8, 8), np.float32))

    def _decode(self, block: Window) -> Pixels:
        bands, valid = self._samples(transform_points(block.corners[::2], self.to_source), block.width, block.height)
        if self._palette is not None:
            pixels: Pixels = self._palette[bands[0]]
        else:
            planes = self._stretch.apply(bands) if self._stretch else list(bands)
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
        with self._gaps_lock:
            return [self._gaps.pop() for _ in range(len(self._gaps))]

    def close(self) -> None:
        self._blocks.clear()
        while self._idle:
            self._idle.pop().close()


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

    def read(self, window: Window) -> Pixels:
        needed = Window.around(transform_points(window.corners, self._to_raster)).grown(1).within(self.whole.bounds)
        pixels = np.zeros((window.height, window.width, 3), np.uint8)
        if needed.width and needed.height:
            shift = transform_points(np.array(window[:2], float), self._to_raster) - needed[:2]
            Pyramid(self.whole.read(needed)).cut(np.column_stack([self._to_raster[:, :2], shift]), pixels)
        return pixels


def open_raster(source: str, reading: Reading) -> Scene:
    if not is_url(source):
        gdal_files.files_behind(Path(source))
    with gdal_files.environment(source):
        raster = Raster(source, gdal_files.open_dataset(source), reading)
    if abs(raster.slant) > 0.02:
        return _Straightened(raster)
    orientation = 1 if raster.info.georeference or is_url(source) else pictures.orientation_of(Path(source))
    header = pictures.Header(raster.info.width, raster.info.height, orientation)
    if not any(header.turns):
        return raster
    with raster:
        if raster.bounds.width * raster.bounds.height > _MAX_BLOCK_PIXELS:
            raise PlanformError(
                f"{source}: a picture with an EXIF turn may have at most 500 megapixels; save it upright"
            )
        info = replace(raster.info, width=header.size[0], height=header.size[1])
        return Picture(header.show_pixels(raster.read(raster.bounds)), info)
