"""The first hand poses of a search, from surface normals and from a detector's rectangles."""

from functools import lru_cache
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from ...geometry.clouds import pixel_rays
from ...geometry.poses import Poses, unit
from ...gripper import Gripper
from ...scene.scene import Scene
from ...scene.visibility import MEASURED, image_map, nearest_pixel, project_point
from ...utils.arrays import Array
from ...utils.kernels import as_float32, kernel
from ..budget import spread_out
from ..contract import Rejections
from ..query import Query
from .closing_region import held_pixels
from .sweep import above_support

DRAWS_PER_POSE = 3  # most surface points are on something too wide, which is cheap to tell
MIN_SLOPE = 0.25  # the sine of a surface's angle from level; a sensor's noise tilts a table less
ASSUMED_THICKNESS_M = 0.04  # of an object behind its visible surface, for centring the hand
LEAN_RAD = 0.15, 0.8  # the range of tilts that may clear a wall
MIN_PALM_OVERLAP_M = 0.015  # less than this is cured by a shallower grip
HIDDEN_PALM_WEIGHT = 0.05  # a palm behind a surface is most likely blocked, so it is tried last
BACKGROUND_WEIGHT = 0.02  # a few poses start off the objects, to say why those get no grasp
BACKGROUND_STEP = 7
DECAYS = 0.2, 0.93  # for `spread_out`
BACK_STEP_M, BACK_STEPS, SIDE_STEPS = 0.006, 24, 23  # in search of the surface, and of its ends


def sample_poses(
    query: Query, gripper: Gripper, count: int, random: Generator, rejections: Rejections
) -> Poses:
    """Return at most `count` poses that may straddle something, and record those that cannot."""
    scene, proposals = query.scene, query.proposals
    points, normals = _surface_seeds(query, DRAWS_PER_POSE * count, random)
    approach = query.draw_approaches(points, random)
    # Some hands lean with the surface, as on a bowl's wall or on an object that lies askew.
    leaning = unit(approach - normals * (approach * normals).sum(axis=1, keepdims=True))
    leans = (random.random(len(points)) < 0.25) & query.in_cone(leaning)
    approach[leans] = leaning[leans]
    poses = Poses.from_axes(points - 0.004 * normals, normals, approach)
    priority = random.random(poses.size)
    if proposals and len(proposals.scores) and query.focus is None:
        approach = np.tile(query.axis, (len(proposals.scores), 1))
        drawn = Poses.from_axes(proposals.points + 0.004 * approach, proposals.closing, approach)
        wanted = rejections.record(drawn, query.misplaced(drawn.positions))
        poses = Poses.concatenate([drawn.take(wanted), poses])
        priority = np.r_[1 + proposals.scores[wanted], priority]
    if not poses.size:
        return poses
    poses, middles, spans, own_spans = _straddle(poses, scene, gripper, random)
    widest = gripper.max_opening + 0.005
    failures = {"flat": spans == 0, "too_wide": own_spans > widest, "blocked": spans > widest}
    kept = rejections.record(poses, failures) & poses.closing.any(axis=1)
    if not kept.any():
        return poses.take(kept)
    centered = poses.moved(np.outer(middles, (0, 1, 0))).take(kept)
    poses, priority = lean_clear(centered, query, gripper, random), priority[kept]
    priority *= np.where(_palm_overlaps(poses, scene, gripper).any(axis=1), HIDDEN_PALM_WEIGHT, 1)
    objects = scene.instances.labels.take(held_pixels(scene, poses, gripper))
    (wanted,) = np.nonzero(query.in_focus(objects))
    spread = spread_out(poses.positions[wanted], objects[wanted], priority[wanted], count, DECAYS)
    return poses.take(wanted[spread])


def lean_clear(poses: Poses, query: Query, gripper: Gripper, random: Generator) -> Poses:
    """Return the poses, each tilted away from whatever its palm meets, such as a bin's wall."""
    overlaps = _palm_overlaps(poses, query.scene, gripper)
    toward = unit(overlaps @ (_palm_face(gripper) * (1, 1, 0)))
    slopes = np.tan(random.uniform(*LEAN_RAD, (poses.size, 1)))
    approach = unit(poses.approach + slopes * poses.rotate(toward))
    approach = np.where(query.in_cone(approach)[:, None], approach, poses.approach)
    return Poses.from_axes(poses.positions, poses.closing, approach)


def _palm_overlaps(poses: Poses, scene: Scene, gripper: Gripper) -> Array:
    """Return which points (N, M) of `_palm_face` lie behind a surface."""
    view = scene.visibility
    return view.depths_behind(view.coarse[0], poses, _palm_face(gripper)) > MIN_PALM_OVERLAP_M


@lru_cache(maxsize=8)
def _palm_face(gripper: Gripper) -> Array:
    """Return points (M, 3) on the long edges of the palm, in the hand's frame."""
    along = np.linspace(-1, 1, 13) * gripper.palm_length / 2
    sides = np.array([-1, 1]) * gripper.palm_width / 2
    return np.array(list(product(sides, along, [-gripper.palm_distance])))


def _surface_seeds(query: Query, count: int, random: Generator) -> tuple[Array, Array]:
    """Return points and normals (N, 3) on the sides and silhouettes of the wanted things."""
    pixels, points, normals, weights = steep_surfaces(query.scene)
    labels = query.scene.instances.labels.take(pixels)
    wanted = query.choice.region.take(pixels) & query.in_focus(labels)
    # The background gets few poses, so few of its points are enough.
    wanted &= (labels > 0) | (np.arange(len(labels)) % BACKGROUND_STEP == 0)
    (some,) = wanted.nonzero()
    wanted[some] = ~np.any(list(query.misplaced(points.take(some, axis=0)).values()), axis=0)
    if not wanted.any():
        return points[wanted], normals[wanted]
    # A large object gets more poses than a small one, but not in proportion.
    totals = np.bincount(labels, weights * wanted) + 1e-9
    shares = np.sqrt(totals[1:].max(initial=1e-9) / totals)
    shares[0] = BACKGROUND_WEIGHT * BACKGROUND_STEP
    total = (weights * wanted * shares.take(labels)).cumsum()
    chosen = total.searchsorted((np.arange(count) + 0.5) / count * total[-1])
    return points[chosen], normals[chosen]


@lru_cache(maxsize=1)  # each pass of a search asks
def steep_surfaces(scene: Scene) -> tuple[Array, Array, Array, Array]:
    """Return flat pixels (N,) on steep surfaces, their points and normals (N, 3), and weights.

    Smoothing turns a silhouette into a steep slope, so its normal is that of the hidden side.
    """
    view, depth = scene.visibility, scene.visibility.with_bumps
    inverse, rays = cv2.GaussianBlur(1 / depth, (0, 0), 1.5), pixel_rays(view.camera, 1)
    du, dv = (cv2.Sobel(inverse, -1, *axis, scale=-1 / 8) for axis in ((1, 0), (0, 1)))
    gradient = du * np.float32(view.camera.fx), dv * np.float32(view.camera.fy)
    rows = _find_steep(
        depth, inverse, *gradient, view.unseen, as_float32(rays), as_float32(scene.up)
    )
    return rows[:, 0].astype(int), rows[:, 1:4], rows[:, 4:7], rows[:, 7]


@kernel
def _find_steep(
    depth: Array, inverse: Array, du: Array, dv: Array, unseen: Array, rays: Array, up: Array
) -> Array:
    """Return a row (N, 8) of `steep_surfaces`, for every second pixel that has a weight."""
    rows, columns = depth.shape
    found, count = np.empty(((rows + 1) * (columns + 1) // 4, 8)), 0
    for i in range(0, rows, 2):
        for j in range(0, columns, 2):
            # Inverse depth is linear on a plane, and its coefficients are the plane's normal.
            x, y = np.float64(du[i, j]), np.float64(dv[i, j])
            u, v, d = rays[0, i, j], rays[1, i, j], np.float64(depth[i, j])
            z = -inverse[i, j] - x * u - y * v
            length = np.sqrt(x * x + y * y + z * z)
            slope = np.sqrt(max(0, 1 - ((x * up[0] + y * up[1] + z * up[2]) / length) ** 2))
            # Of a silhouette, only the near side is on the object.
            bulge = (1 - inverse[i, j] * d) * d
            weight = 0.15 * (unseen[i, j] == MEASURED) + min(max(bulge / 0.002 - 0.2, 0), 1)
            if slope > MIN_SLOPE and bulge > -0.002 and weight > 0:
                point, normal = (u * d, v * d, d), (x / length, y / length, z / length)
                found[count, 0], found[count, 7] = i * columns + j, weight * (slope - MIN_SLOPE)
                for k in range(3):
                    found[count, 1 + k], found[count, 4 + k] = point[k], normal[k]
                count += 1
    return found[:count]


def _straddle(
    poses: Poses, scene: Scene, gripper: Gripper, random: Generator
) -> tuple[Poses, Array, Array, Array]:
    """Return poses as deep as a grip on what they start in, and measures (N,) along their Y axes.

    Those are the middle and the width of all that is there without a gap, and the width of the
    object that the pose starts in.
    """
    view, labels = scene.visibility, scene.instances.labels
    images = view.with_bumps, labels, view.to_image
    # Back out to the object's surface, and go in again by some part of the fingers' length.
    surface = -BACK_STEP_M * (_steps_inside(*images, *poses.for_kernels()) + 0.5)
    bite = gripper.finger_length * random.uniform(0.15, 0.75, poses.size)
    moves = (surface + bite - gripper.tip_reach)[:, None] * poses.approach
    poses = above_support(Poses(poses.positions + moves, poses.rotations), scene, gripper)

    held, step = labels.take(held_pixels(scene, poses, gripper)), gripper.max_opening / 20
    spans = _spans(*images, *poses.for_kernels(), held, step, gripper.tip_reach - 0.002)
    return poses, spans[0], spans[1], spans[2]


@kernel
def _label_at(depth: Array, labels: Array, own: Any, y: float, z: float) -> int:
    """Return the label of what a point of a pose's middle plane is in, or -1 for nothing."""
    u, v, distance = project_point(own, np.float32(0), np.float32(y), np.float32(z))
    i, j = divmod(nearest_pixel(u, v, depth.shape[1], depth.shape[0]), np.uint32(depth.shape[1]))
    return labels[i, j] if 0 < distance - depth[i, j] < ASSUMED_THICKNESS_M else -1


@kernel
def _steps_inside(
    depth: Array, labels: Array, to_image: Array, positions: Array, rotations: Array
) -> Array:
    """Return for how many steps (N,) back along its approach each pose stays inside a thing."""
    counts = np.zeros(len(positions))
    for n in range(len(positions)):
        own = image_map(to_image, positions[n], rotations[n])
        for step in range(1, BACK_STEPS + 1):
            if _label_at(depth, labels, own, 0.0, -BACK_STEP_M * step) < 0:
                break
            counts[n] = step
    return counts


@kernel
def _spans(
    depth: Array, labels: Array, to_image: Array, positions: Array, rotations: Array, held: Array,
    step: float, tip: float,
) -> Array:  # fmt: skip
    """Return the measures (3, N) of `_straddle`, on the closing line just above the fingertips."""
    spans = np.zeros((3, len(positions)))
    for n in range(len(positions)):
        own, found = image_map(to_image, positions[n], rotations[n]), False
        for k in range(-2, 3):
            found |= _label_at(depth, labels, own, k * step, tip) >= 0
        for side in (-1, 1):
            steps = own_steps = 1
            while steps < SIDE_STEPS:
                label = _label_at(depth, labels, own, side * (steps + 1) * step, tip)
                if label < 0:
                    break
                own_steps += (own_steps == steps) & (label == held[n])
                steps += 1
            spans[0, n] += side * steps * step / 2
            spans[1, n] += steps * step * found
            spans[2, n] += own_steps * step
    return spans
