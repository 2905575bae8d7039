"""Imagery that is coarse, close, wrongly scaled, dark, or mostly sea."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from deliveries.orders import BOXES, PIXELS, deep, geotiff
from support import apron, assert_same_aircraft

import planform
from planform.errors import PlanformError
from planform.imagery.enlarging import Enlarged
from planform.imagery.lighting import Brightened
from planform.imagery.opening import open_scene
from planform.imagery.pyramid import resize
from planform.imagery.scene import Window

pytestmark = pytest.mark.usefixtures("cli")


def test_three_metres_a_pixel(cli):
    geotiff("a.tif", resize(cv2.GaussianBlur(PIXELS, (0, 0), 2), 128, 85), 3)
    assert "shows no aircraft under about 24 m" in cli("detect", "a.tif", "-o", "found.csv").err
    [found] = planform.load("found.csv")
    assert len(found) == len(BOXES)
    assert found.scene.smallest_m == 24
    assert (found["length_m"] % 1 == 0).all()
    assert not any(found.type)


def test_windows_of_an_enlarged_scene_join_exactly():
    scene = Enlarged(open_scene(PIXELS), 3)
    window = Window(101, 200, 407, 333)
    assert (scene.read(window) == scene.read(scene.bounds)[window.slices]).all()


@pytest.mark.parametrize("side", [700, 2000, 4000])
def test_an_aircraft_that_fills_a_picture(detector, side):
    x, y = BOXES[1, :2].astype(int)
    found = detector.detect(
        cv2.resize(PIXELS[y - 50 : y + 50, x - 50 : x + 50], (side, side), None, 0, 0, cv2.INTER_CUBIC)
    )
    assert_same_aircraft(found.boxes, np.array([[50, 50, *BOXES[1, 2:]]]) * [*[side / 100] * 4, 1])


def test_aircraft_of_a_dozen_pixels_with_no_scale(detector):
    pixels, boxes = apron(1200, 1200, 30, size_range=(66, 78))
    assert len(detector.detect(resize(pixels, 200, 200))) >= 0.9 * len(boxes)


def test_a_wrong_scale_is_said_and_can_be_overridden(cli):
    geotiff("wrong.tif", PIXELS, 2)
    assert "its scale looks wrong" in cli("detect", "wrong.tif", "-o", "wrong.csv").err
    assert len(planform.load("wrong.csv")[0]) == len(BOXES)
    right = planform.detect(geotiff("right.tif", PIXELS))
    for name in ("set.csv", "set.gpkg"):
        assert "warning" not in cli("detect", "wrong.tif", "--gsd", 0.5, "-o", name).err
        assert planform.load(name)[0].length_m == pytest.approx(right.length_m, abs=0.05)


def in_a_sea(land, level, noise):
    scene = np.random.default_rng(0).normal(level, noise, (3000, 3000)).astype(land.dtype)
    scene[1330 : 1330 + land.shape[0], 1280 : 1280 + land.shape[1]] = land
    return scene


@pytest.mark.parametrize(
    "pixels",
    [
        lambda: in_a_sea(deep(PIXELS[..., 1]), 170, 3),
        lambda: np.pad(PIXELS / np.float32(400), ((0, 0), (0, 900), (0, 0)), constant_values=-9999),
        lambda: np.pad(PIXELS / np.float32(400), ((0, 0), (0, 900), (0, 0)), constant_values=-1),
        lambda: np.pad(deep(PIXELS), ((0, 0), (0, 900), (0, 0)), constant_values=65535),
        lambda: PIXELS // 16,
        lambda: PIXELS.astype("uint32") * 2**20,
        lambda: PIXELS / 1e6,
    ],
    ids=["island", "collar of -9999", "collar of -1", "collar of 65535", "dark", "32 bits", "tiny values"],
)
def test_any_brightness_gives_the_same_count(detector, pixels):
    assert len(detector.detect(geotiff("a.tif", pixels(), tiled=True))) == len(BOXES)


def test_a_dark_picture(detector):
    assert len(detector.detect(PIXELS // 16)) == len(BOXES)


@pytest.mark.parametrize("depth", ["uint8", "uint16"])
def test_light_that_fails_across_a_scene_is_followed_without_seams(detector, depth):
    wide = np.tile(PIXELS, (1, 4, 1)).astype(float) * (1 if depth == "uint8" else 200)
    light = np.geomspace(1, 1 / 20 if depth == "uint8" else 1 / 200, wide.shape[1])[:, None]
    path = geotiff("a.tif", (wide * light).round().astype(depth))
    assert len(detector.detect(path)) == 4 * len(BOXES)
    with Brightened(open_scene(path)) as scene:
        whole = scene.read(scene.bounds)
    steps = np.abs(np.diff(np.median(whole[..., 1], 0)))
    assert steps[255::256][np.arange(11) % 3 != 2].max() <= 12  # At the cells' edges, but not where copies meet.
    with Brightened(open_scene(path)) as scene:
        window = Window(2401, 130, 2733, 390)
        assert (scene.read(window) == whole[window.slices]).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {}),
        ("a.tif", {"compress": "jpeg", "tiled": True}),
        ("a.bil", {"driver": "EHdr"}),
        ("a.dat", {"driver": "ENVI"}),
        ("a.img", {"driver": "HFA"}),
        ("a.ntf", {"driver": "NITF", "ICORDS": "N"}),
        ("a.jp2", {"driver": "JP2OpenJPEG"}),
        ("a.gpkg", {"driver": "GPKG"}),
        ("a.bmp", {"driver": "BMP"}),
        ("a.png", {"driver": "PNG"}),
        ("a.jpg", {"driver": "JPEG"}),
    ],
)
def test_a_truncated_raster_is_an_error(detector, name, options):
    geotiff(name, PIXELS, **options)
    os.truncate(name, Path(name).stat().st_size * 3 // 4)
    with pytest.raises(PlanformError, match=name):
        detector.detect(name)
