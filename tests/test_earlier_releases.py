"""What earlier releases stored opens whole. They are run from the repository's history, where that is at hand."""

import io
import json
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest
from support import COMMAND, ROOT, UTM, apron, assert_same_aircraft, make_dota, write_raster

import planform
from planform.model_file import load_model
from planform.training.loop.checkpoint import CHECKPOINT, load_checkpoint

RELEASES = {"0.1.0": "ca6c837", "0.2.0": "9b85fb4"}
STORED = ROOT / "tests" / "outputs" / "format1"


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """The folder of an earlier release's package, and an environment in which `planform` is that one."""
    archive = subprocess.run(["git", "archive", RELEASES[request.param], "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("the repository's history is not here")
    folder = tmp_path_factory.mktemp(request.param)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    environment = os.environ | {"PYTHONPATH": str(folder / "src")}
    assert request.param in subprocess.check_output([*COMMAND, "--version"], env=environment, text=True)
    return folder / "src" / "planform", environment


@pytest.mark.parametrize("model", ["overhead", "photo"])
def test_their_models_give_the_same_and_their_results_load(cli, release, model):
    package, environment = release
    write_raster("a.tif", apron()[0], **UTM)
    code = f"""
import planform
found = planform.detect("a.tif", model="{model}", min_score=0.02)
for suffix in (".gpkg", ".geojson", ".parquet", ".csv"):
    found.save("theirs" + suffix)
"""
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    ours = planform.detect("a.tif", model=package / "weights" / f"{model}.planform", min_score=0.02)
    files = list(Path().glob("theirs.*"))
    assert len(files) == 4
    for file in files:
        [theirs] = planform.load(file)
        assert len(theirs) > 0
        if (model, "0.1.0" in package.parent.parent.name) == ("overhead", True):  # It took one look fewer.
            assert_same_aircraft(theirs[theirs.scores > 0.5].boxes, ours[ours.scores > 0.5].boxes, 0.02)
            continue
        assert theirs.labels.tolist() == ours.labels.tolist()
        # They padded a picture to another size, which the scout sees at its edge.
        assert theirs.corners == pytest.approx(ours.corners, abs=0.1 if model == "overhead" else 0.01)
        assert theirs.scores == pytest.approx(ours.scores, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "kill_after"),
    [
        (["--from", "overhead", "--steps", "40"], 28),  # In the inspector's second round.
        (["--model", "retinanet-harris", "--backbone", "test_resnet", "--width", "8", "--steps", "12"], 4),
    ],
)
def test_a_run_that_was_killed_under_them_goes_on(cli, release, options, kill_after):
    make_dota(Path("data"), 3, side=128)
    quick = ["--batch", "2", "--side", "128", "--device", "cpu", "--no-pretrained", "--checkpoint-seconds", "0"]
    with subprocess.Popen([*COMMAND, "train", "data", "-o", "run", *options, *quick], env=release[1]) as process:
        while load_checkpoint(Path("run", CHECKPOINT))[0].total_steps < kill_after:
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    earlier = load_checkpoint(Path("run", CHECKPOINT))[0]
    assert earlier.total_steps < int(options[-1])

    cli("train", "-o", "run", "--resume")
    position = load_checkpoint(Path("run", CHECKPOINT))[0]
    assert (position.total_steps, position.history[: len(earlier.history)]) == (int(options[-1]), earlier.history)
    assert load_model("run").manifest.classes == ("plane",)


def test_a_review_that_their_page_saved(cli):
    cli("review", STORED / "review.json", "-o", "corrected.geojson")
    [corrected] = planform.load("corrected.geojson")
    stored = [
        row for row in json.loads((STORED / "review.json").read_text())["aircraft"] if row["review"] != "rejected"
    ]
    assert corrected["review"].tolist() == [row["review"] for row in stored]
    assert corrected["x1"] == pytest.approx([row["x1"] for row in stored], abs=0.01)
    assert {"accepted", "unreviewed"} == set(corrected["review"])
