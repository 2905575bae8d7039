"""A review survives other tabs, browsers and reports, and keys do only what was meant. In Chromium and Firefox."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from pages import add, judge, saved, six_of_seven
from playwright.sync_api import expect
from support import ROOT, UTM, apron, needs_chromium, needs_firefox, write_raster

import planform


@pytest.fixture(params=[pytest.param("chromium", marks=needs_chromium), pytest.param("firefox", marks=needs_firefox)])
def browser_name(request):
    return request.param


@pytest.fixture
def results(cli):
    found, missed = six_of_seven()
    planform.report(found, "report.html")
    return found, missed


def states(path):
    return [row["review"] for row in json.loads(path.read_text())["aircraft"]]


def test_a_review_is_handed_on_as_a_file_or_as_the_page(cli, results, open_page):
    page = open_page("report.html")
    judge(page, 0, "r")
    judge(page, 5, "a")
    add(page, results[1])
    wanted = ["rejected", *["unreviewed"] * 4, "accepted", "added"]
    assert states(saved(page)) == wanted

    colleague = open_page("report.html", "colleague")
    expect(colleague.locator("#subtitle")).to_contain_text("0 reviewed")
    judge(colleague, 1, "r")
    colleague.set_input_files("#file", Path("review.json").resolve())
    expect(colleague.locator("#subtitle")).to_contain_text("4 reviewed")

    mailed = open_page(saved(colleague, "mailed.html"), "third")
    assert states(saved(mailed, "third.json")) == ["rejected", "rejected", *wanted[2:]]
    assert "5 aircraft" in cli("review", "mailed.html", "-o", "corrected.gpkg").err
    page.set_input_files("#file", Path("mailed.html").resolve())
    expect(page.locator("#total")).to_have_text("5")
    assert "holds no review" in cli("review", "report.html", "-o", "none.gpkg", status=1).err


def test_two_tabs_add_to_each_others_work(results, open_page):
    first, second = open_page("report.html"), open_page("report.html")
    judge(first, 0, "r")
    judge(second, 1, "r")
    judge(first, 2, "r")
    expect(second.locator("#total")).to_have_text("2")
    first.keyboard.press("u")
    expect(second.locator("#total")).to_have_text("3")
    assert states(saved(open_page("report.html")))[:3] == ["rejected", "rejected", "unreviewed"]


def test_edits_follow_the_imagery_into_another_report_and_no_further(cli, results, open_page):
    page = open_page("report.html")
    judge(page, 0, "r")
    judge(page, 5, "a")
    saved(page)

    Path("elsewhere").mkdir()
    moved = planform.detect(shutil.copy("scene.tif", "elsewhere/renamed.tif"))[4::-1]
    planform.report(replace(moved, corners=moved.corners + 1.5), "report.html", min_score=0.7)
    page.reload()
    expect(page.locator("#notice")).to_contain_text("2 earlier edits")
    assert states(saved(page, "again.json")) == [*["unreviewed"] * 4, "rejected", "accepted"]

    planform.report(planform.detect(write_raster("scene.tif", apron(900, 700, 7, seed=2)[0], **UTM)), "report.html")
    page.reload()
    page.set_input_files("#file", Path("review.json").resolve())
    expect(page.locator("#notice")).to_contain_text("other imagery")
    expect(page.locator("#subtitle")).to_contain_text("0 reviewed")


def test_corrected_results_keep_their_verdicts(cli, results, open_page):
    page = open_page("report.html")
    judge(page, 5, "a")
    add(page, results[1])
    cli("review", saved(page), "-o", "corrected.gpkg")
    cli("report", "corrected.gpkg", "-o", "report.html")
    for profile in ("mine", "fresh"):
        again = open_page("report.html", profile)
        expect(again.locator("#total")).to_have_text("7")
        expect(again.locator("#subtitle")).to_contain_text("2 reviewed")
    assert planform.compare("corrected.gpkg", "corrected.gpkg").summary["stayed"] == 7


def test_a_review_of_format_1_opens_and_a_wrong_file_is_named(cli, open_page):
    old = ROOT / "tests" / "outputs" / "format1" / "review.json"
    cli("detect", ROOT / "examples" / "apron.tif", "--report", "report.html")
    page = open_page("report.html")
    page.set_input_files("#file", ROOT / "README.md")
    expect(page.locator("#notice")).to_contain_text("README.md is not a review")
    page.set_input_files("#file", old)
    expect(page.locator(".tile.rejected")).to_have_count(states(old).count("rejected"))


def test_keys_do_only_what_was_meant(results, open_page):
    page = open_page("report.html")
    page.click("#aircraft-0")
    page.focus("#show")
    page.keyboard.type("rl")
    page.select_option("#show", "all")
    page.fill("#label", "wrong")
    page.keyboard.press("Escape")
    expect(page.locator("#label")).to_have_value("plane")
    expect(page.locator("#subtitle")).to_contain_text("0 reviewed")

    page.focus("#label")
    page.keyboard.press("Control+a")
    page.keyboard.type("737 MAX")
    review = saved(page, press=lambda: page.keyboard.press("Control+s"))
    assert json.loads(review.read_text())["aircraft"][0]["label"] == "737 MAX"

    page.click("#aircraft-1")
    for held_down in (False, True):
        page.dispatch_event("#gallery", "keydown", {"key": "к", "code": "KeyR", "repeat": held_down})
    expect(page.locator(".tile.rejected")).to_have_count(1)
    page.dblclick("#reject")
    expect(page.locator(".tile.rejected")).to_have_count(2)
