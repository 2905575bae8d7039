"""Sources that are not simply files: a member of a zip, `order.zip/a.tif`, and a page of a file, `a.tif#2`."""

import os
import re
import shutil
import tempfile
import threading
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

from planform.errors import PlanformError, first_line
from planform.vendors.facts import until_changed

_PAGE = re.compile(r"(.+)#([1-9]\d*)", re.DOTALL)
_ZIP = re.compile(r"(.+?\.zip)[/\\](.+)", re.IGNORECASE | re.DOTALL)
_DAMAGE = (OSError, RuntimeError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error)
_MOST_MEMBERS = 200_000

_unpacking = threading.Lock()


class Place(NamedTuple):
    """Where a local source is stored."""

    file: str
    member: str | None = None
    page: int | None = None  # Counted from 1.

    @property
    def path(self) -> Path:
        """A file that can be opened. A zip is unpacked for this."""
        return unpacked(Path(self.file)) / self.member if self.member else Path(self.file)


def is_zip(name: str) -> bool:
    """Whether a file of this name exists, and is called a zip."""
    return name.lower().endswith(".zip") and os.path.isfile(name)  # noqa: PTH113  This never raises.


def place_of(name: str) -> Place:
    """A name that exists is a file, whatever is in it."""
    if os.access(name, os.F_OK):
        return Place(name)
    if paged := _PAGE.fullmatch(name):
        return place_of(paged[1])._replace(page=int(paged[2]))
    zipped = _ZIP.fullmatch(name)
    return Place(zipped[1], zipped[2]) if zipped and is_zip(zipped[1]) else Place(name)


def names_in_zip(path: Path) -> list[str]:
    """Without unpacking it."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except _DAMAGE as error:
        raise PlanformError(f"{path}: cannot be unpacked: {first_line(error)}") from None


_folders: list[tempfile.TemporaryDirectory[str]] = []  # Each is removed when the process ends.


@until_changed
def _unpack(path: Path) -> Path:
    with zipfile.ZipFile(path) as archive:
        if len(archive.infolist()) > _MOST_MEMBERS:
            raise PlanformError(f"{path}: a zip may hold at most {_MOST_MEMBERS:,} files")
        size = sum(member.file_size for member in archive.infolist())
        if size > shutil.disk_usage(tempfile.gettempdir()).free:
            advice = "unzip it elsewhere, or set TMPDIR"
            raise PlanformError(f"{path}: needs {size / 1e9:.1f} GB in {tempfile.gettempdir()}; {advice}")
        folder = tempfile.TemporaryDirectory(prefix="planform-")
        archive.extractall(folder.name)
    _folders.append(folder)
    return Path(folder.name)


def unpacked(path: Path) -> Path:
    """A temporary folder with a zip's contents. GDAL could read them in place, but only slowly and in order."""
    try:
        with _unpacking:
            return _unpack(path.resolve())
    except _DAMAGE as error:
        raise PlanformError(f"{path}: cannot be unpacked: {first_line(error)}") from None
