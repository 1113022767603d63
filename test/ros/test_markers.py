"""The hands that RViz draws, against the grippers' dimensions."""

import numpy as np
import pytest
from std_msgs.msg import Header
from visualization_msgs.msg import Marker

from grasp_perception import Grasp, Rectangle
from grasp_perception.gripper import PANDA, ROBOTIQ_2F85, ROBOTIQ_2F140
from grasp_perception.ros.detector.markers import encode_markers, object_of_hand_at

# Each approaches along -z and closes along y.
GRASPS = [
    Grasp(score, Rectangle(0, 0, 0, 1, 1), (x, 0.0, 0.0), (0.0, 1.0, 0.0, 0.0), 0.06, number)
    for score, x, number in [(0.9, 0.0, 7), (0.5, 0.3, 8)]
]


def corners(marker):
    return np.array([(point.x, point.y, point.z) for point in marker.points])


@pytest.mark.parametrize("gripper", [PANDA, ROBOTIQ_2F85, ROBOTIQ_2F140])
def test_the_best_hand_is_whole_and_solid_and_the_others_are_faint(gripper):
    _, best, other = encode_markers(GRASPS, {"None": gripper}, Header()).markers
    assert best.type == other.type == Marker.TRIANGLE_LIST
    assert 0 < other.color.a < 0.5 < best.color.a == 1
    length = gripper.finger_length + gripper.wrist_setback
    whole = gripper.palm_width, gripper.palm_length, length
    assert np.ptp(corners(best), axis=0) == pytest.approx(whole)
    assert (np.ptp(corners(other), axis=0) < whole).all()
    for points in corners(best), corners(other):
        tips = points[points[:, 2] == gripper.tip_reach]
        assert (tips[tips[:, 1] > 0, 1].min(), tips[tips[:, 1] < 0, 1].max()) == (0.03, -0.03)


def test_the_triangles_face_outward_and_enclose_the_hand():
    triangles = corners(encode_markers(GRASPS, {}, Header()).markers[1]).reshape(-1, 3, 3)
    finger = 20 * 15 * 18 + 20 * 21 * 9 + 22 * 26 * 20
    volume = np.linalg.det(1000 * triangles).sum() / 6
    assert volume == pytest.approx(2 * finger + 208 * 64 * 65)


@pytest.mark.parametrize(
    ("point", "number"),
    [
        ((0, 0.1, 0.103), 7),  # the back of the best hand's palm
        ((0.3, 0, 0.046), 8),  # the other's bar
        ((0.3, 0.1, 0.103), None),  # where its palm is not drawn
        ((0, 0, 0), None),  # between the fingers
        ((np.nan, 0, 0.1), None),
    ],
)
def test_a_point_on_a_hand_gives_its_object(point, number):
    assert object_of_hand_at(np.array(point), GRASPS, {}) == number
