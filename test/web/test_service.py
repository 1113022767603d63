"""The HTTP service, over a real socket."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from raycast import QVGA, Box, Raycaster
from web_servers import running_server

from grasp_perception.data.folder import depth_to_millimeters
from grasp_perception.data.images import encode_png
from grasp_perception.display.text import format_json

service = pytest.importorskip("grasp_perception.web.service")

CAMERA = Raycaster(0.6, 35, QVGA)
RED = Box((0.06, 0.045, 0.05), (-0.1, 0), 0.6, (210, 30, 25))
BLUE = Box((0.06, 0.045, 0.05), (0.1, 0), 0.9, (30, 60, 210))
FRAME = CAMERA.frame(RED, BLUE)


def encoded(image):
    return base64.encodebytes(encode_png(image)).decode()  # in lines, as `base64` writes it


BODY = {
    "color": encoded(FRAME.color),
    "depth": encoded(depth_to_millimeters(FRAME.depth)),
    "camera": QVGA.matrix.tolist(),
}


@pytest.fixture(scope="module")
def ask():
    def send(body=None, path="/detect", **headers):
        data = json.dumps(BODY | body).encode() if isinstance(body, dict) else body
        try:
            reply = build_opener(ProxyHandler({})).open(Request(url + path, data, headers))
        except HTTPError as error:
            reply = error
        with reply:
            is_json = reply.headers["content-type"] == "application/json"
            return reply.status, json.load(reply) if is_json else reply.read()

    with running_server("serve") as url:
        yield send


def sides(answer):
    return {np.sign(each["position"][0]) for each in answer["grasps"]}


def test_it_answers_as_detect_does_also_to_several_at_once(ask, pipeline):
    frame = replace(FRAME, depth=depth_to_millimeters(FRAME.depth))
    expected = json.loads(format_json("<b>é", pipeline.detect(frame)))
    assert sides(expected) == {-1, 1}
    assert service.Answer.model_validate(expected).model_dump().keys() == expected.keys()
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(ask, [{"name": "<b>é"}] * 4)) == [(200, expected)] * 4


def test_a_choice_holds_for_its_own_request_only(ask):
    blue = CAMERA.trace((RED, BLUE))[3] == 1
    for choice in (
        {"at": CAMERA.pixel(BLUE.center), "pose": CAMERA.pose.tolist()},
        {
            "camera": QVGA.matrix.ravel().tolist(),
            "mask": encoded(blue.astype(np.uint8)),
            "up": CAMERA.pose[2, :3].tolist(),
        },
        {"instances": f"data:image/png;base64,{encoded(blue.astype(np.uint8))}", "color": None},
    ):
        assert sides(ask(choice)[1]) == {1}
    assert sides(ask({})[1]) == {-1, 1}


@pytest.mark.usefixtures("text_model")
def test_words_choose_and_stay_text(ask):
    assert sides(ask({"text": "the red box"})[1]) == {-1}
    status, answer = ask({"text": "<script>{0}%s"})
    assert (status, answer["grasps"]) == (200, []) and "<script>{0}%s" in answer["reason"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "Invalid JSON"),
        (b"\xff{", "Invalid JSON"),
        (b"[" * 10**5, "Invalid JSON"),
        (b"[]", "should be an object"),
        (b"{}", "neither color nor depth"),
        ({"color": "not base64 é"}, "color: this is not base64"),
        ({"depth": BODY["depth"][:308]}, "depth: the image is broken"),
        ({"depth": BODY["color"]}, "16-bit"),
        ({"color": encoded(np.zeros((9000, 9), np.uint8))}, "too large"),
        ({"camera": None}, "no calibration"),
        ({"camera": BODY["color"]}, "camera"),
        ({"camera": QVGA.matrix.T.tolist()}, "transposed"),
        ({"camera": [[0] * 3] * 3}, "no calibration"),
        ({"pose": [[1] * 4] * 4}, "pose"),
        ({"up": [0, 0, float("nan")]}, "finite"),
        ({"at": [9999, 0]}, "outside the 320x240 image"),
        ({"text": " "}, "Give words"),
        ({"text": "\ud800"}, "Invalid JSON"),
        ({"colour": ""}, "colour"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_input_gets_400_and_a_short_cause(ask, body, cause):
    status, answer = ask(body)
    assert status == 400 and cause in answer["detail"] and len(answer["detail"]) < 1000


def test_a_huge_request_gets_413(ask):
    assert ask(b" " * (service.MAX_BODY_BYTES + 1))[0] == 413


def test_other_sites_pages_get_403(ask):
    assert ask(b"{}", Origin="https://shop.example")[0] == 403
    assert ask(path="/docs", Host="shop.example")[0] == 403


def test_the_openapi_page_describes_the_request(ask):
    assert b"/openapi.json" in ask(path="/")[1]
    body = ask(path="/openapi.json")[1]["paths"]["/detect"]["post"]["requestBody"]
    fields = body["content"]["application/json"]["schema"]["properties"]
    assert {"color", "depth", "camera", "pose", "up", "at", "text"} <= fields.keys()
