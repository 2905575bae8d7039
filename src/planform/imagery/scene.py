"""What detection sees of any imagery: RGB windows on a grid of square pixels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from planform.arrays import Flags, Floats, Pixels
from planform.errors import PlanformError
from planform.imagery.pyramid import resize

if TYPE_CHECKING:
    from planform.imagery.ground import Georeference

MAX_SIDE = 500_000
MAX_PIXELS = 40_000_000_000

Ring = list[list[float]]
_OVERVIEW_READ = 4096, 2048  # The most that is read at once.


class Window(NamedTuple):
    """An upright rectangle of whole pixels. `right` and `bottom` are just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def origin(self) -> Floats:
        """The top left corner, as x and y."""
        return np.array([self.left, self.top], float)

    @property
    def slices(self) -> tuple[slice, slice]:
        """For indexing an array of pixels."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @classmethod
    def around(cls, points: Floats) -> Window:
        """The smallest window that holds the points."""
        points = points.reshape(-1, 2)
        return cls(*map(int, np.floor(points.min(0))), *map(int, np.ceil(points.max(0))))

    @property
    def corners(self) -> Floats:
        """Clockwise from the top left: [4, 2]."""
        return np.array(self, float)[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)

    def grown(self, margin: int) -> Window:
        """With a margin on every side."""
        return Window(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def within(self, other: Window) -> Window:
        """The part that lies in another window, which may be empty."""
        left, top = min(max(self.left, other.left), other.right), min(max(self.top, other.top), other.bottom)
        return Window(left, top, max(min(self.right, other.right), left), max(min(self.bottom, other.bottom), top))

    def relative_to(self, other: Window) -> Window:
        """Measured from another window's top left corner."""
        return Window(self.left - other.left, self.top - other.top, self.right - other.left, self.bottom - other.top)

    def holds(self, points: Floats) -> Flags:
        """Whether each point is inside."""
        return np.asarray(((points >= self[:2]) & (points < self[2:])).all(-1))

    def tiles(self, width: int, height: int) -> Iterator[Window]:
        """Windows of at most this size that cover it, row by row."""
        for top in range(self.top, self.bottom, height):
            for left in range(self.left, self.right, width):
                yield Window(left, top, min(left + width, self.right), min(top + height, self.bottom))


def check_size(name: str, width: int, height: int) -> None:
    """Refuse a scene that is past the limits."""
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        limit = f"{MAX_SIDE:,} px a side and {MAX_PIXELS // 10**9} gigapixels"
        raise PlanformError(f"{name}: its header claims {width:,} x {height:,} px; the limit is {limit}")


@dataclass(frozen=True)
class Reading:
    """How to read imagery where the file does not say, or says wrongly."""

    bands: tuple[int, ...] | None = None  # Red, green and blue, or one grey band, counted from 1.
    gsd: float | None = None  # Metres a pixel, whatever the file says.
    working_gsd: float | None = None  # Finer imagery is reduced to this.

    def __post_init__(self) -> None:
        if self.bands is not None and (len(self.bands) not in (1, 3) or min(self.bands) < 1):
            raise PlanformError("bands must be three numbers from 1 (red, green, blue), or one for grey")
        if self.gsd is not None and not 1e-4 < self.gsd < 1e4:
            raise PlanformError(f"gsd must be a positive number of metres a pixel, not {self.gsd}")


class Tile(NamedTuple):
    """One file of a mosaic."""

    source: str
    width: int
    height: int
    to_scene: tuple[float, ...]  # The six numbers of `matrix`.

    @property
    def matrix(self) -> Floats:
        """The 2x3 map from the file's pixels to the mosaic's."""
        return np.reshape(self.to_scene, (2, 3))


class Unseen(NamedTuple):
    """Rectangles, [N, 2, 2] in source pixels, in which no aircraft could be seen."""

    gaps: list[Floats]  # They have no data.
    cloud: list[Floats]


def runs_of(cells: Flags) -> Floats:
    """Rectangles, [N, 2, 2] in cells, that cover the flagged ones."""
    rows, columns = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    return np.column_stack([columns[::2], rows[::2], columns[1::2], rows[::2] + 1]).reshape(-1, 2, 2).astype(float)


@dataclass(frozen=True)
class SceneInfo:
    """What a result remembers about its imagery."""

    source: str
    width: int
    height: int
    gsd: float | None = None  # Metres a pixel.
    georeference: Georeference | None = field(default=None, repr=False)
    acquired: str | None = None
    seen: list[list[Ring]] | None = field(default=None, repr=False)  # Polygons searched, in pixels; None is all.
    bands: tuple[int, ...] | None = None  # As the user chose them.
    seen_is_lost: bool = False  # Only a part was searched, and the results came by a format that cannot say which.
    cloud: list[list[Ring]] | None = field(default=None, repr=False)  # Polygons that it hid; they are not in `seen`.
    tiles: tuple[Tile, ...] | None = field(default=None, repr=False)  # The files of a mosaic.
    doubtful: list[list[float]] | None = field(default=None, repr=False)  # Weak candidates: a box, score and knows.
    smallest_m: float | None = None  # The smallest aircraft that it could show.
    scale_correction: float = 1  # The `gsd` that the user gave, over the georeference's own.


class Scene:
    """Windows are in working pixels, which `to_source` maps to the file's own."""

    info: SceneInfo
    bounds: Window
    to_source: Floats  # 2x3
    is_decoded = False  # It is all in memory.
    tallest_window = 2**31  # That can be read across the scene without decoding anything twice.

    @property
    def working_gsd(self) -> float | None:
        """Metres a working pixel."""
        return self.info.gsd and self.info.gsd * abs(float(np.linalg.det(self.to_source[:, :2]))) ** 0.5

    def read(self, window: Window) -> Pixels:
        """The pixels of a window inside `bounds`, black where there is no data. Safe from several threads."""
        raise NotImplementedError

    def in_reading_order(self, windows: list[Window]) -> list[Window]:
        """Those of the windows that are to be searched, in the order that is quickest to read."""
        return windows

    def focus(self, window: Window) -> None:
        """Say, before any reading, that little outside this window will be read."""

    def take_unseen(self) -> Unseen:
        """What reading has met since the last call."""
        return Unseen([], [])

    def holds(self, points: Floats) -> Flags:
        """Whether each point is on ground that is to be searched."""
        return self.bounds.holds(points)

    def overview(self, longest: int, part: Window | None = None) -> Pixels:
        """The whole scene, or a part of it, with at most `longest` px a side."""
        part = part or self.bounds
        shrink = min(longest / max(part.width, part.height), 1)
        overview = np.zeros((max(round(part.height * shrink), 1), max(round(part.width * shrink), 1), 3), np.uint8)
        for window in part.tiles(*_OVERVIEW_READ):
            place = Window(*(round(edge * shrink) for edge in window.relative_to(part)))
            if place.width and place.height:
                overview[place.slices] = resize(self.read(window), place.width, place.height)
        return overview

    def close(self) -> None:
        """Let go of the file."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()


class SceneView(Scene):
    """Another scene, changed in some way."""

    def __init__(self, whole: Scene) -> None:
        self.whole = whole
        self.info = whole.info
        self.bounds = whole.bounds
        self.to_source = whole.to_source
        self.tallest_window = whole.tallest_window
        self.is_decoded = whole.is_decoded

    def focus(self, window: Window) -> None:
        self.whole.focus(window)

    def in_reading_order(self, windows: list[Window]) -> list[Window]:
        return self.whole.in_reading_order(windows)

    def take_unseen(self) -> Unseen:
        return self.whole.take_unseen()

    def close(self) -> None:
        self.whole.close()


class Picture(Scene):
    """A scene that is all in memory."""

    is_decoded = True

    def __init__(self, pixels: Pixels, info: SceneInfo, working_gsd: float | None = None) -> None:
        if info.gsd and working_gsd and info.gsd < working_gsd * 0.9:
            shrink = info.gsd / working_gsd
            pixels = resize(pixels, max(round(info.width * shrink), 1), max(round(info.height * shrink), 1))
        self.info, self._pixels = info, pixels
        self.bounds = Window(0, 0, pixels.shape[1], pixels.shape[0])
        self.to_source = np.array([[info.width / self.bounds.width, 0, 0], [0, info.height / self.bounds.height, 0]])

    def read(self, window: Window) -> Pixels:
        return self._pixels[window.slices]
