"""From what the user names or passes to sources, and the files that each of those is read from."""

import glob
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from planform.arrays import Pixels
from planform.errors import PlanformError, first_line
from planform.files import StrPath, as_text
from planform.imagery import pictures
from planform.marks import is_drawn_on, visible_files

log = logging.getLogger(__name__)

Source: TypeAlias = StrPath | Pixels
SourceLike: TypeAlias = StrPath | ArrayLike | Image.Image

ARRAY_NAME = "array"
_URL_SCHEMES = ("http://", "https://", "s3://", "gs://", "az://")
_METADATA_ENDINGS = (".prj", ".rpb", "_rpc.txt", ".imd", ".xml", ".hdr", ".tab")
_WANTED = "pass a path, a URL, a Pillow image, or an array of uint8 RGB with the shape (height, width, 3)"


def is_url(source: str) -> bool:
    """Whether a source is on a server or in a bucket."""
    return source.lower().startswith(_URL_SCHEMES)


def public_name(source: Source) -> str:
    """What results and messages call a source. A URL's password and query may be secrets, so they are left out."""
    if isinstance(source, np.ndarray):
        return ARRAY_NAME
    name = os.fspath(source)
    if not is_url(name):
        return as_text(name)
    try:
        parts = urlsplit(name)
    except ValueError:
        return "the URL"
    return as_text(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")


def as_source(given: SourceLike) -> Source:
    """A name as it is; or pixels as RGB of Planform's own, so that the caller may go on to change theirs."""
    if isinstance(given, str | os.PathLike):
        return os.fsdecode(given)
    try:
        if isinstance(given, Image.Image):
            return _rgb_of_image(given)
        pixels = np.ma.filled(given, 0)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise PlanformError(f"{_WANTED}; this {type(given).__name__} gives none: {first_line(error)}") from None

    shaped = pixels.size > 0 and pixels.ndim >= 2 and pixels.shape[2:] in ((), (1,), (3,), (4,))
    eight_bits = pixels.dtype == np.uint8 or (shaped and pixels.dtype.kind in "iu" and not (pixels >> 8).any())
    if not shaped or not eight_bits:
        what = f"{pixels.dtype} {pixels.shape}" if pixels.ndim else f"a {type(given).__name__}"
        raise PlanformError(f"{_WANTED}, not {what}")
    planes = np.atleast_3d(pixels)
    return np.array(planes[..., :3] if planes.shape[2] > 1 else np.repeat(planes, 3, 2), np.uint8, order="C")


def _rgb_of_image(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")) or not all(image.size):
        raise ValueError(f"its mode is {image.mode} and its size {image.size}; for deep imagery, pass the file")
    return pictures.rgb_of(ImageOps.exif_transpose(image))


def _matches(given: str) -> list[str]:
    """A glob's pictures and folders. A name that exists is no glob, whatever is in it."""
    if is_url(given) or os.access(given, os.F_OK):
        return [given]
    matches = sorted(map(Path, glob.glob(given, recursive=True)))  # noqa: PTH207  Path.glob takes no absolute pattern.
    return [str(path) for path in matches if path.is_dir() or pictures.is_imagery(path)] or [given]


def expand(inputs: Iterable[StrPath]) -> list[str]:
    """Files, folders, globs and URLs to sources, each once. What matches nothing stays, to fail by name."""
    sources: dict[str, str] = {}
    for name in (match for given in inputs for match in _matches(str(given))):
        inside = visible_files(Path(name)) if os.path.isdir(name) else []  # noqa: PTH112  This never raises.
        for source in [str(file) for file in inside if pictures.is_imagery(file)] or [name]:
            sources.setdefault(source if is_url(source) else os.path.realpath(source), source)

    imagery = [source for source in sources.values() if not is_drawn_on(Path(source))]
    if 0 < len(imagery) < len(sources):
        log.info(f"passed over {len(sources) - len(imagery)} of Planform's own plots")
    return imagery or list(sources.values())


def sidecar_names(name: str, endings: Sequence[str] = ()) -> list[str]:
    """What the files that place a picture on a map may be called, and those with these other endings."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122  This is for URLs too.
    lower = suffix.lower()
    endings = [".wld", lower + "w", lower[:2] + lower[-1:] + "w", *endings]
    return [stem + ending for ending in dict.fromkeys([*endings, *map(str.upper, endings), suffix + ".aux.xml"])]


def sidecars(path: Path, endings: Sequence[str] = ()) -> list[str]:
    """Those of `sidecar_names` that exist."""
    return [name for name in sidecar_names(str(path), endings) if os.access(name, os.F_OK)]


def companion_names(name: str) -> list[str]:
    """What all the files that are read with a raster may be called: its sidecars, metadata, overviews and mask."""
    suffix = os.path.splitext(name)[1]  # noqa: PTH122
    return sidecar_names(name, [*_METADATA_ENDINGS, suffix + ".ovr", suffix + ".msk"])


def files_read(sources: Iterable[Source | None]) -> Iterator[Path]:
    """Every local file that these sources are read from, however indirectly."""
    from planform.imagery.vrt import vrt_sources

    waiting = [Path(source) for source in sources if isinstance(source, str | os.PathLike) and not is_url(str(source))]
    seen = set()
    while waiting:
        file = waiting.pop()
        real = os.path.realpath(file)
        if real not in seen and os.path.isfile(real):  # noqa: PTH113  This never raises.
            seen.add(real)
            yield file
            for name in dict.fromkeys([str(file), real]):
                yield from (Path(other) for other in companion_names(name) if os.access(other, os.F_OK))
            with suppress(PlanformError, OSError):  # The search will say what is wrong.
                waiting += vrt_sources(file)
