"""`planform.acquisitions`."""

import os
from collections.abc import Iterable

from planform.deliveries.listing import expand
from planform.files import StrPath
from planform.imagery.archives import place_of
from planform.imagery.pictures import PICTURE_SUFFIXES
from planform.imagery.sources import Acquisition, is_url, sidecars


def _is_local_raster(source: str) -> bool:
    if is_url(source):
        return False
    place = place_of(source)
    if not os.path.isfile(place.file):  # noqa: PTH113  This never raises.
        return False
    return place.path.suffix.lower() not in PICTURE_SUFFIXES or bool(sidecars(place.path))


def acquisitions(inputs: StrPath | Iterable[StrPath], *, each_file: bool = False) -> list[str | Acquisition]:
    """What there is to search in some imagery, for `Detector.detect_all`. Each gives one count.

    The tiles that one pass took become one mosaic, of its sharpest product. Masks and previews are left out.

    Args:
        inputs: Files, folders, zips, globs or URLs.
        each_file: Give every file by itself, and leave none out.
    """
    sources = expand([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    if not (rasters := set(filter(_is_local_raster, sources))):
        return list(sources)
    from planform.deliveries.sorting import sorted_into_acquisitions  # Plain pictures do without GDAL.

    return sorted_into_acquisitions(sources, rasters, each_file)
