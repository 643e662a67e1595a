import shutil

import pytest

from code4uie import write_viewer
from view.pages import listed

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="package")
def _tab():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page()


@pytest.fixture
def tab(_tab):
    """The test fails if the page logs an error, or asks for anything but a page."""
    heard = []

    def hear(event):
        heard.append(str(getattr(event, "url", event)))

    for name in ("console", "pageerror", "request"):
        _tab.on(name, hear)
    yield _tab
    for name in ("console", "pageerror", "request"):
        _tab.remove_listener(name, hear)
    assert [each for each in heard if not (each.startswith("file:") and each.endswith(".html"))] == []


@pytest.fixture
def view(tab, tmp_path):
    def open_page(results, **options):
        write_viewer(results, tmp_path / "page.html", **options)
        tab.goto((tmp_path / "page.html").as_uri())
        listed(tab)
        return tab

    return open_page
