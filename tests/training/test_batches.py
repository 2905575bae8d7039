import numpy as np
import pytest
from PIL import Image
from support import dota_line, make_dota

from planform import Knows
from planform.datasets import read_dataset
from planform.drawing.helicopters import draw_helicopter
from planform.drawing.planes import DESIGNS, draw_plane
from planform.drawing.sprites import Light, stamp
from planform.geometry import codes
from planform.geometry.boxes import is_upright, to_corners, to_upright
from planform.training.augmentation.crops import Cropper, target_weights
from planform.training.augmentation.cutouts import cut_out
from planform.training.augmentation.photographs import photograph_views
from planform.training.augmentation.scenery import BackgroundSampler, made_scene
from planform.training.augmentation.staging import staged_scenes
from planform.training.export.calibration import fit_logistic
from planform.training.recipes.cascade import completion
from planform.training.recipes.cascade.chips import ChipSampler
from planform.training.recipes.cascade.heatmaps import scout_batch
from planform.training.recipes.cascade.mining import Places
from planform.training.recipes.photo_namer import role_batches
from planform.training.store import Objects, Store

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
    monkeypatch.setattr("planform.training.recipes.cascade.chips._cut_off", lambda *arguments: True)
    batch = ChipSampler(store, np.ones(1), Places.of_table(np.array([[0, 100, 100, 50, 0.0]])), np.ones(1))(
        np.random.default_rng(0), 100
    )
    boxes = codes.decode(batch.codes, np.tile([49, 49, 70, 0.0], (100, 1)))
    seen = [
        colours_at_nose_and_tail(batch.pixels[index], boxes[index]) for index in np.flatnonzero(batch.class_ids == 0)
    ]
    assert seen.count([0, 0, 1, 1]) == len(seen) - seen.count(None) > 40


def test_stretched_chips_state_the_size_that_they_show(store, monkeypatch):
    monkeypatch.setattr("planform.training.recipes.cascade.chips._cut_off", lambda *arguments: True)
    batch = ChipSampler(store, np.ones(1), Places.of_table(np.array([[0, 100, 100, 50, 0.0]])), np.ones(1))(
        np.random.default_rng(0), 200
    )
    boxes, shown = codes.decode(batch.codes, np.tile([49, 49, 70, 0.0], (200, 1))), batch.pixels.sum(3) > 190
    whole = np.flatnonzero((batch.class_ids == 0) & (np.abs(to_corners(boxes) - 49) < 47).all((1, 2)))
    assert np.ptp(boxes[whole, 2] / boxes[whole, 3]) > 0.4
    for index in whole:
        spreads = np.sqrt(12 * np.linalg.eigvalsh(np.cov(np.nonzero(shown[index]))))
        assert spreads == pytest.approx(np.sort(boxes[index, 2:4]), rel=0.06)


def test_made_scenes_label_every_aircraft_and_nothing_else(store):
    store.objects = store.objects._replace(boxes=to_upright(store.objects.boxes))
    background, rng, counts = BackgroundSampler(store, 0, seed=0), np.random.default_rng(0), []
    for _ in range(40):
        pixels, objects = made_scene(store, background, rng, 256)
        coloured = np.ptp(pixels, axis=2) > 60
        assert coloured[tuple(objects.boxes[:, [1, 0]].astype(int).T)].all()
        for (left, top), _, (right, bottom), _ in (
            to_corners(objects.boxes + np.array([0, 0, 4, 4, 0])).clip(0).astype(int)
        ):
            coloured[top:bottom, left:right] = False
        assert not coloured.any()
        counts.append(len(objects.boxes))
    assert min(counts) == 0
    assert max(counts) >= 4


def test_scenery_has_every_role_alike(store):
    store.objects = store.objects._replace(boxes=to_upright(store.objects.boxes))
    batch = role_batches(store, 2, 100, seed=0)(np.random.default_rng(0))
    coloured, scenery = (np.ptp(batch.pixels, axis=3) > 60).mean((1, 2)), (batch.shares == 0.5).all(1)
    assert 3 < scenery.sum() < 20
    assert coloured[scenery].max() < 0.2 < coloured[~scenery].min()


def test_pictures_that_aircraft_fill_give_no_scenery(store):
    store.objects = store.objects._replace(boxes=np.array([[1200, 150, 300, 2400, 0.0]]))
    assert not BackgroundSampler(store, 0.15, seed=0).has_any
    assert (role_batches(store, 2, 20, seed=0)(np.random.default_rng(0)).shares == [1, 0]).all()


def test_photograph_labels_stay_on_their_pixels(store):
    pixels, parts = photograph_views(store, np.random.default_rng(0), 40, 512)
    objects = Objects.joined(parts)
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


@pytest.fixture
def aprons(tmp_path):
    store = Store(tmp_path)
    store.add_samples(read_dataset(make_dota(tmp_path / "data", 3, side=400)).samples, ["plane"], None)
    yield store
    store.close()


@pytest.mark.parametrize("kind", [*DESIGNS, "helicopter"])
def test_a_drawn_aircraft_exactly_fills_its_box(kind):
    rng, light = np.random.default_rng(0), Light(np.zeros(2), darkness=0)
    for _ in range(5):
        sprite = (
            draw_helicopter(300, light.shadow, rng)
            if kind == "helicopter"
            else draw_plane(kind, 300, light.shadow, rng)
        )
        pixels = np.zeros((400, 400, 3), np.uint8)
        stamp(pixels, sprite, np.array([200, 190, sprite.length, sprite.span, 90]), light)
        rows, columns = np.nonzero(pixels.any(2))
        assert (np.ptp(columns), np.ptp(rows)) == pytest.approx((sprite.length, sprite.span), abs=2.5)
        assert ((columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2) == pytest.approx(
            (200, 190), abs=1.5
        )


def test_a_cut_out_has_the_aircraft_and_not_its_shadow(aprons):
    objects = aprons.objects
    sprites = [
        cut_out(aprons.pyramids[picture], box) for picture, box in zip(objects.pictures, objects.boxes, strict=True)
    ]
    assert sum(sprite is not None for sprite in sprites) > len(sprites) / 2
    for rgba in (sprite.rgba.level(0) for sprite in sprites if sprite):
        assert np.percentile(rgba[rgba[..., 3] == 255, 1], 10) > 120
    assert cut_out(aprons.pyramids[0], np.array([5, 5, 60, 60, 0.0])) is None


def test_staged_scenes_are_repeatable_and_hold_every_sort(aprons):
    maker = staged_scenes(aprons, 30, seed=0)
    assert np.array_equal(maker.make(3)[0], maker.make(3)[0])
    aprons.add_made(maker, lambda work, count: map(work, range(count)))
    staged = aprons.objects.keep((aprons.objects.pictures >= 3) & aprons.objects.wanted)
    assert staged.are_helicopters.sum() > 20
    assert len(set(staged.name_ids.tolist())) > 10


def test_rows_of_stored_helicopters_do_not_swamp_a_lone_one(aprons):
    aprons.objects = Objects.joined(
        [Objects.aircraft(np.ones((count, 5)), ["helicopter"] * count, np.ones(count)) for count in (100, 1)]
    )
    weights = target_weights(aprons)
    assert weights[:100].sum() < 3 * weights[100]
