"""Training on the user's labels never leaves them a worse model without a word."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import UTM, apron, dota_line, make_dota, manifest_of, write_raster

import planform
from planform import Detector
from planform.drawing.apron import draw_apron, scatter_aircraft
from planform.families.networks import build_networks, networks_of, pack_weights
from planform.model_file import Architecture, Model, load_model
from planform.training import finishing, run
from planform.training.starting import take_weights

pytestmark = pytest.mark.usefixtures("cli")
QUICK = ["--batch", "4", "--side", "128", "--device", "cpu"]


def two_fleets(folder, pictures, seed):
    """Aircraft that look alike, of about 24 and 33 m."""
    for index in range(pictures):
        boxes = scatter_aircraft(420, 420, 4, seed + index, (110, 112))
        boxes[::2, 2:4] *= 0.73
        Path(folder, "labelTxt").mkdir(parents=True, exist_ok=True)
        place = UTM | {"transform": UTM["transform"] * UTM["transform"].translation(1000 * index, 0)}
        write_raster(f"{folder}/{index}.tif", draw_apron(420, 420, boxes, seed + index), **place)
        Path(folder, f"labelTxt/{index}.txt").write_text("".join(map(dota_line, boxes, ["short", "long"] * 2)))
    return folder


def test_new_classes_train_the_namer_alone_and_use_sizes(cli, detector):
    said = cli("train", two_fleets("data", 5, 0), "--from", "overhead", "--steps", 30, "-o", "run", *QUICK).err
    assert "so only a namer is trained" in said
    assert "start finds" in said
    assert "use it with" in said
    cli("export", "run")
    for model in ("run", "run.planform"):
        assert planform.evaluate(two_fleets(f"new-{model}", 3, 50), model)["f1"] == 1
        mine, theirs = (each.detect("data/0.tif") for each in (Detector(model), detector))
        assert (mine.corners == theirs.corners).all()
        assert (mine.scores == theirs.scores).all()
        assert ((mine["label_score"] > 0.5) & (mine["label_score"] <= 1)).all()


def test_a_gate_is_trained_alone_and_a_poor_one_is_not_recommended(cli, detector):
    bare = replace(detector.manifest, gate=False)
    networks = networks_of(detector.model)
    del networks["gate"]
    Model(bare, {name: detector.model.graphs[name] for name in networks}, pack_weights(networks)).save(
        Path("a.planform")
    )
    options = ["--from", "a.planform", "--gate-share", 1, "--steps", 2, "-o", "run", *QUICK]
    said = cli("train", make_dota(Path("data"), 10), *options).err
    assert "its gate shuts out too many" in said
    assert "use it with" not in said
    gated = Detector("run")
    assert gated.manifest.gate
    assert (gated.detect(apron()[0]).corners == detector.detect(apron()[0]).corners).all()


def test_training_the_finder_ends_its_shortcuts(cli):
    cli("train", make_dota(Path("data"), 10), "--from", "overhead", "--steps", 4, "-o", "run", *QUICK)
    manifest = load_model("run").manifest
    assert (manifest.gate, manifest.scout_threshold, manifest.settled_iou) == (False, 0.25, 1)


def test_a_run_that_is_worse_than_its_start_says_so(cli):
    options = ["--from", "overhead", "--learning-rate", 0.3, *QUICK]
    said = cli("train", make_dota(Path("data"), 10), "--steps", 12, "-o", "short", *options).err
    assert "worse than the model that it started from" in said
    assert "use it with" not in said

    said = cli("train", "data", "--steps", 60, "-o", "long", *options).err
    assert "did not improve on overhead" in said
    assert load_model("long").digest == load_model("overhead").digest


def test_the_best_weights_on_the_way_are_kept(monkeypatch):
    merits, seen = [0.2, 0.9, 0.5], []

    def judge(loop, *details):
        seen.append(pack_weights(loop.networks))
        return merits[min(len(seen), 3) - 1]

    monkeypatch.setattr(run, "_judge", judge)
    planform.train(make_dota(Path("data"), 5, side=128), "run", steps=100, batch=2, side=128, device="cpu")
    assert load_model("run").packed_weights == seen[1] != seen[-1]


def test_corners_that_do_not_start_at_the_nose_are_no_noses(cli):
    for file in (make_dota(Path("data"), 6) / "labelTxt").iterdir():
        rows = [line.split() for line in file.read_text().splitlines()]
        file.write_text("".join(" ".join([*row[4:8], *row[:4], *row[8:]]) + "\n" for row in rows))
    assert (
        "labels start at the nose" in cli("train", "data", "--from", "overhead", "--steps", 2, "-o", "run", *QUICK).err
    )
    assert json.loads(Path("run/settings.json").read_text())["noses"] is False


@pytest.mark.parametrize("architecture", [Architecture(), Architecture("retinanet", "test_resnet", 8)])
def test_class_weights_carry_over_by_name(architecture):
    old, new = manifest_of(architecture, ("a", "b", "c")), manifest_of(architecture, ("C", "new", "a"))
    start, networks = build_networks(old), build_networks(new)
    take_weights(networks, new, Model(old, {}, pack_weights(start)))
    name = next(name for name in start.state_dict() if name.endswith(("classify.weight", "class_head.last.weight")))
    before, after = (each.state_dict()[name].half().unflatten(0, (-1, 3)) for each in (start, networks))
    assert torch.equal(after[:, [2, 0]], before[:, [0, 2]])
    assert not torch.equal(after[:, 1], before[:, 1])


def test_train_and_evaluate_take_bands(cli):
    pixels, boxes = apron()
    for name in "ab":
        Path("data/labelTxt").mkdir(parents=True, exist_ok=True)
        write_raster(f"data/{name}.tif", np.dstack([np.full_like(pixels, 90), pixels if name == "a" else pixels // 2]))
        Path(f"data/labelTxt/{name}.txt").write_text("".join(map(dota_line, boxes)))
    assert planform.evaluate("data")["recall"] == 0
    assert json.loads(cli("evaluate", "data", "--bands", "4,5,6", "--json").out)["recall"] == 1
    Path("data/val").mkdir()
    Path("data/b.tif").rename("data/val/b.tif")
    cli("train", "data", "--from", "overhead", "--bands", "4,5,6", "--steps", 2, "-o", "run", *QUICK)
    assert json.loads(Path("run/metrics.json").read_text())["recall"] == 1


def test_a_short_run_validates_on_few_pictures_and_nothing_is_fitted_to_a_fold(monkeypatch):
    make_dota(Path("data"), 8, side=128)
    for file in Path("data/images").iterdir():
        Image.fromarray(np.pad(np.asarray(Image.open(file)), ((0, 1300), (0, 1300), (0, 0)))).save(
            file.with_suffix(".jpg")
        )
        file.unlink()
    fitted_to = []
    monkeypatch.setattr(
        finishing, "calibrated", lambda model, samples, *rest, **more: fitted_to.extend(samples) or model
    )
    planform.train("data", "run", steps=2, fold=(0, 2), batch=2, side=128, device="cpu", copies=0)
    sides = json.loads(Path("run/data.json").read_text())
    assert json.loads(Path("run/metrics.json").read_text())["images"] < len(sides["validation"])
    assert fitted_to
    assert {str(sample.picture) for sample in fitted_to} <= set(sides["training"])
