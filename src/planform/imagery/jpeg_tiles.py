"""A TIFF's JPEG tiles, decoded by libjpeg-turbo, which takes a quarter of the time of the libjpeg in GDAL's wheels."""

from typing import Any

import numpy as np
import simplejpeg

from planform.arrays import Pixels
from planform.imagery.scene import Window

_MARKER = 2  # Bytes. The tables end with an "end of image", and each tile begins with a "start of image".


class JpegTiles:
    """Reads whole tiles of one file."""

    def __init__(self, dataset: Any) -> None:
        self._path = dataset.name
        self._height, self._width = dataset.block_shapes[0]
        self._tables = bytes.fromhex(dataset.get_tag_item("JPEGTABLES", "TIFF", bidx=1))[:-_MARKER]

    @staticmethod
    def can_read(dataset: Any) -> bool:
        """Whether a raster is stored in that way."""
        return bool(
            dataset.driver == "GTiff"
            and dataset.dtypes == ("uint8",) * 3
            and dataset.get_tag_item("COMPRESSION", "IMAGE_STRUCTURE") == "YCbCr JPEG"
            and dataset.block_shapes[0][1] < dataset.width
            and dataset.get_tag_item("JPEGTABLES", "TIFF", bidx=1)
        )

    def read(self, dataset: Any, window: Window) -> Pixels | None:
        """None, for GDAL to deal with, if the window is not at a tile's corner or a tile is absent or damaged."""
        if window.left % self._width or window.top % self._height:
            return None
        pixels = np.empty((window.height, window.width, 3), np.uint8)
        with open(self._path, "rb") as file:  # noqa: PTH123
            for tile in window.tiles(self._width, self._height):
                place = f"{tile.left // self._width}_{tile.top // self._height}"
                start, size = (
                    dataset.get_tag_item(f"BLOCK_{key}_{place}", "TIFF", bidx=1) for key in ("OFFSET", "SIZE")
                )
                if not start or not size:
                    return None
                file.seek(int(start) + _MARKER)
                try:
                    decoded = simplejpeg.decode_jpeg(self._tables + file.read(int(size) - _MARKER), fastupsample=True)
                    if decoded.shape == pixels.shape == (self._height, self._width, 3):
                        return np.asarray(decoded)
                    pixels[tile.relative_to(window).slices] = decoded[: tile.height, : tile.width]
                except ValueError:
                    return None
        return pixels
