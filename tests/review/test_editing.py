"""Pointers, naming many at once, the dataset, and correcting a comparison."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pages import PHONE, add, camera, drag, judge, on_screen, saved, six_of_seven
from playwright.sync_api import expect
from support import UTM, apron, detections_of, needs_chromium, write_raster

import planform
from planform.datasets import read_dataset
from planform.drawing.apron import draw_apron, scatter_aircraft
from planform.imagery.opening import open_scene
from planform.review.labelling import write_labels

pytestmark = needs_chromium


def test_a_drag_across_the_chosen_aircraft_pans(cli, open_page):
    found, _ = six_of_seven()
    page = open_page(planform.report(found, "report.html"))
    page.click("#aircraft-0")
    before = camera(page)
    drag(page, found.boxes[0, :2], found.boxes[0, :2] + 30)
    assert camera(page)["x"] == pytest.approx(before["x"] - 9, abs=0.5)
    expect(page.locator("#subtitle")).to_contain_text("0 reviewed")


def test_an_added_aircraft_is_a_new_plane_on_the_picture(cli, open_page):
    found, missed = six_of_seven()
    page = open_page(planform.report(replace(found, labels=np.array(["tanker"] * 6)), "report.html"))
    page.click("#zoom-out")
    page.click("#add")
    page.mouse.click(*on_screen(page, (-40, 300)))
    expect(page.locator("#notice")).to_contain_text("outside")
    page.select_option("#show", "rejected")
    add(page, found.corners[1])
    expect(page.locator("#notice")).to_contain_text("there already")
    expect(page.locator("#total")).to_have_text("5")
    add(page, missed)
    assert [row["label"] for row in json.loads(saved(page).read_text())["aircraft"]] == ["tanker"] * 6 + ["plane"]


def test_a_pinch_zooms_about_the_fingers_and_edits_nothing(cli, open_page):
    found, _ = six_of_seven()
    page = open_page(planform.report(found, "report.html"), **PHONE)
    x, y = on_screen(page, (450, 350))
    before = camera(page)
    screen = page.context.new_cdp_session(page)
    for kind, reach in [("touchStart", 40), *(("touchMove", reach) for reach in range(45, 81, 5)), ("touchEnd", 0)]:
        fingers = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert camera(page)["scale"] == pytest.approx(2 * before["scale"], rel=0.03)
    assert on_screen(page, (450, 350)) == pytest.approx([x, y], abs=3)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("#subtitle")).to_contain_text("0 reviewed")


def test_many_are_named_by_their_likeness_and_train_a_namer(cli, open_page):
    boxes = scatter_aircraft(1300, 1100, 24, 3, (80, 110))
    kinds = ["twinjet", "fighter", "turboprop"] * 8
    boxes[:, 2:4] = [(95, 88), (75, 52), (78, 80)] * 8
    write_raster("scene.tif", draw_apron(1300, 1100, boxes, kinds=kinds), **UTM)
    found = replace(detections_of(boxes), scene=planform.detect("scene.tif").scene)
    page = open_page(planform.report(found, "report.html"))
    names = {"twinjet": "737 MAX", "fighter": "F-16; block 50", "turboprop": "ATR 72"}
    page.click("#counts button[title=plane]")
    for first, name in enumerate(names.values()):
        judge(page, first, "s")
        page.locator(".tile").nth(7).click(modifiers=["Shift"])
        expect(page.locator("#hint")).to_contain_text("8 selected")
        page.keyboard.type(f"l{name}\n")
    expect(page.locator(".tile")).to_have_count(0)

    assert "1 picture with 24 aircraft:" in cli("review", saved(page), "--dataset", "labels").err
    [sample] = read_dataset("labels").samples
    assert sample.labels.tolist() == [names[kind] for kind in kinds]
    with open_scene(sample.picture) as scene:
        assert scene.info.gsd == pytest.approx(0.3, rel=0.01)
    assert "only a namer" in cli("train", "labels", "--from", "overhead", "-o", "run", "--steps", 4, "--batch", 2).err
    assert set(planform.Detector("run").manifest.classes) == set(names.values())


def test_a_large_scenes_dataset_says_what_its_tiles_repeat(cli):
    write_raster("wide.tif", np.full((300, 6000, 3), 90, np.uint8), **UTM)
    boxes = [[x, 150, 60, 60, 0] for x in (100, 4000, 5500)]
    found = replace(detections_of(boxes), scene=planform.detect("wide.tif").scene)
    written = write_labels([found], Path("labels"), "dota", keep_pictures=False)
    assert str(written) == "2 pictures with 3 aircraft, and 1 repeated where tiles overlap"


def test_a_comparison_is_corrected(cli, open_page):
    pixels = apron(900, 700, 7, size_range=(70, 150))[0]
    before, after = (
        planform.detect(write_raster(name, pixels + shift, **UTM)) for name, shift in (("a.tif", 0), ("b.tif", 1))
    )
    changes = planform.compare(before[before.boxes[:, 0].argsort()[:5]], after[after.boxes[:, 0].argsort()[1:]])
    assert str(changes).startswith("4 stayed, 1 left, 2 arrived")
    page = open_page(changes.report("changes.html"))
    for change, key in (("arrived", "r"), ("left", "b"), ("stayed", "r")):
        page.click(f".tile:has(mark:text-is('{change}'))")
        page.keyboard.press(key)
    assert page.locator("#counts .change").all_inner_texts() == ["1\narrived", "0\nleft", "0\nnot seen", "4\nstayed"]
    assert cli("review", saved(page), "-o", "changes.gpkg").out.startswith("4 stayed, 0 left, 1 arrived")
    assert sorted(change for found in planform.load("changes.gpkg") for change in found["change"]) == [
        "arrived",
        *["stayed"] * 4,
    ]
