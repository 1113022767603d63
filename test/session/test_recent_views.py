"""Which of a moving camera's frames are kept as other views."""

from dataclasses import replace

import numpy as np
from raycast import QVGA, Box, Raycaster

from grasp_perception import GraspSession


def seen(raycaster, *boxes, aside=0.0):
    """Return a posed frame from a camera that has moved `aside` along x."""
    pose = raycaster.pose
    pose[0, 3] += aside
    moved = (replace(box, xy=(box.xy[0] - aside, box.xy[1])) for box in boxes)
    return replace(raycaster.frame(*moved), pose=pose)


def test_a_slow_camera_leaves_views_behind_and_old_ones_expire(pipeline, small_raycaster):
    session = GraspSession(pipeline, max_view_age=100)

    def places(aside, time):
        scene = session.update(seen(small_raycaster, aside=aside), time=time).scene
        return [round(aside - each.pose[0, 3], 3) for each in scene.others]

    for second, aside in enumerate([0.0] * 3 + [0.007 * step for step in range(1, 35)]):
        last = places(aside, second)
    assert last == [0.112, 0.007]
    assert places(aside, 110) == [0.112]


def test_what_a_frame_has_contradicted_stays_void_when_it_is_hidden_again(pipeline):
    front, back, box = Raycaster(0.7, 55, QVGA), Raycaster(0.7, -55, QVGA), Box((0.05,) * 3)
    screen, session = Box((0.2, 0.02, 0.12), (0, -0.2), 0, base=0.1), GraspSession(pipeline)
    session.detect(seen(back))
    session.detect(seen(front, box))
    (view,) = session.detect(seen(front, box, screen)).scene.others
    assert not view.sees_through(front.to_camera(np.array([box.center]))).any()
    assert view.sees_through(front.to_camera(np.array([(0.25, 0, 0.05)]))).all()
