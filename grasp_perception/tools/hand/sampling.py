"""The first hand poses of a search, from surface normals and from a detector's rectangles."""

from functools import lru_cache

import numpy as np
from numpy.random import Generator

from ...geometry.pinhole import (
    Projection,
    depth_behind,
    nearest_cell,
    pose_projection,
    project_point,
)
from ...geometry.poses import (
    Pose,
    Poses,
    empty_poses,
    from_axes,
    pose_at,
    pose_from_axes,
    put_pose,
    shifted,
)
from ...geometry.vectors import Vector, dot, normalized, perpendicular, plus, scaled, vector_at
from ...gripper import Gripper
from ...scene.choice import Choice
from ...scene.space import SceneArrays
from ...utils.arrays import Array
from ...utils.kernels import inlined, kernel, squashed
from ..budget import cells_of, spread_out
from ..contract import Rejections
from ..query import CONE_RAD, MAX_ANGLE_RAD, Cone, Query, is_in_cone
from .closing_region import held_cell
from .prediction import OPENINGS
from .shape import HandShape, hand_shape
from .sides import Sides, find_sides
from .sweep import above_support

DRAWS_PER_POSE = 5  # most surface points are on something too wide, which is cheap to tell
ASSUMED_THICKNESS_M = 0.04  # of an object behind its visible surface, for centring the hand
LEAN_RAD = 0.15, 0.8  # the range of tilts that may clear a wall
MIN_PALM_OVERLAP_M = 0.015  # less than this is cured by a shallower grip
MIN_PROMISES = 0.03, 0.01  # usually, and in a longer search for a frame's best grasp
BACKGROUND_WEIGHT = 0.14  # a few poses start off the objects, to say why those get no grasp
DECAYS = 0.2, 0.93  # for `spread_out`
BACK_STEP_M, BACK_STEPS, SIDE_STEPS = 0.006, 24, 23  # in search of the surface, and of its ends


def sample_poses(
    query: Query, gripper: Gripper, count: int, random: Generator, rejections: Rejections
) -> Poses:
    """Return at most `count` poses that may straddle something, and record those that cannot."""
    scene, hand = query.scene, hand_shape(gripper)
    sides = wanted_sides(query.choice)
    seeds = _draw_seeds(sides.labels, sides.weights, query.in_focus, DRAWS_PER_POSE * count)
    in_shelf = bool(scene.shelf_opening) and query.max_angle == MAX_ANGLE_RAD
    draws = random.random((len(seeds), 5)), random.standard_normal((len(seeds), 3))
    poses = _facing_sides(sides, seeds, query.cone, in_shelf, *draws)
    priority = random.random(poses.size)
    if query.focus is None and (proposals := query.proposed()) and len(proposals.scores):
        approach = np.broadcast_to(query.axis, proposals.points.shape)
        drawn = Poses.from_axes(proposals.points + 0.004 * approach, proposals.closing, approach)
        wanted = rejections.record(drawn, query.choice.misplaced(drawn.positions))
        poses = Poses.concatenate([drawn.take(wanted), poses])
        priority = np.concatenate([1 + proposals.scores[wanted], priority])
    bites, bridging = random.random(poses.size), np.arange(poses.size) % 2 > 0
    flat, too_wide, blocked = _straddle(scene.arrays, hand, poses, bites, bridging)
    kept = rejections.record(poses, {"flat": flat, "too_wide": too_wide, "blocked": blocked})
    poses, palm_depth, leans = (
        poses.take(kept),
        scene.visibility.coarse[0],
        random.random(len(kept)),
    )
    contacts = _lean_clear(palm_depth, scene.visibility.to_image, hand, query.cone, poses, leans)
    promise, objects = _promise(scene.arrays, hand, poses, contacts)
    longer = query.thorough and query.focus is None
    hopeless = promise < (0 if query.last_resort else MIN_PROMISES[longer])
    rejections.record(poses, {"weak_grip": hopeless})
    priority = priority[kept] * promise * (query.in_focus[objects] > hopeless)
    return poses.take(spread_out(cells_of(poses.positions), objects, priority, count, DECAYS))


@lru_cache(maxsize=1)  # each pass of a search asks
def wanted_sides(choice: Choice) -> Sides:
    """Return the sides of things, with no weight where a grasp is not wanted."""
    sides = find_sides(choice.scene)
    misplaced = np.array([*choice.misplaced(sides.points).values()]).any(axis=0)
    return sides._replace(weights=sides.weights * (choice.region.take(sides.pixels) > misplaced))


@kernel
def _draw_seeds(labels: Array, weights: Array, in_focus: Array, count: int) -> Array:
    """Return `count` indices of weighted points (P,), evenly spaced in weight, or none.

    A large object gets more than a small one, but not in proportion.
    """
    totals, largest, whole = np.zeros(len(in_focus)), 1e-9, 0.0
    for p in range(len(labels)):
        totals[labels[p]] += weights[p] * in_focus[labels[p]]
        largest = max(largest, totals[labels[p]] * (labels[p] > 0))
    shares: Array = np.empty_like(totals)
    for label, total in enumerate(totals):
        shares[label] = np.sqrt(largest / (total + 1e-9)) if label else BACKGROUND_WEIGHT
        shares[label] *= in_focus[label]
        whole += shares[label] * total
    seeds, found, passed = np.empty(count, np.intp), 0, 0.0
    for p in range(len(labels)):
        passed += weights[p] * shares[labels[p]]
        while found < count and passed > (found + 0.5) / count * whole:
            seeds[found], found = p, found + 1
    return seeds[:found]


@kernel
def _facing_sides(
    sides: Sides, seeds: Array, cone: Cone, in_shelf: bool, uniform: Array, normal: Array
) -> Poses:
    """Return poses just inside some points of `sides`, which close along their normals.

    Half approach as near to the axis as is allowed, and a quarter lean a little. The others lean
    far, and come mostly from the camera's side, since only there is the way seen to be free. In a
    shelf, most are of that last kind.
    """
    poses, spread = empty_poses(len(seeds)), cone.max_angle - cone.min_angle
    for n, seed in enumerate(seeds):
        point, outward = vector_at(sides.points, seed), vector_at(sides.normals, seed)
        kind, slight, far, front, askew = uniform[n]
        lean = (
            0.0 if kind < 0.5 else slight * CONE_RAD if kind < 0.75 else (0.3 + 0.8 * far) * spread
        )
        lean = (0.81 + 0.16 * far) * spread if in_shelf and front < 0.75 else lean
        angle = cone.min_angle + min(lean, spread) + 1e-9
        aside = plus(vector_at(normal, n), 2.5 * (angle > CONE_RAD), normalized(point))
        aside = perpendicular(aside, cone.axis)
        approach = plus(scaled(cone.axis, np.cos(angle)), np.sin(angle), aside)
        # Some hands lean with the surface, as on a bowl's wall or on an object that lies askew.
        if askew < 0.25 and is_in_cone(cone, perpendicular(approach, outward)):
            approach = perpendicular(approach, outward)
        put_pose(poses, n, pose_from_axes(plus(point, -0.004, outward), outward, approach))
    return poses


@inlined
def _label_at(scene: SceneArrays, projection: Projection, point: Vector) -> int:
    """Return the label of what a point in a pose's axes is in, or -1 for nothing."""
    u, v, distance = project_point(projection, point)
    cell = nearest_cell(u, v, scene.labels.shape)
    behind, label = distance - scene.with_bumps[cell], int(scene.labels[cell])
    return label if (behind > 0) & (behind < ASSUMED_THICKNESS_M) else -1


@kernel
def _straddle(
    scene: SceneArrays, hand: HandShape, poses: Poses, bites: Array, bridging: Array
) -> Array:
    """Move each pose to a grip on what it starts in. Return which (3, N) cannot have one.

    That is because nothing is there, because its object is too wide, or because all that is there
    without a gap is. Widths are measured on the closing line, just above the fingertips. A
    `bridging` pose also spans the gaps in its object if that fits, as the hole of a roll of tape.
    """
    failures, step, tip = np.empty((3, len(bites)), np.bool_), hand.max_opening / 20, hand.tip_reach
    for n in range(len(bites)):
        # Back out to the object's surface, and go in again by some part of the fingers' length.
        pose, back = pose_at(poses, n), 1
        projection = pose_projection(scene.to_image, pose)
        while (
            back <= BACK_STEPS
            and _label_at(scene, projection, (0.0, 0.0, -BACK_STEP_M * back)) >= 0
        ):
            back += 1
        bite = hand.finger_length * (0.15 + 0.6 * bites[n]) - BACK_STEP_M * (back - 0.5)
        pose = above_support(scene, hand, shifted(pose, bite - tip, pose.approach))

        projection, found = pose_projection(scene.to_image, pose), False
        for k in range(-2, 3):
            found |= _label_at(scene, projection, (0.0, k * step, tip - 0.002)) >= 0
        held = scene.labels[held_cell(scene, hand, pose)] if found else -1
        middle = span = own_span = whole_middle = whole_span = 0.0
        for side in (-1, 1):
            steps = own_steps = 1
            while found and steps < SIDE_STEPS:
                label = _label_at(scene, projection, (0.0, side * (steps + 1) * step, tip - 0.002))
                if label < 0:
                    break
                own_steps += (own_steps == steps) & (label == held)
                steps += 1
            middle += side * steps * step / 2
            span, own_span = span + steps * step, own_span + own_steps * step
            for k in range(steps + 2, SIDE_STEPS if bridging[n] and held > 0 else 0):
                if _label_at(scene, projection, (0.0, side * k * step, tip - 0.002)) == held:
                    steps = k
            whole_middle += side * steps * step / 2
            whole_span += steps * step
        widest = hand.max_opening + 0.005
        middle = whole_middle if whole_span <= widest else middle
        failures[0, n] = not found or pose.closing == (0.0, 0.0, 0.0)
        failures[1, n], failures[2, n] = own_span > widest, span > widest
        put_pose(poses, n, shifted(pose, middle * (span <= widest), pose.closing))
    return failures


@inlined
def _palm_contacts(
    depth: Array, to_image: Array, hand: HandShape, pose: Pose
) -> tuple[int, Vector]:
    """Return how many points on the palm's long edges lie behind a surface, and their sum."""
    projection, count, total = pose_projection(to_image, pose), 0, (0.0, 0.0, 0.0)
    for x in (-hand.palm_width / 2, hand.palm_width / 2):
        for k in range(-6, 7):
            y = k * hand.palm_length / 12
            met = depth_behind(depth, projection, (x, y, -hand.palm_distance)) > MIN_PALM_OVERLAP_M
            count, total = count + met, plus(total, 1.0 * met, (x, y, 0.0))
    return count, total


@kernel
def _lean_clear(
    depth: Array, to_image: Array, hand: HandShape, cone: Cone, poses: Poses, leans: Array
) -> Array:
    """Tilt each pose away from whatever its palm meets in `depth`, such as a bin's wall.

    Return how many of `_palm_contacts` (N,) each then has.
    """
    counts = np.empty(len(leans))
    for n in range(len(leans)):
        pose = pose_at(poses, n)
        contacts, toward = _palm_contacts(depth, to_image, hand, pose)
        if contacts:
            slope = np.tan(LEAN_RAD[0] + (LEAN_RAD[1] - LEAN_RAD[0]) * leans[n])
            approach = normalized(plus(pose.approach, slope, from_axes(pose, normalized(toward))))
            if is_in_cone(cone, approach):
                pose = pose_from_axes(pose.position, pose.closing, approach)
                contacts = _palm_contacts(depth, to_image, hand, pose)[0]
        put_pose(poses, n, pose)
        counts[n] = contacts
    return counts


@kernel
def _promise(
    scene: SceneArrays, hand: HandShape, poses: Poses, contacts: Array
) -> tuple[Array, Array]:
    """Return about the odds (N,) that each pose leads to a grasp, and the label that it holds.

    They fall if a finger has no room, if the palm has `contacts`, if the thing is a wedge as at a
    corner, and if the hand closes up and down. The weights are those of a logistic regression on
    the quality model's answers in simulated scenes.
    """
    odds, labels = np.empty(len(contacts)), np.empty(len(contacts), np.int32)
    step, tip = hand.max_opening / 20, hand.tip_reach
    for n in range(len(contacts)):
        pose, room, wedge = pose_at(poses, n), -1.0, 0
        projection = pose_projection(scene.to_image, pose)
        for opening in OPENINGS:
            y, least = (opening * hand.max_opening + hand.finger_thickness) / 2, 1.0
            for k in range(4):
                point = (k % 2 - 0.5) * 0.8 * hand.finger_width, (k // 2 * 2 - 1) * y, tip - 0.005
                least = min(least, -depth_behind(scene.filled, projection, point))
            room = max(room, least)
        for k in range(4):
            edge, y, steps = k % 2 * 2 - 1, (k // 2 * 2 - 1) * step, 1
            x = edge * hand.finger_width / 2
            while steps < 15 and _label_at(scene, projection, (x, steps * y, tip - 0.002)) >= 0:
                steps += 1
            wedge += edge * steps
        faults = 2.9 * squashed(contacts[n], 2) + 1.7 * squashed(abs(wedge), 3)
        faults += 2.9 * abs(dot(pose.closing, scene.up))
        odds[n] = np.exp(1.6 * squashed(room, 0.01) - faults)
        labels[n] = scene.labels[held_cell(scene, hand, pose)]
    return odds, labels
