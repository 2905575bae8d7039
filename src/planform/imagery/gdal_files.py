"""Opening rasters with GDAL, such that a local file can never make it fetch a URL."""

import os
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.session import DummySession

from planform.errors import PlanformError, first_line
from planform.files import as_text, read_text
from planform.imagery.indexes import members_of
from planform.imagery.sources import is_url, public_name

MACHINE_ROLE = "PLANFORM_MACHINE_ROLE"  # The variable that lets GDAL ask a cloud machine for its own credentials.
RETRIES = 2
TIMEOUT_SECONDS = 10

# Formats that hold pixels. Those that describe a web service or a catalogue are left out.
_DRIVERS = ["GTiff", "JP2OpenJPEG", "NITF", "VRT", "PNG", "JPEG", "WEBP", "BMP", "GIF", "HFA", "ENVI", "EHdr", "GPKG"]
_DRIVERS += ["MBTiles", "TIL", "DIMAP"]
_DRIVERS_WITH_PAGES = ("GTiff", "NITF", "GPKG")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_ALWAYS = {"GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE", "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO"}
_NO_URLS = {"CPL_VSIL_CURL_ALLOWED_FILENAME": "none"}
# The user's own variables come before these.
_REMOTE_DEFAULTS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # It asks for each sidecar, rather than list a folder of any size.
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/:/vsis3/:/vsigs/:/vsiaz/",  # Or a changed file would be read as it was.
    "GDAL_HTTP_MAX_RETRY": str(RETRIES),
    "GDAL_HTTP_RETRY_DELAY": "1",
    "GDAL_HTTP_CONNECTTIMEOUT": str(TIMEOUT_SECONDS),
    "GDAL_HTTP_LOW_SPEED_TIME": str(TIMEOUT_SECONDS),
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_TIMEOUT": "120",
}
# GDAL has no switch for two of these services, but it opens no connection for a scheme that does not exist.
_NO_METADATA_SERVICES = {
    "CPL_AWS_EC2_API_ROOT_URL": "off://off",
    "CPL_AZURE_VM_API_ROOT_URL": "off://off",
    "CPL_GCE_SKIP": "YES",
    "CPL_MACHINE_IS_GCE": "NO",
}
_FILE_SYSTEMS = {
    "http": "/vsicurl/http://",
    "https": "/vsicurl/https://",
    "s3": "/vsis3/",
    "gs": "/vsigs/",
    "az": "/vsiaz/",
}

warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning, module="planform")


def environment(source: str, options: Mapping[str, str] | None = None) -> Any:
    """A context in which GDAL reads a source. It leaves GDAL's settings as it found them."""
    if not is_url(source):
        return rasterio.Env(session=DummySession(), **_ALWAYS, **_NO_URLS)
    settings = {name: os.environ.get(name, value) for name, value in _REMOTE_DEFAULTS.items()}
    if os.environ.get(MACHINE_ROLE, "0").lower() in ("", "0", "no", "false"):
        settings |= _NO_METADATA_SERVICES
    return rasterio.Env(session=DummySession(), **_ALWAYS, **settings | dict(options or {}))


def _gdal_name(source: str) -> str:
    if is_url(source):
        scheme, _, rest = source.partition("://")
        return _FILE_SYSTEMS[scheme.lower()] + rest
    real = os.path.realpath(source)
    return real if as_text(real) == real else str(Path(source).absolute())  # A link may stand for such a name.


def crs_beside(source: str) -> str | None:
    """What is in the .prj that goes with a world file, which GDAL does not look for. Call within `environment`."""
    for name in (os.path.splitext(source)[0] + suffix for suffix in (".prj", ".PRJ")):  # noqa: PTH122  Or a URL.
        if is_url(source):
            with suppress(rasterio.errors.CRSError):
                return str(rasterio.CRS.from_user_input(_gdal_name(name)).to_wkt())
        elif Path(name).exists():
            return read_text(Path(name))
    return None


def gdal_reason(error: BaseException, source: str) -> str:
    """The cause of an error, without the URL, which may hold secrets."""
    while error.__cause__:
        error = error.__cause__
    reason = first_line(error)
    if is_url(source):
        return re.sub(r"\S*://\S+", "the URL", reason)
    return "not a picture" if "not recognized as" in reason else reason


def open_dataset(source: str) -> Any:
    """Call within `environment`, and for a local file only after `open_checked`."""
    try:
        return rasterio.io.DatasetReader(_gdal_name(source), driver=_DRIVERS)
    except (rasterio.errors.RasterioError, UnicodeError) as error:
        empty = not is_url(source) and Path(source).stat().st_size == 0
        raise PlanformError(
            f"{public_name(source)}: {'the file is empty' if empty else gdal_reason(error, source)}"
        ) from None


def with_sidecars(dataset: Any, path: Path) -> Any:
    """A TIFF with no pixels that says all that a remote one does. GDAL opens it with the sidecars beside `path`."""
    gcps, gcp_crs = dataset.gcps
    place = {"gcps": gcps, "crs": gcp_crs} if gcps else {"crs": dataset.crs}
    if not dataset.transform.is_identity:
        place["transform"] = dataset.transform
    layout = {name: dataset.profile[name] for name in ("width", "height", "count", "dtype", "nodata")}
    blank = {"sparse_ok": True, "tiled": True, "blockxsize": 4096, "blockysize": 4096, "bigtiff": True}
    with rasterio.MemoryFile() as memory, warnings.catch_warnings(action="ignore"):
        with memory.open(driver="GTiff", rpcs=dataset.rpcs, **layout, **place, **blank) as copy:
            copy.colorinterp = dataset.colorinterp
            copy.descriptions = dataset.descriptions
            copy.update_tags(**dataset.tags())
        path.write_bytes(memory.read())  # Not by GDAL, which would delete the sidecars.
    return open_dataset(str(path))


def pages_of(dataset: Any) -> list[str]:
    """GDAL's names for a TIFF's pages, a NITF's images or a GeoPackage's rasters; none if there is only one."""
    if dataset.driver not in _DRIVERS_WITH_PAGES:
        return []
    return [name for key, name in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]


def page_of(dataset: Any, page: int, name: str) -> Any:
    """One of those, counted from 1, in place of the dataset. Call within `environment`."""
    pages = pages_of(dataset)
    if page == 1 and dataset.count:
        return dataset
    with dataset:
        if page > len(pages):
            raise PlanformError(f"{name}: has no page {page}")
        try:
            return rasterio.io.DatasetReader(pages[page - 1], driver=[dataset.driver])
        except rasterio.errors.RasterioError as error:
            raise PlanformError(f"{name}: {first_line(error)}") from None


def _files_drawn_on(file: Path) -> list[Path]:
    companions = [Path(f"{file.resolve()}.{suffix}") for suffix in ("ovr", "OVR", "msk", "MSK")]
    companions = [companion for companion in companions if companion.exists()]
    for companion in companions:
        with companion.open("rb") as opened:
            if not opened.read(4).startswith(_TIFF_STARTS):
                raise PlanformError(f"{companion}: overviews and masks must be TIFF files")
    return members_of(file) + companions


def _open_checked(file: Path, checked: set[Path]) -> Any:
    """What a file draws on comes first, since GDAL opens some of that along with it."""
    checked.add(file.resolve())
    for other in _files_drawn_on(file):
        if other.resolve() not in checked:
            _open_checked(other, checked).close()
    dataset = open_dataset(str(file))
    if "OVERVIEW_FILE" in map(str.upper, dataset.tags(ns="OVERVIEWS")):
        raise PlanformError(f"{file}: keeps its overviews elsewhere (OVERVIEW_FILE), which is not followed")
    require_whole(dataset, file)
    return dataset


def open_checked(source: str) -> Any:
    """Open a URL; or a file, if all that it draws pixels from is whole and local. Call within `environment`."""
    if is_url(source):
        return open_dataset(source)
    try:
        return _open_checked(Path(source), set())
    except OSError as error:
        raise PlanformError(f"{error.filename or source}: {first_line(error)}") from None
    except RecursionError:
        raise PlanformError(f"{source}: its indexes are nested too deeply") from None


def require_whole(dataset: Any, file: Path) -> None:
    """GDAL reads zeros past the end of a raw file. In the other formats it fails there by itself."""
    if dataset.driver in ("ENVI", "EHdr"):
        header = dataset.tags(ns="ENVI")
        needed = dataset.width * dataset.height * dataset.count * np.dtype(dataset.dtypes[0]).itemsize
        needed += int(header.get("header_offset") or 0)
        packed = header.get("file_compression", "0") != "0" or "NBITS" in dataset.tags(1, ns="IMAGE_STRUCTURE")
        if not packed and file.stat().st_size < needed:
            raise PlanformError(f"{file}: is cut short: it has {file.stat().st_size:,} of {needed:,} bytes")
