"""Headless Chromium, for the tests of the report page."""

import itertools
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from sample_matrix import SCRIPTS, sample

from oracle.report import html

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the page's tests need chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        tab = browser.new_page(offline=True, permissions=["clipboard-read", "clipboard-write"])
        tab.set_default_timeout(10_000)
        yield tab
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Open a page. Whatever the test then does must raise no error and request nothing."""
    path, problems = tmp_path / "index.html", []
    visits = itertools.count()
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: problems.append(message.text),
        "request": lambda sent: sent.is_navigation_request() or problems.append(sent.url),
    }

    def show(matrix=None, scripts=SCRIPTS, link="", width=1200, height=700, scheme="light"):
        path.write_text(html.page(matrix or sample(), scripts), "utf-8")
        tab.set_viewport_size({"width": width, "height": height})
        tab.emulate_media(color_scheme=scheme)
        # A new query makes it a new page, even where only the fragment differs.
        tab.goto(f"{path.as_uri()}?{next(visits)}{link}")
        tab.wait_for_selector("body.ready", state="attached")
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert problems == []
