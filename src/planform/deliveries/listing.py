"""From the files, folders, zips, globs and URLs that a user names to the imagery in them."""

import glob
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from planform.errors import PlanformError
from planform.files import StrPath
from planform.imagery import pictures
from planform.imagery.archives import is_zip, names_in_zip, unpacked
from planform.imagery.sources import is_url
from planform.marks import RESULTS_LAYER, is_drawn_on, visible_files
from planform.vendors.airbus import is_named_as_dimap

log = logging.getLogger(__name__)

_RAW_SUFFIXES = ("", ".dat", ".raw", ".bin")  # ENVI's, if a header is beside them.
_HAS_RASTERS = {
    ".gpkg": "select 1 from gpkg_contents where data_type in ('tiles', '2d-gridded-coverage')",
    ".mbtiles": "select 1 where not exists (select 1 from metadata where name = 'format' and value = 'pbf')",
}


def is_named_as_index(path: Path) -> bool:
    """Whether a file is a vendor's list of tiles."""
    return path.suffix.lower() == ".til" or is_named_as_dimap(path.name)


def is_delivery(name: str) -> bool:
    """Whether a name may stand for several files."""
    return not is_url(name) and (os.path.isdir(name) or is_zip(name) or is_named_as_index(Path(name)))  # noqa: PTH112


def _connected(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)


def _has_rasters(database: Path) -> bool:
    """A database that cannot be read is taken to have some, so that it fails by name."""
    try:
        with closing(_connected(database)) as connection:
            return bool(connection.execute(_HAS_RASTERS[database.suffix.lower()]).fetchone())
    except sqlite3.Error:
        return database.exists() and database.stat().st_size > 0


def is_imagery_alone(geopackage: Path) -> bool:
    """Whether a GeoPackage has a raster, and no results."""
    with suppress(sqlite3.Error), closing(_connected(geopackage)) as database:
        results = database.execute("select 1 from gpkg_contents where table_name = ?", (RESULTS_LAYER,)).fetchone()
        return not results and _has_rasters(geopackage)
    return False


def _is_imagery(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in _RAW_SUFFIXES:
        return any(os.access(f"{stem}.hdr", os.F_OK) for stem in (path, path.with_suffix("")))
    return _has_rasters(path) if suffix in _HAS_RASTERS else pictures.is_imagery(path) or is_named_as_index(path)


def _may_hold_imagery(archive: Path) -> bool:
    try:
        names = map(Path, names_in_zip(archive))
    except PlanformError:
        return True  # So that it fails by name.
    return any(pictures.is_imagery(name) or name.suffix.lower() in (".hdr", *_HAS_RASTERS) for name in names)


def _is_wanted(path: Path) -> bool:
    return _may_hold_imagery(path) if is_zip(str(path)) else _is_imagery(path)


def _matches(given: str) -> list[str]:
    """A glob's imagery and folders. A name that exists is no glob, whatever is in it."""
    if is_url(given) or os.access(given, os.F_OK):
        return [given]
    matches = sorted(map(Path, glob.glob(given, recursive=True)))  # noqa: PTH207  Path.glob takes no absolute pattern.
    return [str(path) for path in matches if path.is_dir() or _is_wanted(path)] or [given]


def _imagery_in(name: str) -> Iterator[str]:
    if os.path.isdir(name):  # noqa: PTH112  This never raises.
        for file in filter(_is_wanted, visible_files(Path(name))):
            yield from list(_imagery_in(str(file))) or [str(file)]
    elif is_zip(name):
        with suppress(PlanformError):  # The search will say what is wrong.
            folder = unpacked(Path(name))
            yield from (str(name / file.relative_to(folder)) for file in visible_files(folder) if _is_imagery(file))


def listed(inputs: Iterable[StrPath]) -> list[str]:
    """Each file or URL once. What matches nothing stays, to fail by name."""
    sources: dict[str, str] = {}
    for name in (match for given in inputs for match in _matches(os.fsdecode(given))):
        for source in list(_imagery_in(name)) or [name]:
            sources.setdefault(source if is_url(source) else os.path.realpath(source), source)
    return list(sources.values())


def expand(inputs: Iterable[StrPath]) -> list[str]:
    """What is `listed`, without Planform's own plots."""
    sources = listed(inputs)
    imagery = [source for source in sources if not is_drawn_on(Path(source))]
    if 0 < len(imagery) < len(sources):
        log.info(f"passed over {len(sources) - len(imagery)} of Planform's own plots")
    return imagery or sources
