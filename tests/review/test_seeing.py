"""Large scenes, many scenes and counts, photographs, phones and paper."""

import base64
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pages import PHONE, camera, judge, on_screen
from PIL import Image
from playwright.sync_api import expect
from support import UTM, apron, detections_of, needs_chromium, write_raster

import planform
from planform import Knows

pytestmark = needs_chromium


def two_dates(pixels):
    """An aircraft was missed on the earlier one."""
    before, after = (
        planform.detect(write_raster(name, pixels | shift, **UTM)) for name, shift in (("a.tif", 0), ("b.tif", 1))
    )
    return planform.compare(before[1:], after), after


def test_a_large_scene_is_sharp_round_the_aircraft_of_both_dates(cli, open_page):
    pixels = np.full((1000, 12_000, 3), 90, np.uint8)
    pixels[:480, 9000:9640] = apron(count=1)[0]
    page = open_page(two_dates(pixels)[0].report("changes.html"))
    data = json.loads(page.text_content("#data"))
    for scene in data["scenes"]:
        patch = scene["patches"][0]
        assert np.hypot(*patch["toWorld"][:2]) == pytest.approx(0.3, rel=0.01)
        assert np.asarray(Image.open(io.BytesIO(base64.b64decode(patch["jpeg"])))).max() > 200
    page.click(".tile")
    expect(page.locator(".reduction").first).to_have_text("Dimmed ground is reduced to 0.88 m a pixel")
    single = open_page(planform.report(planform.detect("a.tif"), "report.html"))
    expect(single.locator("#scene-facts")).to_contain_text("reduced to 0.88 m a pixel away from aircraft")


def test_a_change_is_marked_on_the_other_date_and_a_phone_stacks_the_two(cli, open_page):
    changes, after = two_dates(apron()[0])
    page = open_page(changes.report("changes.html"), **PHONE)
    upper, lower = (canvas.bounding_box() for canvas in page.locator("#views canvas").all())
    assert upper["width"] > 350
    assert lower["y"] >= upper["y"] + upper["height"] > 200
    earlier = np.asarray(Image.open(io.BytesIO(page.screenshot())))[: int(lower["y"])].astype(int)
    rows, columns = np.nonzero(earlier[..., 1] - np.maximum(earlier[..., 0], earlier[..., 2]) > 60)
    on_the_map = rows > upper["y"]
    [arrived] = after.boxes[changes.after[0]["change"] == "arrived", :2]
    assert [columns[on_the_map].mean(), rows[on_the_map].mean()] == pytest.approx(on_screen(page, arrived), abs=6)


def test_many_scenes_and_counts_can_all_be_reached(cli, open_page):
    results = []
    for day in (10, 9, 1):
        Path(f"day{day}").mkdir()
        found = planform.detect(write_raster(f"day{day}/a.tif", apron(800, 600, 2 * day, day, (50, 70))[0], **UTM))
        roles = [f"a long name {day} {index}" for index in range(len(found))]
        results.append(found.with_columns({"role": roles, "type": ["A321", "737-800"] * day}))
    page = open_page(planform.report(results, "report.html"))
    assert page.evaluate("counts.scrollHeight <= counts.clientHeight && counts.children.length > 35")
    assert [text.split()[0] for text in page.locator("#scene option").all_inner_texts()] == [
        "day1/a.tif",
        "day9/a.tif",
        "day10/a.tif",
    ]
    page.click("#next")
    expect(page.locator("#scene")).to_have_value("1")
    page.click("#all-scenes")
    page.click("#scene-table >> text=Counted")
    page.click("#scene-table tbody tr")
    expect(page.locator("#scene")).to_have_value("0")

    page.select_option("#type", "A321")
    expect(page.locator("#shown")).to_have_text("20 shown")


def test_a_photograph_keeps_its_size_and_has_a_width_and_a_height(cli, open_page):
    Image.fromarray(apron()[0]).save("a.png")
    page = open_page(planform.report(detections_of([[320, 240, 200, 500, 0]], knows=Knows.UPRIGHT), "report.html"))
    before = camera(page)
    page.click(".tile")
    assert camera(page)["scale"] >= before["scale"]
    expect(page.get_by_label("Width, px")).to_have_value("500.0")
    expect(page.get_by_label("Height, px")).to_have_value("200.0")
    expect(page.locator("#heading")).to_be_hidden()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
def test_a_printed_page_has_a_true_map_and_every_aircraft_or_change(cli, open_page):
    def printed(page):
        page.pdf(path="printed.pdf")
        return subprocess.run(["pdftotext", "printed.pdf", "-"], capture_output=True, text=True, check=True).stdout

    changes, after = two_dates(apron(1500, 900, 50, size_range=(60, 90))[0])
    page = open_page(planform.report(replace(after, scores=np.ones(50)), "report.html"), color_scheme="dark")
    judge(page, 1, "r")
    text = printed(page)
    assert "49 aircraft in 1 scene" in text
    assert "A point marks the nose" in text
    assert sorted(map(int, re.findall(r"(\d+)\. \w", text))) == list(range(1, 50))
    subprocess.run(["pdftoppm", "-png", "-singlefile", "-r", "30", "printed.pdf", "first"], check=True)
    assert np.asarray(Image.open("first.png"))[:25].mean() > 230
    assert subprocess.run(["pdfimages", "-list", "printed.pdf"], capture_output=True).stdout.count(b" image ") >= 50

    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    across, down = page.evaluate("(({ a, d }) => [a, d])(document.querySelector('.map').getScreenCTM())")
    assert across == pytest.approx(down)
    assert re.findall(r"\d+\. (\w+):", printed(open_page(changes.report("changes.html"), "other"))) == ["arrived"]
