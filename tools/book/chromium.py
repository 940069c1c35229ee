"""Open local pages in headless Chromium, with no network."""

import contextlib
import shutil
from collections.abc import Iterator

from playwright.sync_api import Browser, Page, sync_playwright

PAGE_TIMEOUT_MS = 120_000


@contextlib.contextmanager
def launch_browser() -> Iterator[Browser]:
    """Yield a headless Chromium, which is closed afterwards."""
    with sync_playwright() as playwright:
        # Without a Chromium on PATH, Playwright uses its own (playwright install chromium).
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextlib.contextmanager
def open_browser_page() -> Iterator[Page]:
    """Yield a blank page that accepts both mouse and touch input."""
    with launch_browser() as browser:
        page = browser.new_page(offline=True, has_touch=True, reduced_motion="reduce")
        page.set_default_navigation_timeout(PAGE_TIMEOUT_MS)
        yield page


def load_page(page: Page, url: str) -> None:
    """Navigate to ``url``, and wait until its formulas are typeset."""
    page.goto(url)
    page.evaluate("async () => { await window.MathJax?.startup?.promise; }")


def wait_for_repaint(page: Page) -> None:
    """Wait two frames, so that resize observers and animation frame callbacks have run."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
