"""A saved review, as corrected results or as training data."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import shapely

from planform.arrays import Array
from planform.datasets import Sample
from planform.datasets.writing import dota_labels
from planform.detection.detections import Detections
from planform.detection.model_file import WORKING_GSD
from planform.errors import PlanformError
from planform.files import StrPath, atomic, read_json, require_unused, write_text
from planform.geometry.boxes import clockwise, inverse, transform_points
from planform.imagery.area import seen_shape
from planform.imagery.pictures import write_picture
from planform.imagery.scene import Scene
from planform.outputs import fields, results

_COUNTED = ["accepted", "added", "unreviewed"]
_STATES = [*_COUNTED, "rejected", "doubtful"]
_TILE, _TILE_MARGIN = 2048, 256


@dataclass(frozen=True)
class Review:
    candidates: list[Detections]
    states: list[Array]

    @property
    def corrected(self) -> list[Detections]:
        return [one[np.isin(states, _COUNTED)] for one, states in zip(self.candidates, self.states, strict=True)]

    def save(self, path: StrPath) -> Path:
        states = np.concatenate(self.states).astype(object)
        return results.save(self.corrected, path, extra={"review": states[np.isin(states, _COUNTED)]})

    def write_dataset(self, folder: Path) -> int:
        """DOTA tiles round all that was looked at. What was rejected is background; a doubtful one is difficult."""
        require_unused(folder)
        with atomic(folder) as scratch:
            scratch.mkdir()
            for number, (one, states) in enumerate(zip(self.candidates, self.states, strict=True), 1):
                with one.open_scene(WORKING_GSD) as scene:
                    _write_tiles(scene, one, states, scratch, f"{number}-{Path(one.source).stem}")
            return len(list(scratch.glob("images/*")))


def _write_tiles(scene: Scene, one: Detections, states: Array, folder: Path, stem: str) -> None:
    to_working = inverse(scene.to_source)
    corners, cores = transform_points(one.corners, to_working), list(scene.bounds.tiles(_TILE, _TILE))
    seen = shapely.transform(seen_shape(one.scene), lambda points: transform_points(points, to_working))
    for core in cores:
        if len(cores) > 4 and not core.holds(corners.mean(1)).any():
            continue
        tile = core.grown(_TILE_MARGIN).within(scene.bounds)
        pixels, inside = scene.read(tile), tile.holds(corners)
        if one.scene.seen is not None:  # Aircraft outside the area searched have no labels, so they must not show.
            shown = shapely.union_all([seen, *shapely.polygons(corners[inside.any(1)])])
            mask = np.zeros(pixels.shape[:2], np.uint8)
            rings = [shapely.get_coordinates(ring) - tile[:2] for ring in shapely.get_rings(shapely.get_parts(shown))]
            pixels = cv2.copyTo(pixels, cv2.fillPoly(mask, [ring.astype(np.int32) for ring in rings], (1,)))
        name, unsure = f"{stem}__1__{tile.left}___{tile.top}", (states == "doubtful") | (inside.sum(1) < 3)
        labels = Sample(folder, tile.width, tile.height, corners - tile[:2], one.labels, unsure, one.knows)
        write_picture(folder / "images" / f"{name}.png", pixels)
        write_text(
            folder / "labelTxt" / f"{name}.txt", dota_labels(labels.keep(inside.any(1) & (states != "rejected")))
        )


def read_review(path: Path) -> Review:
    document = read_json(path)
    try:
        scenes, rows = fields.scenes_from(document), document["aircraft"]
        states: dict[str, list[str]] = {scene.source: [] for scene in scenes}
        for row in rows:
            states[row["source"]].append(_STATES[_STATES.index(row["review"])])
    except (KeyError, TypeError, ValueError) as error:
        raise PlanformError(f"{path}: not a review saved from a Planform report: {error}") from None
    found = fields.detections_from(scenes, [(f"{path}: aircraft {number}", row) for number, row in enumerate(rows, 1)])
    found = [replace(one, corners=clockwise(one.corners), imagery=results.located(one.source, path)) for one in found]
    return Review(found, [np.array(states[scene.source], str) for scene in scenes])
