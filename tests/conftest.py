import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from support import CHROMIUM, FIREFOX, FIREFOX_DOWNLOADS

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


@pytest.fixture(scope="module")
def browsers():
    """Launches each browser, by its name, when it is first asked for."""
    from playwright.sync_api import sync_playwright

    @cache
    def launched(name):
        if name == "firefox":
            saving = {"browser.download.folderList": 2, "browser.download.dir": FIREFOX_DOWNLOADS.name}
            return playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=FIREFOX,
                downloads_path=FIREFOX_DOWNLOADS.name,
                firefox_user_prefs=saving,
            )
        return playwright.chromium.launch(executable_path=CHROMIUM)

    with sync_playwright() as playwright:
        yield launched


@pytest.fixture
def browser_name():
    return "chromium"


@pytest.fixture
def open_page(browsers, browser_name):
    """Opens a file in a new tab of a profile. Any script error, dialog or outside request fails the test."""
    troubles, profiles = [], {}

    def opened(path, profile="mine", **device):
        if profile not in profiles:
            device = {"viewport": {"width": 1400, "height": 900}} | device
            profiles[profile] = browsers(browser_name).new_context(**device)
        page = profiles[profile].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: troubles.append(dialog))
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:", "blob:")) or troubles.append(sent.url))
        page.goto(Path(path).resolve().as_uri())
        return page

    yield opened
    for profile in profiles.values():
        profile.close()
    assert troubles == []
