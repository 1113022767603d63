"""One request for one object, the parameter `text`, and a user's segmenter."""

import json
import re
from threading import Event

import numpy as np
import pytest
from diagnostic_msgs.srv import AddDiagnostics
from driver_messages import raw
from raycast import QVGA, Box, Raycaster
from ros_harness import messages
from sensor_msgs.msg import Image

from grasp_perception.words.matching import Matcher

CAMERA = Raycaster(0.6, 35, QVGA)
RED = Box((0.06, 0.045, 0.05), (-0.1, 0), 0.6, (210, 30, 25))
BLUE = Box((0.06, 0.045, 0.05), (0.1, 0), 0.9, (30, 60, 210))
FRAME = CAMERA.frame(RED, BLUE)


@pytest.fixture
def rig(make_rig, start):
    rig = make_rig("named")
    rig.node = start("named")
    rig.connect_camera()
    assert published(rig) == {-1, 1}
    return rig


def published(rig, frame=FRAME):
    return {np.sign(pose.position.x) for pose in rig.ask(messages(frame)).poses}


def call(rig, name, frame=FRAME):
    request = AddDiagnostics.Request(load_namespace=name)
    future = rig.call_async(AddDiagnostics, "detect_object", request)
    response = rig.until(future.result, lambda: rig.send(messages(frame)), 0.1)
    return json.loads(response.message) if response.success else response.message


def plain(rig, frame=FRAME):
    return json.loads(rig.trigger("detect", lambda: rig.send(messages(frame))).message)


def sides(reply):
    return {np.sign(each["position"][0]) for each in reply["grasps"]}


def test_an_id_a_pixel_or_a_point_chooses_for_one_call(rig):
    objects = plain(rig)["objects"]
    blue = max(objects, key=lambda each: each["center"][0])
    assert len(objects) == 2
    assert blue["center"] == pytest.approx(CAMERA.to_camera(BLUE.center), abs=0.015)
    pixel, point = CAMERA.pixel(BLUE.center), blue["center"]
    for name in (
        f"id:{blue['id']}",
        "pixel:{} {}".format(*pixel),
        "point: {}, {}, {} eye".format(*point),
    ):
        reply = call(rig, name)
        assert sides(reply) == {1} and len(reply["objects"]) == 2
        assert published(rig) == {-1, 1}


def test_a_name_that_means_nothing_fails_with_its_cause(rig):
    for name, cause in {
        "pixel:3 4": "no object is at",
        "pixel:900 4": "outside the 320x240 image",
        "pixel:3": "Write pixel:U V",
        "point:0 0 nan": "Write point:X Y Z",
        "point:0 0 5": "no object is at",
        "point:0 0 1 nowhere": "no transform",
        "the mug": "For words, start with text:",
        " ": "the name is empty",
        "text:": "Give words",
    }.items():
        assert cause in call(rig, name)


def test_a_request_beside_a_standing_mask_names_the_mask(rig):
    objects = plain(rig)["objects"]
    blue = max(objects, key=lambda each: each["center"][0])
    mask = raw((CAMERA.trace((RED, BLUE))[3] == 0).astype(np.uint8), "mono8")
    rig.connect_camera(topics={"mask": (Image, "grasp_detector/mask")})
    rig.until(lambda: published(rig) == {-1}, lambda: rig.send({"mask": mask}), 0)
    for name in (f"id:{blue['id']}", "pixel:{} {}".format(*CAMERA.pixel(BLUE.center))):
        assert re.search("~/mask|inside the mask", str(call(rig, name)))


@pytest.mark.usefixtures("text_model")
def test_words_choose_for_one_call(rig):
    assert sides(call(rig, "text:the red box")) == {-1}
    assert "No object fits 'banana'" in call(rig, "text:banana")
    assert published(rig) == {-1, 1}


@pytest.mark.usefixtures("text_model")
def test_frames_are_answered_while_the_parameters_words_are_matched(rig, monkeypatch):
    may_end, find = Event(), Matcher.find
    monkeypatch.setattr(Matcher, "find", lambda *given: may_end.wait(60) and find(*given))
    assert rig.set(text="the blue box").successful
    assert published(rig) == published(rig) == set()
    may_end.set()
    assert rig.until(lambda: published(rig)) == {1}
    assert published(rig, CAMERA.frame(RED)) == set()
    assert not rig.set(text="?").successful
    assert rig.set(text="").successful
    assert published(rig) == {-1, 1}


def test_a_segmenters_masks_are_the_objects_while_they_still_fit(rig, monkeypatch):
    monkeypatch.setattr("grasp_perception.ros.detector.masks.MAX_STREAM_GAP_S", 0)
    owners = CAMERA.trace((RED, BLUE))[3]
    stack = raw(np.dstack([owners == 7, owners == 1]).astype(np.uint8), "8UC2")
    rig.connect_camera(topics={"own": (Image, "grasp_detector/segmentation")})
    rig.until(lambda: published(rig) == {1}, lambda: rig.send({"own": stack}), 0)
    other = CAMERA.frame(RED, Box((0.07, 0.035, 0.08), BLUE.xy))
    reply = plain(rig, other)
    assert "What the segmentation covers has changed" in reply["reason"]
    assert not reply["grasps"] and not any(each["grasps"] for each in reply["objects"])
    rig.until(lambda: published(rig) == {-1, 1}, lambda: rig.send({"own": Image()}), 0)
