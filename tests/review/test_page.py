"""The page, driven in headless Chromium."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pages import drag, on_screen
from playwright.sync_api import expect
from support import ROOT, UTM, apron, assert_same_aircraft, needs_chromium, write_raster

import planform
from planform.datasets import read_dataset

pytestmark = needs_chromium


def test_a_review_becomes_results_and_training_data(cli, open_page):
    write_raster("scene.tif", apron(900, 700, 7, size_range=(70, 150))[0], **UTM)
    found = planform.detect("scene.tif")
    missed, boxes = found.corners[6], found.boxes.copy()
    page = open_page(
        planform.report(replace(found[:6], scores=np.array([0.99, 0.95, 0.9, 0.8, 0.7, 0.3])), "report.html")
    )
    total, tiles = page.locator("#total"), page.locator(".tile")
    expect(total).to_have_text("5")

    page.select_option("#show", "doubtful")
    expect(tiles).to_have_count(1)
    page.locator("#threshold").fill("0.85")
    expect(tiles).to_have_count(3)
    page.locator("#threshold").fill("0.5")
    page.select_option("#show", "all")
    letter = found.size_class[0]
    page.click(f"#counts button[title='Size {letter}']")
    expect(tiles).to_have_count(int((found.size_class[:6] == letter).sum()))
    page.click(f"#counts button[title='Size {letter}']")

    page.locator("#gallery").focus()
    for key in (
        "ArrowRight",
        "r",
        "t",
        "ArrowRight",
        "r",
        "u",
        "l",
    ):  # Reject the first, turn the second, spare the third.
        page.keyboard.press(key)
    page.keyboard.type("jet\n")
    page.keyboard.press("0")
    page.mouse.click(*on_screen(page, boxes[3, :2]))
    expect(page.locator("#aircraft-3")).to_have_attribute("aria-selected", "true")
    drag(page, found.corners[3, 2], found.corners[3, 2] + [20, 0])
    page.click("#add")
    drag(page, missed[2:].mean(0), missed[:2].mean(0))
    page.fill("#span", f"{found.wingspan_m[6]:.1f}")
    page.keyboard.press("Enter")

    page.reload()
    expect(total).to_have_text("5")
    expect(page.locator(".tile.rejected")).to_have_count(1)
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("review.json")

    cli("review", "review.json", "-o", "corrected.gpkg", "--dataset", "labels")
    boxes[1, 4], boxes[3, 0] = boxes[1, 4] + 180, boxes[3, 0] + 20
    [corrected], [sample] = planform.load("corrected.gpkg"), read_dataset("labels").samples
    assert_same_aircraft(corrected.boxes, boxes[[1, 2, 3, 4, 6]], 0.03)
    assert corrected.labels.tolist() == ["plane", "jet", "plane", "plane", "plane"]
    assert corrected.role.tolist() == [found.role[1], "", found.role[3], found.role[4], ""]
    assert corrected.type[3] == found.type[4]
    assert_same_aircraft(sample.boxes[~sample.difficult], corrected.boxes, 0.01)
    assert sample.difficult.sum() == 1
    cli("train", "labels", "--from", "overhead", "-o", "run", "--steps", 4, "--batch", 2)
    assert planform.Detector("run").manifest.classes == ("jet", "plane")


def test_names_and_labels_stay_text(cli, open_page):
    name, label = "<img src=x onerror=alert(1)>$data.tif", "</script><script>alert(1)</script><!--"
    found = planform.detect(write_raster(name, apron(count=1)[0], **UTM))
    replace(found, labels=np.array([label]), columns={}).save("out.geojson")
    cli("report", "out.geojson")
    page = open_page("out.html")
    expect(page.locator("#scene option")).to_have_text(f"{name} (1)")
    expect(page.locator(".tile b")).to_contain_text(label)
    assert "<img" not in found._repr_html_()


def test_results_whose_imagery_is_gone_still_show(cli, open_page):
    cli("detect", write_raster("a.tif", apron()[0], **UTM), "-o", "out.parquet")
    Path("a.tif").unlink()
    assert "without imagery" in cli("report", "out.parquet").err
    expect(open_page("out.html").locator(".tile")).to_have_count(5)


def test_five_thousand_aircraft_make_a_small_page_with_few_tiles(cli, open_page):
    write_raster("a.tif", np.tile(apron(500, 500, 30, size_range=(36, 44))[0], (13, 13, 1)), tiled=True, **UTM)
    cli("detect", "a.tif", "--report", "report.html", "-o", "out.csv")
    assert Path("report.html").stat().st_size < 25e6
    page = open_page("report.html")
    expect(page.locator("#total")).to_have_text("5,070")
    page.locator("#gallery").evaluate("gallery => gallery.scrollTop = gallery.scrollHeight")
    expect(page.locator("#aircraft-5069")).to_be_attached()
    assert page.locator(".tile").count() < 100

    for button in ("#select-all", "#reject", "#undo", "#like"):
        page.click(button)
        expect(page.locator("#total")).to_have_text("0" if button == "#reject" else "5,070")


def test_a_comparison_shows_both_dates(cli, open_page):
    write_raster("before.tif", apron(count=5)[0], **UTM)
    write_raster("after.tif", apron(count=4)[0], **UTM)
    assert "4 stayed, 1 left" in cli("compare", "before.tif", "after.tif", "--report", "changes.html").out
    page = open_page("changes.html")
    expect(page.locator("#views canvas")).to_have_count(2)
    page.click("#counts button[title=left]")
    expect(page.locator(".tile")).to_have_count(1)


def test_roles_and_types_are_shown_and_counted(cli, open_page):
    cli("detect", ROOT / "examples" / "apron.tif", "--report", "report.html")
    page = open_page("report.html")
    page.click("#counts button[title=business-jet]")
    expect(page.locator(".tile")).to_have_count(1)
    page.click(".tile")
    expect(page.locator("#hint")).to_contain_text("likely Challenger")
