"""The report: one HTML file that holds its imagery, script and style, and asks the network for nothing.

The page draws in "world" units: metres east and south for a georeferenced scene, and otherwise its pixels.
assets/data.js describes what is handed to it.
"""

import json
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from planform.aircraft.size_classes import SIZE_LIMITS_M
from planform.arrays import Floats
from planform.detection.detector import DEFAULT_SCORE
from planform.detections import Detections, imagery_files
from planform.drawing.sheets import cut_out
from planform.errors import PlanformError
from planform.files import StrPath, require_apart, require_writable
from planform.geometry.boxes import from_corners, inverse, transform_points
from planform.imagery.pyramid import resize
from planform.imagery.scene import Scene, Window
from planform.machine import usable_cores
from planform.outputs.table import describe_scenes, rows_of
from planform.progress import Progress
from planform.review.bundle import digest, jpeg_text, write_page

log = logging.getLogger(__name__)

MAX_AIRCRAFT = 100_000
SUFFIXES = [".html"]

_SCENE_PIXELS = 80e6  # These two are shared among all the scenes.
_SCENE_BYTES = 7.5e6
_LONGEST_SIDE = 6144
_SHORTEST_SIDE = 160
_SCENE_QUALITY = 72
_SHRINK = 0.8
_CHIP_CONTEXT = 1.5
_CHIPS = {1000: (160, 78), 2500: (112, 78), MAX_AIRCRAFT + 1: (80, 62)}  # Under so many: their side and quality.
_READING_BAND = 512
_MOST_THREADS = 4
_ROW_FIELDS = ("label", "score", "knows", "heading_deg", "length_m", "wingspan_m", "size_class", "lon", "lat")

Data = dict[str, Any]


def _matrix(*steps: Floats) -> list[float]:
    """The 2x3 maps, applied last to first, in the order that a canvas takes."""
    product = np.linalg.multi_dot([np.eye(3), *(np.vstack([step, [0, 0, 1]]) for step in steps)])
    return [float(f"{value:.9g}") for value in product[:2].T.ravel()]


def _to_world(found: Detections, origin: Floats | None = None) -> Floats:
    """From a scene's pixels. `origin` is a longitude and latitude; by default the scene's own middle."""
    info = found.scene
    if not info.georeference:
        return np.eye(2, 3) * (info.gsd or 1)
    from planform.imagery.ground import east_and_north

    middle = np.array([info.width, info.height]) / 2
    linear = info.georeference.pixel_steps(*middle).T * [[1], [-1]]
    place = np.zeros(2)
    if origin is None:
        linear *= info.scale_correction
    else:
        place = east_and_north(origin, info.georeference.to_lonlat(middle[None]))[0] * [1, -1]
    return np.column_stack([linear, place - linear @ middle])


def _rows(found: Detections, to_world: Floats) -> list[Data]:
    fields = found.table().columns
    rows = rows_of({name: fields[name] for name in _ROW_FIELDS})
    named = rows_of({name: values for name, values in found.columns.items() if name != "size_class"})
    boxes = from_corners(transform_points(found.corners, to_world)).round(2).tolist()
    corners = found.corners.round(2).reshape(-1, 8).tolist()
    for index, row in enumerate(rows):
        row |= {"box": boxes[index], "corners": corners[index], "columns": named[index] if named else {}}
    return rows


def _add_chips(rows: list[Data], scene: Scene, found: Detections, to_world: Floats, count: int) -> None:
    side, quality = next(chip for most, chip in _CHIPS.items() if count < most)
    boxes = from_corners(transform_points(found.corners, inverse(scene.to_source)))
    for index in np.lexsort((boxes[:, 0], boxes[:, 1] // _READING_BAND)):  # So that blocks are decoded once.
        chip, into_chip = cut_out(scene, boxes[index], side, _CHIP_CONTEXT, boxes[index, 4])
        rows[index] |= {"chip": jpeg_text(chip, quality), "chipToWorld": _matrix(to_world, inverse(into_chip))}


def _picture(found: Detections, bounds: Window, to_world: Floats, scenes: int) -> Data:
    """The whole scene, reduced to its share of the page."""
    affordable = max(bounds.width, bounds.height) * (_SCENE_PIXELS / scenes / (bounds.width * bounds.height)) ** 0.5
    pixels, to_source = found.overview(int(min(affordable, _LONGEST_SIDE)))
    size = pixels.shape[1::-1]
    picture = jpeg_text(pixels, _SCENE_QUALITY)
    while len(picture) > _SCENE_BYTES / scenes and min(pixels.shape[:2]) > _SHORTEST_SIDE:
        pixels = resize(pixels, int(pixels.shape[1] * _SHRINK), int(pixels.shape[0] * _SHRINK))
        picture = jpeg_text(pixels, _SCENE_QUALITY)
    enlarge = np.eye(2, 3) * np.divide(size, pixels.shape[1::-1])[:, None]
    return {
        "extent": Window.around(transform_points(Window(0, 0, *size).corners, to_source)),
        "picture": picture,
        "pictureToWorld": _matrix(to_world, to_source, enlarge),
    }


def _scene_data(found: Detections, to_world: Floats, scenes: int, count: int) -> Data:
    info = found.scene
    rows = _rows(found, to_world)
    data = {
        "source": info.source,
        "width": info.width,
        "height": info.height,
        "gsd": info.gsd,
        "acquired": info.acquired,
        "extent": [0, 0, info.width, info.height],
        "north": bool(info.georeference),
        "toWorld": _matrix(to_world),
        "aircraft": rows,
    }
    try:
        with found.open_scene() as scene:
            _add_chips(rows, scene, found, to_world, count)
        return data | _picture(found, scene.bounds, to_world, scenes)
    except PlanformError as error:
        log.warning(f"{error}; its boxes are shown without imagery")
        return data


def _scenes_data(results: Sequence[Detections], to_world: Sequence[Floats], path: Path) -> list[Data]:
    require_writable(path, SUFFIXES)
    require_apart([path], imagery_files(results))
    count = sum(map(len, results))
    if count > MAX_AIRCRAFT:
        raise PlanformError(f"{path}: a report holds at most {MAX_AIRCRAFT:,} aircraft, not {count:,}; make several")
    if not results:
        raise PlanformError(f"{path}: the results name no picture, so there is nothing to show")

    scenes: list[Data] = []
    with ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool, Progress("report") as progress:
        for scene in pool.map(lambda found, matrix: _scene_data(found, matrix, len(results), count), results, to_world):
            scenes.append(scene)
            progress.update(len(scenes) / len(results))
    return scenes


def _write(path: Path, data: Data) -> Path:
    data = data | {"sizeLimits": SIZE_LIMITS_M.tolist()}
    # The id keys the edits that a browser keeps.
    write_page(path, "page.html", "main", "style.css", {"id": digest(json.dumps(data))} | data)
    return path


def report(results: Detections | Sequence[Detections], path: StrPath, *, min_score: float = DEFAULT_SCORE) -> Path:
    """Write the page on which results are checked and corrected, and return its path.

    Args:
        results: One value for each scene.
        path: An .html file.
        min_score: Detections under this score appear as doubtful.
    """
    results = [results] if isinstance(results, Detections) else list(results)
    scenes = _scenes_data(results, [_to_world(found) for found in results], Path(path))
    described = describe_scenes([found.scene for found in results])
    return _write(Path(path), {"threshold": float(min_score), "described": described, "scenes": scenes})


def comparison_report(
    before: Sequence[Detections], after: Sequence[Detections], offset_m: tuple[float, float], note: str, path: Path
) -> Path:
    """Two dates side by side, with the later one's offset removed. Each aircraft has the column `change`."""
    first = before[0].scene
    assert first.georeference is not None
    [origin] = first.georeference.to_lonlat(np.array([[first.width, first.height]]) / 2)
    east, north = offset_m
    to_world = [_to_world(found, origin) for found in before]
    to_world += [_to_world(found, origin) - np.array([[0, 0, east], [0, 0, -north]]) for found in after]
    scenes = _scenes_data([*before, *after], to_world, path)
    for index, scene in enumerate(scenes):
        scene["side"] = int(index >= len(before))
    return _write(path, {"threshold": 0, "comparison": note, "scenes": scenes})
