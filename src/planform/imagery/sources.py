"""Sources of imagery, and the files that each of those is read from."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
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
from planform.imagery.archives import place_of
from planform.imagery.scene import SceneInfo


@dataclass(frozen=True, eq=False)
class Acquisition:
    """What one pass took of one place, where that is more than a file says of itself. It is searched as one scene."""

    scene: SceneInfo
    """Its name, size, georeference and time, and where each of its files lies."""
    files: tuple[str, ...]
    """Their paths."""


Source: TypeAlias = StrPath | Acquisition | Pixels
SourceLike: TypeAlias = StrPath | Acquisition | ArrayLike | Image.Image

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
    if isinstance(source, Acquisition):
        return source.scene.source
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
    if isinstance(given, Acquisition):
        return given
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


def stand_in_names(name: str, folder: str) -> dict[str, Path]:
    """A file's name and its companions', each with a plain name in the folder. The file's own comes first."""
    plain = str(Path(folder, "scene" + as_text(os.path.splitext(name)[1]).replace("\\", "")))  # noqa: PTH122
    return dict(zip([name, *companion_names(name)], map(Path, [plain, *companion_names(plain)]), strict=True))


def local_names(source: Source | None) -> list[str]:
    """The files that a source names: none for an array or a URL, and several for a mosaic."""
    if isinstance(source, Acquisition):
        return list(source.files)
    return [os.fspath(source)] if isinstance(source, str | os.PathLike) and not is_url(str(source)) else []


def files_read(sources: Iterable[Source | None]) -> Iterator[Path]:
    """Every local file that these sources are read from, however indirectly."""
    from planform.imagery.indexes import members_of
    from planform.vendors.delivery import facts_about

    waiting = [Path(place_of(name).file) for source in sources for name in local_names(source)]
    seen = set()
    while waiting:
        file = waiting.pop()
        real = os.path.realpath(file)
        if real not in seen and os.path.isfile(real):  # noqa: PTH113  This never raises.
            seen.add(real)
            yield file
            for name in dict.fromkeys([str(file), real]):
                yield from (Path(other) for other in companion_names(name) if os.access(other, os.F_OK))
            if file.suffix.lower() not in pictures.PICTURE_SUFFIXES or sidecars(file):
                yield from facts_about(file).read_from
            with suppress(PlanformError, OSError):  # The search will say what is wrong.
                waiting += members_of(file)
