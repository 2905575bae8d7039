"""The tiles of one acquisition, read as one raster."""

import threading
from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from planform.arrays import Array, Floats
from planform.errors import PlanformError
from planform.geometry.boxes import inverse, transform_points
from planform.imagery.raster_file import RasterFile, Storage
from planform.imagery.scene import SceneInfo, Window
from planform.imagery.tiles import outlines_of

_MOST_OPEN = 6  # Each open file keeps blocks in GDAL's cache.
_MOST_REMEMBERED = 256
_UPRIGHT = 1e-9


def _pixels_under(file: RasterFile, to_view: Floats, width: int, height: int) -> Window:
    corners = transform_points(Window(0, 0, file.info.width, file.info.height).corners, to_view)
    edges = np.round([*corners.min(0), *corners.max(0)]).astype(int)
    return Window(*edges.tolist()).within(Window(0, 0, width, height))


def read_into_view(file: RasterFile, to_view: Floats, width: int, height: int) -> tuple[Window, Array] | None:
    """The part of a view that a file covers, and its values there. `to_view` maps the file's pixels to the view's."""
    covered = _pixels_under(file, to_view, width, height)
    if not covered.width or not covered.height:
        return None
    from_view = inverse(to_view)
    corners = transform_points(covered.corners, from_view).round(6)
    size = np.array([file.info.width, file.info.height])
    if np.abs(to_view[[0, 1], [1, 0]]).max() < _UPRIGHT and (np.diag(to_view) > 0).all():
        start, end = corners[::2].clip(0, size)
        return (
            (covered, file.read(np.array([start, end]), covered.width, covered.height)) if (end > start).all() else None
        )

    needed = Window.around(corners).grown(1).within(Window(0, 0, *size))
    if not needed.width or not needed.height:
        return None
    shrink = min(abs(np.linalg.det(to_view[:, :2])) ** 0.5, 1)
    shape = np.maximum(np.round(np.array([needed.width, needed.height]) * shrink), 1).astype(int)
    values = file.read(needed.corners[::2], *shape.tolist())
    scale = shape / (needed.width, needed.height)
    linear = from_view[:, :2] * scale[:, None]
    first_centre = (transform_points(covered.origin + 0.5, from_view) - needed.origin) * scale - 0.5
    matrix = np.column_stack([linear, first_centre])

    def warped(planes: Array, interpolation: int) -> Array:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return np.atleast_3d(cv2.warpAffine(planes, matrix, (covered.width, covered.height), flags=flags))

    # A blend with the zeros of no data would draw a dark line along the join.
    inside = warped(np.where(values.any(2), 255, 0).astype(np.uint8), cv2.INTER_LINEAR) == 255
    return covered, np.where(inside, warped(values, cv2.INTER_LINEAR), warped(values, cv2.INTER_NEAREST))


def view_of(corners: Floats, width: int, height: int) -> Floats:
    """The 3x3 map from a scene's pixels to those of a view, of this size, of what lies between two corners."""
    across, down = (width, height) / (corners[1] - corners[0])
    return np.array([[across, 0, -across * corners[0, 0]], [0, down, -down * corners[0, 1]], [0, 0, 1]])


class OpenFiles:
    """Files that are opened when they are asked for, and closed again when they have not been for a while."""

    def __init__(self, bands: tuple[int, ...] | None = None) -> None:
        self._bands = bands
        self._lock = threading.Lock()
        self._recent: dict[str, RasterFile] = {}

    def __getitem__(self, source: str) -> RasterFile:
        with self._lock:
            file = self._recent.pop(source) if source in self._recent else RasterFile(source, self._bands)
            self._recent[source] = file
            for older in list(self._recent.values())[-2 * _MOST_OPEN : -_MOST_OPEN]:
                older.rest()
            if len(self._recent) > _MOST_REMEMBERED:
                self._recent.pop(next(iter(self._recent))).rest()
            return file

    def close(self) -> None:
        """Close them all."""
        while self._recent:
            self._recent.popitem()[1].close()


class Mosaic:
    """`RawPixels` of several files. Where they overlap, the first that has data is read."""

    def __init__(self, info: SceneInfo, sources: Sequence[str], bands: tuple[int, ...] | None) -> None:
        assert info.tiles is not None
        self.info = info
        self._tiles = info.tiles
        self._sources = sources
        self._files = OpenFiles(bands)
        self._index = shapely.STRtree(outlines_of(info.tiles))
        first = self._files[sources[0]]
        self.dtype = first.dtype
        self.channels = first.channels
        self.storage = Storage(first.storage.block_width, lane=first.info.width if first.storage.striped else None)

    def _file(self, index: int) -> RasterFile:
        file = self._files[self._sources[index]]
        tile = self._tiles[index]
        if (file.info.width, file.info.height, file.channels) != (tile.width, tile.height, self.channels):
            raise PlanformError(f"{tile.source}: is no longer the size that it was when it was grouped")
        return file

    def read(self, corners: Floats, width: int, height: int) -> Array:
        """What lies between two corners, at this size: [height, width, channels], and 0 where there is no data."""
        view = view_of(corners, width, height)
        values = np.zeros((height, width, self.channels), self.dtype)
        filled: list[Window] = []
        indices = np.sort(self._index.query(shapely.box(*corners.ravel()))).tolist()
        for index in indices:
            to_view = (view @ np.vstack([self._tiles[index].matrix, [0, 0, 1]]))[:2]
            file = self._file(index)
            under = _pixels_under(file, to_view, width, height)
            overlaps = any(min(shared.width, shared.height) for shared in map(under.within, filled))
            missing = ~np.asarray(values[under.slices].any(2)) if overlaps else None
            if missing is not None and not missing.any():
                continue
            if part := read_into_view(file, to_view, width, height):
                if len(indices) == 1 and part[1].shape == values.shape:
                    return part[1].astype(self.dtype, copy=False)
                np.copyto(values[under.slices], part[1], where=True if missing is None else missing[..., None])
                filled.append(under)
        return values

    def close(self) -> None:
        """Let go of the files."""
        self._files.close()
