"""JPEG, PNG and WebP files, as a viewer shows them."""

import re
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import simplejpeg
from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin

from planform.arrays import Floats, Pixels
from planform.errors import PlanformError, first_line
from planform.files import atomic
from planform.marks import DRAWN_ON

PICTURE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp"})
IMAGE_SUFFIXES = PICTURE_SUFFIXES | {".tif", ".tiff", ".bmp", ".jp2", ".vrt", ".ntf", ".nitf", ".img"}
IMAGE_SUFFIXES |= {".j2k", ".nsf", ".bil", ".bip", ".bsq"}
# What libjpeg says of sloppy headers, as against damaged pixels.
_HARMLESS = re.compile(r"JFIF revision|Adobe color|Invalid SOS|subsampling|bytes before marker 0x(?!d[0-79])")
_EXIF_ORIENTATION = 0x0112
_STRIP_PIXELS = 4_000_000
# EXIF orientation: whether the stored pixels are transposed, then flipped left-right, then flipped up-down.
_ORIENTATIONS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}


def is_imagery(path: Path) -> bool:
    """Whether a file in a folder counts as a picture or a raster, by its name."""
    return path.suffix.lower() in IMAGE_SUFFIXES


@dataclass(frozen=True)
class Header:
    """A picture's size as stored, and how a viewer turns it."""

    stored_width: int
    stored_height: int
    orientation: int = 1
    deep: bool = False  # More than eight bits a sample.

    @property
    def turns(self) -> tuple[int, int, int]:
        """Whether the stored pixels are shown transposed, flipped in x, and flipped in y."""
        return _ORIENTATIONS.get(self.orientation, (0, 0, 0))

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as shown."""
        stored = self.stored_width, self.stored_height
        return stored[::-1] if self.turns[0] else stored

    def show_points(self, points: Floats) -> Floats:
        """Points of the stored picture, where they are shown."""
        transposed, *flips = self.turns
        points = points[..., ::-1] if transposed else points
        return np.where(flips, self.size - points, points)

    def show_pixels(self, pixels: Pixels) -> Pixels:
        """The stored pixels, as they are shown."""
        transposed, flip_x, flip_y = self.turns
        pixels = pixels.swapaxes(0, 1) if transposed else pixels
        return np.ascontiguousarray(pixels[:: -1 if flip_y else 1, :: -1 if flip_x else 1])


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Pillow's readers are called directly, because `Image.open` has a size limit far below ours."""
    readers: dict[bytes, Callable[[BinaryIO], Image.Image]] = {
        b"\xff\xd8": JpegImagePlugin.JpegImageFile,
        b"\x89P": PngImagePlugin.PngImageFile,
        b"RI": WebPImagePlugin.WebPImageFile,
    }
    try:
        with path.open("rb") as file:
            magic = file.read(2)
            if magic not in readers:
                raise PlanformError(f"{path}: {'not a picture' if magic else 'the file is empty'}")
            file.seek(0)
            yield readers[magic](file)
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise PlanformError(f"{path}: cannot be read: {first_line(error)}") from None


def read_header(path: Path) -> Header:
    """Of a JPEG, PNG or WebP file."""
    with _opened(path) as image:
        exif = Image.Exif()
        with suppress(SyntaxError, struct.error):  # A viewer shows the picture whatever its EXIF is like.
            exif.load(image.info.get("exif", b""))
        deep = image.format == "PNG" and ";16" in str(image.tile[0].args)  # type: ignore[attr-defined]
        return Header(*image.size, exif.get(_EXIF_ORIENTATION, 1), deep)


def orientation_of(path: Path) -> int:
    """For files that GDAL reads, since it leaves them as they are stored."""
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return read_header(path).orientation
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        start = file.read(8)
        if start[:4] not in (b"II*\0", b"MM\0*"):
            return 1
        tags = TiffImagePlugin.ImageFileDirectory_v2(start)
        file.seek(tags.next)
        tags.load(file)
        return int(tags.get(_EXIF_ORIENTATION, 1))


def decode(path: Path, header: Header) -> Pixels:
    """A JPEG, PNG or WebP file's pixels, turned as a viewer shows them."""
    with _opened(path) as image:
        if image.format == "JPEG" and image.mode != "CMYK":
            # Twice as fast as Pillow, and it fails on damaged data that Pillow fills with grey.
            try:
                return header.show_pixels(simplejpeg.decode_jpeg(path.read_bytes(), fastupsample=True))
            except ValueError as error:
                if not _HARMLESS.search(str(error)):
                    raise
        return header.show_pixels(rgb_of(image))


def rgb_of(image: Image.Image) -> Pixels:
    """Black where it is transparent. It is converted in strips, since each step of that makes a copy."""
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    rows = max(_STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, rows):
        strip = image if rows >= image.height else image.crop((0, top, image.width, min(top + rows, image.height)))
        if strip.has_transparency_data:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "black"), strip.convert("RGBA"))
        pixels[top : top + rows] = np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))
    return pixels


def write_picture(path: Path, pixels: Pixels, drawn_on: bool = False) -> None:
    """A picture that is `drawn_on` is marked, so that it is not later taken for imagery."""
    marks = {}
    if drawn_on:
        text = PngImagePlugin.PngInfo()
        text.add_text("Comment", DRAWN_ON)
        xmp = f'<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="{DRAWN_ON}"/>'.encode()
        marks = {"comment": DRAWN_ON, "pnginfo": text, "xmp": xmp}  # For JPEG, PNG and WebP.
    with atomic(path) as scratch:
        Image.fromarray(pixels).save(scratch, None, quality=92, compress_level=1, **marks)
