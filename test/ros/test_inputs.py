"""When the detector waits for the camera's next frame, and when it takes the last one."""

import pytest

from grasp_perception.ros.detector.inputs import FramePeriodEstimator


def estimator_after(arrivals):
    estimator = FramePeriodEstimator()
    for arrival in arrivals:
        estimator.add_arrival(arrival)
    return estimator


def steady_arrivals(period):
    """Return arrival times that are `period` seconds apart and end at time zero."""
    return [index * period for index in range(-20, 1)]


def test_a_fresh_frame_is_taken_at_once():
    assert estimator_after(steady_arrivals(1 / 30)).time_to_wait(0.005) == 0


@pytest.mark.parametrize("lost", [[], [15], [12, 18]])
def test_a_stale_frame_waits_until_the_next_is_a_little_overdue(lost):
    arrivals = [at for index, at in enumerate(steady_arrivals(1 / 30)) if index not in lost]
    assert 1 / 30 < 0.025 + estimator_after(arrivals).time_to_wait(0.025) < 1.5 / 30


def test_the_last_frame_of_a_camera_that_stopped_is_still_taken():
    assert estimator_after(steady_arrivals(1 / 30)).time_to_wait(0.05) == 0


@pytest.mark.parametrize("arrivals", [[], [0], [-0.03, 0], steady_arrivals(1)])
@pytest.mark.parametrize("now", [0.02, 0.7])
def test_a_slow_or_new_source_is_not_waited_for(arrivals, now):
    assert estimator_after(arrivals).time_to_wait(now) == 0
