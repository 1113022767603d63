"""The room that an open hand needs on its whole way in."""

from functools import lru_cache

import numpy as np

from ...geometry.pinhole import depth_behind, pose_projection
from ...geometry.poses import Pose, Poses, pose_at, shifted, to_axes
from ...geometry.vectors import dot, vector_at
from ...gripper import WRIST_SETBACK_M, Gripper
from ...scene.scene import Scene
from ...scene.space import SceneArrays, clearance
from ...utils.arrays import Array
from ...utils.kernels import inlined, kernel
from .shape import HandShape, hand_shape

SWEEP_M = 0.335  # behind the palm: the palm itself, 12 cm of wrist, and an approach of 15 cm
PALM_MARGIN_M = 0.002, 0.002, 0.004  # along X, Y and Z; a thin rim reads lower than it is
MIN_TIP_HEIGHT_M = 0.003
HIDDEN_DEPTH_M = 0.004  # behind a surface, which noise does not explain


def hand_boxes(widths: Array, gripper: Gripper, noise: float = 0) -> Array:
    """Return boxes that cover the open hand and its way in, in the hand's frame.

    The result is (N, boxes, 2, 3): the least and greatest corner of each, for N opening widths.
    A finger thickens toward the palm in steps. Its tip reaches as far as it will once closed.
    The boxes are smaller by `noise` meters, but those of the palm and the wrist are larger.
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
        boxes[2 * len(left) :] += np.outer((-1, 1), np.add(PALM_MARGIN_M, noise))
    return boxes, spread, advance


def hidden_fingers(poses: Poses, widths: Array, scene: Scene, gripper: Gripper) -> Array:
    """Return the share (N,) of each hand's open fingers that is hidden in every view."""
    hidden, hand = np.ones((poses.size, 6), bool), hand_shape(gripper)
    for view in (*scene.others, scene.visibility):
        shares = _clear_visible(view.filled, view.to_image, hand, poses, widths, hidden)
    return shares


@kernel
def _clear_visible(
    depth: Array, to_image: Array, hand: HandShape, poses: Poses, widths: Array, hidden: Array
) -> Array:
    """Clear `hidden` (N, 6) where a view shows three points on each tip. Return the shares left."""
    shares, tip = np.zeros(len(widths)), hand.tip_reach - HIDDEN_DEPTH_M
    for n in range(len(widths)):
        projection = pose_projection(to_image, pose_at(poses, n))
        x, y = hand.finger_width / 2, (widths[n] + hand.finger_thickness) / 2
        for k in range(6):
            point = (k % 3 - 1) * x, (k // 3 * 2 - 1) * y, tip
            hidden[n, k] &= depth_behind(depth, projection, point) > HIDDEN_DEPTH_M
            shares[n] += hidden[n, k] / 6
    return shares


@inlined
def above_support(scene: SceneArrays, hand: HandShape, pose: Pose) -> Pose:
    """Return the pose, raised if any part of a half-open hand would be in the support."""
    lift = support_overlap(scene, hand, pose, hand.half_open_advance) + MIN_TIP_HEIGHT_M
    return shifted(pose, max(lift, 0.0), scene.up)


@inlined
def support_overlap(scene: SceneArrays, hand: HandShape, pose: Pose, advance: float) -> float:
    """Return how many meters the open hand reaches into the support. It is negative if clear.

    `advance` is how far the fingertips will move forward as they close, in meters.
    """
    up = to_axes(pose, scene.up)
    sides = abs(up[0]) * hand.finger_width + abs(up[1]) * hand.max_opening
    below = sides / 2 - up[2] * (hand.tip_reach + advance)
    for m in range(len(hand.body_corners)):
        below = max(below, -dot(up, vector_at(hand.body_corners, m)))
    overlap = below - clearance(scene, pose.position)
    return overlap if overlap > -1 else -1.0
