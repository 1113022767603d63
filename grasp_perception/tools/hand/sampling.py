"""The first hand poses of a search, from surface normals and from a detector's rectangles."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import cv2
import numpy as np
from numpy.random import Generator

from ...detectors.contract import ScoredRectangle
from ...geometry.clouds import pixel_rays
from ...geometry.poses import Poses, unit
from ...gripper import Gripper
from ...planning.reasons import Rejections
from ...planning.results import held_pixels
from ...scene.scene import Scene
from ...scene.visibility import HOLE, MEASURED, Visibility, look_up
from ...utils.arrays import Array, group_ranks
from ..query import Constraints
from .features import Proposals

MAX_PROPOSALS = 48
DRAWS_PER_POSE = 3  # most surface points are on something too wide, which is cheap to tell
MIN_SLOPE = 0.25  # the sine of a surface's angle from level; a sensor's noise tilts a table less
HOLE_HEIGHT_M = 0.012  # where a thing with no depth is first tried; the model knows its doubt
ASSUMED_THICKNESS_M = 0.04  # of an object behind its visible surface, for centring the hand
MIN_TIP_HEIGHT_M = 0.003
CELL_M = 0.04  # the budget is shared between cubes of this size, and between objects
LEAN_RAD = 0.15, 0.8  # the range of tilts that may clear a wall
MIN_PALM_OVERLAP_M = 0.015  # less than this is cured by a shallower grip
HIDDEN_PALM_WEIGHT = 0.05  # a palm behind a surface is most likely blocked, so it is tried last
BACKGROUND_WEIGHT = 0.02  # a few poses start off the objects, to say why those get no grasp


def lift_rectangles(candidates: Sequence[ScoredRectangle], scene: Scene) -> Proposals:
    """Return the best rectangles as points on the surface, each with a level closing direction."""
    visibility, camera, best = scene.visibility, scene.frame.camera, candidates[:MAX_PROPOSALS]
    assert visibility and camera
    if not best:
        return Proposals(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0))
    one, other = camera.rays(np.array([each.rectangle.jaw_centres() for each in best])).swapaxes(
        0, 1
    )
    middle = one + np.linspace(0.25, 0.75, 9)[:, None, None] * (other - one)
    pixels = (middle @ visibility.camera.matrix.T).astype(np.float32).transpose(2, 0, 1).copy()
    depths = look_up(_seed_depth(visibility), pixels)
    heights = (middle @ scene.up) * depths
    top = heights.argmax(axis=0), np.arange(len(best))
    # Under a tilted camera, a rectangle's angle is not the hand's yaw.
    closing = unit(np.cross(np.cross(one, other), scene.up))
    scores = np.array([each.score for each in best])
    return Proposals(middle[top] * depths[top][:, None], closing, scores)


def sample_poses(
    scene: Scene,
    proposals: Proposals | None,
    gripper: Gripper,
    constraints: Constraints,
    count: int,
    random: Generator,
    rejections: Rejections,
) -> Poses:
    """Return at most `count` poses that may straddle something, and record those that cannot."""
    assert scene.visibility and scene.instances
    depth = _seed_depth(scene.visibility)
    points, normals = _surface_seeds(scene, depth, constraints, DRAWS_PER_POSE * count, random)
    approach = constraints.draw_approaches(points, random)
    # Some hands lean with the surface, as on a bowl's wall or on an object that lies askew.
    leaning = unit(approach - normals * (approach * normals).sum(axis=1, keepdims=True))
    leans = (random.random(len(points)) < 0.25) & constraints.in_cone(leaning)
    approach[leans] = leaning[leans]
    poses = Poses.from_axes(points - 0.004 * normals, normals, approach)
    priority = random.random(poses.size)
    if proposals and len(proposals.scores):
        approach = np.tile(constraints.axis, (len(proposals.scores), 1))
        drawn = Poses.from_axes(proposals.points + 0.004 * approach, proposals.closing, approach)
        wanted = rejections.record(drawn, constraints.misplaced(drawn.positions))
        poses = Poses.concatenate([drawn.take(wanted), poses])
        priority = np.r_[1 + proposals.scores[wanted], priority]
    if not poses.size:
        return poses
    poses, spans = _straddle(poses, scene, depth, gripper, random)
    failures = {"flat": spans == 0, "too_wide": spans > gripper.max_opening + 0.005}
    kept = rejections.record(poses, failures) & poses.closing.any(axis=1)
    if not kept.any():
        return poses.take(kept)
    poses, priority = lean_clear(poses.take(kept), constraints, gripper, random), priority[kept]
    priority *= np.where(_palm_overlaps(poses, scene, gripper).any(axis=0), HIDDEN_PALM_WEIGHT, 1)
    objects = scene.instances.labels.take(held_pixels(scene, poses, gripper))
    return poses.take(spread_out(poses.positions, objects, priority, count, (0.2, 0.93)))


def spread_out(
    places: Array, objects: Array, scores: Array, count: int, decays: tuple[float, float]
) -> Array:
    """Return the indices of `count` good places (N, D), of which few share a cell or an object.

    A score is multiplied by the first decay for each better one in its cell, and by the second for
    each better one on its object.
    """
    cells = np.floor(places / CELL_M) @ 1024.0 ** np.arange(places.shape[1])
    worth, order = np.log(scores + 1e-30), np.argsort(-scores, kind="stable")
    for groups, decay in zip((cells, objects), decays, strict=True):
        worth[order] += group_ranks(groups[order]) * math.log(decay)
        order = np.argsort(-worth, kind="stable")
    return order[:count]


def lean_clear(
    poses: Poses, constraints: Constraints, gripper: Gripper, random: Generator
) -> Poses:
    """Return the poses, each tilted away from whatever its palm meets, such as a bin's wall."""
    overlaps = _palm_overlaps(poses, constraints.scene, gripper)
    toward = unit(overlaps.T @ (_palm_face(gripper) * (1, 1, 0)))
    slopes = np.tan(random.uniform(*LEAN_RAD, (poses.size, 1)))
    approach = unit(poses.approach + slopes * poses.rotate(toward))
    approach = np.where(constraints.in_cone(approach)[:, None], approach, poses.approach)
    return Poses.from_axes(poses.positions, poses.closing, approach)


def _palm_overlaps(poses: Poses, scene: Scene, gripper: Gripper) -> Array:
    """Return which points (M, N) of `_palm_face` lie behind a surface."""
    assert scene.visibility
    seen = scene.visibility.project(poses.rotations, poses.positions, _palm_face(gripper))
    return np.asarray(seen[2] - look_up(scene.visibility.coarse[0], seen) > MIN_PALM_OVERLAP_M)


@lru_cache(maxsize=8)
def _palm_face(gripper: Gripper) -> Array:
    """Return points (M, 3) on the long edges of the palm, in the hand's frame."""
    along = np.linspace(-1, 1, 13) * gripper.palm_length / 2
    sides = np.array([-1, 1]) * gripper.palm_width / 2
    return np.array(list(product(sides, along, [-gripper.palm_distance])))


def above_support(poses: Poses, scene: Scene, gripper: Gripper) -> Poses:
    """Return the poses, raised where any part of a half-open hand would be in the support."""
    advance = gripper.advance(gripper.max_opening / 2)
    lift = support_overlap(poses, scene, gripper, advance) + MIN_TIP_HEIGHT_M
    return Poses(poses.positions + lift.clip(0)[:, None] * scene.up, poses.rotations)


def support_overlap(poses: Poses, scene: Scene, gripper: Gripper, advance: Array | float) -> Array:
    """Return how many meters (N,) each hand reaches into the support. It is negative if clear.

    `advance` is how far the fingertips of each will move forward as they close, in meters.
    """
    up = np.einsum("nij,i->jn", poses.rotations, scene.up)
    finger = np.array([gripper.finger_width, gripper.max_opening]) / 2
    below = np.maximum(
        finger @ np.abs(up[:2]) - (gripper.tip_reach + advance) * up[2], gripper.body_reach(-up)
    )
    if scene.unseen_floor is not None:
        return np.asarray(below - poses.positions @ scene.up + scene.unseen_floor)
    return np.asarray(np.fmax(below - scene.height_above_support(poses.positions), -1))


def _seed_depth(visibility: Visibility) -> Array:
    """Return depth (h, w) in which each hole that may be a thing is a low bump."""
    contrast = ((visibility.unseen - HOLE) / (1 - HOLE)).clip(0)
    return np.asarray(visibility.filled - HOLE_HEIGHT_M * contrast)


def _surface_seeds(
    scene: Scene, depth: Array, constraints: Constraints, count: int, random: Generator
) -> tuple[Array, Array]:
    """Return points and normals (N, 3) on the sides and silhouettes of things.

    Smoothing turns a silhouette into a steep slope, so its normal is that of the hidden side.
    """
    assert scene.visibility and scene.instances
    camera = scene.visibility.camera
    inverse = cv2.GaussianBlur(1 / depth, (0, 0), 1.5)
    du, dv = (cv2.Sobel(inverse, -1, *axis, scale=1 / 8)[::2, ::2] for axis in ((1, 0), (0, 1)))
    rays = pixel_rays(camera, 1)[:, ::2, ::2]
    # Inverse depth is linear on a plane, and its coefficients are the plane's normal.
    x, y = du * camera.fx, dv * camera.fy
    normals = -np.array([x, y, inverse[::2, ::2] - x * rays[0] - y * rays[1]]).reshape(3, -1)
    normals /= np.sqrt(np.einsum("in,in->n", normals, normals))
    slopes = np.sqrt((1 - np.einsum("i,in->n", scene.up.astype("f4"), normals) ** 2).clip(0))
    # Of a silhouette, only the near side is on the object.
    bulge = (1 - inverse * depth)[::2, ::2].ravel() * depth[::2, ::2].ravel()
    measured = scene.visibility.unseen[::2, ::2].ravel() == MEASURED
    weights = (slopes - MIN_SLOPE).clip(0) * (bulge > -0.002)
    weights *= 0.15 * measured + (bulge / 0.002 - 0.2).clip(0, 1)
    weights *= np.where(scene.instances.labels[::2, ::2].ravel(), 1, BACKGROUND_WEIGHT)
    if scene.target is not None:
        weights *= scene.target[::2, ::2].ravel()
    pixels = np.flatnonzero(weights)
    points = (rays * depth[::2, ::2]).reshape(3, -1)[:, pixels].T.astype(float)
    wanted = ~np.any(list(constraints.misplaced(points).values()), axis=0)
    pixels, points = pixels[wanted], points[wanted]
    if not len(pixels):
        return points, points
    total = weights[pixels].cumsum(dtype=float)
    chosen = total.searchsorted((np.arange(count) + 0.5) / count * total[-1])
    return points[chosen], normals[:, pixels[chosen]].T.astype(float)


def _straddle(
    poses: Poses, scene: Scene, depth: Array, gripper: Gripper, random: Generator
) -> tuple[Poses, Array]:
    """Return poses centred on what they start in, and that thing's width along the closing axis."""
    visibility = scene.visibility
    assert visibility

    def inside(poses: Poses, steps: Array, axis: int) -> Array:
        seen = visibility.project(
            poses.rotations, poses.positions, np.outer(steps, np.eye(3)[axis])
        )
        behind = seen[2] - look_up(depth, seen)
        return np.asarray((behind > 0) & (behind < ASSUMED_THICKNESS_M))

    def run(occupied: Array) -> Array:
        return np.asarray(np.logical_and.accumulate(occupied).sum(axis=0))

    # Back out to the object's surface, and go in again by some part of the fingers' length.
    zero, step = np.zeros(poses.size), 0.006
    surface = -step * (run(inside(poses, -step * np.arange(1, 25), 2)) + 0.5)
    bite = gripper.finger_length * random.uniform(0.15, 0.75, poses.size)
    poses = poses.moved(np.column_stack([zero, zero, surface + bite - gripper.tip_reach]))
    poses = above_support(poses, scene, gripper)

    # Just above the fingertips, find the first occupied stretch on the closing line.
    tips = poses.moved(np.tile((0, 0, gripper.tip_reach - 0.002), (poses.size, 1)))
    steps = np.linspace(-1.15, 1.15, 47) * gripper.max_opening
    occupied, middle = inside(tips, steps, 1), len(steps) // 2
    found = occupied[middle - 2 : middle + 3].any(axis=0)
    occupied[middle - 1 : middle + 2] = True
    high, low = (
        steps[middle + run(occupied[middle + 1 :])],
        steps[middle - run(occupied[middle - 1 :: -1])],
    )
    return poses.moved(np.column_stack([zero, (high + low) / 2, zero])), (high - low) * found
