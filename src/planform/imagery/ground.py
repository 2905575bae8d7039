"""Where pixels lie on the Earth. Lengths and headings are measured on the WGS 84 ellipsoid, never on the map grid."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyproj
import shapely

from planform.arrays import Floats
from planform.geometry.boxes import inverse, transform_points, wrapped

LONLAT = "EPSG:4326"
METRES_A_DEGREE = 111_000
ELLIPSOID = pyproj.Geod(ellps="WGS84")


@lru_cache(64)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def reproject(points: Floats, source: str, target: str) -> Floats:
    """[..., 2] points from one coordinate system to another."""
    x, y = points.reshape(-1, 2).T.tolist()
    return np.column_stack(_transformer(source, target).transform(x, y)).reshape(points.shape)


def near_longitude(points: Floats, longitude: Any) -> Floats:
    """The same places, with longitudes within 180° of the one given."""
    return np.stack([(points[..., 0] - longitude + 180) % 360 - 180 + longitude, points[..., 1]], -1)


def east_and_north(start: Floats, end: Floats) -> Floats:
    """The way from each place to its partner, in metres: [N, 2]."""
    start, end = np.broadcast_arrays(start, end)
    azimuth, _, distance = map(np.array, ELLIPSOID.inv(*start.T.tolist(), *end.T.tolist()))
    return np.column_stack([distance * np.sin(np.radians(azimuth)), distance * np.cos(np.radians(azimuth))])


def moved_by(start: Floats, ways: Floats) -> Floats:
    """The inverse of `east_and_north`: [N, 2] places."""
    start, ways = np.broadcast_arrays(start, ways)
    azimuths, distances = np.degrees(np.arctan2(*ways.T)), np.hypot(*ways.T)
    lon, lat = start.T.tolist()
    return np.column_stack(ELLIPSOID.fwd(lon, lat, azimuths.tolist(), distances.tolist())[:2])


class GroundBoxes(NamedTuple):
    """Boxes as they lie on the ground."""

    centres: Floats  # [N, 2] longitude and latitude
    extent: Floats  # [N, 2] length and span in metres
    heading: Floats  # [N] from true north


@dataclass(frozen=True)
class Georeference:
    """A CRS, and one of the three ways in which a file ties pixels to it."""

    crs: str
    transform: list[float] | None = None  # a, b, c, d, e, f of x = a col + b row + c, y = d col + e row + f
    gcps: list[list[float]] | None = None  # Rows of row, column, x and y.
    rpcs: dict[str, Any] | None = None

    def _through_gdal(self, points: Floats, to_pixels: bool) -> Floats:
        from rasterio import control, rpc, transform

        if not points.size:
            return points
        if self.rpcs:
            # With no terrain model, the ground is taken to be at the scene's mean height.
            height, model = (
                self.rpcs["height_off"],
                transform.RPCTransformer(rpc.RPC(**self.rpcs), RPC_PIXEL_ERROR_THRESHOLD=1e-3),
            )
        else:
            height, model = 0, transform.GCPTransformer([control.GroundControlPoint(*gcp) for gcp in self.gcps or []])
        x, y = points.reshape(-1, 2).T
        with model:
            heights = np.full(len(x), height)
            moved = (
                model.rowcol(x, y, heights, op=np.positive)[::-1] if to_pixels else model.xy(y, x, heights, offset="ul")
            )
        return np.column_stack(moved).reshape(points.shape)

    def to_map(self, pixels: Floats) -> Floats:
        """Pixels to the scene's own coordinate system."""
        if self.transform:
            return transform_points(pixels, np.reshape(self.transform, (2, 3)))
        return self._through_gdal(pixels, to_pixels=False)

    def to_lonlat(self, pixels: Floats) -> Floats:
        """Pixels to longitude and latitude."""
        return near_longitude(reproject(self.to_map(pixels), self.crs, LONLAT), 0)

    def from_lonlat(self, places: Floats) -> Floats:
        """Longitude and latitude to pixels."""
        points = reproject(places, LONLAT, self.crs)
        if _transformer(LONLAT, self.crs).target_crs.is_geographic:  # type: ignore[union-attr]
            points = near_longitude(points, self.to_map(np.zeros((1, 2)))[0, 0])
        if self.transform:
            return transform_points(points, inverse(np.reshape(self.transform, (2, 3))))
        return self._through_gdal(points, to_pixels=True)

    def pixel_steps(self, x: float, y: float) -> Floats:
        """Metres east and north for one pixel across (row 0) and one down (row 1)."""
        here, *beside = self.to_lonlat(np.array([[x, y], [x + 10, y], [x, y + 10]]))
        return east_and_north(here, np.array(beside)) / 10

    def gsd(self, x: float, y: float) -> float:
        """The side, in metres, of a square as large as the pixel there."""
        return abs(float(np.linalg.det(self.pixel_steps(x, y)))) ** 0.5  # type: ignore[no-any-return]

    def starting_at(self, x: float, y: float) -> "Georeference":
        """For the same grid, with its first pixel moved to this one."""
        if self.transform:
            a, b, c, d, e, f = self.transform
            return replace(self, transform=[a, b, c + a * x + b * y, d, e, f + d * x + e * y])
        if self.rpcs:
            offsets = {"samp_off": self.rpcs["samp_off"] - x, "line_off": self.rpcs["line_off"] - y}
            return replace(self, rpcs=self.rpcs | offsets)
        return replace(self, gcps=[[row - y, column - x, *place] for row, column, *place in self.gcps or []])

    def measure(self, corners: Floats) -> GroundBoxes:
        """Places, sizes and headings on the ground, from [N, 4, 2] corners in pixels."""
        nose, right, tail, left = self.to_lonlat((corners + np.roll(corners, -1, 1)) / 2).swapaxes(0, 1)
        centres = self.to_lonlat(corners.mean(1))
        along, across = (
            east_and_north(centres, a) - east_and_north(centres, b) for a, b in ((nose, tail), (right, left))
        )
        extent = np.column_stack([np.hypot(*along.T), np.hypot(*across.T)])
        return GroundBoxes(centres, extent, wrapped(np.degrees(np.arctan2(*along.T))))

    def shape_to_pixels(self, shape: Any, width: int, height: int) -> Any:
        """A shape in longitude and latitude, cut to the scene's surroundings, where its projection holds."""
        rim = shapely.get_coordinates(shapely.segmentize(shapely.box(0, 0, width, height), max(width, height) / 16))
        places = self.to_lonlat(rim)
        around = shapely.envelope(shapely.multipoints(near_longitude(places, places[0, 0]))).buffer(0.002)
        turns = [
            shapely.transform(shape, lambda points, by=turn: points + np.array([by, 0])) for turn in (-360, 0, 360)
        ]
        near = shapely.segmentize(shapely.union_all(shapely.intersection(turns, around)), 0.005)
        return shapely.make_valid(shapely.transform(near, self.from_lonlat))
