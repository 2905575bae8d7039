"""A saved review, as corrected results or as training data."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from planform.arrays import Floats, Pixels
from planform.datasets import Sample
from planform.datasets.writing import dota_labels
from planform.detections import Detections, imagery_files
from planform.errors import PlanformError, first_line
from planform.files import atomic, read_json, require_unused, write_text
from planform.geometry.boxes import clockwise, inverse, transform_points
from planform.imagery.area import seen_shape
from planform.imagery.pictures import write_picture
from planform.imagery.scene import Scene, Window
from planform.marks import mark_as_made_from
from planform.model_file import WORKING_GSD
from planform.outputs.table import scenes_from
from planform.results.rows import DAMAGE, detections_from

_COUNTED = ["accepted", "added", "unreviewed"]
_STATES = [*_COUNTED, "rejected", "doubtful"]
_TILE = 2048
_TILE_MARGIN = 256
_TILES_OF_A_SMALL_SCENE = 4  # Of a larger one, only the tiles with a candidate are written.


@dataclass(frozen=True)
class Review:
    """Every candidate of every scene, with its state in the column `review`."""

    candidates: list[Detections]

    @property
    def corrected(self) -> list[Detections]:
        """What the page counted."""
        return [found[np.isin(found["review"], _COUNTED)] for found in self.candidates]

    def write_dataset(self, folder: Path) -> int:
        """DOTA tiles round all that was looked at. What was rejected is background; a doubtful one is difficult."""
        require_unused(folder)
        if lost := next((found.source for found in self.candidates if found.scene.seen_is_lost), None):
            reason = "was searched in part, and a CSV does not say which part, so unsearched ground would be taught"
            raise PlanformError(f"{lost}: {reason} as empty; make the report from a layer")
        with atomic(folder) as scratch:
            scratch.mkdir()
            mark_as_made_from(scratch, folder, {file.parent for file in imagery_files(self.candidates)})
            for number, found in enumerate(self.candidates, 1):
                with found.open_scene(WORKING_GSD) as scene:
                    _write_tiles(scene, found, scratch, f"{number}-{Path(found.source).stem}")
            return len(list(scratch.glob("images/*")))


def _blacked_out(pixels: Pixels, window: Window, seen: Any, corners: Floats) -> Pixels:
    """Aircraft outside the area searched have no labels, so they must not show."""
    shown = shapely.union_all([seen, *shapely.polygons(corners)])
    rings = [shapely.get_coordinates(ring) - window.origin for ring in shapely.get_rings(shapely.get_parts(shown))]
    mask = cv2.fillPoly(np.zeros(pixels.shape[:2], np.uint8), [ring.astype(np.int32) for ring in rings], (1,))
    return cv2.copyTo(pixels, mask)


def _write_tiles(scene: Scene, found: Detections, folder: Path, stem: str) -> None:
    to_working = inverse(scene.to_source)
    corners = transform_points(found.corners, to_working)
    seen = shapely.transform(seen_shape(found.scene), lambda points: transform_points(points, to_working))
    states = found["review"]
    tiles = list(scene.bounds.tiles(_TILE, _TILE))
    for tile in tiles:
        if len(tiles) > _TILES_OF_A_SMALL_SCENE and not tile.holds(corners.mean(1)).any():
            continue
        window = tile.grown(_TILE_MARGIN).within(scene.bounds)
        corners_inside = window.holds(corners).sum(1)
        pixels = scene.read(window)
        if found.scene.seen is not None:
            pixels = _blacked_out(pixels, window, seen, corners[corners_inside > 0])

        difficult = (states == "doubtful") | (corners_inside < 3)
        labels = Sample(
            folder, window.width, window.height, corners - window.origin, found.labels, difficult, found.knows
        )
        labels = labels.keep((corners_inside > 0) & (states != "rejected"))
        name = f"{stem}__1__{window.left}___{window.top}"
        write_picture(folder / "images" / f"{name}.png", pixels)
        write_text(folder / "labelTxt" / f"{name}.txt", dota_labels(labels))


def read_review(path: Path) -> Review:
    """The file that a report's Save button gave."""
    document = read_json(path)
    try:
        rows = document["aircraft"]
        places = [f"{path}: aircraft {number}" for number in range(1, len(rows) + 1)]
        for place, row in zip(places, rows, strict=True):
            if row["review"] not in _STATES:
                raise PlanformError(f"{place}: its review must be one of {', '.join(_STATES)}")
        results = detections_from(path, scenes_from(document), places, rows)
    except DAMAGE as error:
        raise PlanformError(f"{path}: not a review saved from a Planform report: {first_line(error)}") from None
    # A scene that is mirrored on the ground gives the page's boxes the other way round.
    results = [replace(found, corners=clockwise(found.corners)) for found in results]
    return Review([found if len(found) else found.with_columns({"review": np.zeros(0, str)}) for found in results])
