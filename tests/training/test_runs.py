import json
import runpy
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import COMMAND, ROOT, apron, assert_same_aircraft, make_dota, run_python

import planform
from planform import Detector, Knows, PlanformError
from planform.model_file import load_model
from planform.training.data import load_data
from planform.training.defaults import resolve
from planform.training.loop.checkpoint import CHECKPOINT, load_checkpoint

QUICK = {"batch": 4, "side": 128, "device": "cpu"}
QUICK_OPTIONS = ["--batch", "4", "--side", "128", "--device", "cpu"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_dota(tmp_path_factory.mktemp("data"), 10, tanks=True)


@pytest.fixture(scope="module")
def two_class_run(tmp_path_factory, data):
    return planform.train(
        data, tmp_path_factory.mktemp("runs") / "run", start="overhead", steps=400, **QUICK | {"batch": 8}
    )


def test_two_classes_are_learnt_and_named(two_class_run, tmp_path):
    metrics = planform.evaluate(make_dota(tmp_path, 5, seed=100, tanks=True), two_class_run)
    assert metrics["classes"].keys() == {"plane", "tank"}
    assert "label_score" in Detector(two_class_run).detect(apron()[0]).columns
    assert min(figures["f1"] for figures in metrics["classes"].values()) >= 0.9
    kept = {"settings.json", "data.json", "losses.csv", "loss.png", "metrics.json", "precision-recall.png"}
    assert {file.name for file in two_class_run.iterdir()} == kept | {"model.planform", "checkpoint.safetensors"}


def test_a_run_is_never_overwritten(two_class_run, data):
    with pytest.raises(PlanformError, match="already exists"):
        planform.train(data, two_class_run, steps=1)
    with pytest.raises(PlanformError, match="was started with steps 400"):
        planform.train(data, two_class_run, steps=9, resume=True)


def test_export_keeps_the_boxes(two_class_run, cli):
    assert "from float to int8" in cli("export", two_class_run).err
    pixels = apron(size_range=(45, 70))[0]
    assert_same_aircraft(Detector("run.planform").detect(pixels).boxes, Detector(two_class_run).detect(pixels).boxes)
    assert "already exists" in cli("export", two_class_run, status=1).err


def test_a_compact_model_is_small_and_finds_the_same(two_class_run, cli):
    cli("export", two_class_run, "--compact", "--no-int8")
    assert Path("run.planform").stat().st_size < (two_class_run / "model.planform").stat().st_size / 2
    pixels = apron(size_range=(45, 70))[0]
    assert_same_aircraft(Detector("run.planform").detect(pixels).boxes, Detector(two_class_run).detect(pixels).boxes)


def changed_weights(before, after):
    old, new = load_model(before).weights(), load_model(after).weights()
    return {name for name in old.keys() & new.keys() if not np.array_equal(old[name], new[name])}


def test_a_share_of_nothing_leaves_the_scout_as_it_is(two_class_run, data, tmp_path):
    run = planform.train(data, tmp_path / "run", start=two_class_run, finder_share=0, steps=3, **QUICK)
    assert {name.split(".")[0] for name in changed_weights(two_class_run, run)} == {"inspector"}


def test_frozen_blocks_keep_their_weights_and_statistics(data, tmp_path):
    first = planform.train(data, tmp_path / "a", model="efficientdet", pretrained=False, steps=1, **QUICK)
    second = planform.train(data, tmp_path / "b", start=first, frozen=4, steps=2, **QUICK)
    in_backbone = {name.split("backbone.")[1][:8] for name in changed_weights(first, second) if "backbone." in name}
    assert in_backbone == {"blocks.5", "blocks.6"}


def test_an_adviser_is_added_to_a_model_that_had_none(data, tmp_path):
    small = {"model": "photo", "roles": "test_efficientnet", "teacher": "test_resnet", "pretrained": False}
    first = planform.train(data, tmp_path / "a", steps=4, **small, **QUICK)
    second = planform.train(
        data, tmp_path / "b", start=first, adviser="test_resnet", pretrained=False, steps=4, **QUICK
    )
    stages = [{row["stage"] for row in load_checkpoint(run / CHECKPOINT)[0].history} for run in (first, second)]
    assert stages == [{"detector", "teacher", "roles"}, {"detector", "roles", "adviser"}]
    assert load_model(second).graphs.keys() == {"detector", "roles", "adviser"}


def test_the_cascade_runs_in_stock_onnx_runtime(cli, detector):
    cli("export", "overhead", "--format", "onnx", "-o", "graphs")
    pixels, _ = apron()
    boxes, scores = runpy.run_path(str(ROOT / "examples" / "onnx_cascade.py"))["detect"](Path("graphs"), pixels)
    assert_same_aircraft(boxes[scores >= 0.5], detector.detect(pixels).boxes, 0.02)


def test_a_killed_run_resumes_to_the_same_weights(data, tmp_path):
    def command(name):
        return [
            *COMMAND,
            "train",
            data,
            "-o",
            tmp_path / name,
            "--steps",
            "60",
            "--checkpoint-seconds",
            "0",
            *QUICK_OPTIONS,
        ]

    subprocess.run(command("whole"), check=True)
    for kill_after, resume in ((10, []), (42, ["--resume"])):  # In the scout, and in the inspector's second round.
        with subprocess.Popen(command("broken") + resume) as process:
            while load_checkpoint(tmp_path / "broken" / "checkpoint.safetensors")[0].total_steps < kill_after:
                assert process.poll() is None
                time.sleep(0.02)
            process.kill()
        assert not (tmp_path / "broken" / "model.planform").exists()
    subprocess.run([*COMMAND, "train", "-o", tmp_path / "broken", "--resume"], check=True)
    assert load_model(tmp_path / "broken").packed_weights == load_model(tmp_path / "whole").packed_weights


def test_two_processes_train_one_model(data, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    subprocess.run(
        [*launcher, "-m", "planform", "train", data, "-o", tmp_path / "two", "--steps=12", *QUICK_OPTIONS], check=True
    )
    alone = planform.train(data, tmp_path / "one", steps=12, **QUICK)
    assert load_checkpoint(tmp_path / "two" / "checkpoint.safetensors")[0].total_steps == 12
    assert load_model(tmp_path / "two").packed_weights != load_model(alone).packed_weights


@pytest.mark.parametrize(("start", "knows"), [(None, Knows.RECTANGLE), ("overhead", Knows.NOSE)])
def test_labels_without_noses_teach_none_and_spoil_none(data, cli, start, knows):
    cli("data", "convert", data, "--to", "yolo-obb", "-o", "yolo", "--classes", "plane")
    for file in Path("yolo/labels/train").iterdir():  # Start each box from another corner.
        rows = [line.split() for line in file.read_text().splitlines()]
        file.write_text("".join(" ".join([row[0], *row[3:], *row[1:3]]) + "\n" for row in rows))
    run = planform.train("yolo", "run", start=start, steps=40 if start else 6, **QUICK)
    assert set(load_model(run).manifest.knows) == {knows}
    if start:
        assert planform.evaluate(data, run)["heading_within_15"] == 1


def test_a_test_split_is_never_trained_on(tmp_path):
    for seed, name in enumerate(("train", "val", "test")):
        make_dota(tmp_path / "a" / name, 2, seed=seed * 10)
    pooled = load_data(resolve({"data": (str(tmp_path / "a"), str(make_dota(tmp_path / "b", 3, seed=70)))}))
    assert [sample.picture.parts[-3] for sample in pooled.training] == ["train"] * 2 + ["b"] * 3
    assert [sample.picture.parts[-3] for sample in pooled.validation] == ["val"] * 2


def test_training_needs_neither_rasterio_nor_openvino(data, tmp_path):
    blocked = "import sys; sys.modules.update(rasterio=None, openvino=None); import planform"
    run_python(f"{blocked}; planform.train({str(data)!r}, {str(tmp_path / 'run')!r}, minutes=0.02, **{QUICK})")
    assert load_model(tmp_path / "run").manifest.classes == ("plane", "tank")


def test_the_photo_model_fine_tunes_to_other_classes(data, tmp_path):
    run = planform.train(data, tmp_path / "run", start="photo", steps=4, batch=2, device="cpu")
    found = Detector(run).detect(apron(500, 300)[0], min_score=0.002)
    assert len(found)
    assert set(found.labels) <= {"plane", "tank"}
    assert np.isnan(found.heading_deg).all()
    assert ((found.corners > -1e-6) & (found.corners < (500.001, 300.001))).all()


@pytest.mark.parametrize(
    ("table", "options", "rows"),
    [
        ("retinanet", ["--backbone", "test_resnet", "--preset", "cpu", "--folds", 2], 4),
        ("transeffidet", ["--preset", "paper", "--size", "d0"], 2),
    ],
)
def test_ablation_writes_the_papers_table(tmp_path, cli, table, options, rows):
    data = make_dota(tmp_path / "data", 4, side=128)
    printed = cli("ablate", table, data, "-o", "out", "--steps", 2, "--no-pretrained", *options, *QUICK_OPTIONS).out
    written = json.loads(Path("out/table.json").read_text())
    assert len(written) == rows == len(printed.splitlines()) - 2
    assert written[0].keys() >= {"P", "R", "F1", "AP50", "pictures/s"}
    assert [row["against"] for row in written].count("envelopes") == (table == "retinanet")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--model", "yolo"], "no model 'yolo'"),
        (["--steps", 5, "--minutes", 1], "not both"),
        (["--backbone", "resnet50"], "takes no backbone"),
        (["--from", "overhead", "--model", "retinanet"], "cannot start a run"),
        (["--model", "retinanet", "--backbone", "nonesuch"], "no backbone called"),
        (["--model", "efficientdet", "--finder-share", 0.5], "takes no finder share"),
        (["--finder-share", 0], "only a model that is fine-tuned"),
        (["--model", "efficientdet", "--frozen", 2], "must be 3, 4 or 5"),
        (["--device", "cuda:99"], "no device"),
    ],
)
def test_bad_options_get_one_line_and_leave_nothing(data, cli, options, reason):
    [line] = cli("train", data, "-o", "run", *options, status=1).err.splitlines()
    assert reason in line
    assert not Path("run").exists()
