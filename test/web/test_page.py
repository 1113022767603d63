"""The 3D page, in a real browser."""

import re
import shutil
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from raycast import Box, Raycaster
from web_servers import running_server

from grasp_perception import Camera
from grasp_perception.data.folder import write_frame

web_page = pytest.importorskip("grasp_perception.web.page")
playwright = pytest.importorskip("playwright.sync_api")
websockets = pytest.importorskip("websockets.sync.client")

CAMERA = Raycaster(0.6, 35, Camera(200, 120, 260.0, 260.0, 99.5, 59.5))  # software draws it slowly
RED = Box((0.06, 0.045, 0.05), (-0.1, 0), 0.6, (210, 30, 25))
BLUE = Box((0.06, 0.045, 0.05), (0.1, 0), 0.9, (30, 60, 210))
WIDE = Box((0.13, 0.13, 0.06))
TRICKY_NAME = "b<img src=x onerror=document.title=1>{1+1}"
TIMEOUT_MS = 20_000  # only a failing test waits this long
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    write_frame(folder, replace(CAMERA.frame(RED, BLUE), name="a"))
    write_frame(folder, replace(CAMERA.frame(WIDE), name=TRICKY_NAME))
    with running_server("view", folder) as address:
        yield address


@pytest.fixture(scope="module")
def page(url):
    if not BROWSER:
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=BROWSER, args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 900, "height": 450})
        page.route(lambda each: not each.startswith(url), lambda route: route.abort())
        page.set_default_timeout(TIMEOUT_MS)
        page.goto(url)
        page.add_style_tag(content="[role=alert] {display: none}")  # of software rendering
        yield page
        browser.close()


def shows(page, pattern):
    playwright.expect(page.locator("#report")).to_contain_text(
        re.compile(pattern), timeout=TIMEOUT_MS
    )


def pixels_of(page, channel):
    """Return the pixels (u, v) of the 3D view that are strongly red, green or blue."""
    for _ in range(60):
        picture = np.array(Image.open(BytesIO(page.screenshot())).convert("RGB"), int)[:, :500]
        found = picture[..., channel] > np.delete(picture, channel, 2).max(axis=2) + 60
        if found.sum() > 100:
            break
        page.wait_for_timeout(500)
    return np.argwhere(found)[:, ::-1]


def test_it_draws_the_cloud_and_solid_hands_and_a_click_chooses(page):
    shows(page, r"Object \d: \d+ grasp.*Object \d: \d+ grasp")
    assert len(pixels_of(page, 1)) > 500  # the hands
    red = pixels_of(page, 0)
    page.mouse.click(*red[np.linalg.norm(red - red.mean(axis=0), axis=1).argmin()].tolist())
    shows(page, r"^a\d+ grasps?, [^O]*Object \d: [^O]*$")
    page.get_by_role("button", name="Show all objects").click()
    shows(page, "Click an object")


@pytest.mark.usefixtures("text_model")
def test_a_typed_name_chooses_or_says_why_not(page):
    name = page.locator("label:text-is('Name')").locator("xpath=following::input[1]")
    name.click()
    page.keyboard.type("<b>banana\n")  # with no pause before the Enter key
    shows(page, "No object fits '<b>banana'")
    name.fill("the blue box")
    shows(page, r"^a\d+ grasps?, [^O]*Object \d: [^O]*$")
    page.get_by_role("button", name="Show all objects").click()
    shows(page, "Click an object")
    playwright.expect(name).to_have_value("")


def test_the_next_frame_says_why_it_has_no_grasp_and_a_cup_has_one(page):
    page.get_by_role("button", name="Next").click()
    shows(page, f"^{re.escape(TRICKY_NAME)}No grasp.*wide")
    assert page.locator("#report img").count() == 0
    page.locator("input[value=panda]:visible").click()
    page.get_by_role("option", name="cup_20", exact=True).click()
    shows(page, "for cup_20")
    page.get_by_role("button", name="Previous").click()
    shows(page, r"^a\d")


def test_another_sites_page_cannot_connect(url):
    with pytest.raises(Exception, match="HTTP 403"):
        websockets.connect(url.replace("http", "ws"), origin="https://shop.example", proxy=None)


def test_a_stream_can_be_stepped_back_through_its_last_frames(monkeypatch):
    monkeypatch.setattr(web_page, "KEPT_FRAMES", 2)
    frames = web_page.FrameCursor(iter("abc"))
    steps = [frames.step(forward) for forward in (1, 1, 1, 1, 0, 0, 1)]
    assert steps == ["a", "b", "c", None, "b", None, "c"]
