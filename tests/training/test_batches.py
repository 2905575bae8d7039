import numpy as np
import pytest
from PIL import Image
from support import dota_line

from planform import Knows
from planform.datasets import read_dataset
from planform.geometry import codes
from planform.geometry.boxes import is_upright, to_corners
from planform.training import completion
from planform.training.calibration import fit_logistic
from planform.training.cascade_batches import ChipSampler, scout_batch
from planform.training.crops import Cropper
from planform.training.photographs import photograph_views
from planform.training.store import Store

BOX = [2040, 150, 80, 60, 90]  # Across two of the store's tiles, with its nose to the right.


@pytest.fixture
def store(tmp_path):
    """A green box whose nose half is red."""
    pixels = np.full((300, 2400, 3), 40, np.uint8)
    pixels[120:180, 2000:2040], pixels[120:180, 2040:2080] = (0, 255, 0), (255, 0, 0)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text(dota_line(BOX))
    store = Store(tmp_path)
    store.add_samples(read_dataset(tmp_path).samples, ["plane"], None)
    yield store
    store.close()


def colours_at_nose_and_tail(pixels, box):
    corners = to_corners(box * [1, 1, 0.5, 0.5, 1])
    points = corners.astype(int)
    return [int(pixels[y, x].argmax()) for x, y in points] if ((points >= 0) & (points < len(pixels))).all() else None


def test_labels_stay_on_their_pixels_through_turns_flips_and_crops(store):
    crops = Cropper(store, 128, (30, 120), 0)(np.random.default_rng(0), 100)
    seen = [
        colours_at_nose_and_tail(crops.pixels[crop], box)
        for box, crop in zip(crops.objects.boxes, crops.objects.pictures, strict=True)
    ]
    assert seen.count([0, 0, 1, 1]) == len(seen) - seen.count(None) > 50
    assert crops.objects.boxes[:, 2] / crops.objects.boxes[:, 3] == pytest.approx(80 / 60)  # Never clipped.


def test_chip_targets_stay_on_their_pixels(store, monkeypatch):
    monkeypatch.setattr("planform.training.cascade_batches._cut_off", lambda *arguments: True)
    batch = ChipSampler(store, np.ones(1), np.array([[0, 100, 100, 50, 0.0]]), np.ones(1))(
        np.random.default_rng(0), 100
    )
    boxes = codes.decode(batch.codes, np.tile([49, 49, 70, 0.0], (100, 1)))
    seen = [
        colours_at_nose_and_tail(batch.pixels[index], boxes[index]) for index in np.flatnonzero(batch.class_ids == 0)
    ]
    assert seen.count([0, 0, 1, 1]) == len(seen) - seen.count(None) > 40


def test_photograph_labels_stay_on_their_pixels(store):
    pixels, objects = photograph_views(store, np.random.default_rng(0), 40, 512)
    x, y = objects.keep(objects.trust > 0).boxes[:, :2].astype(int).T
    assert np.mean(pixels[objects.pictures[objects.trust > 0], y, x].max(1) > 80) > 0.9


@pytest.mark.parametrize("knows", list(Knows))
def test_no_more_is_taught_than_a_label_knows(store, knows):
    store.objects = completion.as_taught(store.objects._replace(knows=np.array([knows])), (knows,))
    crops = Cropper(store, 128, (30, 120), 0)(np.random.default_rng(0), 30)
    assert scout_batch(crops).code_weight[:, 4:6].any() == (knows == Knows.NOSE)
    assert is_upright(to_corners(crops.objects.boxes)).all() == (knows == Knows.UPRIGHT)


def test_an_upright_label_gives_no_box_to_a_class_with_noses(store):
    store.objects = completion.as_taught(store.objects._replace(knows=np.array([Knows.UPRIGHT])), (Knows.NOSE,))
    batch = scout_batch(Cropper(store, 128, (30, 120), 0)(np.random.default_rng(0), 30))
    assert batch.heat.max() == 1
    assert not batch.code_weight[:, 2:].any()


def test_calibration_recovers_a_known_line():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, 20_000)
    assert fit_logistic(logits, rng.logistic(size=20_000) < 0.7 * logits - 2, (1, 0)) == pytest.approx(
        (0.7, -2), abs=0.08
    )
    assert fit_logistic(np.zeros(0), np.zeros(0, bool), (1.2, -1)) == (1.2, -1)
