"""Drawn scenes and small datasets for the tests."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio import Affine

from planform import Detections, Knows
from planform.drawing.apron import draw_apron, scatter_aircraft
from planform.families import family_called, family_of
from planform.geometry.boxes import to_corners, turn_between
from planform.imagery.scene import SceneInfo
from planform.model_file import Manifest
from planform.runtimes.cpu import CpuRuntime

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("PLANFORM_TEST_DATA", ROOT.parent / "shared" / "data"))
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real imagery is not here")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
FIREFOX_DOWNLOADS = tempfile.TemporaryDirectory()
needs_firefox = pytest.mark.skipif(not FIREFOX, reason="Firefox is not installed")
UTM = {"crs": "EPSG:32633", "transform": Affine(0.3, 0, 500_000, 0, -0.3, 5_000_000)}
COMMAND = [sys.executable, "-m", "planform"]


def apron(width=640, height=480, count=5, seed=1, size_range=(60, 130)):
    boxes = scatter_aircraft(width, height, count, seed, size_range)
    return draw_apron(width, height, boxes, seed), boxes


def write_raster(path, pixels, colours=None, descriptions=None, tags=None, **profile):
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    shape = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype}
    with rasterio.open(path, "w", **shape, **profile) as file:
        if colours:
            file.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours]
        if descriptions:
            file.descriptions = descriptions
        file.update_tags(**tags or {})
        file.write(bands)
    return path


def nearest(found, wanted):
    """For each wanted point, the index of the nearest found one."""
    return np.linalg.norm(wanted[:, None, :2] - found[:, :2], axis=2).argmin(1)


def assert_same_aircraft(found, wanted, tolerance=0.06):
    assert len(found) == len(wanted)
    found = found[nearest(found, wanted)]
    assert (np.abs(found[:, :4] - wanted[:, :4]) < tolerance * wanted[:, 2:3]).all()
    assert (np.abs(turn_between(found[:, 4], wanted[:, 4])) < 3).all()


def detections_of(boxes, scores=None, labels=None, knows=Knows.NOSE, scene=None):
    boxes = np.array(boxes, float).reshape(-1, 5)
    return Detections(
        scene or SceneInfo("a.png", 640, 480),
        to_corners(boxes),
        np.array([0.9] * len(boxes) if scores is None else scores, float),
        np.array(labels or ["plane"] * len(boxes), str),
        np.full(len(boxes), knows, np.uint8),
    )


def manifest_of(architecture, classes=("a", "b"), **fields):
    kind = family_called(architecture.name).kind
    return Manifest(kind, architecture, classes, (Knows.UPRIGHT,) * len(classes), **fields)


def cpu_runtime(model):
    return CpuRuntime(model, family_of(model).graphs(model.manifest), one_core_each=False)


def dota_line(box, name="plane", difficult=0):
    return " ".join(f"{value:.2f}" for value in to_corners(np.array(box, float)).ravel()) + f" {name} {difficult}\n"


def make_dota(folder, pictures=6, side=256, seed=0, tanks=False):
    """Aprons with planes, and with `tanks` also dark red discs."""
    (folder / "images").mkdir(parents=True)
    (folder / "labelTxt").mkdir()
    for index in range(pictures):
        boxes = scatter_aircraft(side, side, 4, seed + index, (40, 70))
        names = ["tank" if tanks and place % 2 else "plane" for place in range(len(boxes))]
        pixels = draw_apron(side, side, boxes[np.array(names) == "plane"], seed + index)
        for box in (box for box, name in zip(boxes, names, strict=True) if name == "tank"):
            box[3] = box[2]
            cv2.circle(pixels, (round(box[0]), round(box[1])), round(box[2] / 2), (90, 20, 20), -1, cv2.LINE_AA)
        Image.fromarray(pixels).save(folder / "images" / f"p{index}.png")
        (folder / "labelTxt" / f"p{index}.txt").write_text("".join(map(dota_line, boxes, names)))
    return folder


def run_python(code, **options):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True, **options).stdout


@contextmanager
def serving(folder, answer=lambda request: None, ranges=True):
    """A loopback server. Yields its address and the size of each answer. `answer` may give a status instead."""
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            file = folder / self.path.partition("?")[0].lstrip("/")
            status = answer(self) or (200 if file.is_file() else 404)
            content = part = file.read_bytes() if status == 200 else b""
            partial = status == 200 and ranges and "Range" in self.headers
            self.send_response(206 if partial else status)
            if partial:
                start, end = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
                part = content[start : end + 1]
                self.send_header("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(content)}")
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            sent.append(len(part) * (self.command == "GET"))
            with suppress(ConnectionError):
                self.wfile.write(part[: sent[-1]])

        do_HEAD = do_PUT = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", sent
        finally:
            server.shutdown()
