"""The quality model's input: points that are fixed to the hand, looked up in the depth image.

A look-up says how far a point lies before or behind the surface on its line of sight, and why that
surface may be unknown. It costs the same from every direction and needs no support plane. The
points are laid out from the gripper's dimensions, so one model serves every two-finger hand.
"""

from functools import lru_cache, reduce

import numpy as np

from ...detectors.proposals import detector_scores
from ...geometry.poses import Poses, unit
from ...gripper import PANDA, Gripper
from ...scene.choice import Choice
from ...scene.scene import Scene
from ...scene.visibility import (
    MEASURED,
    OUT_OF_VIEW,
    Visibility,
    look_up,
    nearest_pixel,
    project_point,
)
from ...utils.arrays import Array
from ...utils.kernels import as_float32, kernel
from ..query import Query
from .closing_region import held_pixels

SCALE_M = 0.015  # distances are resolved finely up to about this, and coarsely beyond
CONTRAST_SCALE = 25  # of 255: the same for differences in color
FEATURES = 2010
COLUMNS = 33  # of points along the closing axis
POSE_FEATURES = 33  # the last features, which describe the pose and not the space around it


def facing_camera(poses: Poses) -> Poses:
    """Return the same poses, with the X and Y axes flipped to point toward the camera's side.

    The hand is symmetric, so the model need learn only one of four mirror images. The result may
    be left-handed.
    """
    signs = np.where(np.einsum("nij,ni->nj", poses.rotations, poses.positions) > 0, -1, 1)
    signs[:, 2] = 1
    return Poses(poses.positions, poses.rotations * signs[:, None])


def grasp_features(query: Query, poses: Poses, gripper: Gripper) -> Array:
    """Return features (F, N) from -1 to 1, as float32, for poses from `facing_camera`."""
    scene = query.scene
    fine, coarse, lines = hand_grids(gripper)
    held = scene.instances.labels.take(held_pixels(scene, poses, gripper))
    rows = [
        *_space_features(scene, poses, fine, False),
        *_space_features(scene, poses, coarse, True),
        *_image_features(query.choice, poses, lines, held),
        _pose_features(query, poses, gripper, held),
    ]
    return np.concatenate(rows)


def _space_features(scene: Scene, poses: Poses, grid: Array, coarse: bool) -> tuple[Array, Array]:
    """Return how far each point (M, N) is before the surface, and `unseen` for the first half.

    Of several views, the one that measured the most free space counts.
    """

    def look(view: Visibility, count: int) -> tuple[Array, Array]:
        depth, unseen = view.coarse if coarse else (view.filled, view.unseen)
        gaps, why = (np.empty((rows, poses.size), np.float32) for rows in (len(grid), count))
        projections = view.projections(poses.rotations, poses.positions)
        _look_up(depth, unseen, projections, grid, not coarse, gaps, why)
        return gaps, why

    gaps, unseen = look(scene.visibility, len(grid) if scene.others else len(grid) // 2)
    for view in scene.others:
        other_gaps, other_unseen = look(view, len(grid))
        to_beat = np.where(unseen == MEASURED, gaps, -SCALE_M)
        better = (other_unseen == MEASURED) & (other_gaps > to_beat)
        gaps, unseen = np.where(better, other_gaps, gaps), np.where(better, MEASURED, unseen)
    gaps /= abs(gaps) + SCALE_M
    return gaps, unseen[: len(grid) // 2]


@kernel
def _look_up(
    depth: Array, unseen: Array, projections: Array, grid: Array, smooth: bool, gaps: Array,
    why: Array,
) -> None:  # fmt: skip
    """Fill `gaps` (M, N) with each point's distance to `depth`, and `why` (K, N) from `unseen`."""
    (rows, columns), count, zero = depth.shape, gaps.shape[1], np.float32(0)
    depths, reasons, below = depth.ravel(), unseen.ravel(), np.uint32(columns)
    right, bottom = np.float32(columns - 1.001), np.float32(rows - 1.001)
    seen, parts = np.empty((3, count), np.float32), np.empty((2, count), np.float32)
    pixels, corners = np.empty(count, np.uint32), np.empty(count, np.uint32)
    # Each loop does little, so that the compiler vectorizes it.
    for m in range(len(grid)):
        project_point(projections, grid[m], seen)
        if m < len(why) or not smooth:
            for n in range(count):
                pixels[n] = nearest_pixel(seen[0, n], seen[1, n], columns, rows)
        if m < len(why):
            for n in range(count):
                inside = (seen[0, n] >= -0.5) & (seen[0, n] < columns - 0.5)
                inside &= (seen[1, n] >= -0.5) & (seen[1, n] < rows - 0.5)
                why[m, n] = reasons[pixels[n]] if inside else OUT_OF_VIEW
        if not smooth:
            for n in range(count):
                gaps[m, n] = depths[pixels[n]] - seen[2, n]
            continue
        for n in range(count):
            u, v = min(max(seen[0, n], zero), right), min(max(seen[1, n], zero), bottom)
            corners[n] = np.int32(v) * np.int32(columns) + np.int32(u)
            parts[0, n], parts[1, n] = u - np.floor(u), v - np.floor(v)
        for n in range(count):
            i, j, one = corners[n], np.uint32(corners[n] + below), np.uint32(1)
            upper = depths[i] + (depths[i + one] - depths[i]) * parts[0, n]
            lower = depths[j] + (depths[j + one] - depths[j]) * parts[0, n]
            gaps[m, n] = upper + (lower - upper) * parts[1, n] - seen[2, n]


def _image_features(choice: Choice, poses: Poses, lines: Array, held: Array) -> list[Array]:
    """Return four values (M, N) for each point, which show what depth misses.

    They are its contrast to the color between the fingers, its color edge, whether it is on the
    `held` object (N,) or on another, and whether it is chosen.
    """
    scene, view = choice.scene, choice.scene.visibility
    seen = view.project(poses.rotations, poses.positions, lines)
    appearance = look_up(view.appearance, seen, smooth=True)
    *color, edges = (appearance[..., channel].astype("f4") for channel in range(4))
    contrast = reduce(np.maximum, (abs(channel - channel[COLUMNS // 2]) for channel in color))
    labels, masked = look_up(scene.instances.labels, seen), 0 * edges
    if choice.explicit:
        masked = look_up(choice.region.view(np.uint8), seen) - np.float32(0.5)
    return [
        contrast / (contrast + CONTRAST_SCALE),
        edges / (edges + CONTRAST_SCALE),
        (np.float32(1.4) * (labels == held) - 0.7) * (labels > 0),
        masked,
    ]


@lru_cache(maxsize=8)
def hand_grids(gripper: Gripper) -> tuple[Array, Array, Array]:
    """Return three sets of points (M, 3) in the hand's frame.

    They are fine points around the fingers, coarse ones for palm and wrist, and two lines through
    the pads for `_image_features`. The first half of the fine and of the coarse ones is every
    second point, which is enough to tell where the holes are.
    """
    tip, side = gripper.tip_reach, gripper.finger_width / 2
    span = gripper.max_opening / 2 + gripper.finger_thickness + 0.01
    behind = tip - gripper.finger_length * np.array([0.17, 0.36, 0.6, 0.9])
    along = np.array([0.04, 0.06, 0.085, 0.115, 0.15, 0.2, 0.27])
    columns = np.linspace(-span, span, COLUMNS)
    fine = [
        # Between and around the fingers.
        _grid([-side, 0, side], columns, [tip + 0.016, tip + 0.008, tip, *behind]),
        # Beside them, for the slope of the object's sides.
        _grid([-side - 0.015, side + 0.015], np.linspace(-span, span, 25), [tip, behind[1]]),
        # Along the object and beyond the fingertips, for its size and its centre.
        _grid([*-along, *along], [-0.06, -0.03, -0.012, 0, 0.012, 0.03, 0.06], [tip]),
        _grid([-0.04, 0, 0.04], np.linspace(-0.09, 0.09, 7), [tip + 0.035, tip + 0.07]),
    ]
    coarse = _grid(
        np.linspace(-1, 1, 4) * gripper.palm_width / 2,
        np.linspace(-1, 1, 13) * gripper.palm_length / 2,
        -gripper.palm_distance - np.array([0, 0.025, 0.06, 0.11, 0.18]),
    )
    first, second = (np.vstack([each[::2], each[1::2]]) for each in (np.vstack(fine), coarse))
    lines = _grid([0], columns, behind[:1]), _grid([*-along / 2, *along / 2], [0], behind[:1])
    return as_float32(first), as_float32(second), np.vstack(lines)


def _grid(*axes: Array | list[float]) -> Array:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)


def _pose_features(query: Query, poses: Poses, gripper: Gripper, held: Array) -> Array:
    """Return (POSE_FEATURES, N): gravity, line of sight, support, hand, detector and object."""
    scene, proposals = query.scene, query.proposals
    up = np.einsum("nij,i->jn", poses.rotations, scene.up)
    sight = np.einsum("nij,ni->jn", poses.rotations, unit(-poses.positions))
    height = scene.height_above_support(poses.positions)
    palm_half = np.array([gripper.palm_width, gripper.palm_length]) / 2
    lowest = (
        height,
        height + gripper.tip_reach * up[2],
        height - gripper.palm_distance * up[2] - palm_half @ np.abs(up[:2]),
    )
    sizes = np.divide(list(gripper.dimensions.values()), list(PANDA.dimensions.values()))
    known = [proposals is not None, scene.visibility.has_color, bool(scene.others)]
    known += [scene.instances.given is not None, query.choice.explicit]
    center = np.einsum(
        "nij,ni->jn", poses.rotations, scene.instances.centers[held] - poses.positions
    )
    constants = [*np.divide(scene.visibility.noise, 0.004), *np.log(sizes), *known]
    of_scene = np.repeat(np.array(constants, np.float32)[:, None], poses.size, axis=1)
    heights = np.array(lowest) / (np.abs(lowest) + [[0.06], [SCALE_M], [SCALE_M]])
    heights[:, np.isnan(height)] = 0
    distance = poses.positions[:, 2]
    rows = [
        up,
        sight,
        heights,
        of_scene[:2],
        [np.isnan(height), distance - 0.8, distance / scene.visibility.camera.fx / 0.003 - 1],
        of_scene[2:],
        detector_scores(poses, proposals),
        center / (np.abs(center) + 0.04) * (held > 0),
        [scene.instances.loose[held]],
    ]
    return np.concatenate(rows, dtype=np.float32).clip(-1, 1)
