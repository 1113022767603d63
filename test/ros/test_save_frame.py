"""`detect` repeats what the node answered on a frame that it saved."""

import json

import numpy as np
import pytest
from driver_messages import raw
from geometry_msgs.msg import Point, PointStamped
from raycast import Box
from ros_harness import make_transform, messages
from sensor_msgs.msg import Image

from grasp_perception.cli.main import main
from grasp_perception.ros.common.conversions import encode_image

BOXES = Box((0.08, 0.04, 0.04), (-0.11, 0), 1.5), Box((0.08, 0.04, 0.04), (0.11, 0), 1.7)
SETTINGS = {"gripper": "robotiq_2f85", "max_grasps": 3, "approach_from": "above"}


@pytest.fixture
def rig(make_rig):
    rig = make_rig("saving")
    topics = {"mask": (Image, "grasp_detector/mask")}
    rig.connect_camera()
    rig.connect_camera(topics=topics | {"target": (PointStamped, "grasp_detector/target")})
    return rig


@pytest.fixture
def begin(start, tmp_path):
    fixed = {"save_folder": str(tmp_path), "silence_timeout": 60.0, "device": "cpu"}
    return lambda **parameters: start("saving", hold_grasps=False, **fixed, **parameters)


@pytest.fixture
def replay(rig, small_raycaster, tmp_path, capsys):
    """A function that saves a frame, checks that it replays the same, and returns the replay."""
    frame = small_raycaster.frame(*BOXES, noise=0.001)
    parts = messages(frame)
    parts["depth"] = encode_image(frame.depth, "32FC1", parts["depth"].header)

    def replay():
        live = json.loads(rig.trigger("detect", lambda: rig.send(parts)).message)
        assert rig.trigger("save_frame").success
        assert main(["detect", str(tmp_path), "--json"]) == 0
        again = json.loads(capsys.readouterr().out.splitlines()[-1])
        assert len(again["grasps"]) == len(live["grasps"])
        for one, other in zip(again["grasps"], live["grasps"], strict=True):
            for key in ("position", "width", "score"):
                assert one[key] == pytest.approx(other[key], abs=1e-4)
            assert abs(np.dot(one["orientation"], other["orientation"])) > 0.9999
        assert (live["reason"] or "") in (again["reason"] or "")
        return again

    return replay


def sides(answer):
    return {np.sign(grasp["position"][0]) for grasp in answer["grasps"]}


def test_the_settings_are_replayed(begin, replay):
    begin(**SETTINGS)
    assert len(replay()["grasps"]) == 3


def test_a_mask_and_its_timeout_are_replayed(rig, begin, replay, small_raycaster):
    node, mask = begin(), raw((small_raycaster.trace(BOXES)[3] == 1).astype(np.uint8), "mono8")
    rig.until(lambda: node._masks.has_mask(None), lambda: rig.send({"mask": mask}))
    assert sides(replay()) == {1}
    assert rig.set(mask_timeout=0.01).successful
    assert "mask_timeout" in replay()["reason"]


@pytest.mark.parametrize(("x", "expected"), [(-0.11, {-1}), (0.11, {1}), (0, set())])
def test_a_click_is_replayed(rig, begin, replay, small_raycaster, x, expected):
    node = begin(**SETTINGS)
    x, y, z = small_raycaster.rotation.inv().apply((x, 0, 0.04) - small_raycaster.position)
    click = PointStamped(point=Point(x=x, y=y, z=z))
    rig.until(lambda: node._choices.target, lambda: rig.send({"target": click}))
    assert sides(replay()) == expected


def test_gravity_and_the_workspace_frame_are_replayed(rig, begin, replay, small_raycaster):
    tf2 = pytest.importorskip("tf2_ros", reason="tf2_ros is not installed")
    begin(workspace_frame="base_link", obstacles=["box 0.11 0 0.1 0.15 0.15 0.02"])
    link = make_transform("base_link", "eye", small_raycaster.position, small_raycaster.rotation)
    broadcaster = tf2.StaticTransformBroadcaster(rig)
    broadcaster.sendTransform(link)
    assert sides(replay()) == {-1}
