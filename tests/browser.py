"""A page in headless Chromium. Use it with `from browser import page  # noqa: F401`."""

import shutil
from urllib.parse import urlsplit

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture
def page():
    """A Playwright page. The test fails if a script on it throws, or if it asks for anything beyond loopback.

    The browser lives for one test only: Playwright holds the thread's event loop while it runs,
    which would break the tests that start their own.
    """
    executable = next(filter(None, map(shutil.which, NAMES)), None)
    if executable is None:
        pytest.skip(f"no browser on PATH: install one of {', '.join(NAMES)}")
    from playwright.sync_api import sync_playwright

    problems = []

    def refuse(route):
        problems.append(f"requested {route.request.url}")
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)
        tab = browser.new_page(viewport={"width": 1100, "height": 800})
        tab.on("pageerror", lambda error: problems.append(str(error)))
        tab.route(lambda url: url.startswith("http") and urlsplit(url).hostname != "127.0.0.1", refuse)
        yield tab
        browser.close()
    assert problems == []
