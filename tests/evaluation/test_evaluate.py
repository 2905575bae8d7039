import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import SHARED, detections_of, dota_line, make_dota, needs_shared

import planform
from planform import PlanformError

A, B, HARD, FAR = [50, 50, 40, 30, 20], [150, 50, 40, 30, 100], [250, 50, 40, 30, 0], [50, 200, 40, 30, 10]


def scored(folder, labels, found, **options):
    Image.new("RGB", (300, 300)).save(folder / "a.png")
    (folder / "labelTxt").mkdir(exist_ok=True)
    (folder / "labelTxt" / "a.txt").write_text("".join(dota_line(*label) for label in labels))
    planform.save(found, folder / "found.txt")
    return planform.evaluate(folder, results=folder / "found.txt", **options)


def test_no_detections(tmp_path):
    metrics = scored(tmp_path, [(A,)], detections_of([]))
    assert (metrics["f1"], metrics["ap50"], metrics["missed"], metrics["precision"]) == (0, 0, 1, None)


def test_no_labels(tmp_path):
    metrics = scored(tmp_path, [], detections_of([A]))
    assert (metrics["f1"], metrics["false_alarms"]) == (None, 1)


def test_dotas_rules(tmp_path):
    found = detections_of([A, HARD, A, [150, 50, 40, 30, 280], FAR], [0.9, 0.8, 0.7, 0.6, 0.2])
    metrics = scored(tmp_path, [(A,), (B,), (HARD, "plane", 1)], found)
    assert (metrics["objects"], metrics["false_alarms"], metrics["missed"], metrics["f1"]) == (2, 1, 0, 0.8)
    assert metrics["ap50"] == pytest.approx((1 + 2 / 3) / 2, abs=1e-4)
    assert metrics["ap50_11_point"] == pytest.approx((6 + 5 * 2 / 3) / 11, abs=1e-4)
    assert metrics["heading_within_15"] == 0.5
    assert metrics["sizes"]["32-64"] == {"objects": 2, "missed": 0, "recall": 1, "false_alarms": 1}


def test_classes_and_confusion(tmp_path):
    found = detections_of([A, B, FAR], labels=["jet", "jet", "prop"])
    metrics = scored(tmp_path, [(A, "jet"), (B, "prop"), (HARD, "prop")], found, plots=tmp_path / "plots")
    assert (metrics["classes"]["jet"]["ap50"], metrics["classes"]["prop"]["ap50"], metrics["ap50"]) == (1, 0, 0.5)
    assert metrics["confusion"]["prop"] == {"jet": 1, "prop": 0, "(nothing)": 1}
    assert metrics["confusion"]["(nothing)"]["prop"] == 1
    assert {file.name for file in (tmp_path / "plots").iterdir()} == {
        "confusion.png",
        "precision-recall.png",
        "worst.jpg",
    }
    assert planform.evaluate(tmp_path, results=tmp_path / "found", classes="*=plane")["missed"] == 1


def test_an_oriented_box_is_matched_fairly_to_an_upright_label(tmp_path):
    labels, found = [([100, 100, 60, 60, 0],)], detections_of([100, 100, 80, 25, 45])
    assert scored(tmp_path, labels, found)["f1"] == 1
    assert scored(tmp_path, labels, found, match="iou")["f1"] == 0


def test_results_for_an_unknown_picture_are_named_by_line(tmp_path):
    (tmp_path / "r.txt").write_text("\nzz 0.9 0 0 1 0 1 1 0 1\n")
    with pytest.raises(PlanformError, match=r"r\.txt:2: the data has no pictures called zz"):
        planform.evaluate(make_dota(tmp_path / "data", 1), results=tmp_path / "r.txt")


@pytest.mark.parametrize("seed", range(3))
def test_coco_map_is_pycocotools(tmp_path, seed):
    rng, data = np.random.default_rng(seed), tmp_path / "data"
    data.mkdir()
    truth, results = (
        {"info": {}, "images": [], "annotations": [], "categories": [{"id": n, "name": f"c{n}"} for n in (2, 5)]},
        [],
    )
    for picture in range(1, 7):
        Image.new("RGB", (200, 200)).save(data / f"{picture}.png")
        truth["images"].append({"id": picture, "file_name": f"{picture}.png", "width": 200, "height": 200})
        for box in rng.uniform([0, 0, 20, 20], [90, 90, 80, 80], (8, 4)):
            common = {"image_id": picture, "category_id": int(rng.choice([2, 5]))}
            own = {"id": len(truth["annotations"]) + 1, "area": box[2] * box[3], "iscrowd": int(rng.random() < 0.1)}
            truth["annotations"].append(common | own | {"bbox": box.tolist()})
            for _ in range(rng.integers(4) if picture > 1 else 40):
                results.append(common | {"bbox": np.abs(box + rng.normal(0, 4, 4)).tolist(), "score": rng.random()})
    (data / "labels.json").write_text(json.dumps(truth))
    (tmp_path / "results.json").write_text(json.dumps(results))
    labels = COCO(data / "labels.json")
    reference = COCOeval(labels, labels.loadRes(results), "bbox")
    for step in (reference.evaluate, reference.accumulate, reference.summarize):
        step()
    metrics = planform.evaluate(data, results=tmp_path / "results.json")
    assert [metrics[key] for key in ("coco_map", "coco_ap50", "coco_ap75")] == pytest.approx(
        reference.stats[:3], abs=1e-4
    )


@needs_shared
def test_the_bundled_model_on_validation_data_and_the_referees_agree(cli):
    data, tools = SHARED / "isaid" / "val", SHARED.parent / "tools"
    metrics = json.loads(cli("evaluate", data, "--kinds", SHARED / "kinds.csv", "--json").out)
    planes = metrics["classes"]["plane"]
    assert planes["f1"] >= 0.985
    assert planes["ap50_95"] >= 0.81
    assert metrics["heading_within_15"] >= 0.99
    assert metrics["role_accuracy"] >= 0.975

    cli("detect", data / "images", "-o", "found.csv")
    names = json.loads(subprocess.check_output([sys.executable, tools / "score_names.py", "found.csv", "isaid/val"]))
    assert names["role_accuracy"] == pytest.approx(metrics["role_accuracy"], abs=0.003)

    # The other referee counts helicopters neither way, which is to take them for difficult planes.
    Path("data/labelTxt").mkdir(parents=True)
    Path("data/images").symlink_to(data / "images")
    for file in (data / "labelTxt").iterdir():
        Path("data/labelTxt", file.name).write_text(re.sub(r"helicopter \d", "plane 1", file.read_text()))
    cli("detect", data / "images", "-o", "found.txt", "--min-score", 0.01)
    ours = planform.evaluate("data", results="found.txt")
    theirs = json.loads(subprocess.check_output([sys.executable, tools / "score.py", "found.txt", data]))
    assert theirs.pop("aircraft") == ours["objects"] == planes["objects"]
    assert theirs.pop("heading_median_deg") == pytest.approx(ours["heading_median_deg"], abs=0.01)
    assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=0.001)
