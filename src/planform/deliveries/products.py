"""What is known of each delivered file before any of its pixels are read."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from planform.arrays import Floats
from planform.errors import PlanformError
from planform.geometry.boxes import inverse, transform_points
from planform.imagery.archives import place_of
from planform.imagery.ground import Georeference, near_longitude
from planform.imagery.raster_file import RasterFile
from planform.imagery.scene import SceneInfo, Window
from planform.vendors.facts import without_tile_mark
from planform.vendors.times import dates_in

# The words by which vendors tell one acquisition's products and bands apart. Maxar's are such as P2AS and M1BS.
_PRODUCT_WORD = re.compile(
    r"pan|panchromatic|mul|ms|mss|multi|multispectral|ps|psh|pms|pansharpened|rgb|rgbn|bgrn|ned|tci|visual"
    r"|analytic|analyticms|sr|8b|red|green|blue|nir|[pms][123][a-z]{2}"
)
_WORD = re.compile(r"[^\W_]+")
_LETTERS_OR_DIGITS = re.compile(r"\d+|[^\W\d_]+")
_DIGITS = re.compile(r"\d+")
_ALIKE_GSD = 1.1
_CONTROL_POINTS = np.mgrid[:3, :3].reshape(2, -1).T / 2


@dataclass(eq=False)
class Product:
    """A raster that lies on the map."""

    source: str
    info: SceneInfo
    channels: int
    dtype: str
    occasion: int | None = None  # Products that were taken within moments of each other have the same number.

    @property
    def georeference(self) -> Georeference:
        """Where it lies."""
        assert self.info.georeference is not None
        return self.info.georeference

    @property
    def gsd(self) -> float:
        """Metres a pixel."""
        return self.info.gsd or 1

    @property
    def bounds(self) -> Window:
        """Its own pixels."""
        return Window(0, 0, self.info.width, self.info.height)

    @cached_property
    def outline(self) -> Any:
        """In longitude and latitude, and in one piece even on the antimeridian."""
        corners = self.georeference.to_lonlat(self.bounds.corners)
        return shapely.Polygon(near_longitude(corners, corners[0, 0]))

    @cached_property
    def dates_in_path(self) -> frozenset[str]:
        """Whatever reads as a date in its name or its folders'."""
        return dates_in(self.source)

    @cached_property
    def _words(self) -> list[str]:
        path = Path(self.source.lower())
        return _WORD.findall(f"{path.parent}/{without_tile_mark(path.stem)}{path.suffix.partition('#')[2]}")

    @cached_property
    def family(self) -> tuple[str, ...]:
        """Its path without the words that name a tile or a product."""
        return tuple(word for word in self._words if not _PRODUCT_WORD.fullmatch(word))

    @cached_property
    def product_words(self) -> tuple[str, ...]:
        """Such as pan or visual."""
        return tuple(word for word in self._words if _PRODUCT_WORD.fullmatch(word))

    @cached_property
    def _name_parts(self) -> list[str]:
        return _LETTERS_OR_DIGITS.findall(self.source.lower())

    def name_distance(self, other: "Product") -> float:
        """In how many words two paths differ. A number counts for less, as tiles are numbered."""
        pairs = zip(self._name_parts, other._name_parts, strict=False)
        differences = sum(0.75 if first.isdigit() else 1 for first, second in pairs if first != second)
        return differences + abs(len(self._name_parts) - len(other._name_parts))

    def is_like(self, other: "Product") -> bool:
        """Whether the two could be tiles of one product."""
        alike = 1 / _ALIKE_GSD < self.gsd / other.gsd < _ALIKE_GSD
        return alike and (self.channels, self.dtype) == (other.channels, other.dtype)

    def is_numbered_like(self, other: "Product") -> bool:
        """Whether two paths differ only in their numbers."""
        return _DIGITS.sub("0", self.source) == _DIGITS.sub("0", other.source)

    def _is_across_the_antimeridian(self, other: "Product") -> bool:
        return bool(abs(self.outline.bounds[0] - other.outline.bounds[0]) > 180)

    def placed_in(self, other: "Product") -> tuple[Floats, float]:
        """The 2x3 map from its pixels to another's, and the most pixels by which that is wrong."""
        own, theirs = self.georeference, other.georeference
        if own.transform and theirs.transform and own.crs == theirs.crs and not self._is_across_the_antimeridian(other):
            to_map = np.vstack([np.reshape(own.transform, (2, 3)), [0, 0, 1]])
            return inverse(np.reshape(theirs.transform, (2, 3))) @ to_map, 0
        points = _CONTROL_POINTS * (self.info.width, self.info.height)
        placed = theirs.from_lonlat(own.to_lonlat(points))
        if not np.isfinite(placed).all():
            return np.eye(2, 3), np.inf
        matrix = np.linalg.lstsq(np.column_stack([points, np.ones(len(points))]), placed)[0].T
        return matrix, float(np.abs(transform_points(points, matrix) - placed).max())


def described(source: str) -> Iterator[Product | str]:
    """Each page of a raster: a product if it lies on the map, and otherwise only its name."""
    try:
        with closing(RasterFile(source)) as file:
            pages = 0 if place_of(source).page else file.pages
    except (PlanformError, OSError):
        yield source  # The search will say what is wrong.
        return
    if pages > 1:
        for page in range(1, pages + 1):
            yield from described(f"{source}#{page}")
    else:
        yield Product(source, file.info, file.channels, file.dtype) if file.info.georeference else source
