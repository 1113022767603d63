"""When a session repeats its answer, goes on from it, or detects afresh."""

from dataclasses import replace
from unittest.mock import patch

import pytest
from hand_check import assert_sound
from raycast import Box

from grasp_perception import GraspSession

BOX, MOVED = Box(), replace(Box(), xy=(0.015, 0))


@pytest.fixture
def ways(pipeline, small_raycaster):
    """A function that says how a session answers each box, at its time in seconds."""

    def ways(boxes, times, **settings):
        session, found = GraspSession(pipeline, **settings), []
        for box, time in zip(boxes, times, strict=True):
            with patch.object(pipeline, "plan", wraps=pipeline.plan) as plan:
                grasps = session.update(small_raycaster.frame(box), time=time)
            assert_sound(small_raycaster, [box], grasps[0])
            found.append(
                ("went on" if plan.call_args[0][1] else "afresh") if plan.called else "repeated"
            )
        return found

    return ways


def test_a_still_scene_is_repeated_and_a_moving_one_is_followed(ways):
    found = ways((BOX, BOX, MOVED, MOVED), (0, 0.1, 0.2, 0.3))
    assert found == ["afresh", "repeated", "went on", "repeated"]


def test_a_scene_that_has_come_to_rest_is_detected_afresh(ways):
    found = ways((BOX, MOVED, MOVED, MOVED), (0, 0.1, 0.4, 0.7))
    assert found == ["afresh", "went on", "afresh", "repeated"]


def test_only_the_first_of_many_new_scenes_is_searched_in_full(ways):
    blue = Box((0.08, 0.04, 0.03), (0, 0.06), 0, (40, 60, 200))
    green = Box((0.06, 0.03, 0.05), (0.05, -0.05), 2, (40, 180, 60))
    found = ways((BOX, blue, green, green, green), (0, 0.03, 0.06, 0.1, 0.4))
    assert found == ["afresh", "afresh", "went on", "repeated", "afresh"]


def test_an_old_answer_is_not_repeated(ways):
    assert ways([BOX] * 4, (0, 0.4, 0.8, 1.2)) == ["afresh", "repeated", "repeated", "afresh"]


def test_a_frame_after_a_pause_is_detected_afresh(ways):
    assert ways((BOX, MOVED), (0, 0.6)) == ["afresh"] * 2


def test_without_a_warm_start_every_frame_stands_alone(ways):
    assert ways((BOX, BOX, MOVED), (0, 0.1, 0.2), warm_start=False) == ["afresh"] * 3
