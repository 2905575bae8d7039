import csv
import json
import os
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT, UTM, apron, assert_same_aircraft, run_python, write_raster

import planform
from planform import Detector, PlanformError
from planform.detection import batch
from planform.drawing.apron import draw_apron
from planform.model_file import BUNDLED


def test_the_example_gives_its_known_aircraft():
    with (ROOT / "examples" / "apron.csv").open() as file:
        known = np.array(list(csv.reader(file))[1:], float)
    found = planform.detect(ROOT / "examples" / "apron.tif")
    assert_same_aircraft(np.column_stack([found.boxes[:, :2] * 0.3, found.extent_m, found.heading_deg]), known, 0.04)


def test_detections_slice_like_an_array(detector):
    found = detector.detect(apron()[0])
    assert (len(found), len(found[0]), len(found[1:3]), len(found[found.scores > 2]), len(list(found))) == (
        5,
        1,
        2,
        0,
        5,
    )
    assert found[-1].boxes[0].tolist() == found.boxes[4].tolist()
    assert len(found.__geo_interface__["features"]) == 5
    assert found.plot().size == (640, 480)
    assert found._repr_html_().count("<tr>") == 6


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 5000, 3), (40, 40)])
def test_odd_arrays_hold_nothing(detector, shape):
    assert len(detector.detect(np.full(shape, 120, np.uint8))) == 0


@pytest.mark.parametrize("array", [np.zeros((9, 9, 3)), np.zeros((3, 90, 90), np.uint8), np.zeros((0, 9, 3), np.uint8)])
def test_other_arrays_are_refused(detector, array):
    with pytest.raises(PlanformError, match="uint8 RGB"):
        detector.detect(array)


@pytest.mark.parametrize("shift", [0, 7, 50, 130, 290])
def test_aircraft_on_seams_are_found_once(detector, shift):
    # The seams of a 3000 px scene are at 1536.
    sizes = [24, 40, 70, 130, 260, 560]
    along = np.cumsum(sizes) * 1.15 - np.array(sizes) * 0.4
    boxes = np.array(
        [[1536 + min(shift, s / 2), y, s, s * 0.9, 37 * s % 360] for s, y in zip(sizes, along, strict=True)]
    )
    boxes = np.vstack(
        [boxes, boxes[:, [1, 0, 2, 3, 4]] * [-1, 1, 1, 1, 1] + [3000, 0, 0, 0, 0], [1536, 1536, 90, 80, 10]]
    )
    assert_same_aircraft(detector.detect(draw_apron(3000, 3000, boxes), min_score=0.6).boxes, boxes, 0.1)


@pytest.mark.parametrize("layout", [{"tiled": True}, {}])
def test_there_is_no_cap_on_the_count(tmp_path, detector, layout):
    pixels, boxes = apron(500, 500, 30, size_range=(36, 44))
    assert len(
        detector.detect(write_raster(tmp_path / "a.tif", np.tile(pixels, (11, 11, 1)), **UTM, **layout))
    ) == 121 * len(boxes)


def test_detection_imports_neither_pytorch_nor_telemetry():
    code = (
        "import sys, planform; planform.detect('examples/apron.tif'); print(*(k for k, v in sys.modules.items() if v))"
    )
    modules = set(run_python(code, cwd=ROOT).split())
    assert "openvino" in modules
    assert not modules & {"torch", "openvino_telemetry", "matplotlib"}


def test_bundled_models_keep_within_their_sizes():
    assert (BUNDLED / "overhead.planform").stat().st_size < 15e6
    assert (BUNDLED / "photo.planform").stat().st_size < 20e6


def test_bad_and_future_models_are_refused(tmp_path):
    (tmp_path / "weights.pt").write_bytes(b"\x80\x04 a pickle")
    with zipfile.ZipFile(tmp_path / "next.planform", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 99}))
    for name, reason in {
        "weights.pt": "not a usable",
        "next.planform": "newer Planform",
        "none": "no such model",
    }.items():
        with pytest.raises(PlanformError, match=reason):
            Detector(tmp_path / name)


@pytest.mark.parametrize(("change", "reused"), [("nothing", 2), ("file", 1), ("option", 0), ("model", 0)])
def test_a_killed_batch_reuses_only_what_still_holds(cli, monkeypatch, detector, change, reused):
    for index in range(3):
        Image.fromarray(apron(count=index + 1)[0]).save(f"{index}.bmp")
    record = batch.Journal.record

    def die_on_the_last(journal, source, detections):
        if source == "2.bmp":
            raise KeyboardInterrupt
        record(journal, source, detections)

    with monkeypatch.context() as patch:
        patch.setattr(batch.Journal, "record", die_on_the_last)
        cli("detect", ".", "-o", "out.csv", status=130)
    assert not Path("out.csv").exists()
    if change == "file":  # Of the same size, and with its time put back.
        before = Path("0.bmp").stat()
        Image.fromarray(apron(count=4)[0]).save("0.bmp")
        os.utime("0.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    model = detector.model
    replace(model, manifest=replace(model.manifest, classes=("jet", "rotor")[: len(model.manifest.classes)])).save(
        Path("other.planform")
    )
    options = {"option": ["--min-score", 0.6], "model": ["--model", "other.planform"]}.get(change, [])
    messages = cli("detect", ".", "-o", "out.csv", *options).err
    assert (f"after {reused} of 3" in messages) if reused else ("after" not in messages)
    cli("detect", ".", "-o", "fresh.csv", *options)
    assert Path("out.csv").read_text() == Path("fresh.csv").read_text()
    assert not list(Path().glob(".*"))
