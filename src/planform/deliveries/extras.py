"""The files of a delivery that are not to be searched: masks, previews, and tiles that an index already has."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import cv2
import numpy as np

from planform.arrays import Floats
from planform.deliveries import evidence
from planform.deliveries.grouping import Neighbours, meeting_of
from planform.deliveries.products import Product
from planform.errors import PlanformError
from planform.imagery.archives import place_of
from planform.imagery.ground import METRES_A_DEGREE
from planform.imagery.indexes import members_of
from planform.imagery.mosaic import OpenFiles
from planform.imagery.raster_file import RasterFile

_NAMES = {
    "mask": {"udm", "udm2", "mask", "masks", "cloudmask", "cld", "qa", "scl"},
    "preview": {"browse", "preview", "thumb", "thumbnail", "quicklook", "icon", "layout", "logo"},
}
_MOST_MASK_VALUES = 4
_MASK_SHARE = 0.5
_SCANNED_SIDE = 512
_THUMBNAIL = 96
_LIKE_ASPECT = 0.02
_LIKE_PICTURE = 0.97  # A correlation.
_SLACK_PX = 2

Described = dict[str, Product | None]  # By source.


def _named_as(source: str) -> str | None:
    words = set(re.findall("[a-z0-9]+", Path(source).stem.lower()))
    return next((kind for kind, names in _NAMES.items() if words & names), None)


def _has_few_values(product: Product, files: OpenFiles) -> bool:
    """Imagery fails this in its first window."""
    values: set[float] = set()
    for window in product.bounds.tiles(_SCANNED_SIDE, _SCANNED_SIDE):
        values.update(np.unique(files[product.source].read(window.corners[::2], window.width, window.height)[::2, ::2]))
        if len(values) > _MOST_MASK_VALUES:
            return False
    return True


def masks_and_previews(described: Described, files: OpenFiles) -> Iterator[tuple[str, str]]:
    """Each with its kind. A file is one only beside the imagery that it could be a mask or a preview of."""
    products = [product for source, product in described.items() if product and not _named_as(source)]
    if not products:
        return
    evidence.number_occasions([product for product in described.values() if product])
    neighbours = Neighbours(products)
    folders = {folder for product in products for folder in Path(product.source).absolute().parents[:3]}

    def lies_on_imagery(product: Product, least_share: float) -> bool:
        near = (one for one in neighbours.of(product) if evidence.by_times_and_names(product, one) is not False)
        return any((meeting := meeting_of(product, one)) and meeting.share > least_share for one in near)

    for source, product in described.items():
        kind = _named_as(source)
        if kind and (lies_on_imagery(product, 0) if product else folders & set(Path(source).absolute().parents[:2])):
            yield source, kind
        elif product and (product.channels, product.dtype) == (1, "uint8") and lies_on_imagery(product, _MASK_SHARE):
            with suppress(PlanformError):  # The search will say what is wrong.
                if _has_few_values(product, files):
                    yield source, "mask"


def reduced_pages(sources: Sequence[str]) -> Iterator[str]:
    """Pages that are only their file's first page made smaller."""

    def thumbnail(file: RasterFile) -> Floats:
        corners = np.array([[0, 0], [file.info.width, file.info.height]], float)
        return np.asarray(file.read(corners, _THUMBNAIL, _THUMBNAIL).mean(2), np.float32)

    for source in (source for source in sources if (place_of(source).page or 1) > 1):
        first_page = source.rpartition("#")[0] + "#1"
        with suppress(PlanformError), closing(RasterFile(first_page)) as first, closing(RasterFile(source)) as page:
            across, down = page.info.width / first.info.width, page.info.height / first.info.height
            if across < 1 and abs(across / down - 1) < _LIKE_ASPECT:
                [[likeness]] = cv2.matchTemplate(thumbnail(first), thumbnail(page), cv2.TM_CCOEFF_NORMED)
                if likeness > _LIKE_PICTURE:
                    yield source


def real_name(source: str) -> str:
    """The same for every way of naming a file."""
    return os.path.realpath(source)


def members(index: str) -> list[str]:
    """The files that an index lists, named as it is; none if it is no index, or cannot be read."""
    with suppress(PlanformError, OSError):
        place = place_of(index)
        folder = place.path.parent
        if not place.member:
            return list(map(str, members_of(place.path)))
        return [os.path.normpath(Path(index).parent / os.path.relpath(file, folder)) for file in members_of(place.path)]
    return []


def stands_for(index: Product | None, tiles: Sequence[Product]) -> bool:
    """Whether a VRT has all of its tiles' ground, and they are of one time."""
    evidence.number_occasions(tiles)
    dated = max(tiles, key=lambda tile: (bool(tile.info.acquired), len(tile.dates_in_path)), default=None)
    if dated and any(evidence.by_times_and_names(dated, tile) is False for tile in tiles):
        return False
    if index is None:
        return not tiles
    reach = index.outline.buffer(_SLACK_PX * index.gsd / METRES_A_DEGREE + index.outline.length / 1000)
    return all(reach.covers(tile.outline) for tile in tiles)
