"""Planform inside other people's programs, and on their machines."""

import json
import pickle
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT, UTM, apron, assert_same_aircraft, run_python, write_raster

import planform
from planform import Detector, PlanformError, machine
from planform.detection import detector as detecting
from planform.detection.search import checked_search
from planform.detection.work import Threads
from planform.model_file import model_path
from planform.runtimes import cpu

PIXELS = apron()[0]


def test_a_buffer_may_be_refilled_at_once(detector):
    def frames(buffer):
        for count in (1, 2, 3, 4, 5):
            buffer[:] = apron(count=count)[0]
            yield buffer

    results = list(detector.detect_all(frames(PIXELS.copy())))
    assert [len(found) for found in results] == [1, 2, 3, 4, 5]
    assert np.array_equal(results[0].overview(640)[0], apron(count=1)[0])


@pytest.mark.parametrize(
    "form",
    [
        Image.fromarray,
        lambda pixels: Image.fromarray(pixels).convert("RGBA"),
        torch.from_numpy,
        np.ndarray.tolist,
        np.ma.array,
        np.asfortranarray,
    ],
)
def test_what_python_users_pass(detector, form):
    assert detector.detect(form(PIXELS)).corners == pytest.approx(detector.detect(PIXELS).corners)


def test_numpy_numbers_serve_as_options(detector, tmp_path):
    options = {"bands": np.array([1, 2, 3]), "gsd": np.float32(0.5), "aoi": np.array([0, 0, 640, 480])}
    found = detector.detect(PIXELS, min_score=np.float32(0.5), **options)
    assert planform.load(planform.save(found, tmp_path / "a.geojson"))[0].scene == found.scene


@pytest.mark.parametrize("given", [None, b"\xff\xd8", {}, PIXELS / 255, Image.new("I;16", (9, 9)), [[1], [1, 2]]])
def test_anything_else_is_told_what_is_wanted(detector, given):
    with pytest.raises(PlanformError, match="pass a path, a URL, a Pillow image, or an array"):
        detector.detect(given)


@pytest.mark.parametrize("one", ["a.tif", PIXELS, Image.fromarray(PIXELS)])
def test_detect_all_is_not_for_one_source(detector, one):
    with pytest.raises(PlanformError, match="for one, use detect"):
        list(detector.detect_all(one))


@pytest.mark.parametrize("model", ["overhead", model_path("overhead")])
def test_a_detector_and_its_results_pickle(model):
    found = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(Detector(model))).detect(PIXELS)))
    assert len(found) == 5


@pytest.mark.parametrize("model", ["overhead", "photo"])
def test_a_forked_worker_detects_after_its_parent_has(model):
    code = f"""
import multiprocessing, planform
def count(_):
    return len(planform.detect("examples/apron.tif", model="{model}", min_score=0.02).plot().tobytes())
here = count(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(count, range(2)).get(60) == [here, here]
"""
    run_python(code, cwd=ROOT, timeout=120)


def test_the_hosts_gdal_settings_are_left_alone():
    code = """
import warnings, rasterio.env as env
names = "GDAL_CACHEMAX", "CPL_VSIL_CURL_ALLOWED_FILENAME", "GDAL_PNG_WHOLE_IMAGE_OPTIM"
env.set_gdal_config("GDAL_CACHEMAX", 777 * 2**20)
env.set_gdal_config("GDAL_PNG_WHOLE_IMAGE_OPTIM", "YES")
before = [env.get_gdal_config(name) for name in names]
import planform
planform.detect("examples/apron.tif").plot()
assert [env.get_gdal_config(name) for name in names] == before
"""
    run_python(code, cwd=ROOT)


def test_a_large_raster_does_not_fill_the_hosts_cache(tmp_path, detector, monkeypatch):
    from planform.imagery import gdal_files, handles

    opened, open_dataset = [], gdal_files.open_dataset
    monkeypatch.setattr(handles, "_SMALL_CACHE_BYTES", 0)
    monkeypatch.setattr(handles, "_BYTES_A_HANDLE", 2_000_000)
    monkeypatch.setattr(gdal_files, "open_dataset", lambda source: opened.append(open_dataset(source)) or opened[-1])
    assert len(detector.detect(write_raster(tmp_path / "a.tif", np.tile(PIXELS, (4, 4, 1)), tiled=True, **UTM))) == 80
    assert len(opened) > 5
    assert all(dataset.closed for dataset in opened)


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/jobs/one", {"jobs/cpu.max": "300000 100000", "jobs/one/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("4:cpu,cpuacct:/box", {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 1),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, membership, files, cores):
    for name, text in (files | {"own": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda process: range(64), raising=False)
    assert machine.usable_cores() == cores


def test_the_scenes_in_flight_are_bounded_by_their_bytes(tmp_path, detector, monkeypatch):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    monkeypatch.setattr(detecting, "_MOST_BYTES_AHEAD", 2.5 * PIXELS.nbytes)
    begun, threads = [], Threads(16, detector.plan, detector.find)
    monkeypatch.setattr(threads, "plan", lambda *work, plan=threads.plan: begun.append(work) or plan(*work))
    ahead = [
        len(begun) - done
        for done, _ in enumerate(detector.stream([path] * 9, checked_search(detector.manifest, 0.5), workers=threads))
    ]
    assert max(ahead) == 2


def test_int8_graphs_run_in_float_on_arm(detector, monkeypatch):
    monkeypatch.setattr(cpu.platform, "machine", lambda: "aarch64")
    assert_same_aircraft(Detector().detect(PIXELS).boxes, detector.detect(PIXELS).boxes, 0.02)


def test_a_runtime_that_gives_nonsense_fails_loudly(detector, caplog):
    probes = detector.manifest.probes
    assert probes.keys() == detector.model.graphs.keys()
    wrong = probes | {"scout": [-value for value in probes["scout"]]}
    with pytest.raises(PlanformError, match="its scout gives nonsense with OpenVINO"):
        Detector(replace(detector.model, manifest=replace(detector.manifest, probes=wrong)))


@pytest.mark.parametrize(
    ("member", "damage"),
    [
        ("manifest.json", {"kind": "hovercraft"}),
        ("manifest.json", {"kind": "whole"}),
        ("manifest.json", {"architecture": {"name": "yolo"}}),
        ("manifest.json", {"classes": []}),
        ("manifest.json", {"calibration": [0, "x"]}),
        ("manifest.json", {"namer": 3}),
        ("manifest.json", b"[]"),
        ("scout.onnx", b"not a graph"),
        ("scout.onnx", None),
        ("weights.safetensors.gz", b"not gzip"),
    ],
)
def test_a_damaged_or_unknown_model_gives_one_line(cli, member, damage):
    Image.fromarray(PIXELS).save("a.png")
    with zipfile.ZipFile(model_path("overhead")) as whole, zipfile.ZipFile("bad.planform", "w") as bad:
        members = {name: whole.read(name) for name in whole.namelist()}
        members[member] = json.dumps(json.loads(members[member]) | damage) if isinstance(damage, dict) else damage
        for name, content in members.items():
            if content:
                bad.writestr(name, content)
    [line] = cli("detect", "a.png", "--model", Path("bad.planform"), status=1).err.splitlines()
    assert line.startswith("error: bad.planform: not a usable Planform model: ")


def test_threads_that_first_use_openvino_together_do_not_deadlock():
    code = """
import faulthandler, sys, threading
from planform.model_file import load_model
from planform.runtimes.cpu import ov
faulthandler.dump_traceback_later(30, exit=True)
core = ov.Core()
graph = core.read_model(load_model("overhead").graphs["scout"], b"")
graph.reshape([1, 32, 32, 3])
tensor, go = core.compile_model(graph, "CPU").create_infer_request().get_input_tensor(), []
def use():
    while not go:  # Each is waiting for Python's lock when the first lets go of it.
        pass
    tensor.data
sys.setswitchinterval(1e-6)
threads = [threading.Thread(target=use) for _ in range(4)]
[thread.start() for thread in threads]
go.append(True)
[thread.join() for thread in threads]
print("done")
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "done\n"
