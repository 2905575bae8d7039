import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from support import CHROMIUM

from planform import Detector
from planform.cli import main
from planform.machine import silence_telemetry

silence_telemetry()
os.environ["no_proxy"] = "127.0.0.1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=200, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs the command in a scratch folder. Output is taken from the descriptors, so libraries' noise shows."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code, *capfd.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture
def open_page():
    """Any script error, dialog or request for something outside the file fails the test."""
    from playwright.sync_api import sync_playwright

    troubles = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:", "blob:")) or troubles.append(request.url),
        )
        yield lambda path: page.goto(Path(path).resolve().as_uri()) and page
        browser.close()
    assert troubles == []
