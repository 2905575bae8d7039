"""GDAL's handles on one raster, of which each thread needs its own."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from rasterio.env import get_gdal_config

from planform.imagery import gdal_files

# GDAL keeps the blocks that it has read until its cache is full, though Planform never reads them again. The size of
# that cache is the host program's to set. If it is large, a handle is closed now and then, which frees its blocks.
_SMALL_CACHE_BYTES = 128 * 2**20
_BYTES_A_HANDLE = 32 * 2**20


class Handles:
    """Without `can_reopen`, the raster can be decoded only from its top, so its handle is kept."""

    def __init__(
        self, source: str, page: int | None, first: Any, options: Mapping[str, str] | None, can_reopen: bool
    ) -> None:
        self._source = source
        self._page = page
        self._options = options
        self._idle = [(first, 0)]  # Each with the bytes that it has read.
        self._bytes_a_pixel = first.count * np.dtype(first.dtypes[0]).itemsize
        self._reopens = can_reopen and get_gdal_config("GDAL_CACHEMAX") > _SMALL_CACHE_BYTES

    @contextmanager
    def one(self, pixels: int) -> Iterator[Any]:
        """A handle that no other thread is using, to read so many pixels with."""
        with gdal_files.environment(self._source, self._options):
            try:
                dataset, bytes_read = self._idle.pop()
            except IndexError:
                dataset, bytes_read = gdal_files.open_dataset(self._source), 0
                if self._page:
                    dataset = gdal_files.page_of(dataset, self._page, self._source)
            try:
                yield dataset
            finally:
                bytes_read += pixels * self._bytes_a_pixel
                if self._reopens and bytes_read > _BYTES_A_HANDLE:
                    dataset.close()
                else:
                    self._idle.append((dataset, bytes_read))

    def close(self) -> None:
        """Close those that are not in use."""
        with suppress(IndexError):  # Another thread may take the last one.
            while True:
                self._idle.pop()[0].close()
