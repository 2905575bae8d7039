"""What a raster says about itself: which bands are which, where it lies, and when it was taken."""

import logging
import re
from typing import Any

import numpy as np
import pyproj

from planform.errors import PlanformError
from planform.imagery.gdal_files import crs_beside
from planform.imagery.ground import LONLAT, Georeference, near_longitude

log = logging.getLogger(__name__)

_COLOUR_NAMES = ({"red", "r"}, {"green", "g"}, {"blue", "b"})
_TIME_TAGS = (
    "ACQUISITIONDATETIME",
    "ACQUISITIONTIME",
    "ACQUISITIONDATE",
    "ACQUIRED",
    "NITFIDATIM",
    "DATETIME",
    "TIFFTAGDATETIME",
)
_TIME = re.compile(r"(\d{4})[-:/]?(\d\d)[-:/]?(\d\d)(?:[T ]?(\d\d):?(\d\d):?(\d\d)(?:\.\d+)?(Z|[+-]\d\d:\d\d)?)?")


def choose_bands(dataset: Any, name: str, chosen: tuple[int, ...] | None) -> list[int]:
    """Three bands or one. Descriptions come before colour tags, which writers fill in unasked."""
    if chosen:
        if max(chosen) > dataset.count:
            raise PlanformError(f"{name}: has no band {max(chosen)}; it has {dataset.count}")
        return list(chosen)
    tags = [tag.name for tag in dataset.colorinterp]
    for titles in (dataset.descriptions, tags):
        words = [set(re.findall("[a-z]+", (title or "").lower())) - {"band", "nm"} for title in titles]
        bands = [next((i for i, own in enumerate(words, 1) if own and own <= names), 0) for names in _COLOUR_NAMES]
        if all(bands):
            return bands
    colours = dataset.count - tags.count("alpha")
    return [5, 3, 2] if colours == 8 else [1, 2, 3] if colours >= 3 else [1]  # Eight bands are WorldView's.


def _placement(dataset: Any, source: str, name: str) -> Georeference | None:
    gcps, gcp_crs = dataset.gcps
    if not dataset.transform.is_identity:
        crs = dataset.crs.to_wkt() if dataset.crs else crs_beside(source)
        if crs:
            return Georeference(pyproj.CRS(crs).to_wkt(), transform=list(dataset.transform[:6]))
    if dataset.rpcs:
        return Georeference(LONLAT, rpcs=dataset.rpcs.to_dict())
    if len(gcps) >= 3 and gcp_crs:
        points = np.array([(gcp.row, gcp.col, gcp.x, gcp.y) for gcp in gcps])
        if gcp_crs.is_geographic:
            points[:, 2:] = near_longitude(points[:, 2:], points[0, 2])
        return Georeference(gcp_crs.to_wkt(), gcps=points.tolist())
    if not dataset.transform.is_identity:
        log.warning(f"{name}: has map coordinates but no CRS, so its results are in pixels")
    return None


def georeference_of(dataset: Any, source: str, name: str) -> Georeference | None:
    """Where a raster lies on the Earth, if it says. Its .prj is looked for beside `source`."""
    try:
        georeference = _placement(dataset, source, name)
        if georeference is None or pyproj.CRS(georeference.crs).is_engineering:
            return None
        steps = georeference.pixel_steps(dataset.width / 2, dataset.height / 2)
    except pyproj.exceptions.ProjError:
        raise PlanformError(f"{name}: its CRS is not one that can be placed on the Earth") from None
    if not np.isfinite(steps).all() or not np.linalg.svd(steps)[1].min() > 1e-3 or np.linalg.cond(steps) > 30:
        raise PlanformError(f"{name}: its georeference is broken: it gives a pixel no sensible size on the ground")
    return georeference


def acquisition_time(dataset: Any) -> str | None:
    """In ISO 8601, with a zone only if the file gives one."""
    tags = {
        re.sub("[^A-Z]", "", key.upper()): value for key, value in (dataset.tags() | dataset.tags(ns="IMAGERY")).items()
    }
    for name in _TIME_TAGS:
        if (found := _TIME.match(tags.get(name, "").strip())) and "01" <= found[2] <= "12":
            date = "-".join(found.groups()[:3])
            return f"{date}T{':'.join(found.groups()[3:6])}{found[7] or ''}" if found[4] else date
    return None


def exif_orientation(dataset: Any) -> int:
    """As far as GDAL tells it, which is for JPEG and WebP."""
    text = (dataset.tags() | dataset.tags(ns="EXIF")).get("EXIF_Orientation", "")
    return int(text) if text.isdigit() else 1
