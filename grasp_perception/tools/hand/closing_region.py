"""What lies between a hand's pads: a grasp must close on its own object, and on no other.

A camera sees only surfaces, so a hidden point belongs to the object whose surface is nearest to it
in 3D. The line of sight would give it to whatever stands in front.
"""

from functools import lru_cache
from itertools import product

import numpy as np

from ...geometry.pinhole import depth_behind, nearest_cell, pose_projection, project_point
from ...geometry.poses import Pose, Poses, pose_at, to_axes, to_tool, unit
from ...gripper import Gripper
from ...scene.choice import Choice
from ...scene.scene import Scene
from ...scene.space import SceneArrays
from ...utils.arrays import Array
from ...utils.kernels import as_float32, inlined, kernel
from .shape import HandShape, hand_shape

SPACING_M = 0.005  # of the points that fill the closing region
HELD_STEP_M = 0.004  # along the closing line, in search of what is held
MIN_FOREIGN_POINTS = 2  # fewer are noise at an outline
TIP_MARGIN_M = 0.001  # an outline is no more exact
MAX_THICKNESS_M = 0.03  # hidden space further than this from all surfaces is no object's
MAX_RISE_M = 0.006  # of hidden space above the nearest surface, whose points lie some way apart

# Pads turn a thing that lies askew, until its narrowest width is between them. For each pair, that
# is sought so many radians from the closing axis, in what is within so many pad widths of it.
_SLABS = (0.6, 0.5), (1.05, 1.5)


def held_pixels(scene: Scene, poses: Poses, gripper: Gripper) -> Array:
    """Return the flat index (N,) of the pixel of `visibility` that shows what each hand holds."""
    return _held_pixels(scene.arrays, hand_shape(gripper), poses)


@inlined
def held_cell(scene: SceneArrays, hand: HandShape, pose: Pose) -> tuple[int, int]:
    """Return the row and the column of the pixel that shows what a hand holds.

    Of some points between the fingers, it takes a central one that lies just behind an object.
    Across a ring, the nearest such point is far from the middle.
    """
    projection, least = pose_projection(scene.to_image, pose), np.float32(np.inf)
    best, limit = (np.uint32(0), np.uint32(0)), np.float32(0.03)
    for k in range(1, 2 * int(hand.max_opening / 2 / HELD_STEP_M)):
        y = HELD_STEP_M * (k // 2) * (k % 2 * 2 - 1)
        if least <= abs(y):
            break
        for back in (0.0, 0.15, 0.4):
            u, v, z = project_point(
                projection, (0.0, y, hand.tip_reach - back * hand.finger_length)
            )
            cell = nearest_cell(u, v, scene.filled.shape)
            gap = scene.filled[cell] - z
            cost = np.float32(abs(y)) + min(max(gap, np.float32(-0.2) * gap), limit)
            cost += limit * (scene.labels[cell] == 0)
            best, least = (cell if cost < least else best), min(cost, least)
    return best  # type: ignore[return-value]


@kernel
def _held_pixels(scene: SceneArrays, hand: HandShape, poses: Poses) -> Array:
    pixels = np.empty(len(poses.positions), np.intp)
    for n in range(len(pixels)):
        row, column = held_cell(scene, hand, pose_at(poses, n))
        pixels[n] = row * scene.labels.shape[1] + column
    return pixels


def closes_on_other(choice: Choice, poses: Poses, gripper: Gripper, variants: Array) -> Array:
    """Return which variants (N, V) close on another object than the one at their `held_pixels`.

    `variants` (V, 3) are rows as in `VARIANTS`.
    """
    scene = choice.scene
    if scene.instances.count < 2 or not poses.size:
        return np.zeros((poses.size, len(variants)), bool)
    grid, bounds, inside = _closing_regions(gripper, variants.tobytes())
    surface = *scene.instances.planar_surface, choice.distinct
    own, foreign = (
        _owners(scene.arrays, hand_shape(gripper), poses, grid, bounds, *surface) @ inside
    )
    return np.asarray((foreign >= MIN_FOREIGN_POINTS) | (foreign > own))


@kernel
def _owners(
    scene: SceneArrays, hand: HandShape, poses: Poses, grid: Array, bounds: Array, points: Array,
    labels: Array, distinct: Array,
) -> Array:  # fmt: skip
    """Return (2, N, M): 1 where a hidden point of `grid` is the held object's, or another's.

    It is nobody's if the nearest surface is far or lower, as a thing ends at the top that is seen.
    A hand that has only the held object near it is skipped.
    """
    owners = np.zeros((2, len(poses.positions), len(grid)), np.float32)
    local, near, some = np.empty_like(points), np.empty(len(labels), np.bool_), labels.copy()
    xs, ys, zs, squares = local[0], local[1], local[2], np.empty(len(labels), np.float32)
    bits = squares.view(np.int32)  # they sort like the squares, and their minimum vectorizes
    for n in range(len(poses.positions)):
        pose = pose_at(poses, n)
        held, count, foreign = scene.labels[held_cell(scene, hand, pose)], 0, 0
        to_tool(points, pose, bounds, local, near)
        for p in range(len(near)):
            foreign += near[p] & (labels[p] != held)
        for p in range(len(near) if foreign else 0):
            if near[p]:
                xs[count], ys[count], zs[count], some[count] = xs[p], ys[p], zs[p], labels[p]
                count += 1
        projection, up = pose_projection(scene.to_image, pose), to_axes(pose, scene.up)
        for m in range(len(grid) if foreign else 0):
            x, y, z = grid[m, 0], grid[m, 1], grid[m, 2]
            if depth_behind(scene.filled, projection, (x, y, z)) <= -SPACING_M / 2:
                continue
            least, p = np.int32(2**31 - 1), count
            for q in range(count):
                squares[q] = (xs[q] - x) ** 2 + (ys[q] - y) ** 2 + (zs[q] - z) ** 2
            for q in range(count):
                least = min(least, bits[q])
            for q in range(count):
                p = min(p, q if bits[q] == least else count)
            rise = (x - xs[p]) * up[0] + (y - ys[p]) * up[1] + (z - zs[p]) * up[2]
            if squares[p] < MAX_THICKNESS_M**2 and rise < MAX_RISE_M:
                owners[0, n, m], owners[1, n, m] = (
                    some[p] == held,
                    some[p] != held and distinct[some[p]],
                )
    return owners


def too_thin(scene: Scene, poses: Poses, widths: Array, gripper: Gripper) -> Array:
    """Return which hands (N,) have less between their pads than they can close down to."""
    if not gripper.min_opening:
        return np.zeros(poses.size, bool)
    local = (scene.instances.surface[0] - poses.positions[:, None]) @ poses.rotations
    x, y, z = local.transpose(2, 0, 1)
    between = (np.abs(y) < widths[:, None] / 2) & (-gripper.palm_distance < z)
    between &= z < gripper.tip_reach + gripper.pad_advance
    spans = np.full(poses.size, np.inf)
    for angle, reach in _SLABS:
        yaws = np.tan(np.arange(-angle, angle + 0.01, 0.15))
        ways = unit(np.array([*product(yaws, [1], np.linspace(-0.4, 0.4, 5))])).T
        for n, own in enumerate(between & (np.abs(x) < reach * gripper.finger_width)):
            spans[n] = min(spans[n], np.ptp(local[n, own] @ ways, axis=0).min() if own.any() else 0)
    return np.asarray(spans + scene.instances.view.pixel_size < gripper.min_opening)  # no outline


@lru_cache(maxsize=8)
def _closing_regions(gripper: Gripper, variants: bytes) -> tuple[Array, Array, Array]:
    """Return points (M, 3) in the hand's frame, bounds (2, 3) of all near them, and a mask (M, V).

    The mask says which of the points each variant closes on.
    """
    depths, shifts, openings = np.frombuffer(variants).reshape(-1, 3).T
    widths = openings * gripper.max_opening
    tips = gripper.tip_reach + depths + gripper.advance(widths) + TIP_MARGIN_M
    steps = np.ceil((np.abs(shifts) + widths / 2).max() / SPACING_M)
    along = SPACING_M * np.arange(1 - steps, steps)
    near_tips = np.arange(tips.max(), tips.min() - 0.0051, -SPACING_M)
    behind = gripper.tip_reach - gripper.finger_length * np.array([0.45, 0.7])
    grid = np.array(
        [*product(np.array([-0.4, 0.4]) * gripper.finger_width, along, [*near_tips, *behind])]
    )
    inside = (np.abs(grid[:, 1:2] - shifts) < widths / 2) & (grid[:, 2:] < tips + 1e-6)
    bounds = np.array([grid.min(axis=0) - MAX_THICKNESS_M, grid.max(axis=0) + MAX_THICKNESS_M])
    return as_float32(grid), bounds, as_float32(inside)
