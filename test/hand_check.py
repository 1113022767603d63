"""Checks the hand of a grasp against exact geometry. It shares no code with the planner."""

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_perception.gripper import PANDA


def block_points(*spans, count=20):
    """Return a grid of points (N, 3) that fills a block, for its spans along x, y and z."""
    axes = (np.linspace(*span, count) for span in spans)
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)


def palm_points(grasp, gripper=PANDA):
    """Return points (N, 3) in the optical frame that fill the palm and its way in."""
    half = np.array([-0.5, 0.5])
    spans = gripper.palm_width * half, gripper.palm_length * half, (-0.2, -gripper.palm_distance)
    return Rotation.from_quat(grasp.orientation).apply(block_points(*spans)) + grasp.position


def hand_points(grasp, gripper=PANDA):
    """Return the same for the fingers and the palm."""
    g, inner = gripper, grasp.width / 2
    across = -g.finger_width / 2, g.finger_width / 2
    finger = block_points(across, (inner, inner + g.finger_thickness), (-0.15, g.tip_reach))
    fingers = Rotation.from_quat(grasp.orientation).apply(np.vstack([finger, finger * (1, -1, 1)]))
    return np.vstack([fingers + grasp.position, palm_points(grasp, gripper)])


def closing(grasp):
    """Return the unit vector along which the fingers close, in the optical frame."""
    return Rotation.from_quat(grasp.orientation).as_matrix()[:, 1]


def approach(grasp):
    """Return the unit vector along which the hand moves in, in the optical frame."""
    return Rotation.from_quat(grasp.orientation).as_matrix()[:, 2]


def degrees_between(one, other):
    """Return the angle between two vectors, from 0 to 180."""
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(one, other)), np.dot(one, other)))


def closing_error(grasp, axis):
    """Return the angle between the closing axis and another axis, from 0 to 90 degrees."""
    return min(degrees_between(side * closing(grasp), axis) for side in (1, -1))


def tilt_of(raycaster, grasp):
    """Return the degrees between a grasp's approach and straight down."""
    return degrees_between(raycaster.rotation.apply(approach(grasp)), (0, 0, -1))


def place_of(raycaster, box, grasp):
    """Return a grasp's position in the box's axes, from the middle of its footprint."""
    return raycaster.errors(box, grasp.position, grasp.orientation)[0]


def is_on(raycaster, box, grasp):
    """Return whether a grasp's position lies within a centimeter of the box."""
    local = (raycaster.to_world(grasp.position) - box.center) @ box.axes
    return (np.abs(local) < np.array(box.size) / 2 + 0.01).all()


def assert_clear(raycaster, boxes, grasp, gripper=PANDA):
    """Assert that the open hand misses the table and the boxes on its whole way in."""
    points = raycaster.to_world(hand_points(grasp, gripper))
    assert points[:, 2].min() > 0, grasp
    for box in boxes:
        depth = np.array(box.size) / 2 - np.abs((points - box.center) @ box.axes)
        assert depth.min(axis=1).max() < 0.001, (grasp, box)


def assert_sound(raycaster, boxes, grasp):
    """Assert that the hand misses everything, and then closes squarely on the first box."""
    assert_clear(raycaster, boxes, grasp)
    assert is_on(raycaster, boxes[0], grasp), grasp
    sides = raycaster.rotation.inv().apply(boxes[0].axes.T[:2])
    assert min(closing_error(grasp, side) for side in sides) < 20, grasp
