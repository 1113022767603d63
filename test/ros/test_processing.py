"""When the node repeats its answer, goes on from it, or detects afresh."""

from dataclasses import replace

import pytest
from raycast import Box
from ros_harness import assert_grasps_box, messages_at

from grasp_perception import GraspPipeline
from grasp_perception.ros.detector import processing


@pytest.fixture
def ask(make_rig, start, small_raycaster, monkeypatch):
    """A function that starts a node. It returns one that says how the node answers for a box."""
    ways, detect, seconds = [], GraspPipeline.detect_with_scene, iter(range(1, 100))

    def recording(*arguments, warm_start, **options):
        result = detect(*arguments, warm_start=warm_start, **options)
        ways.append("went on" if warm_start.used else "afresh")
        return result

    monkeypatch.setattr(GraspPipeline, "detect_with_scene", recording)
    for name in ("MAX_FRAME_GAP_S", "MAX_ANSWER_AGE_S", "SETTLING_TIME_S"):
        monkeypatch.setattr(processing, name, 600)

    def started(**parameters):
        rig = make_rig("stream")
        start("stream", **parameters)
        rig.connect_camera()

        def way(box):
            ways.clear()
            answer = rig.ask(messages_at(next(seconds), small_raycaster.frame(box)))
            assert_grasps_box(small_raycaster, box, answer.poses[0])
            return ways[0] if ways else "repeated"

        return way

    return started


BOX, MOVED = Box(), replace(Box(), xy=(0.015, 0))


def test_a_still_scene_is_repeated_and_a_moving_one_is_followed(ask):
    ways = map(ask(), (BOX, BOX, MOVED, MOVED))
    assert list(ways) == ["afresh", "repeated", "went on", "repeated"]


def test_a_scene_that_has_come_to_rest_is_detected_afresh(ask, monkeypatch):
    monkeypatch.setattr(processing, "SETTLING_TIME_S", 0)
    way = ask()
    assert [way(BOX), way(MOVED)] == ["afresh", "went on"]
    assert way(MOVED) in ("afresh", "repeated")  # the harness may have sent the last frame twice
    assert way(MOVED) == "repeated"


def test_an_old_answer_is_not_repeated(ask, monkeypatch):
    monkeypatch.setattr(processing, "MAX_ANSWER_AGE_S", 0)
    assert list(map(ask(), (BOX, BOX))) == ["afresh"] * 2


def test_without_a_warm_start_every_frame_stands_alone(ask):
    assert list(map(ask(warm_start=False), (BOX, BOX, MOVED))) == ["afresh"] * 3
