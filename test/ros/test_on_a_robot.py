"""Masks, parameters at run time, the services, and two detectors side by side."""

import json
import time

import numpy as np
import pytest
from driver_messages import raw
from raycast import Box
from ros_harness import INPUTS, messages, pose_values
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from grasp_perception import GraspPipeline, read_frames
from grasp_perception.ros.detector import node as detector
from grasp_perception.ros.detector.detection import Timestamp

BOXES = Box((0.08, 0.04, 0.04), (-0.11, 0), 1.5), Box((0.08, 0.04, 0.04), (0.11, 0), 1.7)


@pytest.fixture(scope="module")
def two_boxes(small_raycaster):
    return small_raycaster.frame(*BOXES)


@pytest.fixture
def rig(make_rig):
    rig = make_rig("arm")
    rig.connect_camera()
    return rig


def sides(rig, frame):
    """Return which of the two boxes get grasps: -1 for the left, and 1 for the right."""
    return {np.sign(pose.position.x) for pose in rig.ask(messages(frame)).poses}


def test_a_mask_applies_until_it_is_replaced_or_cleared(rig, start, small_raycaster, two_boxes):
    start("arm")
    rig.connect_camera(topics={"mask": (Image, "grasp_detector/mask")})
    owner = small_raycaster.trace(BOXES)[3]

    def comes_to(expected, mask):
        rig.until(lambda: sides(rig, two_boxes) == expected, lambda: rig.send({"mask": mask}), 0)

    comes_to({-1}, raw((owner == 0).astype(np.uint8), "mono8"))
    comes_to({-1, 1}, Image())
    comes_to(set(), raw(np.zeros((60, 80), np.uint8), "mono8"))
    comes_to({1}, raw((owner == 1).astype(np.float32) * 0.8 + 0.1, "32FC1"))
    assert sides(rig, two_boxes) == {1}
    comes_to({-1, 1}, Image(encoding="mono8"))


def test_a_required_mask_is_waited_for_and_expires(rig, start, two_boxes):
    start("arm", require_mask=True)
    rig.connect_camera(topics={"mask": (Image, "grasp_detector/mask")})
    rig.until(lambda: rig.status("no mask on /arm/"), lambda: rig.send(messages(two_boxes)))
    assert not rig.received["grasps"]
    assert rig.ask(
        messages(two_boxes) | {"mask": raw(np.ones((120, 160), np.uint8), "mono8")}
    ).poses
    rig.until(lambda: rig.status("within the mask"))
    rig.received["diagnostics"].clear()
    assert rig.set(mask_timeout=0.01).successful
    rig.until(lambda: rig.status("no mask on /arm/"))


def test_parameters_change_one_detector_and_not_another(rig, make_rig, start, two_boxes):
    other = make_rig("other")
    other.connect_camera()
    for namespace in ("arm", "other"):
        start(namespace)
    assert sides(rig, two_boxes) == {-1, 1}
    assert rig.set(workspace=[0.0, -1.0, 0.0, 1.0, 1.0, 2.0]).successful
    assert sides(rig, two_boxes) == {1}
    assert not other.received["grasps"]
    assert sides(other, two_boxes) == {-1, 1}
    for change, expected in [
        ({"workspace": "", "max_width": 0.03}, set()),
        ({"max_width": "", "gripper": "robotiq_2f85"}, {-1, 1}),
        ({"min_score": 1}, set()),
    ]:
        assert rig.set(**change).successful
        assert sides(rig, two_boxes) == expected
    names = lambda: {report.status[0].name for report in rig.received["diagnostics"]}  # noqa: E731
    rig.until(lambda: names() >= {"arm/grasp_detector", "other/grasp_detector"})


def test_the_approach_the_obstacles_and_the_model_change_at_run_time(
    rig, start, root, small_raycaster, two_boxes
):
    start("arm")
    down = small_raycaster.rotation.inv().apply([0, 0, -1])
    leaning = small_raycaster.rotation.inv().apply([0, np.sin(0.4), -np.cos(0.4)])

    def degrees_from(direction):
        poses = rig.ask(messages(two_boxes)).poses
        approaches = Rotation.from_quat([pose_values(pose)[1] for pose in poses]).apply([0, 0, 1])
        return np.degrees(np.arccos((approaches @ direction).clip(max=1)))

    assert rig.set(approach_from="above").successful
    assert degrees_from(down).max() < 30.5
    cone = {"approach_direction": leaning.tolist(), "approach_cone": 0.1}
    assert "not both" in rig.set(**cone).reason
    assert rig.set(approach_from="auto", **cone).successful
    assert degrees_from(leaning).max() < 5.8

    x, y, z = small_raycaster.rotation.inv().apply((0.11, 0, 0.1) - small_raycaster.position)
    model = str(root / "grasp_perception/tools/hand/quality.safetensors")
    lid = f"box {x} {y} {z} 0.15 0.15 0.02"
    assert rig.set(approach_direction="", obstacles=[lid], quality=model).successful
    assert sides(rig, two_boxes) == {-1}
    assert rig.set(obstacles="").successful
    assert sides(rig, two_boxes) == {-1, 1}


def test_the_node_runs_with_no_detector(rig, start, two_boxes, monkeypatch, capfd):
    monkeypatch.setattr(detector, "GraspPipeline", GraspPipeline)
    start("arm", detector="none")
    assert sides(rig, two_boxes) == {-1, 1}
    assert "running no detector" in capfd.readouterr().err


def test_a_bad_change_is_refused_whole(rig, start, two_boxes):
    node = start("arm")
    for change, cause in [
        ({"max_grasps": 1, "min_score": 1.5}, "min_score"),
        ({"min_score": float("nan")}, "finite"),
        ({"gripper": "claw"}, "no gripper 'claw'"),
        ({"workspace": [1.0, 0.0, 0.0, 0.0, 1.0, 1.0]}, "is empty"),
        ({"self_mask": "absent.png"}, "absent.png"),
        ({"quality": "absent.safetensors"}, "absent.safetensors"),
        ({"obstacles": ["crate 0 0 0"]}, "box|tote"),
        ({"weights": "other"}, "read-only"),
        ({"min_score": None}, "cannot be deleted"),
    ]:
        result = rig.set(**change)
        assert not result.successful
        assert cause in result.reason
    assert node.get_parameter("max_grasps").value == 20
    assert sides(rig, two_boxes) == {-1, 1}


def test_ids_last_from_frame_to_frame(rig, start, two_boxes):
    start("arm")
    rig.listen("grasp_details")
    clouds = [rig.ask(messages(two_boxes), "grasp_details") for _ in range(2)]
    assert clouds[0].width > 1
    assert clouds[0].data == clouds[1].data


def test_on_demand_answers_only_a_frame_taken_after_the_call(rig, start, small_frame, two_boxes):
    node = start("arm", on_demand=True)

    def now(frame):
        parts, stamp = messages(frame), rig.get_clock().now().to_msg()
        for message in parts.values():
            message.header.stamp = stamp
        return parts

    rig.until(
        lambda: node._inputs.newest() and rig.status("idle"), lambda: rig.send(now(two_boxes))
    )
    delayed = now(two_boxes)
    call = rig.call_async(Trigger, "detect", Trigger.Request())
    rig.until(lambda: node._requests._waiting)
    rig.send(delayed)
    rig.until(lambda: node._inputs.newest().stamp == delayed["depth"].header.stamp)
    fresh = now(small_frame)
    rig.send(fresh)
    reply = rig.until(call.result)
    assert reply.success
    assert abs(json.loads(reply.message)["grasps"][0]["position"][0]) < 0.05

    rig.send(now(two_boxes))
    later = time.monotonic() + 0.3
    rig.until(lambda: rig.received["grasps"] and time.monotonic() > later)
    assert [answer.header.stamp for answer in rig.received["grasps"]] == [
        fresh["depth"].header.stamp
    ]


def test_a_call_does_not_wait_for_a_looped_bag_to_catch_up():
    called = Timestamp(1.0, 40.0)
    assert Timestamp(1.1, 28.0, arrival=28.1).is_after(called)
    assert not Timestamp(1.1, 39.9, arrival=40.1).is_after(called)
    assert not Timestamp(0.9, 39.8, arrival=39.9).is_after(called)


def test_the_services_say_why_they_fail(make_rig, start):
    rig = make_rig("blind")
    start("blind", frame_timeout=0.2, silence_timeout=0.1)
    for service in ("detect", "save_frame"):
        reply = rig.trigger(service)
        assert not reply.success
        assert "no images on /blind/" in reply.message
    assert rig.trigger("detect").message.startswith("no answer in 0.2 s: ")


def test_saved_frames_read_back_and_replace_nothing(rig, start, two_boxes, tmp_path):
    (tmp_path / "frame0000cpos.txt").write_text("labels")
    start("arm", save_folder=str(tmp_path), silence_timeout=60.0)
    rig.ask(messages(two_boxes))
    replies = [rig.trigger("save_frame").message for _ in range(2)]
    assert replies == [str(tmp_path / f"frame000{number}r.png") for number in (1, 2)]
    for frame in read_frames(tmp_path):
        assert (frame.color == two_boxes.color).all()
        assert np.abs(frame.depth - two_boxes.depth).max() < 0.00051
        assert frame.camera == two_boxes.camera


def test_a_restarted_camera_may_have_another_lens(rig, start, small_frame, box_frame):
    start("arm")
    before = rig.ask(messages(small_frame)).poses[0].position.z
    rig.disconnect_camera(*INPUTS)
    rig.connect_camera()
    assert rig.ask(messages(box_frame)).poses[0].position.z == pytest.approx(
        before + 0.1, abs=0.025
    )
