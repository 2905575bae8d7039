"""A TIFF's JPEG tiles, decoded by libjpeg-turbo, which takes a quarter of the time of the libjpeg in GDAL's wheels."""

from functools import partial
from pathlib import Path
from typing import Any

import simplejpeg

from planform.arrays import Pixels
from planform.imagery.blocks import Blocks
from planform.imagery.handles import Handles
from planform.imagery.scene import Window

_MARKER = 2  # Bytes. The tables end with an "end of image", and each tile begins with a "start of image".
_CACHED_PIXELS = 4_000_000  # A mosaic's windows straddle its files' tiles, so each is asked for several times.


def has_jpeg_tiles(dataset: Any) -> bool:
    """Whether a raster is stored as `JpegTiles` needs."""
    return bool(
        dataset.driver == "GTiff"
        and dataset.dtypes == ("uint8",) * 3
        and dataset.get_tag_item("COMPRESSION", "IMAGE_STRUCTURE") == "YCbCr JPEG"
        and dataset.block_shapes[0][1] < dataset.width
        and dataset.get_tag_item("JPEGTABLES", "TIFF", bidx=1)
    )


class JpegTiles:
    """Reads one file at full size. GDAL still says where each tile is."""

    def __init__(self, dataset: Any, handles: Handles) -> None:
        self._path = Path(dataset.name)
        self._handles = handles
        self._height, self._width = dataset.block_shapes[0]
        self._tables = bytes.fromhex(dataset.get_tag_item("JPEGTABLES", "TIFF", bidx=1))[:-_MARKER]
        self._places: dict[int, list[tuple[str | None, ...]]] = {}
        bounds = Window(0, 0, dataset.width, dataset.height)
        self._recent = Blocks(bounds, (self._width, self._height), _CACHED_PIXELS, self._decode)

    def _places_in(self, row: int) -> list[tuple[str | None, ...]]:
        """The start and size of each tile of a row. Taking a handle costs more than asking it."""
        if (places := self._places.get(row)) is None:
            with self._handles.one(pixels=0) as dataset:
                ask = partial(dataset.get_tag_item, dm="TIFF", bidx=1)
                columns = range(-(-dataset.width // self._width))
                places = [(ask(f"BLOCK_OFFSET_{x}_{row}"), ask(f"BLOCK_SIZE_{x}_{row}")) for x in columns]
            self._places[row] = places
        return places

    def _decode(self, tile: Window) -> Pixels:
        start, size = self._places_in(tile.top // self._height)[tile.left // self._width]
        if not start or not size:
            raise ValueError("the tile is absent")
        with self._path.open("rb") as file:
            file.seek(int(start))
            stream = self._tables + file.read(min(int(size), 4 * self._width * self._height))[_MARKER:]
        if simplejpeg.decode_jpeg_header(stream)[:2] != (self._height, self._width):
            raise ValueError("the tile is of another size")
        pixels: Pixels = simplejpeg.decode_jpeg(stream, fastupsample=True)
        return pixels

    def read(self, window: Window) -> Pixels | None:
        """None if a tile is absent or damaged, which GDAL deals with."""
        is_one_tile = (window.width, window.height) == (self._width, self._height)
        is_one_tile &= not window.left % self._width and not window.top % self._height
        try:
            return self._decode(window) if is_one_tile else self._recent.read(window)
        except (ValueError, OSError):
            return None

    def forget(self) -> None:
        """Free the tiles that are kept."""
        self._recent.clear()
        self._places.clear()
