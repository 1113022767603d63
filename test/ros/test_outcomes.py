"""The detector node logs the picks that a robot reports."""

import json

import pytest
from ros_harness import make_transform, messages
from scipy.spatial.transform import Rotation
from std_msgs.msg import String

from grasp_perception.data.pick_log import is_pick_log, read_pick_log
from grasp_perception.geometry.transforms import pose_from_message


def test_an_outcome_is_logged_with_its_own_frame_in_the_optical_frame(
    make_rig, start, small_frame, pipeline, tmp_path, monkeypatch
):
    rig, node = make_rig("logged"), start("logged", pick_log=str(tmp_path), target_frame="base")
    mount = make_transform("base", "eye", (0.3, 0.1, 0.7), Rotation.from_rotvec([2.8, 0, 0.3]))
    monkeypatch.setattr(node.transforms, "lookup", lambda *_: pose_from_message(mount.transform))
    assert rig.set(world_frame="none").successful
    rig.connect_camera()
    reply = json.loads(rig.trigger("detect", lambda: rig.send(messages(small_frame))).message)

    outcomes = rig.create_publisher(String, "grasp_detector/outcome", 10)
    rig.until(outcomes.get_subscription_count)
    outcome = reply["grasps"][0] | {"stamp": reply["stamp"], "success": False}
    x, y, z = outcome["position"]
    for text in (
        "{",
        "[]",
        json.dumps(outcome | {"stamp": 1, "success": True}),
        json.dumps(outcome | {"position": [0, 0, 2], "success": True}),  # behind the camera
        json.dumps(outcome),
        json.dumps(outcome),
        json.dumps(outcome | {"position": [round(each, 3) for each in (x, y, z)], "success": True}),
        json.dumps(outcome | {"position": [x + 0.01, y, z], "width": 0.011}),
    ):
        outcomes.publish(String(data=text))
    rig.until(lambda: is_pick_log(tmp_path) and read_pick_log(tmp_path)[-1][1][0].width == 0.011)
    (files, (pick,)), _ = read_pick_log(tmp_path)
    seen = pipeline.detect(files.read())[0]
    assert not pick.success
    assert pick.position == pytest.approx(seen.position, abs=1e-3)
    assert pick.orientation == pytest.approx(seen.orientation, abs=1e-2)


def test_of_several_tools_an_outcome_must_name_one(make_rig, start, small_frame, tmp_path):
    rig = make_rig("named")
    start("named", pick_log=str(tmp_path), gripper="panda+cup_20")
    rig.connect_camera()
    reply = json.loads(rig.trigger("detect", lambda: rig.send(messages(small_frame))).message)
    outcomes = rig.create_publisher(String, "grasp_detector/outcome", 10)
    rig.until(outcomes.get_subscription_count)
    outcome = reply["grasps"][0] | {"stamp": reply["stamp"], "success": False}
    for tool, width in ((None, 0.01), ("cup_99", 0.02), ("cup_20", 0.03), ("panda", 0.04)):
        outcomes.publish(String(data=json.dumps(outcome | {"tool": tool, "width": width})))
    rig.until(lambda: is_pick_log(tmp_path) and read_pick_log(tmp_path))
    assert [pick.width for _, picks in read_pick_log(tmp_path) for pick in picks] == [0.04]
