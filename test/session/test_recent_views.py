"""Which of a moving camera's frames are kept as other views."""

from dataclasses import replace

import numpy as np

from grasp_perception.session.views import RecentViews


def test_a_slow_camera_leaves_views_behind_and_a_still_one_renews_its_own(small_frame):
    views, pose = RecentViews(), np.eye(4)
    for second, x in enumerate([0.0] * 10 + [0.007 * step for step in range(1, 35)]):
        pose[0, 3] = x
        frame = replace(small_frame, pose=pose, name=str(second))
        views.add(frame, second, 2)

    def names(oldest, count):
        return [other.name for other in views.others(frame, oldest, count)]

    assert names(0, 2) == ["25", "10"]
    assert names(0, 1) == names(11, 2) == ["25"]
