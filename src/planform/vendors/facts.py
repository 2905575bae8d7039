"""What a vendor's metadata says of one raster."""

import os
import re
from collections.abc import Callable
from functools import lru_cache, wraps
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_TILE_MARK = re.compile(r"[-_]?R\d+_?C\d+", re.I)
_REMEMBERED = 256


class Facts(NamedTuple):
    """All but the files may be unknown."""

    acquired: str | None = None
    bands: tuple[str, ...] = ()  # In the file's order: red, green, blue, or any other word.
    cloud_mask: Path | None = None
    read_from: tuple[Path, ...] = ()


def without_tile_mark(stem: str) -> str:
    """A tile's name without its row and column, as in R2C3."""
    return _TILE_MARK.sub("", stem)


def until_changed(read: Callable[[Path], T]) -> Callable[[Path], T]:
    """Remember what a file or folder gave, since each of a thousand tiles asks the same of it."""

    @lru_cache(_REMEMBERED)
    def remembered(path: Path, state: tuple[int, ...]) -> T:
        return read(path)

    @wraps(read)
    def current(path: Path) -> T:
        status = path.stat()
        return remembered(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    return current


@until_changed
def names_in(folder: Path) -> dict[str, Path]:
    """A folder's visible files, by their names in lower case."""
    return {name.lower(): folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")}  # noqa: PTH208
