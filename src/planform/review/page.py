"""The report: one HTML file that holds its imagery, script and style, and asks the network for nothing.

The page draws in "world" units: metres east and south for a georeferenced scene, and otherwise its pixels.
assets/data.js describes what is handed to it.
"""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from planform.aircraft.colours import CHANGE_COLOURS, OTHER_COLOUR, ROLE_COLOURS
from planform.aircraft.size_classes import SIZE_LIMITS_M
from planform.arrays import Floats, Ints
from planform.detection.detector import DEFAULT_SCORE
from planform.detections import Detections, imagery_files
from planform.errors import PlanformError
from planform.files import StrPath, require_apart, require_writable
from planform.geometry.boxes import from_corners, inverse, transform_points
from planform.machine import usable_cores
from planform.outputs.table import describe_scenes
from planform.progress import Progress
from planform.results.reviews import in_states
from planform.review import likeness, page_imagery
from planform.review.bundle import write_page
from planform.review.scene_data import Data, scene_data

log = logging.getLogger(__name__)

MAX_AIRCRAFT = 100_000
SUFFIXES = [".html"]

# A page that has been saved with its review should still go by mail, where 25 MB is the usual limit.
_PAGE_BYTES = 22e6
_GROUND_BYTES = (5e6, 16e6)  # The least and the most of that.
_ROW_BYTES = 350
_MOST_THREADS = 4


class _Shown(NamedTuple):
    """A scene on a page."""

    found: Detections
    to_world: Floats
    of_interest: Floats  # The points, in world units, round which it is kept sharp.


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


def _centres(found: Detections, to_world: Floats) -> Floats:
    return transform_points(found.corners.mean(1), to_world)


def _with_pictures(shown: _Shown, style: page_imagery.ChipStyle, most_bytes: float) -> tuple[Data, Floats | None]:
    """A scene's data, and the features of its aircraft if it has any that are seen from overhead."""
    found, to_world, of_interest = shown
    data = scene_data(found, to_world)
    try:
        with found.open_scene() as scene:
            boxes = from_corners(transform_points(found.corners, inverse(scene.to_source)))
            data["fields"]["chip"] = page_imagery.chips(scene, boxes, to_world, style)
            features = likeness.features_of(scene, boxes) if found.knows.any() else None
            return data | page_imagery.ground(found, scene, to_world, of_interest, most_bytes), features
    except PlanformError as error:
        log.warning(f"{error}; its boxes are shown without imagery")
        return data, None


def _scenes_data(shown: Sequence[_Shown], path: Path) -> list[Data]:
    results = [one.found for one in shown]
    require_writable(path, SUFFIXES)
    require_apart([path], imagery_files(results))
    count = sum(map(len, results))
    if count > MAX_AIRCRAFT:
        raise PlanformError(f"{path}: a report holds at most {MAX_AIRCRAFT:,} aircraft, not {count:,}; make several")
    if not results:
        raise PlanformError(f"{path}: the results name no picture, so there is nothing to show")

    style = page_imagery.chip_style(count)
    bytes_a_scene = np.clip(_PAGE_BYTES - count * (style.bytes_each + _ROW_BYTES), *_GROUND_BYTES) / len(shown)
    made = []
    with ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool, Progress("report") as progress:
        for one in pool.map(lambda one: _with_pictures(one, style, bytes_a_scene), shown):
            made.append(one)
            progress.update(len(made) / len(shown))

    if seen := [(data, features) for data, features in made if features is not None]:
        for (data, _), looks in zip(seen, likeness.packed([features for _, features in seen]), strict=True):
            data["fields"]["look"] = looks
    return [data for data, _ in made]


def _write(path: Path, results: Sequence[Detections], data: Data) -> Path:
    common = {
        "described": describe_scenes([found.scene for found in results]),
        "sizeLimits": SIZE_LIMITS_M.tolist(),
        "colours": ROLE_COLOURS | CHANGE_COLOURS | {"other": OTHER_COLOUR},
    }
    write_page(path, "page.html", "main", ["style.css", "briefing.css"], common | data)
    return path


def _usual_threshold(results: Sequence[Detections]) -> float:
    """Corrected results hold only what their review counted, which may have been from a lower score."""
    least = min((found.scores[in_states(found, ["unreviewed"])].min(initial=1) for found in results), default=1)
    return min(DEFAULT_SCORE, np.floor(least * 100) / 100)


def report(results: Detections | Sequence[Detections], path: StrPath, *, min_score: float | None = None) -> Path:
    """Write the page on which results are checked and corrected, and return its path.

    Args:
        results: One value for each scene.
        path: An .html file.
        min_score: Detections under this score appear as doubtful, unless a review accepted them. By default it is
            0.5, or what their review used if that was less.
    """
    results = [results] if isinstance(results, Detections) else list(results)
    to_world = map(_to_world, results)
    shown = [_Shown(found, own, _centres(found, own)) for found, own in zip(results, to_world, strict=True)]
    threshold = float(_usual_threshold(results) if min_score is None else min_score)
    return _write(Path(path), results, {"threshold": threshold, "scenes": _scenes_data(shown, Path(path))})


class Comparison(NamedTuple):
    """Two dates' scenes, whose aircraft have the column `change`."""

    before: Sequence[Detections]
    after: Sequence[Detections]
    pairs: Sequence[Ints]  # For each scene: a number that an aircraft shares with its partner, or -1.
    offset_m: tuple[float, float] | None
    note: str
    min_score: float


def comparison_report(comparison: Comparison, path: Path) -> Path:
    """Two dates side by side, with the later one's offset removed."""
    before, after, pairs, offset_m, note, min_score = comparison
    first = before[0].scene
    assert first.georeference is not None
    [origin] = first.georeference.to_lonlat(np.array([[first.width, first.height]]) / 2)
    east, north = offset_m or (0, 0)
    to_world = [_to_world(found, origin) for found in before]
    to_world += [_to_world(found, origin) - np.array([[0, 0, east], [0, 0, -north]]) for found in after]

    results = [*before, *after]
    on_either_date = np.concatenate(list(map(_centres, results, to_world)))
    scenes = _scenes_data([_Shown(*one, on_either_date) for one in zip(results, to_world, strict=True)], path)
    for index, (scene, own) in enumerate(zip(scenes, pairs, strict=True)):
        scene["side"] = int(index >= len(before))
        scene["fields"]["pair"] = own.tolist()
    about = {"note": note, "scenesBefore": len(before), "offset": offset_m}
    return _write(path, results, {"threshold": float(min_score), "comparison": about, "scenes": scenes})
