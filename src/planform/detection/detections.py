"""The one value that every model gives and every output takes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from planform.arrays import Array, Floats, Pixels
from planform.errors import PlanformError
from planform.files import StrPath
from planform.geometry.boxes import Knows, from_corners
from planform.imagery.area import Restricted, seen_shape
from planform.imagery.scene import Scene, SceneInfo
from planform.imagery.sources import Reading, Source, open_scene

if TYPE_CHECKING:
    from PIL.Image import Image

    from planform.imagery.ground import GroundBoxes

# ICAO Annex 14's wingspan limits in metres. Real types are built right up to them, so a measurement gets some slack.
SIZE_LIMITS_M = np.array([15, 24, 36, 52, 65, 80]) * 1.03
_SIZE_LETTERS = np.array([*"ABCDEF", ""])


def size_classes(wingspans_m: Floats) -> Array:
    """ICAO code letters; empty where the wingspan is unknown or beyond F."""
    return _SIZE_LETTERS[np.searchsorted(SIZE_LIMITS_M, wingspans_m, "right")]


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """The aircraft of one scene. Measures that are not known are NaN. Index it as you would an array."""

    scene: SceneInfo
    corners: Floats  # [N, 4, 2] in the source's pixels, clockwise, nose edge first
    scores: Floats
    labels: Array
    knows: Array  # [N] of Knows
    imagery: Source | None = None  # The array or the full URL, where the scene's name would not open it.

    @classmethod
    def empty(cls, scene: SceneInfo) -> Self:
        return cls(scene, np.zeros((0, 4, 2)), np.zeros(0), np.zeros(0, str), np.zeros(0, np.uint8))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: Any) -> Self:
        rows = [chosen] if isinstance(chosen, int | np.integer) else chosen
        return replace(self, **{name: getattr(self, name)[rows] for name in ("corners", "scores", "labels", "knows")})

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} in {self.source}>"

    @property
    def source(self) -> str:
        return self.scene.source

    @cached_property
    def boxes(self) -> Floats:
        """[N, 5] of x, y, length, span and angle clockwise from up, in pixels."""
        return from_corners(self.corners)

    @cached_property
    def ground(self) -> GroundBoxes | None:
        return self.scene.georeference.measure(self.corners) if self.scene.georeference else None

    @property
    def extent_m(self) -> Floats:
        """[N, 2] sides in metres, whether or not it is known which is the length."""
        return self.ground.extent if self.ground else self.boxes[:, 2:4] * (self.scene.gsd or np.nan)

    def _with_nose(self, values: Floats) -> Floats:
        return np.where(self.knows == Knows.NOSE, values, np.nan)

    @property
    def heading_deg(self) -> Floats:
        """Clockwise from true north where the scene is georeferenced, and otherwise from up."""
        return self._with_nose(self.ground.heading if self.ground else self.boxes[:, 4])

    @property
    def length_px(self) -> Floats:
        return self._with_nose(self.boxes[:, 2])

    @property
    def wingspan_px(self) -> Floats:
        return self._with_nose(self.boxes[:, 3])

    @property
    def length_m(self) -> Floats:
        return self._with_nose(self.extent_m[:, 0])

    @property
    def wingspan_m(self) -> Floats:
        return self._with_nose(self.extent_m[:, 1])

    @property
    def size_class(self) -> Array:
        return size_classes(self.wingspan_m)

    @property
    def lon(self) -> Floats:
        return self.ground.centres[:, 0] if self.ground else np.full(len(self), np.nan)

    @property
    def lat(self) -> Floats:
        return self.ground.centres[:, 1] if self.ground else np.full(len(self), np.nan)

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        from planform.outputs.geojson import feature_collection

        return feature_collection([self])

    def to_geopandas(self) -> Any:
        """A GeoDataFrame in WGS 84, or in pixels with no CRS where the scene is not georeferenced."""
        from planform.outputs.layers import to_geopandas

        return to_geopandas(self)

    def open_scene(self, working_gsd: float | None = None) -> Scene:
        """The imagery that was searched, to draw on."""
        reading = Reading(self.scene.bands, self.scene.gsd, working_gsd)
        scene = open_scene(self.source if self.imagery is None else self.imagery, reading)
        if (scene.info.width, scene.info.height) != (self.scene.width, self.scene.height):
            raise PlanformError(f"{self.source}: is no longer the size that it was when it was searched")
        return scene if self.scene.seen is None else Restricted(scene, seen_shape(self.scene))

    def overview(self, longest: int) -> tuple[Pixels, Floats]:
        """That imagery with at most `longest` px a side, and the map from those pixels to the source's."""
        left, top, right, bottom = seen_shape(self.scene).bounds
        shrink = max(right - left, bottom - top) / longest
        # A coarser working resolution lets a large raster be read through its overviews.
        with self.open_scene(self.scene.gsd * shrink if self.scene.gsd and shrink > 2 else None) as scene:
            pixels, bounds = scene.overview(longest), scene.bounds
        across, down = bounds.width / pixels.shape[1], bounds.height / pixels.shape[0]
        return pixels, scene.to_source @ np.array([[across, 0, bounds.left], [0, down, bounds.top], [0, 0, 1]])

    def save(self, path: StrPath) -> None:
        from planform.outputs.results import save

        save([self], path)

    def plot(self, path: StrPath | None = None) -> Image:
        """The scene with each box and nose drawn on it."""
        from planform.outputs.plot import plot

        return plot(self, path)

    def _repr_html_(self) -> str:
        from planform.outputs.text import html_table

        return html_table(self)
