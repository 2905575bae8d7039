"""What makes a search quick must not change what it finds."""

import threading
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from support import UTM, apron, nearest, write_raster

from planform import Detector, PlanformError
from planform.drawing.apron import draw_apron, scatter_aircraft
from planform.finders.sheets import SHEET, packed
from planform.imagery.opening import open_scene
from planform.imagery.scene import Window
from planform.runtimes.cpu import CpuRuntime
from planform.sharing import SharingPool, is_alone, side_by_side

JPEG_TILES = {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "jpeg", "photometric": "ycbcr"}


def test_the_gate_spares_the_scout_most_of_a_scene_and_loses_nothing(detector, monkeypatch):
    boxes = scatter_aircraft(2300, 1700, 14, 3, (25, 220))
    pixels = draw_apron(2300, 1700, boxes)
    scouted, run = [], CpuRuntime.run

    def counted(runtime, graph, batch):
        scouted.append(batch.size * (graph == "scout"))
        return run(runtime, graph, batch)

    monkeypatch.setattr(CpuRuntime, "run", counted)
    found = detector.detect(pixels).boxes
    assert len(found) == len(boxes)
    assert found[nearest(found, boxes), :2] == pytest.approx(boxes[:, :2], abs=5)
    assert 0 < sum(scouted) < 0.5 * pixels.size


def test_a_scene_that_is_full_of_aircraft_gives_what_it_does_without_a_gate(detector):
    pixels = np.tile(draw_apron(400, 400, scatter_aircraft(400, 400, 16, 0, (40, 55))), (4, 4, 1))
    ungated = Detector(replace(detector.model, manifest=replace(detector.manifest, gate=False)))
    assert detector.detect(pixels).corners == pytest.approx(ungated.detect(pixels).corners, abs=0.01)


def test_a_long_job_of_mixed_sizes_gives_the_same_in_a_batch_and_one_by_one():
    detector, pixels = Detector(), np.tile(apron()[0], (2, 2, 1))
    pictures = [pixels[: 960 - 37 * index, : 1280 - 53 * index] for index in range(6)]
    first = [detector.detect(picture).corners for picture in pictures]
    for found, corners in zip(detector.detect_all(pictures * 4), first * 4, strict=True):
        assert found.corners == pytest.approx(corners, abs=0.02)
    for picture, corners in zip(pictures * 3, first * 3, strict=True):
        assert detector.detect(picture).corners == pytest.approx(corners, abs=0.02)


@given(st.lists(st.tuples(st.integers(1, SHEET), st.integers(1, SHEET)), max_size=30))
def test_every_window_gets_a_place_of_its_own_on_a_sheet(sizes):
    sheets = packed([Window(0, 0, *size) for size in sizes])
    placed = sorted((index, (place.width, place.height)) for sheet in sheets for index, place in sheet.items())
    assert placed == list(enumerate(sizes))
    for sheet in sheets:
        assert all(place.within(Window(0, 0, SHEET, SHEET)) == place for place in sheet.values())
        assert not any(a.within(b).width * a.within(b).height for a, b in combinations(sheet.values(), 2))


def test_an_idle_thread_helps_and_the_order_is_kept():
    both = threading.Barrier(2, timeout=10)

    def squared(number):
        if number in (0, 9):
            both.wait()
        return number**2

    assert SharingPool(2).submit(side_by_side, squared, range(10)).result() == [number**2 for number in range(10)]
    assert [SharingPool(threads).submit(is_alone).result() for threads in (1, 2)] == [False, True]


def test_a_helpers_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        SharingPool(2).submit(side_by_side, lambda number: 1 / number, range(5)).result()


@pytest.mark.usefixtures("cli")
def test_jpeg_tiles_are_read_as_gdal_reads_them_even_with_some_absent():
    with rasterio.open("a.tif", "w", "GTiff", 900, 700, 3, dtype="uint8", sparse_ok=True, **UTM, **JPEG_TILES) as file:
        file.write(np.tile(apron()[0], (2, 2, 1))[:700, 256:900].transpose(2, 0, 1), window=((0, 700), (256, 900)))
    with rasterio.open("a.tif") as file, open_scene("a.tif") as scene:
        errors = np.abs(file.read().transpose(1, 2, 0).astype(int) - scene.read(scene.bounds))
    assert errors.mean() < 0.5
    assert np.percentile(errors, 99.9) < 20


@pytest.mark.usefixtures("cli")
def test_a_file_of_jpeg_tiles_that_is_cut_short_is_refused(detector):
    write_raster("a.tif", np.tile(apron()[0], (2, 2, 1)), **UTM, **JPEG_TILES)
    with rasterio.open("a.tif") as file:
        last = int(file.get_tag_item("BLOCK_OFFSET_4_3", "TIFF", bidx=1))
    with Path("a.tif").open("r+b") as file:
        file.truncate(last + 200)
    with pytest.raises(PlanformError, match=r"a\.tif"):
        detector.detect("a.tif")
