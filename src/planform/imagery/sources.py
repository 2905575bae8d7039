"""From what the user names to scenes."""

import glob
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from planform.arrays import Pixels
from planform.errors import PlanformError
from planform.files import StrPath
from planform.imagery import pictures
from planform.imagery.scene import Picture, Scene, SceneInfo

Source = StrPath | Pixels
MAX_SIDE = 500_000
MAX_PIXELS = 40_000_000_000
MAX_DECODED_PIXELS = 100_000_000  # A larger picture is read in strips.
_URL_SCHEMES = ("http://", "https://", "s3://", "gs://", "az://")


@dataclass(frozen=True)
class Reading:
    """How to read imagery where the file does not say, or says wrongly."""

    bands: tuple[int, ...] | None = None  # Red, green and blue, or one grey band, counted from 1.
    gsd: float | None = None  # Metres a pixel, for pictures with no georeference.
    working_gsd: float | None = None  # Finer imagery is reduced to this.

    def __post_init__(self) -> None:
        if self.bands is not None and (len(self.bands) not in (1, 3) or min(self.bands) < 1):
            raise PlanformError("bands must be three numbers from 1 (red, green, blue), or one for grey")
        if self.gsd is not None and not 1e-4 < self.gsd < 1e4:
            raise PlanformError(f"gsd must be a positive number of metres a pixel, not {self.gsd}")


def is_url(source: str) -> bool:
    return source.lower().startswith(_URL_SCHEMES)


def public_name(source: str) -> str:
    """A URL's password and query may be secrets, so they stay out of results and messages."""
    if not is_url(source):
        return source
    parts = urlsplit(source)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def visible_files(folder: Path) -> list[Path]:
    """Every file below a folder, through links, in a fixed order, without hidden ones."""
    files, folders, visited = list[Path](), [folder], set()
    while folders:
        current = folders.pop()
        if (real := current.resolve()) not in visited:
            visited.add(real)
            for entry in os.scandir(current):
                if not entry.name.startswith((".", "__MACOSX")):
                    (folders if entry.is_dir() else files).append(current / entry.name)
    return sorted(files, key=str)


def expand(inputs: Iterable[StrPath]) -> list[str]:
    """Files, folders, globs and URLs to sources, each once. What matches nothing stays, to fail by name."""
    sources: dict[str, str] = {}
    for given in map(str, inputs):
        names = [given]
        if not is_url(given) and not Path(given).exists():
            matches = sorted(map(Path, glob.glob(given, recursive=True)))  # noqa: PTH207
            names = [str(m) for m in matches if m.is_dir() or m.suffix.lower() in pictures.IMAGE_SUFFIXES] or names
        for name in names:
            inside = visible_files(Path(name)) if Path(name).is_dir() else []
            for source in [str(f) for f in inside if f.suffix.lower() in pictures.IMAGE_SUFFIXES] or [name]:
                sources.setdefault(source if is_url(source) else os.path.realpath(source), source)
    return list(sources.values())


def check_size(name: str, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        limit = f"{MAX_SIDE:,} px a side and {MAX_PIXELS // 10**9} gigapixels"
        raise PlanformError(f"{name}: its header claims {width:,} x {height:,} px; the limit is {limit}")


def sidecars(path: Path, others: Sequence[str] = ()) -> list[str]:
    """The files beside this one that place it on a map, and those with the `others` as suffix."""
    stem, suffix = str(path.with_suffix("")), path.suffix.lower()
    endings = [".wld", suffix + "w", suffix[:2] + suffix[-1:] + "w", *others]
    names = [stem + ending for ending in [*endings, *map(str.upper, endings), path.suffix + ".aux.xml"]]
    return [name for name in names if os.access(name, os.F_OK)]


def _plain_header(path: Path) -> pictures.Header | None:
    """The header of an ordinary picture; None for whatever needs GDAL."""
    suffix = path.suffix.lower()
    if suffix not in pictures.PICTURE_SUFFIXES:
        return None
    header = pictures.read_header(path)
    check_size(str(path), *header.size)
    large = header.stored_width * header.stored_height > MAX_DECODED_PIXELS
    return None if header.deep or large or sidecars(path) else header


def is_plain_picture(path: Path) -> bool:
    return _plain_header(path) is not None


def header_of(path: Path) -> pictures.Header:
    if header := _plain_header(path):
        return header
    with open_scene(path) as scene:
        return pictures.Header(scene.info.width, scene.info.height)


def open_scene(source: Source, reading: Reading | None = None) -> Scene:
    reading = reading or Reading()
    if isinstance(source, np.ndarray):
        return _picture(_checked_array(source), "array", reading)
    name, path = str(source), Path(source)
    if not is_url(name):
        if not path.is_file():
            raise PlanformError(f"{name}: {'the folder holds no pictures' if path.is_dir() else 'no such file'}")
        if header := _plain_header(path):
            return _picture(pictures.decode(path, header), name, reading)
    from planform.imagery.raster import open_raster

    return open_raster(name, reading)


def _checked_array(pixels: Pixels) -> Pixels:
    if pixels.dtype != np.uint8 or pixels.size == 0 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise PlanformError(
            f"an array must be uint8 RGB of shape (height, width, 3), not {pixels.dtype} {pixels.shape}"
        )
    return np.ascontiguousarray(np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels[..., :3])


def _picture(pixels: Pixels, name: str, reading: Reading) -> Picture:
    if reading.bands:
        if max(reading.bands) > 3:
            raise PlanformError(f"{name}: has no band {max(reading.bands)}")
        pixels = np.ascontiguousarray(pixels[..., [band - 1 for band in (reading.bands * 3)[:3]]])
    info = SceneInfo(name, pixels.shape[1], pixels.shape[0], reading.gsd, bands=reading.bands)
    return Picture(pixels, info, reading.working_gsd)
