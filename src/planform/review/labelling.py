"""Detections as labelled pictures, to correct in a labelling tool or to train on."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely
from lxml import etree

from planform.arrays import Flags, Floats, Pixels
from planform.datasets import Sample
from planform.datasets.writing import write_datasets
from planform.detections import Detections, imagery_files
from planform.errors import PlanformError
from planform.files import require_unused
from planform.geometry.boxes import inverse, transform_points
from planform.imagery.area import searched_shape
from planform.imagery.opening import is_plain_picture
from planform.imagery.pictures import write_picture
from planform.imagery.scene import SceneInfo, Window
from planform.model_file import WORKING_GSD

_WHOLE_UP_TO = 5000  # Pixels a side.
_TILE = 4096
_TILE_MARGIN = 256


class Written(NamedTuple):
    """What a dataset holds."""

    pictures: int
    aircraft: int
    repeats: int  # Further boxes, of aircraft that show in two tiles.

    def __str__(self) -> str:
        repeats = f", and {self.repeats} repeated where tiles overlap" if self.repeats else ""
        return f"{self.pictures} picture{'s' * (self.pictures != 1)} with {self.aircraft} aircraft{repeats}"


def _blacked_out(pixels: Pixels, window: Window, seen: Any, corners: Floats) -> Pixels:
    """Aircraft outside the area searched have no labels, so they must not show."""
    shown = shapely.union_all([seen, *shapely.polygons(corners)])
    rings = [shapely.get_coordinates(ring) - window.origin for ring in shapely.get_rings(shapely.get_parts(shown))]
    mask = cv2.fillPoly(np.zeros(pixels.shape[:2], np.uint8), [ring.astype(np.int32) for ring in rings], (1,))
    return cv2.copyTo(pixels, mask)


def _states(found: Detections) -> tuple[Flags, Flags]:
    """Which are labels, and which of them difficult. What a review rejected is background."""
    states = found.columns.get("review", np.full(len(found), "unreviewed"))
    return states != "rejected", states == "doubtful"


def _place_on_the_map(picture: Path, info: SceneInfo, to_source: Floats, window: Window) -> None:
    """In GDAL's sidecar, so that training knows the sizes of its aircraft in metres."""
    if not info.georeference or info.scale_correction != 1:
        return
    top_left, top_right, _, bottom_left = info.georeference.to_map(transform_points(window.corners, to_source))
    steps = np.column_stack([top_left, (top_right - top_left) / window.width, (bottom_left - top_left) / window.height])
    sidecar = etree.Element("PAMDataset")
    etree.SubElement(sidecar, "SRS").text = info.georeference.crs
    etree.SubElement(sidecar, "GeoTransform").text = ", ".join(map(str, steps.ravel()))
    Path(f"{picture}.aux.xml").write_bytes(etree.tostring(sidecar))


def _tiles(found: Detections, folder: Path, stem: str) -> Iterator[Sample]:
    labelled, doubtful = _states(found)
    with found.open_scene(WORKING_GSD) as scene:
        to_working = inverse(scene.to_source)
        corners = transform_points(found.corners, to_working)
        seen = shapely.transform(searched_shape(found.scene), lambda points: transform_points(points, to_working))
        fits_whole = max(scene.bounds.width, scene.bounds.height) <= _WHOLE_UP_TO
        tiles = [scene.bounds] if fits_whole else scene.bounds.tiles(_TILE, _TILE)
        for tile in tiles:
            if not fits_whole and not tile.holds(corners.mean(1)).any():
                continue
            window = tile.grown(_TILE_MARGIN).within(scene.bounds)
            corners_inside = window.holds(corners).sum(1)
            pixels = scene.read(window)
            if found.scene.seen is not None:
                pixels = _blacked_out(pixels, window, seen, corners[corners_inside > 0])
            picture = folder / f"{stem}__1__{window.left}___{window.top}.png"
            write_picture(picture, pixels)
            _place_on_the_map(picture, found.scene, scene.to_source, window)
            difficult = doubtful | (corners_inside < 3)
            sample = Sample(
                picture, window.width, window.height, corners - window.origin, found.labels, difficult, found.knows
            )
            yield sample.keep((corners_inside > 0) & labelled)


def _as_it_is(found: Detections) -> Sample | None:
    """An ordinary picture that was searched whole needs no tiles."""
    info, source = found.scene, found.opens_as
    if not isinstance(source, str) or info.seen or info.bands or not Path(source).is_file():
        return None
    labelled, doubtful = _states(found)
    sample = Sample(Path(source), info.width, info.height, found.corners, found.labels, doubtful, found.knows)
    return sample.keep(labelled) if is_plain_picture(Path(source)) else None


def write_labels(results: Sequence[Detections], folder: Path, format_name: str, keep_pictures: bool) -> Written:
    """Scenes become PNG files, but for ordinary pictures if those are to be kept."""
    require_unused(folder)
    if lost := next((found.source for found in results if found.scene.seen_is_lost), None):
        reason = "was searched in part, and a CSV does not say which part, so unsearched ground would be taught"
        raise PlanformError(f"{lost}: {reason} as empty; make the report from a layer")
    with tempfile.TemporaryDirectory(prefix="planform-") as scratch:
        samples: list[Sample] = []
        for number, found in enumerate(results, 1):
            whole = _as_it_is(found) if keep_pictures else None
            samples += [whole] if whole else _tiles(found, Path(scratch), f"{number}-{Path(found.source).stem}")
        write_datasets({"": samples}, folder, format_name, {file.parent for file in imagery_files(results)})
    aircraft = sum(int(_states(found)[0].sum()) for found in results)
    return Written(len(samples), aircraft, max(sum(len(sample.labels) for sample in samples) - aircraft, 0))
