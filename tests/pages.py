"""Driving the review page."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from support import FIREFOX_DOWNLOADS, UTM, apron, write_raster

import planform

SCORES = [0.99, 0.95, 0.9, 0.8, 0.7, 0.3]
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


def six_of_seven(name="scene.tif"):
    """Results whose last aircraft is doubtful, and the corners of one that they missed."""
    found = planform.detect(write_raster(name, apron(900, 700, 7, size_range=(70, 150))[0], **UTM))
    return replace(found[:6], scores=np.array(SCORES)), found.corners[6]


def on_screen(page, pixel, viewer=0):
    return page.evaluate(
        """([pixel, index]) => {
          const { app } = modules.main, { camera } = app, viewer = app.viewers[index];
          const [x, y] = modules.geometry.mapped(app.store.toWorld[viewer.scenes[0]], pixel);
          const area = viewer.canvas.getBoundingClientRect();
          const across = (x - camera.x) * camera.scale, down = (y - camera.y) * camera.scale;
          return [area.x + area.width / 2 + across, area.y + area.height / 2 + down];
        }""",
        [list(map(float, pixel)), viewer],
    )


def drag(page, start, end):
    start, end = on_screen(page, start), on_screen(page, end)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def add(page, corners):
    page.click("#fit")
    page.click("#add")
    drag(page, corners[2:].mean(0), corners[:2].mean(0))


def judge(page, number, key):
    page.click(f"#aircraft-{number}")
    page.keyboard.press(key)


def saved(page, name="review.json", press=None):
    press = press or (lambda: page.click("#save-page" if name.endswith(".html") else "#save"))
    if page.context.browser.browser_type.name == "chromium":
        with page.expect_download() as download:
            press()
        download.value.save_as(name)
        return Path(name)
    # Firefox does not tell Playwright of a download that a page made.
    press()
    for _ in range(200):
        files = list(Path(FIREFOX_DOWNLOADS.name).iterdir())
        if len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size:
            return Path(shutil.move(files[0], name))
        page.wait_for_timeout(100)
    raise TimeoutError(name)


def camera(page):
    return page.evaluate("modules.main.app.camera")
