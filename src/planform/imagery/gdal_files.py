"""Opening rasters with GDAL, such that a local file can never make it fetch a URL."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

import rasterio
from lxml import etree

from planform.errors import PlanformError, first_line
from planform.imagery.sources import is_url, public_name

# Formats that hold pixels. Those that describe a web service or a catalogue are left out.
_DRIVERS = ["GTiff", "JP2OpenJPEG", "NITF", "VRT", "PNG", "JPEG", "WEBP", "BMP", "GIF", "HFA", "ENVI", "EHdr", "GPKG"]
_REMOTE = re.compile(r"/vsi|://|^\s*[\\/]{2}", re.IGNORECASE)
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning, module=r"rasterio|planform")
if "GDAL_CACHEMAX" not in os.environ:  # Its default, 5% of memory, would fill with blocks that are never read again.
    rasterio.env.set_gdal_config("GDAL_CACHEMAX", 64 * 2**20)


def environment(source: str) -> Any:
    options = {"GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE", "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO"}
    if is_url(source):
        remote = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_HTTP_MAX_RETRY": "3", "GDAL_HTTP_TIMEOUT": "120"}
        return rasterio.Env(**options, **{name: os.environ.get(name, value) for name, value in remote.items()})
    return rasterio.Env(**options, CPL_VSIL_CURL_ALLOWED_FILENAME="none")


def gdal_reason(error: BaseException, source: str) -> str:
    while error.__cause__:
        error = error.__cause__
    reason = first_line(error)
    if is_url(source):
        return re.sub(r"\S*://\S+", "the URL", reason)
    return "not a picture" if "not recognized as" in reason else reason


def open_dataset(source: str) -> Any:
    """Call within `environment`, and for a local file after `files_behind`."""
    try:
        return rasterio.io.DatasetReader(source if is_url(source) else str(Path(source).resolve()), driver=_DRIVERS)
    except rasterio.errors.RasterioError as error:
        empty = not is_url(source) and Path(source).stat().st_size == 0
        raise PlanformError(
            f"{public_name(source)}: {'the file is empty' if empty else gdal_reason(error, source)}"
        ) from None


def _vrt_sources(path: Path) -> list[Path]:
    with path.open("rb") as file:
        if b"<VRTDataset" not in file.read(2048):
            return []
    try:
        root = etree.fromstring(path.read_bytes(), etree.XMLParser(resolve_entities=False, remove_comments=True))
    except etree.XMLSyntaxError as error:
        raise PlanformError(f"{path}:{error.lineno}: not valid XML: {error.msg}") from None
    sources = []
    for element in root.iter(etree.Element):
        tag = etree.QName(element).localname.lower()
        # GDAL reads an attribute as it would a child element, whatever the case of either.
        values = {name.lower(): value for name, value in element.items()}
        for name, text in [(tag, element.text or ""), *values.items()]:
            if name not in ("mdi", "description") and _REMOTE.search(text):
                raise PlanformError(f"{path}:{element.sourceline}: refers to a URL; to read that, name the URL itself")
            if name in ("sourcefilename", "sourcedataset", "dempath") or (
                name == "mdi" and values.get("key", "").endswith("_DATASET")
            ):
                relative = values.get("relativetovrt", "0") != "0"
                sources.append(path.resolve().parent / text.strip() if relative else Path(text.strip()))
                if not sources[-1].is_file():
                    raise PlanformError(
                        f"{path}:{element.sourceline}: refers to {text.strip()[:200]}, which is not a file"
                    )
    return sources


def files_behind(path: Path) -> list[Path]:
    """This file and all that it draws pixels from, each checked to be a local raster."""
    checked: dict[Path, None] = {}
    waiting = [path]
    while waiting:
        if (file := waiting.pop()).resolve() in checked:
            continue
        checked[file.resolve()] = None
        waiting += _vrt_sources(file)
        for companion in (Path(f"{file.resolve()}.{suffix}") for suffix in ("ovr", "OVR", "msk", "MSK")):
            if companion.exists():
                with companion.open("rb") as opened:
                    if not opened.read(4).startswith(_TIFF_STARTS):
                        raise PlanformError(f"{companion}: overviews and masks must be TIFF files")
                waiting.append(companion)
        with environment(str(file)), open_dataset(str(file)) as dataset:
            if "OVERVIEW_FILE" in map(str.upper, dataset.tags(ns="OVERVIEWS")):
                raise PlanformError(f"{file}: keeps its overviews elsewhere (OVERVIEW_FILE), which is not followed")
    return list(checked)
