"""The room that an open hand needs on its whole way in."""

from functools import lru_cache
from itertools import product

import numpy as np

from ...geometry.poses import Poses
from ...gripper import WRIST_SETBACK_M, Gripper
from ...scene.scene import Scene
from ...scene.visibility import image_map, nearest_pixel, project_point
from ...utils.arrays import Array
from ...utils.kernels import as_float32, kernel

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
    hidden, arrays = np.ones((poses.size, 2, 3), bool), poses.for_kernels()
    halves = as_float32((widths + gripper.finger_thickness) / 2)
    sizes = gripper.finger_width / 2, gripper.tip_reach - HIDDEN_DEPTH_M
    for view in (scene.visibility, *scene.others):
        _clear_visible(view.filled, view.to_image, *arrays, halves, *sizes, hidden)
    return np.asarray(hidden.reshape(poses.size, -1) @ np.full(6, 1 / 6))


@kernel
def _clear_visible(
    depth: Array, to_image: Array, positions: Array, rotations: Array, halves: Array, side: float,
    tip: float, hidden: Array,
) -> None:  # fmt: skip
    """Clear `hidden` (N, 2, 3) where one view shows each of three points on each fingertip."""
    (rows, columns), depths = depth.shape, depth.ravel()
    for n in range(len(positions)):
        own = image_map(to_image, positions[n], rotations[n])
        for finger in range(2):
            for k in range(3):
                u, v, z = project_point(own, (k - 1) * side, (2 * finger - 1) * halves[n], tip)
                behind = z - depths[nearest_pixel(u, v, columns, rows)]
                hidden[n, finger, k] &= behind > HIDDEN_DEPTH_M


def above_support(poses: Poses, scene: Scene, gripper: Gripper) -> Poses:
    """Return the poses, raised where any part of a half-open hand would be in the support."""
    advance = gripper.advance(gripper.max_opening / 2)
    lift = support_overlap(poses, scene, gripper, advance) + MIN_TIP_HEIGHT_M
    return Poses(poses.positions + lift.clip(0)[:, None] * scene.up, poses.rotations)


def support_overlap(poses: Poses, scene: Scene, gripper: Gripper, advance: float) -> Array:
    """Return how many meters (N,) each hand reaches into the support. It is negative if clear.

    `advance` is how far the fingertips will move forward as they close, in meters.
    """
    below = _reaches(as_float32(poses.rotations), _corners(gripper, advance), as_float32(-scene.up))
    if scene.unseen_floor is not None:
        return np.asarray(below - poses.positions @ scene.up + scene.unseen_floor)
    return np.asarray(np.fmax(below - scene.height_above_support(poses.positions), -1))


@kernel
def _reaches(rotations: Array, corners: Array, way: Array) -> Array:
    """Return how far (N,) each pose's `corners` (M, 3) reach from its origin in a direction."""
    reaches = np.full(len(rotations), -1.0)
    for n, r in enumerate(rotations):
        x = r[0, 0] * way[0] + r[1, 0] * way[1] + r[2, 0] * way[2]
        y = r[0, 1] * way[0] + r[1, 1] * way[1] + r[2, 1] * way[2]
        z = r[0, 2] * way[0] + r[1, 2] * way[1] + r[2, 2] * way[2]
        for m in range(len(corners)):
            reaches[n] = max(reaches[n], x * corners[m, 0] + y * corners[m, 1] + z * corners[m, 2])
    return reaches


@lru_cache(maxsize=16)
def _corners(gripper: Gripper, advance: float) -> Array:
    """Return points (M, 3) whose convex hull holds the open hand."""
    x, y, z = gripper.finger_width / 2, gripper.max_opening / 2, gripper.tip_reach + advance
    return np.vstack([gripper.body_corners, *product((-x, x), (-y, y), [z])])
