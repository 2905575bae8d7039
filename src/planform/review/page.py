"""The report: one HTML file that holds its imagery, script and style, and asks the network for nothing.

The page draws in "world" units: metres east and south for a georeferenced scene, and otherwise its pixels.
"""

from __future__ import annotations

import base64
import hashlib
import json
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

import numpy as np
import simplejpeg

from planform.arrays import Floats, Pixels
from planform.detection.detections import SIZE_LIMITS_M, Detections
from planform.detection.detector import DEFAULT_SCORE
from planform.drawing.sheets import cut_out
from planform.errors import PlanformError
from planform.files import StrPath, write_text
from planform.geometry.boxes import from_corners, inverse, transform_points
from planform.imagery.pyramid import resize
from planform.imagery.scene import Window
from planform.machine import usable_cores
from planform.outputs import fields
from planform.outputs.results import check_output
from planform.progress import Progress

if TYPE_CHECKING:
    from planform.review.changes import Changes

log = logging.getLogger(__name__)

MAX_AIRCRAFT = 100_000
_SCENE_PIXELS, _SCENE_BYTES, _LONGEST = 80e6, 7.5e6, 6144  # The first two are shared among all the scenes.
_CHIP_CONTEXT = 1.5
_SCRIPTS = ("geometry.js", "store.js", "painter.js", "viewer.js", "gallery.js", "app.js")
_ROW_FIELDS = ("label", "score", "knows", "heading_deg", "length_m", "wingspan_m", "lon", "lat")


def _jpeg(pixels: Pixels, quality: int) -> str:
    return base64.b64encode(
        simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, colorsubsampling="420")
    ).decode()


def _matrix(*steps: Floats) -> list[float]:
    """The 2x3 maps, applied last to first, in the order that a canvas takes."""
    product = np.linalg.multi_dot([np.eye(3), *(np.vstack([step, [0, 0, 1]]) for step in steps)])
    return [float(f"{value:.9g}") for value in product[:2].T.ravel()]


def _to_world(one: Detections, origin: Floats | None = None) -> Floats:
    info = one.scene
    if not info.georeference:
        return np.eye(2, 3) * (info.gsd or 1)
    from planform.imagery.ground import east_and_north

    middle = np.array([info.width, info.height]) / 2
    linear = info.georeference.pixel_steps(*middle).T * [[1], [-1]]
    place = (
        np.zeros(2)
        if origin is None
        else east_and_north(origin, info.georeference.to_lonlat(middle[None]))[0] * [1, -1]
    )
    return np.column_stack([linear, place - linear @ middle])


def _scene_data(one: Detections, to_world: Floats, scenes: int, chip_side: int) -> dict[str, Any]:
    info, columns = one.scene, fields.columns_of([one])
    rows = fields.rows_of({name: columns[name] for name in _ROW_FIELDS})
    for row, box, corners in zip(rows, from_corners(transform_points(one.corners, to_world)), one.corners, strict=True):
        row |= {"box": box.round(2).tolist(), "corners": corners.round(2).ravel().tolist()}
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
        scene = one.open_scene()
    except PlanformError as error:
        log.warning(f"{error}; its boxes are shown without imagery")
        return data
    with scene:
        boxes = from_corners(transform_points(one.corners, inverse(scene.to_source)))
        # In reading order, so that blocks are decoded once.
        for index in np.lexsort((boxes[:, 0], boxes[:, 1] // 512)):
            chip, into_chip = cut_out(scene, boxes[index], chip_side, _CHIP_CONTEXT, boxes[index, 4])
            rows[index] |= {
                "chip": _jpeg(chip, 78 if chip_side > 100 else 62),
                "chipToWorld": _matrix(to_world, inverse(into_chip)),
            }
    width, height = scene.bounds.width, scene.bounds.height
    affordable = max(width, height) * (_SCENE_PIXELS / scenes / (width * height)) ** 0.5
    pixels, to_source = one.overview(int(min(affordable, _LONGEST)))
    size = pixels.shape[1::-1]
    while len(picture := _jpeg(pixels, 72)) > _SCENE_BYTES / scenes and min(pixels.shape[:2]) > 160:
        pixels = resize(pixels, int(pixels.shape[1] * 0.8), int(pixels.shape[0] * 0.8))
    enlarge = np.eye(2, 3) * np.divide(size, pixels.shape[1::-1])[:, None]
    data["extent"] = Window.around(transform_points(Window(0, 0, *size).corners, to_source))
    return data | {"picture": picture, "pictureToWorld": _matrix(to_world, to_source, enlarge)}


def _scenes_data(results: Sequence[Detections], to_world: Sequence[Floats], path: Path) -> list[dict[str, Any]]:
    check_output(path, [one.source for one in results], [".html"])
    count, scenes = sum(map(len, results)), []
    if count > MAX_AIRCRAFT:
        raise PlanformError(f"{path}: a report holds at most {MAX_AIRCRAFT:,} aircraft, not {count:,}; make several")
    if not results:
        raise PlanformError(f"{path}: the results name no picture, so there is nothing to show")
    chip_side = 160 if count < 1000 else 112 if count < 2500 else 80
    with ThreadPoolExecutor(min(usable_cores(), 4)) as pool, Progress("report") as progress:
        for scene in pool.map(lambda one, matrix: _scene_data(one, matrix, len(results), chip_side), results, to_world):
            scenes.append(scene)
            progress.update(len(scenes) / len(results))
    return scenes


def _write(path: Path, data: dict[str, Any]) -> Path:
    def asset(name: str) -> str:
        return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")

    def digest(text: str) -> str:
        return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()

    script, data = "\n".join(map(asset, _SCRIPTS)), data | {"sizeLimits": SIZE_LIMITS_M.tolist()}
    # The id keys the edits that a browser keeps. With no "<", the data cannot end its own element.
    payload = json.dumps({"id": digest(json.dumps(data))} | data, separators=(",", ":")).replace("<", "\\u003c")
    parts = {"style": asset("style.css"), "script": script, "script_digest": digest(script), "data": payload}
    write_text(path, Template(asset("page.html")).substitute(parts))
    return path


def report(results: Detections | Sequence[Detections], path: StrPath, *, min_score: float = DEFAULT_SCORE) -> Path:
    """Write the review page. Detections under `min_score` appear in it as doubtful."""
    results = [results] if isinstance(results, Detections) else results
    scenes = _scenes_data(results, [_to_world(one) for one in results], Path(path))
    return _write(Path(path), {"threshold": min_score, "described": fields.describe_scenes(results), "scenes": scenes})


def comparison_report(changes: Changes, path: Path) -> Path:
    results, first = changes.before + changes.after, changes.before[0].scene
    assert first.georeference is not None
    [origin] = first.georeference.to_lonlat(np.array([[first.width, first.height]]) / 2)
    east, north = changes.offset_m or (0, 0)
    later = [index >= len(changes.before) for index in range(len(results))]
    to_world = [
        _to_world(one, origin) - np.array([[0, 0, east], [0, 0, -north]]) * late
        for one, late in zip(results, later, strict=True)
    ]
    scenes = _scenes_data(results, to_world, path)
    for scene, late, outcomes in zip(scenes, later, changes.before_changes + changes.after_changes, strict=True):
        scene["side"] = int(late)
        for row, change in zip(scene["aircraft"], outcomes.tolist(), strict=True):
            row["change"] = change
    return _write(path, {"threshold": 0, "comparison": changes.offset_note, "scenes": scenes})
