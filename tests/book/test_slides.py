import io
import shutil

import pytest
from nbformat.v4 import new_output

from tools.book import refresh
from tools.book.chapters import read_notebook

pypdf = pytest.importorskip("pypdf")
sync_api = pytest.importorskip("playwright.sync_api")
chromium = pytest.importorskip("tools.book.chromium")
slides_module = pytest.importorskip("tools.book.slides")
slides_check = pytest.importorskip("tools.book.slides_check")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

SETUP_CODE = """\
import matplotlib.pyplot as plt
import numpy as np
from lotkit import Surface
from lotkit.notebook import quote, show, show_surfaces, slider, table
quote(count=7)
surface = Surface(np.eye(3), [[0, 1, 2]])"""
CELLS = [
    ("md", "# 1. Title\n\n> **You will learn** to add; and to $a\\; b$.\n>\n> **Time:** 1 hour"),
    ("code", SETUP_CODE),
    ("md", "## Sums\n\nA **sum** has {{count}} terms.\n\n> {{theorem sum}} If $a<b$, it holds."),
    ("md", "Filler. " * 60 + "Hence\n\n$$\na + b \\tag{1.1}\n$$\n\nwhere $b$ is small. Aside."),
    ("code", "plt.plot([0, 1]); show('A line.')"),
    ("md", "{{figure line}} See {{ref sum}}.", "caption"),
    ("code", "slider(lambda t: plt.plot([0, t]), [1, 2], 't = {}', 'Lines.')"),
    ("code", "show_surfaces({'Triangle': surface}, 'A triangle.')"),
    ("code", "plt.plot([0, 1]); show('As from load_faces.')", "dataset-pictures"),
    ("md", "{{figure data}} Data set images.", "caption"),
    ("code", "table(['n'], [[n] for n in range(12)])"),
    ("md", "## Take-aways\n\n- Sums commute.\n\n## Notes on the literature\n\nHistory.\n\n## Quiz"),
    ("md", "**Question 1.1.** What is $1 + 1$?\n\n- (a) One\n- (b) Two", "quiz"),
    ("md", "**(b)** Count them.", "solution"),
    ("md", "## Exercises\n\n### Exercise 1.1 (code): add"),
    ("md", "SECRET", "solution"),
]


@pytest.fixture
def page():
    with chromium.launch_browser() as browser:
        yield browser.new_page(viewport={"width": 1280, "height": 720}, has_touch=True)


def test_deck_has_a_slide_per_item_and_its_controls_work(book, request, monkeypatch):
    monkeypatch.delenv("LOTKIT_DATA", raising=False)
    path = book.write_chapter(*CELLS)
    refresh.refresh_chapter(path)
    slides = slides_module.create_slides(read_notebook(path))
    assert [slide.kind for slide in slides] == [
        *("title", "aims", "section", "statement", "equation"),
        *("figure", "figure", "figure", "table", "table", "summary"),
    ]
    _, aims, section, _, equation, figure, *_ = slides
    assert aims.body.count("<li>") == 2
    assert section.key_terms == ["sum"] and "has 7 terms" in section.notes[0]
    assert "Hence" in equation.body and "is small." in equation.body
    assert "Aside" not in equation.body and equation.body.count("Filler") < 60
    assert "Figure 1.1." in figure.body and "See Theorem 1.1." in figure.body

    book.run_command("slides")
    deck_path = book.root / "_build/slides/01-test.html"
    assert "SECRET" not in deck_path.read_text(encoding="utf-8")
    page = request.getfixturevalue("page")  # only now: its event loop would block the kernel's
    page.goto(deck_path.as_uri() + "#/6")
    assert slides_check.check_deck(page) == []

    page.locator(".present input").click(position={"x": 300, "y": 5})
    sync_api.expect(page.locator(".present output")).to_have_text("t = 2")
    page.keyboard.press("ArrowRight")
    canvas = page.locator(".present canvas")
    initial_image = canvas.screenshot()
    canvas.press("ArrowRight")
    assert canvas.screenshot() != initial_image

    for _ in range(4):
        page.keyboard.press("PageDown")
    explanation = page.locator(".present .explanation")
    sync_api.expect(explanation).to_be_hidden()
    page.keyboard.press("Space")
    sync_api.expect(explanation).to_be_visible()
    sync_api.expect(page.locator(".present .correct.visible")).to_have_text("Two")

    page_count = len(pypdf.PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages)
    assert page_count == len(slides) + 2  # the question and the list of exercises


def test_caption_follows_an_html_output_that_has_its_own_caption(book):
    path = book.write_chapter(("md", "# 1. Title"), ("code", ""), ("md", "Outer.", "caption"))
    notebook = read_notebook(path)
    html = "<figure><figcaption>Inner.</figcaption></figure>"
    notebook.cells[1].outputs = [new_output("display_data", {"text/html": html})]
    body = slides_module.create_slides(notebook)[-1].body
    assert body.endswith(f"{html}</div><figcaption><p>Outer.</p></figcaption></figure>")


def test_check_reports_overflow_and_untypeset_maths(book):
    path = book.write_chapter(
        ("md", "# 1. Title\n\n## Long\n\n> " + "word " * 3000),
        ("md", "## Invalid\n\n> $\\nosuchcommand$ and $x"),
    )
    slides_module.write_slides([path], book.root / "slides")
    errors = "\n".join(slides_check.check_slides(book.root / "slides"))
    assert "slide 3 (Long): overflow" in errors
    assert "slide 3 (Long): text fits only at" in errors
    assert "slide 5 (Invalid): bad formula" in errors
    assert "slide 5 (Invalid): raw markup" in errors
