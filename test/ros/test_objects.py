"""The detector's objects: their ids, their topics, and choosing one by a point or by its class."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import Point, PointStamped
from raycast import Box, Raycaster
from ros_harness import messages, pose_values
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from grasp_perception import Camera
from grasp_perception.data.messages.clouds import decode_cloud
from grasp_perception.data.messages.images import decode_color, raw_depth
from grasp_perception.ros.common import runtime
from grasp_perception.ros.common.conversions import decode_grasp_details

RAYCASTER = Raycaster(0.7, 20, Camera(240, 160, 260.0, 260.0, 119.5, 79.5))
RED = Box((0.08, 0.04, 0.04), (-0.11, 0), 1.5)
BLUE = Box((0.08, 0.04, 0.04), (0.11, 0), 1.7, (40, 60, 200))


@pytest.fixture
def rig(make_rig):
    rig = make_rig("things")
    rig.connect_camera()
    rig.listen("grasp_details")
    return rig


def optical(point):
    return RAYCASTER.rotation.inv().apply(np.subtract(point, RAYCASTER.position))


def click(x, y, z):
    x, y, z = optical((x, y, z)).tolist()
    return PointStamped(header=Header(frame_id="eye"), point=Point(x=x, y=y, z=z))


def held(rig, *boxes):
    """Return the object id of the grasps on each box that has any, by the box's color."""
    ids = {}
    for grasp in decode_grasp_details(rig.ask(messages(RAYCASTER.frame(*boxes)), "grasp_details")):
        box = min(boxes, key=lambda b: np.linalg.norm(optical(b.center) - grasp.position))
        assert ids.setdefault(box.color, grasp.object_id) == grasp.object_id
    return ids


def test_the_pictures_and_the_grasps_agree_on_the_objects(rig, start):
    start("things")
    names = "instances", "cloud", "explanation", "object_markers"
    rig.listen(*names)
    frame = RAYCASTER.frame(RED, BLUE)
    parts, ids = messages(frame), held(rig, RED, BLUE)
    instances, cloud, explanation, markers = (rig.ask(parts, name) for name in names)
    assert len(set(ids.values()) - {0, None}) == 2

    owner, image = RAYCASTER.trace((RED, BLUE))[3], raw_depth(instances)
    for index, box in enumerate((RED, BLUE)):
        true, found = owner == index, image == ids[box.color]
        assert (true & found).sum() > 0.7 * (true | found).sum()
        (outline,) = (m for m in markers.markers if (m.ns, m.id) == ("boxes", ids[box.color]))
        assert pose_values(outline.pose)[0] == pytest.approx(optical(box.center), abs=0.008)
    assert {m.text for m in markers.markers if m.ns == "labels"} == set(map(str, ids.values()))

    seen = decode_cloud(cloud).to_frame()
    assert seen.depth == pytest.approx(frame.depth, abs=0.001)
    assert (seen.color == frame.color).all()
    assert decode_color(explanation).shape[1] > 640


def test_a_click_chooses_an_object_and_follows_it_until_it_is_cleared(rig, start):
    start("things")
    rig.connect_camera(topics={"target": (PointStamped, "grasp_detector/target")})
    ids = held(rig, RED, BLUE)

    def comes_to(expected, target):
        rig.until(lambda: held(rig, RED, BLUE) == expected, lambda: rig.send({"target": target}))

    def reason(*boxes):
        reply = rig.trigger("detect", lambda: rig.send(messages(RAYCASTER.frame(*boxes))))
        return json.loads(reply.message)["reason"]

    comes_to({}, click(0, 0.1, 0))
    assert "No object is at the target" in reason(RED, BLUE)
    comes_to({}, PointStamped(point=Point(x=float("inf"))))
    blue = {BLUE.color: ids[BLUE.color]}
    comes_to(blue, click(0.11, 0.02, 0.04))
    assert held(rig, replace(RED, xy=BLUE.xy), replace(BLUE, xy=(-0.15, 0.03))) == blue
    assert f"object {ids[BLUE.color]} is not in view" in reason(RED)
    assert held(rig, RED, BLUE) == blue
    comes_to(ids, PointStamped())


def test_a_click_on_a_drawn_hand_chooses_its_object(rig, start):
    start("things")
    rig.connect_camera(topics={"target": (PointStamped, "grasp_detector/target")})
    ids = held(rig, RED, BLUE)
    best = decode_grasp_details(rig.received["grasp_details"][-1])[0]
    back_of_palm = Rotation.from_quat(best.orientation).apply((0, 0, -0.103)) + best.position
    x, y, z = back_of_palm.tolist()
    target = PointStamped(header=Header(frame_id="eye"), point=Point(x=x, y=y, z=z))
    rig.until(lambda: held(rig, RED, BLUE) != ids, lambda: rig.send({"target": target}))
    grasps = decode_grasp_details(rig.received["grasp_details"][-1])
    assert {grasp.object_id for grasp in grasps} == {best.object_id}


def test_objects_have_boxes_and_take_the_classes_of_a_detector(rig, start):
    vision = pytest.importorskip("vision_msgs.msg", reason="vision_msgs is not installed")
    start("things")
    rig.create_subscription(
        vision.Detection3DArray, "grasp_detector/objects", rig.received["objects"].append, 10
    )
    rig.connect_camera(topics={"classes": (vision.Detection2DArray, "grasp_detector/detections")})
    ids = held(rig, RED, BLUE)

    def classes(*boxes):
        found = rig.ask(messages(RAYCASTER.frame(*boxes)), "objects").detections
        return {int(each.id): each.results[0].hypothesis.class_id for each in found}

    rows, columns = np.nonzero(RAYCASTER.trace((BLUE,))[3] == 0)
    sponge = vision.Detection2D()
    sponge.bbox.center.position = vision.Point2D(x=columns.mean(), y=rows.mean())
    sponge.bbox.size_x, sponge.bbox.size_y = float(np.ptp(columns)), float(np.ptp(rows))
    for name, score in (("soap", 0.2), ("sponge", 0.7)):
        hypothesis = vision.ObjectHypothesis(class_id=name, score=score)
        sponge.results.append(vision.ObjectHypothesisWithPose(hypothesis=hypothesis))
    message = vision.Detection2DArray(detections=[vision.Detection2D(), sponge])
    named = {ids[RED.color]: "", ids[BLUE.color]: "sponge"}
    rig.until(lambda: classes(RED, BLUE) == named, lambda: rig.send({"classes": message}))
    box = next(
        d.bbox for d in rig.received["objects"][-1].detections if d.id == str(ids[RED.color])
    )
    assert pose_values(box.center)[0] == pytest.approx(optical(RED.center), abs=0.008)
    assert (box.size.x, box.size.y, box.size.z) == pytest.approx(RED.size, abs=0.012)
    assert classes(RED, replace(BLUE, xy=(0.03, 0.08))) == named


def test_a_missing_message_package_turns_off_only_its_topics(rig, start, monkeypatch, capfd):
    monkeypatch.setattr(runtime, "find_spec", lambda _: None)
    start("things")
    assert len(held(rig, RED, BLUE)) == 2
    log, distribution = capfd.readouterr().err, os.environ.get("ROS_DISTRO", "jazzy")
    assert f"ros-{distribution}-vision-msgs" in log
    assert f"ros-{distribution}-grasping-msgs" in log


def test_a_click_means_the_object_that_was_there_when_it_came(rig, start, small_raycaster):
    node, red = start("things", on_demand=True), Box((0.08, 0.04, 0.04))
    rig.connect_camera(topics={"target": (PointStamped, "grasp_detector/target")})

    def detect(box):
        parts = messages(small_raycaster.frame(box))
        return json.loads(rig.trigger("detect", lambda: rig.send(parts)).message)

    x, y, z = detect(red)["grasps"][0]["position"]
    rig.send({"target": PointStamped(point=Point(x=x, y=y, z=z))})
    rig.until(lambda: node._choices.target)
    reply = detect(Box((0.11, 0.06, 0.06), color=(40, 60, 200)))
    assert (reply["grasps"], "is not in view" in reply["reason"]) == ([], True)
    assert detect(red)["grasps"]
