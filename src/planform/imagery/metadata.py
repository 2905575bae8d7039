"""What a raster says about itself: which bands are which, where it lies, and when it was taken."""

import re
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
import pyproj

from planform.errors import PlanformError
from planform.imagery.gdal_files import crs_beside
from planform.imagery.ground import LONLAT, Georeference, near_longitude
from planform.vendors.times import has_clock, parse_time, time_in_name

_COLOUR_NAMES = ({"red", "r"}, {"green", "g"}, {"blue", "b"})
# The TIFF date is not among these, since it is the day of processing.
_TIME_TAGS = ("ACQUISITIONDATETIME", "ACQUISITIONTIME", "ACQUIRED", "NITFIDATIM", "ACQUISITIONDATE")
_RGB = ("red", "green", "blue")
_BY_COUNT = {8: [5, 3, 2], 4: [3, 2, 1]}  # WorldView's eight bands, and nearly every vendor's four.


def choose_bands(dataset: Any, name: str, chosen: tuple[int, ...] | None, vendors: tuple[str, ...]) -> list[int]:
    """Three bands or one. Descriptions and the vendor come before colour tags, which writers fill in unasked."""
    if chosen:
        if max(chosen) > dataset.count:
            raise PlanformError(f"{name}: has no band {max(chosen)}; it has {dataset.count}")
        return list(chosen)
    tags = [tag.name for tag in dataset.colorinterp]
    fitting = len(vendors) == dataset.count or (vendors == _RGB and dataset.count > len(_RGB))
    for titles in (dataset.descriptions, vendors if fitting else (), tags):
        words = [set(re.findall("[a-z]+", (title or "").lower())) - {"band", "nm"} for title in titles]
        bands = [next((i for i, own in enumerate(words, 1) if own and own <= names), 0) for names in _COLOUR_NAMES]
        if all(bands):
            return bands
    colours = dataset.count - tags.count("alpha")
    return _BY_COUNT.get(colours, [1, 2, 3] if colours >= len(_RGB) else [1])


@lru_cache(64)
def _on_the_earth(crs: str) -> str | None:
    """As PROJ writes it, or None for a CRS that is local to a site."""
    parsed = pyproj.CRS(crs)
    return None if parsed.is_engineering else parsed.to_wkt()


def _placement(dataset: Any, source: str) -> Georeference | None:
    gcps, gcp_crs = dataset.gcps
    if not dataset.transform.is_identity:
        crs = dataset.crs.to_wkt() if dataset.crs else crs_beside(source)
        if crs:
            return Georeference(_on_the_earth(crs) or crs, transform=list(dataset.transform[:6]))
    if dataset.rpcs:
        return Georeference(LONLAT, rpcs=dataset.rpcs.to_dict())
    if len(gcps) >= 3 and gcp_crs:
        points = np.array([(gcp.row, gcp.col, gcp.x, gcp.y) for gcp in gcps])
        if gcp_crs.is_geographic:
            points[:, 2:] = near_longitude(points[:, 2:], points[0, 2])
        return Georeference(gcp_crs.to_wkt(), gcps=points.tolist())
    return None


def georeference_of(dataset: Any, source: str, name: str) -> Georeference | None:
    """Where a raster lies on the Earth, if it says. Its .prj is looked for beside `source`."""
    try:
        georeference = _placement(dataset, source)
        if georeference is None or not _on_the_earth(georeference.crs):
            return None
        steps = georeference.pixel_steps(dataset.width / 2, dataset.height / 2)
    except pyproj.exceptions.ProjError:
        raise PlanformError(f"{name}: its CRS is not one that can be placed on the Earth") from None
    if not np.isfinite(steps).all() or not np.linalg.svd(steps)[1].min() > 1e-3 or np.linalg.cond(steps) > 30:
        raise PlanformError(f"{name}: its georeference is broken: it gives a pixel no sensible size on the ground")
    return georeference


def acquisition_time(dataset: Any, name: str, vendors: str | None) -> str | None:
    """From the vendor's metadata, the raster's own tags, or its name. Any that has a clock comes before a date."""
    stored = dataset.tags() | dataset.tags(ns="IMAGERY")
    tags = {re.sub("[^A-Z]", "", key.upper()): value for key, value in stored.items()}
    times = [vendors, *(parse_time(tags.get(tag, "")) for tag in _TIME_TAGS), time_in_name(PurePath(name).name)]
    # GDAL writes 1970 where a vendor's file has a time that it cannot read.
    known = [time for time in times if time and not time.startswith("1970-01-01")]
    return max(known, key=has_clock, default=None)


def exif_orientation(dataset: Any) -> int:
    """As far as GDAL tells it, which is for JPEG and WebP."""
    text = (dataset.tags() | dataset.tags(ns="EXIF")).get("EXIF_Orientation", "")
    return int(text) if text.isdigit() else 1
