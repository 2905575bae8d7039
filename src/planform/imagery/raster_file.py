"""One file that GDAL reads: what it says of itself, and its raw values."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
import rasterio
from rasterio.enums import MaskFlags, Resampling

from planform.arrays import Array, Flags, Floats
from planform.errors import PlanformError
from planform.files import as_text
from planform.imagery import gdal_files, metadata
from planform.imagery.archives import place_of
from planform.imagery.handles import Handles
from planform.imagery.jpeg_tiles import JpegTiles, has_jpeg_tiles
from planform.imagery.scene import SceneInfo, Window, check_size
from planform.imagery.sources import is_url, public_name, stand_in_names
from planform.vendors.delivery import facts_about
from planform.vendors.facts import Facts

MAX_BLOCK_PIXELS = 2**29
_WIDE = 1024  # A file of strips is read strip by strip only if it is wider than this.
_UNDECLARED_NODATA = (-999, -9999, -32767, -32768)
_HUGE = 1e30
_AS_STORED = ("uint8", "uint16", "int16")  # Any other type is read as float32.


class Storage(NamedTuple):
    """How pixels are stored, which decides how they are best read."""

    block_width: int
    striped: bool = False  # Its blocks are whole rows.
    in_order: bool = False  # It can be decoded only from the top.
    lane: int | None = None  # A width at which its files divide.


class RawPixels(Protocol):
    """A file's values, or a mosaic's."""

    info: SceneInfo
    dtype: str
    channels: int  # 1 or 3
    storage: Storage

    def read(self, corners: Floats, width: int, height: int) -> Array:
        """What lies between two corners, at this size: [height, width, channels], and 0 where there is no data."""

    def close(self) -> None:
        """Let go of the files."""


class RasterFile:
    """`RawPixels` of a file or a URL. A URL may have further `options`, and its sidecars `beside` a local path."""

    def __init__(
        self,
        source: str,
        bands: tuple[int, ...] | None = None,
        name: str | None = None,
        options: Mapping[str, str] | None = None,
        beside: Path | None = None,
    ) -> None:
        name = name or public_name(source)
        self._links: tempfile.TemporaryDirectory[str] | None = None
        self.page: int | None = None  # As it was named.
        self._page_read: int | None = None
        facts = facts_about(beside) if beside else Facts()
        if not is_url(source):
            place = place_of(source)
            self.page = place.page
            facts = facts_about(place.path)
            source = self._named_in_utf8(place.path)
        self.source = source
        try:
            self._open(name, bands, facts, options, beside)
        except PlanformError as error:
            raise PlanformError(str(error).replace(as_text(source), name, 1 if source != name else 0)) from None

    def _named_in_utf8(self, path: Path) -> str:
        """GDAL takes no other names, so a file that has one is opened through links."""
        real = os.path.realpath(path)
        if as_text(real) == real:
            return str(path)
        self._links = tempfile.TemporaryDirectory(prefix="planform-")
        links = stand_in_names(real, self._links.name)
        for original, link in links.items():
            if os.access(original, os.F_OK):
                link.symlink_to(original)
        return str(links[real])

    def _open(
        self,
        name: str,
        bands: tuple[int, ...] | None,
        facts: Facts,
        options: Mapping[str, str] | None,
        beside: Path | None,
    ) -> None:
        with gdal_files.environment(self.source, options):
            dataset = gdal_files.open_checked(self.source)
            self.pages = len(gdal_files.pages_of(dataset))
            if self.page or (self.pages and not dataset.count):
                self._page_read = self.page or 1
                dataset = gdal_files.page_of(dataset, self._page_read, name)
            check_size(name, dataset.width, dataset.height)
            if not dataset.count or "complex" in dataset.dtypes[0]:
                raise PlanformError(f"{name}: holds no band of a picture")
            with gdal_files.with_sidecars(dataset, beside) if beside else nullcontext(dataset) as described:
                self._bands = metadata.choose_bands(described, name, bands, facts.bands)
                self._nodata = described.nodata
                georeference = metadata.georeference_of(described, str(beside or self.source), name)
                self.lacks_a_crs = not georeference and not described.crs and not described.transform.is_identity
                acquired = metadata.acquisition_time(described, name, facts.acquired)
            self.exif_orientation = metadata.exif_orientation(dataset) if is_url(self.source) else None
            self._palette = _palette(dataset, self._bands)
            flags = dataset.mask_flag_enums[self._bands[0] - 1]
            self._has_mask = MaskFlags.per_dataset in flags and MaskFlags.nodata not in flags
            self.storage = _storage(dataset, name)
            as_stored = tuple(self._bands) == (1, 2, 3) and not self._nodata and not self._has_mask
            is_a_file = not self._page_read and os.path.isfile(dataset.name)  # noqa: PTH113  This never raises.

        gsd = georeference.gsd(dataset.width / 2, dataset.height / 2) if georeference else None
        self.info = SceneInfo(name, dataset.width, dataset.height, gsd, georeference, acquired, bands=bands)
        stored = dataset.dtypes[self._bands[0] - 1] if self._palette is None else "uint8"
        self.dtype = stored if stored in _AS_STORED else "float32"
        self.channels = len(self._bands) if self._palette is None else 3
        self._handles = Handles(self.source, self._page_read, dataset, options, can_reopen=not self.storage.in_order)
        is_quick = as_stored and is_a_file and has_jpeg_tiles(dataset)
        self._jpeg_tiles = JpegTiles(dataset, self._handles) if is_quick else None

    def read(self, corners: Floats, width: int, height: int) -> Array:
        """What lies between two corners, at this size: [height, width, channels], and 0 where there is no data."""
        (left, top), (right, bottom) = corners.tolist()
        window = rasterio.windows.Window(left, top, right - left, bottom - top)
        smooth = Resampling.average if right - left > width and bottom - top >= height else Resampling.bilinear
        resampling = smooth if self._palette is None else Resampling.nearest
        shape = len(self._bands), height, width
        if self._jpeg_tiles and (window.width, window.height) == (width, height) and not (corners % 1).any():
            pixels = self._jpeg_tiles.read(Window(int(left), int(top), int(right), int(bottom)))
            if pixels is not None:
                return pixels
        with self._handles.one(pixels=int(window.width * window.height)) as dataset:
            try:
                bands = dataset.read(self._bands, window=window, out_shape=shape, resampling=resampling)
                mask = (
                    dataset.read_masks(self._bands[0], window=window, out_shape=shape[1:]) if self._has_mask else None
                )
            except rasterio.errors.RasterioError as error:
                place = f"x {left:.0f}-{right:.0f}, y {top:.0f}-{bottom:.0f}"
                reason = gdal_files.gdal_reason(error, self.source)
                raise PlanformError(f"{self.info.source}: cannot read the window {place}: {reason}") from None

        blanks = [*self._blanks(bands), *([] if mask is None else [mask == 0])]
        if self._palette is not None:
            bands = self._palette[bands[0]].transpose(2, 0, 1)
        for blank in blanks:
            bands[:, blank] = 0
        return np.atleast_3d(cv2.merge(list(bands.astype(self.dtype, copy=False))))

    def _blanks(self, bands: Array) -> list[Flags]:
        """Where there is no data, by each of the signs of that."""
        values = {self._nodata, *(_UNDECLARED_NODATA if bands.dtype.kind != "u" and bands[0].min() < 0 else ())}
        values -= {None} if self._palette is not None else {None, 0}
        blanks = [(bands == value).all(0) for value in values if (bands[0] == value).any()]
        if bands.dtype.kind == "f":
            blanks.append(~(np.abs(bands) < _HUGE).all(0))
        return blanks

    def rest(self) -> None:
        """Close the handles that no thread is using. Reading opens them again."""
        self._handles.close()
        if self._jpeg_tiles:
            self._jpeg_tiles.forget()

    def close(self) -> None:
        """Let go of the file."""
        self.rest()
        if self._links:
            self._links.cleanup()


def _storage(dataset: Any, name: str) -> Storage:
    rows, columns = dataset.block_shapes[0]
    if rows * columns > MAX_BLOCK_PIXELS:
        raise PlanformError(f"{name}: its blocks are {columns:,} x {rows:,} px; save it with smaller tiles")
    striped = columns >= dataset.width > _WIDE
    one_strip = dataset.driver == "GTiff" and striped and not dataset.get_tag_item("BLOCK_OFFSET_0_1", "TIFF", 1)
    return Storage(columns, striped, in_order=one_strip or dataset.driver in ("PNG", "JPEG", "WEBP"))


def _palette(dataset: Any, bands: list[int]) -> Array | None:
    if len(bands) > 1 or dataset.colorinterp[bands[0] - 1].name != "palette":
        return None
    table = np.zeros((2**16, 3), np.uint8)
    for index, colour in dataset.colormap(bands[0]).items():
        table[index] = colour[:3]
    return table
