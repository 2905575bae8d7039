"""The one value that every model gives and every output is made from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from planform.aircraft.kinds import HELICOPTER
from planform.aircraft.size_classes import letters_of, size_classes_by_size
from planform.arrays import Array, Floats, Pixels
from planform.drawing import plot
from planform.errors import PlanformError
from planform.files import StrPath, require_apart, require_writable
from planform.geometry.boxes import Knows, from_corners, inverse, transform_points
from planform.imagery.area import Restricted, searched_shape
from planform.imagery.lighting import Brightened
from planform.imagery.opening import open_scene
from planform.imagery.pictures import PICTURE_SUFFIXES, write_picture
from planform.imagery.scene import Reading, Scene, SceneInfo
from planform.imagery.sources import Acquisition, Source, files_read
from planform.imagery.tiles import file_names, in_their_files
from planform.outputs import display, formats, geojson, geoparquet
from planform.outputs.table import CORNER_FIELDS, DERIVED_FIELDS, SIZE_FIELDS, Table

if TYPE_CHECKING:
    from planform.imagery.ground import GroundBoxes

_KNOWS_NAMES = np.array([level.name.lower() for level in Knows], object)


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """The aircraft of one scene. Index it as you would an array, or with the name of a column.

    A measure that is not known is NaN, and text that is not known is "".
    """

    scene: SceneInfo
    """The scene's name, size, scale, georeference and time, and the part of it that was searched."""
    corners: Floats
    """[N, 4, 2] in the source's or the mosaic's pixels, clockwise, with the nose edge first."""
    scores: Floats
    """[N] the chance that each is an aircraft."""
    labels: Array
    """[N] class names."""
    knows: Array
    """[N] of `Knows`: whether each has a nose, is only a rectangle, or is only an upright box."""
    imagery: Source | None = None
    """The array, the full URL or the path, where the scene's name would not open it."""
    columns: Mapping[str, Array] = field(default_factory=dict)
    """Further values for each aircraft, by name. They survive slicing, saving and loading."""

    def __post_init__(self) -> None:
        count = len(self.corners)
        if np.shape(self.corners) != (count, 4, 2):
            raise PlanformError(f"corners must have the shape (N, 4, 2), not {np.shape(self.corners)}")
        rows = {"scores": self.scores, "labels": self.labels, "knows": self.knows, **self.columns}
        for name, values in rows.items():
            if np.shape(values) != (count,):
                raise PlanformError(f"{name} must have one value for each of {count} boxes, not {np.shape(values)}")
        if taken := DERIVED_FIELDS & self.columns.keys():
            raise PlanformError(f"a column cannot be called {min(taken)}, which is one of Planform's own fields")

    @classmethod
    def empty(cls, scene: SceneInfo) -> Self:
        """A scene with no aircraft."""
        return cls(scene, np.zeros((0, 4, 2)), np.zeros(0), np.zeros(0, str), np.zeros(0, np.uint8))

    def with_columns(self, columns: Mapping[str, ArrayLike]) -> Self:
        """A copy with these columns added, or replaced. Each has one value for each aircraft."""
        arrays = {name: np.asarray(values) for name, values in columns.items()}
        text_of_any_length = {name: array.astype(object) for name, array in arrays.items() if array.dtype.kind == "U"}
        return replace(self, columns={**self.columns, **arrays, **text_of_any_length})

    def __len__(self) -> int:
        return len(self.scores)

    @overload
    def __getitem__(self, chosen: str) -> Array: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, chosen: int | slice | ArrayLike) -> Self: ...
    def __getitem__(self, chosen: Any) -> Self | Array:
        if isinstance(chosen, str):
            return self.columns[chosen] if chosen in self.columns else self.table().columns[chosen]
        rows: Any = [chosen] if isinstance(chosen, int | np.integer) else chosen
        return replace(
            self,
            corners=self.corners[rows],
            scores=self.scores[rows],
            labels=self.labels[rows],
            knows=self.knows[rows],
            columns={name: values[rows] for name, values in self.columns.items()},
        )

    def __repr__(self) -> str:
        return f"<Detections: {len(self)} in {self.source}>"

    @property
    def source(self) -> str:
        """The input as it was named. `found["source"]` has each aircraft's own file of a mosaic."""
        return self.scene.source

    # Measures.

    @cached_property
    def boxes(self) -> Floats:
        """[N, 5] of x, y, length, span and angle clockwise from up, in pixels."""
        return from_corners(self.corners)

    @cached_property
    def ground(self) -> GroundBoxes | None:
        """The boxes on the ellipsoid, where the scene is georeferenced."""
        if not self.scene.georeference:
            return None
        boxes = self.scene.georeference.measure(self.corners)
        return boxes._replace(extent=boxes.extent * self.scene.scale_correction)

    @property
    def extent_m(self) -> Floats:
        """[N, 2] sides in metres, whether or not it is known which is the length."""
        return self.ground.extent if self.ground else self.boxes[:, 2:4] * (self.scene.gsd or np.nan)

    def _with_nose(self, values: Floats) -> Floats:
        return np.where(self.knows == Knows.NOSE, values, np.nan)

    @property
    def heading_deg(self) -> Floats:
        """Clockwise from true north where the scene is georeferenced, and otherwise from up. Never 360."""
        return self._with_nose(self.ground.heading if self.ground else self.boxes[:, 4])

    @property
    def length_px(self) -> Floats:
        """Along the fuselage, in the source's pixels."""
        return self._with_nose(self.boxes[:, 2])

    @property
    def wingspan_px(self) -> Floats:
        """Across the fuselage, in the source's pixels."""
        return self._with_nose(self.boxes[:, 3])

    @property
    def length_m(self) -> Floats:
        """Along the fuselage, where the scale is known."""
        return self._with_nose(self.extent_m[:, 0])

    @property
    def wingspan_m(self) -> Floats:
        """Across the fuselage, where the scale is known. A helicopter's is as far as its blades reach."""
        return self._with_nose(self.extent_m[:, 1])

    @property
    def lon(self) -> Floats:
        """The centre's longitude in WGS 84."""
        return self.ground.centres[:, 0] if self.ground else np.full(len(self), np.nan)

    @property
    def lat(self) -> Floats:
        """The centre's latitude in WGS 84."""
        return self.ground.centres[:, 1] if self.ground else np.full(len(self), np.nan)

    # Names.

    def _column(self, name: str, unknown: str | float) -> Array:
        if name in self.columns:
            return self.columns[name]
        return np.full(len(self), unknown, object if isinstance(unknown, str) else float)

    @property
    def role(self) -> Array:
        """Such as airliner, light or fighter, where the model has a namer and it is sure enough."""
        return self._column("role", "")

    @property
    def role_score(self) -> Floats:
        """The chance that the role is right."""
        return self._column("role_score", np.nan)

    @property
    def type(self) -> Array:
        """The likeliest type, such as "A321", where the scale is known."""
        return self._column("type", "")

    @property
    def type_score(self) -> Floats:
        """The chance that the type is right."""
        return self._column("type_score", np.nan)

    @property
    def type_alternatives(self) -> Array:
        """The next likeliest types, joined by "; "."""
        return self._column("type_alternatives", "")

    @cached_property
    def size_class(self) -> Array:
        """ICAO's letter: that of the likely types where they agree, and otherwise that of the measured span."""
        letters = self._column("size_class", "").astype(object)
        unset = (letters == "") & ~np.isnan(self.wingspan_m)
        letters[unset] = letters_of(self.wingspan_m[unset])
        planes = unset & (self.labels != HELICOPTER)
        if planes.any():
            letters[planes] = size_classes_by_size(self.extent_m[planes], self.scene.gsd or 1)
        return letters.astype(str)

    # Outputs.

    def table(self) -> Table:
        """Every field, as the outputs take them."""

        def same(text: str | None) -> Array:
            return np.full(len(self), text or "", object)

        heading_from = "north" if self.scene.georeference else "up"
        sources, corners = in_their_files(self.scene, self.corners)
        metre_digits = _digits_in_metres(self.scene.gsd)
        fields = {
            "source": sources,
            "label": self.labels.astype(object),
            "score": self.scores.round(6),
            "heading_deg": self.heading_deg.round(1) % 360,
            **{name: getattr(self, name).round(metre_digits if name.endswith("_m") else 2) for name in SIZE_FIELDS},
            "size_class": self.size_class.astype(object),
            "lon": self.lon.round(7),
            "lat": self.lat.round(7),
            "acquired": same(self.scene.acquired),
            "heading_from": np.where(self.knows == Knows.NOSE, same(heading_from), ""),
            "knows": _KNOWS_NAMES[self.knows],
            **dict(zip(CORNER_FIELDS, corners.reshape(-1, 8).round(2).T, strict=True)),
            "gsd_m": np.full(len(self), float(f"{self.scene.gsd or np.nan:.6g}")),
            "smallest_m": np.full(len(self), self.scene.smallest_m or np.nan),
        }
        named = {name: values for name, values in self.columns.items() if name not in fields}
        return Table(self.scene, self.corners, fields | named)

    def save(self, path: StrPath) -> None:
        """Write a results file, whose extension picks the format, as in `planform.save`."""
        formats.write_tables([self.table()], Path(path), (), imagery_files([self]))

    def to_geopandas(self) -> Any:
        """A GeoDataFrame in WGS 84, or in pixels with no CRS where the scene is not georeferenced."""
        return geoparquet.to_geopandas(self.table())

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """A GeoJSON feature collection."""
        return geojson.feature_collection([self.table()])

    def _repr_html_(self) -> str:
        return display.html_table(self[: display.MOST_HTML_ROWS].table(), len(self))

    def plot(self, path: StrPath | None = None) -> Image.Image:
        """The scene with each box, nose and name drawn on it. `path` is a .png, .jpg or .webp file to write it to."""
        if path is not None:
            require_writable(Path(path), sorted(PICTURE_SUFFIXES))
            require_apart([Path(path)], imagery_files([self]))
        pixels, to_source = self.overview(plot.LONGEST_SIDE)
        plot.draw_plot(pixels, transform_points(self.corners, inverse(to_source)), self.knows, self._captions())
        if path is not None:
            write_picture(Path(path), pixels, drawn_on=True)
        return Image.fromarray(pixels)

    def _captions(self) -> list[str]:
        if "role" in self.columns:
            return [
                f"{likely}?" if likely else str(role or "") for role, likely in zip(self.role, self.type, strict=True)
            ]
        if len(set(self.labels.tolist())) > 1 or not self.knows.all():
            return [f"{label} {score:.2f}" for label, score in zip(self.labels, self.scores, strict=True)]
        return [""] * len(self)  # An oriented box says enough.

    # The imagery.

    @property
    def opens_as(self) -> Source:
        """What to open to see the imagery again."""
        if self.imagery is None and self.scene.tiles:
            return Acquisition(self.scene, tuple(file_names(self.scene)))
        return self.source if self.imagery is None else self.imagery

    def open_scene(self, working_gsd: float | None = None) -> Scene:
        """The imagery that was searched, reduced to `working_gsd` metres a pixel if it is finer."""
        scene = open_scene(self.opens_as, Reading(self.scene.bands, self.scene.gsd, working_gsd))
        if (scene.info.width, scene.info.height) != (self.scene.width, self.scene.height):
            scene.close()
            raise PlanformError(f"{self.source}: is no longer the size that it was when it was searched")
        scene = Brightened(scene) if self.scene.gsd else scene
        return scene if self.scene.seen is None else Restricted(scene, searched_shape(self.scene))

    def overview(self, longest: int) -> tuple[Pixels, Floats]:
        """That imagery with at most `longest` px a side, and the map from those pixels to the source's."""
        left, top, right, bottom = searched_shape(self.scene).bounds
        shrink = max(right - left, bottom - top) / longest
        # A coarser working resolution lets a large raster be read through its overviews.
        with self.open_scene(self.scene.gsd * shrink if self.scene.gsd and shrink > 2 else None) as scene:
            pixels = scene.overview(longest)
        bounds = scene.bounds
        across = bounds.width / pixels.shape[1]
        down = bounds.height / pixels.shape[0]
        return pixels, scene.to_source @ np.array([[across, 0, bounds.left], [0, down, bounds.top], [0, 0, 1]])


def _digits_in_metres(gsd: float | None) -> int:
    """A size is written to whole metres from pixels of 1 m, to tenths from 0.1 m, and to centimetres below that."""
    return int(np.clip(-np.floor(np.log10(1.05 * (gsd or 1))), 0, 2))


def imagery_files(results: Iterable[Detections]) -> Iterator[Path]:
    """Every local file that these results' imagery is read from."""
    return files_read(found.opens_as for found in results)
