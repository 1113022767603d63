"""Tools as solids, for RViz."""

from itertools import product

import numpy as np

from ..cup import LIP_HEIGHT_M, Cup
from ..gripper import Gripper
from ..utils.arrays import Array

BAR_THICKNESS_M, STUB_LENGTH_M = 0.008, 0.04
SIDES = 16  # of a cylinder

# The corners of a unit cube's twelve triangles, counterclockwise from outside.
_SQUARE = (0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)
_CUBE = np.array(
    [
        np.roll((side, *corner), axis)
        for axis, side in product(range(3), (0, 1))
        for corner in (_SQUARE if side else _SQUARE[::-1])
    ]
)


def tool_parts(tool: Gripper | Cup, width: float, whole: bool) -> Array:
    """Return boxes around the parts of a tool, as `hand_parts` does."""
    if isinstance(tool, Gripper):
        return hand_parts(tool, width, whole)
    return np.array([[(-r, -r, back), (r, r, front)] for r, back, front in _cylinders(tool, whole)])


def tool_triangles(tool: Gripper | Cup, width: float, whole: bool) -> Array:
    """Return the corners (3 * T, 3) of a tool's triangles, counterclockwise from outside."""
    if isinstance(tool, Gripper):
        parts = hand_parts(tool, width, whole)
        return np.where(_CUBE, parts[:, 1:], parts[:, :1]).reshape(-1, 3)
    profile = [(0.0, 0.0), *((r, z) for r, *ends in _cylinders(tool, whole) for z in ends[::-1])]
    profile[2] = profile[3]  # the lip is a cone
    radii, heights = np.transpose([*profile, (0, profile[-1][1])])
    angles = np.linspace(0, 2 * np.pi, SIDES + 1)[:, None]
    grid = np.dstack([radii * np.cos(angles), radii * np.sin(angles), heights + 0 * angles])
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3)


def _cylinders(cup: Cup, whole: bool) -> list[tuple[float, float, float]]:
    """Return the lip and the body. A cup that is not `whole` has only a stub of it."""
    radius, back, front = cup.cylinders[0]
    body = cup.cylinders[:-1] if whole else [(radius, max(back, -STUB_LENGTH_M), front)]
    return [(cup.diameter / 2, -LIP_HEIGHT_M, 0), *body]


def hand_parts(gripper: Gripper, width: float, whole: bool) -> Array:
    """Return the fingers, palm and boxes of a hand that is opened to `width`, in the grasp's frame.

    The result is (parts, 2, 3): the least and the greatest corner of each, in meters. A hand that
    is not `whole` has only a bar between its fingers, because twenty palms would hide the scene.
    """
    palm, steps = -gripper.palm_distance, sorted(gripper.finger_steps)
    fronts = [max(gripper.tip_reach - behind, palm) for behind, _, _ in steps]
    finger = np.array(
        [
            [(-x / 2, width / 2, back), (x / 2, width / 2 + y, front)]
            for (_, x, y), front, back in zip(steps, fronts, [*fronts[1:], palm], strict=True)
        ]
    )
    if whole:
        x, y = gripper.palm_width / 2, gripper.palm_length / 2
        body = [[(-x, -y, palm - gripper.wrist_setback), (x, y, palm)], *gripper.box_bounds]
    else:
        x, y, _ = finger[-1, 1]
        body = [[(-x, -y, palm - BAR_THICKNESS_M), (x, y, palm)]]
    return np.concatenate([finger, np.sort(finger * (1, -1, 1), axis=1), body])
