"""`show_surfaces`: its output, and its script in Chromium."""

import base64
import io
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from lotkit import disk_map
from lotkit.datasets import make_beans, make_sphere
from lotkit.notebook import SurfaceView, show_surfaces, viewer

SPHERE = make_sphere(500)
X, Y, Z = SPHERE.vertices.T


@pytest.fixture
def render_html(monkeypatch):
    outputs = []
    monkeypatch.setattr(viewer, "display", lambda data, **options: outputs.append(data))

    def render(*arguments, **options):
        show_surfaces(*arguments, **options)
        return outputs[-1]["text/html"]

    return render


@pytest.fixture(scope="module")
def browser():
    chromium = pytest.importorskip("tools.book.chromium")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with chromium.launch_browser() as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    contexts, errors = [], []

    def open_html(html, **options):
        contexts.append(browser.new_context(viewport={"width": 390, "height": 700}, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.set_content(f'<!doctype html>{html}<div style="height:2000px"></div>')
        return page

    yield open_html
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def sphere_html(render_html):
    """A sphere whose grey level is x, seen along z."""
    view = SurfaceView(SPHERE, X, view=np.eye(3))
    return render_html({"sphere": view}, "A sphere.", label="x", cmap="gray", vmin=-1, vmax=1)


def read_canvas(page, index=0):
    page.evaluate(
        "async () => { for (const _ of [0, 1, 2]) await new Promise(requestAnimationFrame) }"
    )
    url = page.locator("canvas").nth(index).evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))))


def read_central_value(page):
    """Return the x coordinate of the point of `sphere_html` that faces the camera."""
    image = read_canvas(page)
    brightness = 0.45 + 0.55 * 0.8  # of a face whose normal points at the camera
    return image[len(image) // 2, len(image) // 2, 0] / 255 * 2 / brightness - 1


def swipe(page, start, offset):
    session = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
        x, y = np.add(start, np.multiply(offset, step / 5)).tolist()
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_output_is_deterministic_and_stores_a_shared_mesh_once(render_html):
    views = {"front": SurfaceView(SPHERE), "back": SurfaceView(SPHERE, view=np.diag([-1, 1, -1]))}
    html = render_html(views, "A sphere.")
    assert html == render_html(views, "A sphere.")
    assert "http" not in re.sub(r"[\w+/=]{100,}", "", html)
    vertices, faces = json.loads(re.search(r"parentElement, (.*)\);", html)[1])["arrays"]
    codes = np.frombuffer(base64.b64decode(vertices["data"]), "<u2").reshape(-1, 3)
    decoded = np.interp(codes, [0, 2**16 - 2], vertices["range"])
    assert np.ptp(decoded - SPHERE.vertices, axis=0).max() < 1e-4
    assert base64.b64decode(faces["data"]) == SPHERE.faces.astype("<u2").tobytes()


@pytest.mark.parametrize(
    ("views", "options", "message"),
    [
        ({}, {}, "at least one"),
        ({"a": SPHERE.vertices}, {}, "Surface or a DiskMap"),
        ({"a": SurfaceView(SPHERE, X)}, {}, "colour bar"),
        ({"a": SurfaceView(SPHERE, X[1:])}, {"label": "x"}, "500 vertices"),
        ({"a": SurfaceView(SPHERE, pattern="circles")}, {}, "Expected a DiskMap"),
        ({"a": SPHERE}, {"columns": 0}, "columns"),
    ],
)
def test_show_surfaces_rejects_invalid_arguments(views, options, message):
    with pytest.raises(ValueError, match=message):
        show_surfaces(views, "alt", **options)


def test_mouse_and_arrow_keys_rotate_by_the_expected_angle(open_page, sphere_html):
    page = open_page(sphere_html)
    assert read_central_value(page) == pytest.approx(0, abs=0.03)
    box = page.locator("canvas").bounding_box()
    page.mouse.move(100, 150)
    page.mouse.down()
    page.mouse.move(100 + box["width"] / 6, 150, steps=3)  # 30 degrees, so the left side shows
    page.mouse.up()
    page.mouse.move(300, 150)
    assert read_central_value(page) == pytest.approx(-0.5, abs=0.03)
    page.get_by_role("button").click()
    page.locator("canvas").focus()
    for key in ["ArrowLeft"] * 6 + ["ArrowDown"] * 4:
        page.keyboard.press(key)
    assert read_central_value(page) == pytest.approx(np.cos(np.radians(60)), abs=0.03)
    assert page.evaluate("scrollY") == 0


def test_horizontal_swipe_rotates_and_vertical_swipe_scrolls(open_page, sphere_html):
    page = open_page(sphere_html, has_touch=True)
    swipe(page, (100, 150), (page.locator("canvas").bounding_box()["width"] / 2, 0))
    assert read_central_value(page) == pytest.approx(-1, abs=0.03)
    before = read_canvas(page)
    swipe(page, (200, 300), (0, -150))
    page.wait_for_function("scrollY > 50")
    assert np.array_equal(read_canvas(page), before)


def test_face_values_are_drawn_and_nan_is_uncoloured(open_page, render_html):
    values = np.where(Y[SPHERE.faces].mean(axis=1) > 0, 1, np.nan)
    view = SurfaceView(SPHERE, values, view=np.eye(3))
    html = render_html({"a": view}, "alt", label="y", cmap="bwr", vmin=0, vmax=1)
    image = read_canvas(open_page(html))
    top, bottom = image[[len(image) // 4, -len(image) // 4], len(image) // 2]
    assert top[0] > 100 and top[1] == 0 and bottom[1] > 100


def test_labels_stay_text_and_four_views_fit_a_phone(open_page, render_html):
    text = '</script><b id="injected">"$x$" & <!--'
    mapped = disk_map(make_beans(1, 300).surfaces[0])
    views = {
        text: SurfaceView(mapped, mapped.uv[:, 0]),
        "checkerboard": SurfaceView(mapped, pattern="checkerboard"),
        "circles": SurfaceView(mapped, pattern="circles"),
        "edges": SurfaceView(mapped, edges=True),
    }
    page = open_page(render_html(views, text, label=text))
    assert page.locator("#injected").count() == 0 and text in page.inner_text("body")
    assert page.locator("img").get_attribute("alt") == text
    assert all(read_canvas(page, index)[..., 3].mean() > 25 for index in range(4))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_static_image_shows_only_in_print_or_without_scripts(open_page, sphere_html):
    page = open_page(sphere_html)
    assert page.is_visible("canvas") and not page.is_visible("img")
    page.emulate_media(media="print")
    assert page.is_visible("img") and not page.is_visible("canvas")
    page = open_page(sphere_html, java_script_enabled=False)
    assert page.is_visible("img") and page.locator("canvas").count() == 0
