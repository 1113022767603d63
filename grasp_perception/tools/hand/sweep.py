"""The room that an open hand needs on its whole way in."""

from functools import lru_cache

import numpy as np

from ...geometry.poses import Poses
from ...gripper import WRIST_SETBACK_M, Gripper
from ...scene.scene import Scene
from ...scene.visibility import look_up
from ...utils.arrays import Array

SWEEP_M = 0.335  # behind the palm: the palm itself, 12 cm of wrist, and an approach of 15 cm
PALM_MARGIN_M = 0.002
MIN_TIP_HEIGHT_M = 0.003
HIDDEN_DEPTH_M = 0.004  # behind a surface, which noise does not explain


def hand_boxes(widths: Array, gripper: Gripper, noise: float = 0) -> Array:
    """Return boxes that cover the open hand and its way in, in the hand's frame.

    The result is (N, boxes, 2, 3): the least and greatest corner of each, for N opening widths.
    A finger thickens toward the palm in steps. Its tip reaches as far as it will once closed.
    The boxes are smaller by `noise` meters, but for the sides of the palm and the wrist.
    """
    closed, spread, advance = _boxes(gripper, noise)
    widths = widths[:, None, None, None]
    return np.asarray(closed + widths * spread + gripper.advance(widths) * advance)


@lru_cache(maxsize=8)
def _boxes(gripper: Gripper, noise: float) -> tuple[Array, Array, Array]:
    """Return the boxes (boxes, 2, 3) when closed, and what a meter of width or of advance adds."""
    tip, palm, r = gripper.tip_reach, -gripper.palm_distance, gripper.wrist_radius
    left = [(-x / 2, 0, x / 2, y, tip - behind) for behind, x, y in sorted(gripper.finger_steps)]
    right = [(low, -y, high, 0, front) for low, _, high, y, front in left]
    x, y = gripper.palm_width / 2, gripper.palm_length / 2
    body = [(-x, -y, x, y, palm), (-r, -r, r, r, palm - gripper.wrist_setback)]
    body += [(*low[:2], *high) for low, high in gripper.box_bounds]
    # The way in starts behind the rearmost part, which a long hand or a box moves back.
    rear = gripper.box_bounds[:, 0, 2].min(initial=palm - gripper.wrist_setback)
    back = min(palm, rear + WRIST_SETBACK_M) - SWEEP_M
    boxes = np.insert(left + right + body, 2, back, axis=1).reshape(-1, 2, 3)
    spread, advance = np.zeros((2, *boxes.shape))
    spread[..., 1] = np.repeat([0.5, -0.5, 0], [len(left), len(right), len(body)])[:, None]
    advance[[0, len(left)], 1, 2] = 1
    if noise:  # fingers must come close to things, but the rest need not
        boxes += np.array([[noise], [-noise]])
        boxes[2 * len(left) :, :, :2] += np.array([[-1], [1]]) * (noise + PALM_MARGIN_M)
    return boxes, spread, advance


def hidden_fingers(poses: Poses, widths: Array, scene: Scene, gripper: Gripper) -> Array:
    """Return the share (N,) of each hand's open fingers that is hidden in every view."""
    along, outward = np.linspace(-0.5, 0.5, 3) * gripper.finger_width, np.array([-0.5, 0.5])
    tips = poses.positions + poses.approach * (gripper.tip_reach - HIDDEN_DEPTH_M)
    sides = np.outer(widths + gripper.finger_thickness, outward)[..., None] * poses.closing[:, None]
    points = (tips[:, None] + sides)[:, :, None] + along[:, None] * poses.rotations[
        :, None, None, :, 0
    ]
    points, hidden = points.reshape(poses.size, -1, 3), True
    for view in (scene.visibility, *scene.others):
        seen = view.project_points(points)
        hidden &= seen[2] - look_up(view.filled, seen) > HIDDEN_DEPTH_M
    return np.asarray(np.mean(hidden, axis=1))


def above_support(poses: Poses, scene: Scene, gripper: Gripper) -> Poses:
    """Return the poses, raised where any part of a half-open hand would be in the support."""
    advance = gripper.advance(gripper.max_opening / 2)
    lift = support_overlap(poses, scene, gripper, advance) + MIN_TIP_HEIGHT_M
    return Poses(poses.positions + lift.clip(0)[:, None] * scene.up, poses.rotations)


def support_overlap(poses: Poses, scene: Scene, gripper: Gripper, advance: Array | float) -> Array:
    """Return how many meters (N,) each hand reaches into the support. It is negative if clear.

    `advance` is how far the fingertips of each will move forward as they close, in meters.
    """
    up = (scene.up @ poses.rotations).T
    finger = np.array([gripper.finger_width, gripper.max_opening]) / 2
    below = np.maximum(
        finger @ np.abs(up[:2]) - (gripper.tip_reach + advance) * up[2], gripper.body_reach(-up)
    )
    if scene.unseen_floor is not None:
        return np.asarray(below - poses.positions @ scene.up + scene.unseen_floor)
    return np.asarray(np.fmax(below - scene.height_above_support(poses.positions), -1))
