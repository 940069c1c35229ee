"""Check the slide decks in headless Chromium."""

from pathlib import Path

from playwright.sync_api import Page

from .chapters import BookError, is_chapter
from .chromium import launch_browser

MIN_FONT_SIZE = 24  # in px on a slide 720 px high, which is 18 pt on a standard 7.5 inch slide
LOAD_TIMEOUT = 180_000  # in ms; a deck typesets all its formulas first, slowly on a busy machine

FIND_SLIDE_ERRORS = r"""minFontSize => {
    document.body.classList.add('measuring');
    const errors = [...document.querySelectorAll('.frame')].flatMap((frame, index) => {
        const all = selector => [...frame.querySelectorAll(selector)];
        const [content] = all('.content');
        const fontSize = parseFloat(getComputedStyle(content).fontSize);
        const prose = frame.cloneNode(true);
        prose.querySelectorAll('code, mjx-container, script, style').forEach(node => node.remove());
        return [
            ...([frame, content, ...all('.media')].some(isOverflowing) ? ['overflow'] : []),
            ...(fontSize < minFontSize ? [`text fits only at ${fontSize} px`] : []),
            ...all('[data-mjx-error], [data-mml-node=mtext][fill=red]')
                .map(node => `bad formula: ${node.closest('mjx-container').textContent}`),
            ...(prose.textContent.match(/.{0,30}(\$|\{\{|\*\*|\\[a-z(\[]).{0,30}/g) ?? [])
                .map(text => `raw markup: ${text}`),
            ...all('img').filter(image => !image.naturalWidth).map(() => 'broken image'),
        ].map(error => `slide ${index + 1} (${all('h2')[0].textContent}): ${error}`);
    });
    document.body.classList.remove('measuring');
    return errors;
}"""


def check_slides(directory: Path) -> list[str]:
    """Return the errors of every deck in ``directory``, opened from the file system."""
    paths = sorted(filter(is_chapter, directory.resolve().glob("*.html")))
    if not paths:
        raise BookError(f"{directory} contains no slide decks")
    with launch_browser() as browser:
        return [
            f"{directory.name}/{path.name}: {error}"
            for path in paths
            for error in _check_file(browser.new_page(offline=True), path)
        ]


def check_deck(page: Page) -> list[str]:
    """Return overflow, small text, untypeset maths and broken images of the deck in ``page``."""
    page.locator(".reveal.ready").wait_for()
    return page.evaluate(FIND_SLIDE_ERRORS, MIN_FONT_SIZE)


def _check_file(page: Page, path: Path) -> list[str]:
    errors: list[str] = []
    page.on("pageerror", lambda error: errors.append(f"script error: {error}"))
    page.on("requestfailed", lambda request: errors.append(f"failed request: {request.url}"))
    page.set_default_timeout(LOAD_TIMEOUT)
    with page:
        page.goto(path.as_uri())
        errors += check_deck(page)
    return errors
