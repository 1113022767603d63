"""Pushes: the closed hand slides an object to where a grasp has room.

Many pushes are tried on a height map, with the object taken to move as the hand does. Each is worth
the room that the object's grasps gain. The best is checked again, as a grasp is.
"""

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ..geometry.poses import NO_POSES, Poses
from ..geometry.transforms import matrix_to_quaternion
from ..grasp import Push
from ..gripper import Gripper
from ..scene.covering import objects_on
from ..scene.height_map import CELL_M, CELLS, HeightMap, heights_at
from ..scene.occupied import occupied_points
from ..scene.scene import Scene
from ..tools.hand.sweep import hand_boxes
from ..tools.query import Query
from ..utils.arrays import Array, group_ranks
from ..utils.kernels import as_float32, kernel
from .collision import hits_boxes, hits_points

STARTS, ROUNDS, DIRECTIONS, GRASPS = 12_000, 4, 24, 60  # that are tried for each object
FREE_STARTS, CHECKED = 500, 30  # of those, how many are followed; and then checked again
STEP_M = 0.005  # between the places at which a path is checked
SHIFTS_M = np.array([0.015, 0.03, 0.05, 0.07])  # of the object
MAX_GAP_M = 0.04  # from the start to the object
TIP_HEIGHT_M, MIN_BITE_M = 0.005, 0.003  # above the floor, and below the object's top
MAX_LEAN_RAD = math.radians(58)
WALL_MARGIN_M = 0.008  # the object ends at least so far from anything that it moves toward
BODY_MARGIN_M = 0.004  # a thin rim reads lower than it is
MAX_FALL_M = 0.12  # a push may topple or drop what it moves
MIN_GAIN = 0.06
TIGHT_START_SHARE = 0.25  # of the worth, if the hand comes down within a cell of the object
WAY_IN_M = 0, 0.02, 0.05, 0.08, 0.12  # before a pose, where the hand is checked

_TURNS = np.linspace(0, math.tau, DIRECTIONS, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS), 0 * _TURNS])


class _Pushes(NamedTuple):
    """N pushes of one object."""

    starts: Poses
    moves: Array  # (N, 3)
    worth: Array


def plan_pushes(query: Query, name: str, gripper: Gripper) -> list[Push]:
    """Return pushes of the chosen objects, best first. None starts at one of `query.failed`."""
    scene, random, ranked = query.scene, np.random.default_rng(0), []
    for label in [] if scene.shelf_opening else np.flatnonzero(query.choice.shares).tolist():
        ground = None if scene.unmeasured[label] else HeightMap.around(scene, label)
        if not ground or ground.is_on_wall or _stack_height(scene, label) > MAX_FALL_M:
            continue
        starts, moves, worth = _search(ground, gripper, random)
        starts, moves = starts.transformed(ground.pose), moves @ ground.pose[:3, :3].T
        for index in np.flatnonzero(_allowed(query, gripper, label, starts, moves)):
            position, end = starts.positions[index], starts.positions[index] + moves[index]
            orientation = matrix_to_quaternion(starts.rotations[index])
            object_id = int(scene.instances.ids[label])
            push = Push(tuple(position.tolist()), orientation, tuple(end.tolist()), object_id, name)
            ranked.append((worth[index], push))
    return [push for _, push in sorted(ranked, key=lambda each: -each[0])]


def _stack_height(scene: Scene, label: int) -> float:
    """Return the meters from the support to the top of an object and of all that it carries."""
    stack = [label]
    for lower in stack:
        stack += [n for n in objects_on(scene.instances, lower) if n not in stack]
    points, labels = scene.instances.surface
    heights = np.nan_to_num(scene.height_above_support(points[np.isin(labels, stack)]))
    return float(heights.max(initial=0))


def _search(ground: HeightMap, gripper: Gripper, random: Generator) -> _Pushes:
    """Return the best pushes in the map's frame."""
    gains = _gains(ground, gripper, random)
    if not gains.max() > MIN_GAIN:
        return _Pushes(NO_POSES, np.zeros((0, 3)), np.zeros(0))
    starts = _free_starts(ground, gripper, random)
    hand, widths = _hand_points(gripper), np.zeros(starts.size)
    steps = np.arange(1, round((MAX_GAP_M + SHIFTS_M[-1]) / STEP_M) + 2) * STEP_M
    tips, centroid = (
        starts.positions + starts.approach * gripper.tip_reach,
        ground.footprint.mean(0),
    )
    radius = np.linalg.norm((ground.footprint - centroid)[:, :2], axis=1).mean()
    bitten, found = (ground.own - MIN_BITE_M) * (ground.own > 0), []
    for way, gain in zip(_DIRECTIONS, gains, strict=True):
        if not gain.max() > MIN_GAIN:
            continue
        path = steps[:, None] * way
        touching = _overlaps(bitten, starts, widths, hand.fingers, path, 1) > 0
        contact = np.where(touching.any(axis=1), steps[touching.argmax(axis=1)] - STEP_M, np.inf)
        (near,) = np.nonzero(contact < MAX_GAP_M)
        some = starts.take(near), widths[near]
        stopped = _overlaps(_grown(ground.rest), *some, hand.whole, path, 1) > 0
        # The palm must not meet the object before the fingers have moved it.
        early = _overlaps(ground.own, *some, hand.body, path, 1) > 0
        stopped |= early & (steps <= contact[near, None] + STEP_M)
        reach = np.where(stopped.any(axis=1), steps[stopped.argmax(axis=1)] - STEP_M, np.inf)
        # A push beside the object's middle, or high on it, turns or tips it more than it moves it.
        aside = np.abs(np.cross(tips[near] - centroid, way)[:, 2]) / (radius + 0.01)
        sureness = np.exp(-(aside**2) - 8 * tips[near, 2] - 3 * contact[near])
        lengths = contact[near, None] + SHIFTS_M
        worth = gain * (gain > MIN_GAIN) * (lengths <= reach[:, None]) * sureness[:, None]
        shifts, own = worth.argmax(axis=1), np.arange(len(near))
        found.append((near, lengths[own, shifts, None] * way, worth[own, shifts]))
    indices, moves, worth = map(np.concatenate, zip(*found, strict=True))
    # The object's hidden side may reach farther than it looks, and the hand would land on it.
    worth *= np.where(_is_clear(_grown(ground.own), starts, hand)[indices], 1, TIGHT_START_SHARE)
    ends = Poses(starts.positions[indices] + moves, starts.rotations[indices])
    worth *= _is_clear(_grown(ground.rest), ends, hand)
    best = np.argsort(-worth)[: min(CHECKED, np.count_nonzero(worth))]
    return _Pushes(starts.take(indices[best]), moves[best], worth[best])


def _gains(ground: HeightMap, gripper: Gripper, random: Generator) -> Array:
    """Return the room that grasps gain (directions, shifts), or 0 where the object cannot go."""
    grasps, widths = _grasps_from_above(ground, gripper, random)
    shifts = np.vstack([[0, 0, 0], (_DIRECTIONS[:, None] * SHIFTS_M[:, None]).reshape(-1, 3)])
    met = _overlaps(_grown(ground.rest), grasps, widths, _hand_points(gripper).whole, shifts, 99)
    room = np.sqrt(np.exp(-met / 8).sum(axis=0) / max(grasps.size, 1))
    gains = (room[1:] - 0.95 * room[0]).reshape(DIRECTIONS, -1)

    # What the object touches already may stay beside it, but it must meet nothing more.
    distances = np.arange(0, SHIFTS_M[-1] + WALL_MARGIN_M + STEP_M, STEP_M)
    moved = ground.footprint + _DIRECTIONS[:, None, None] * distances[:, None, None]
    overlaps = np.maximum.accumulate((heights_at(ground.rest, moved) > 0).mean(axis=2), axis=1)
    ends = np.searchsorted(distances, SHIFTS_M + WALL_MARGIN_M)
    return np.asarray(gains * (overlaps[:, ends] <= overlaps[:, :1] + 0.03))


def _grasps_from_above(
    ground: HeightMap, gripper: Gripper, random: Generator
) -> tuple[Poses, Array]:
    """Return upright poses and openings (N,) across the object's narrow parts, whatever is near."""
    points, offsets = random.choice(ground.footprint, 8 * GRASPS), np.arange(1, 50) * CELL_M / 2
    closing = _DIRECTIONS[random.integers(DIRECTIONS, size=len(points))]
    across = np.cross(closing, (0, 0, 1)) * gripper.finger_width / 2

    def extents(starts: Array) -> Array:
        lines = starts[:, None] + np.multiply.outer((1, -1), closing[:, None] * offsets[:, None])
        outside = np.dstack([heights_at(ground.own, lines) == 0, np.ones((2, len(starts), 1))])
        return np.asarray((outside.argmax(axis=2) + 1) * offsets[0])

    (ahead, behind), left, right = (
        extents(points),
        extents(points + across),
        extents(points - across),
    )
    wedge = np.abs(left.sum(axis=0) - right.sum(axis=0)) > gripper.finger_width  # as at a corner
    points += closing * (ahead - behind)[:, None] / 2
    tips = np.maximum(points[:, 2] - gripper.finger_length / 3, TIP_HEIGHT_M)
    points[:, 2], widths = tips + gripper.tip_reach, ahead + behind + 0.012
    kept = np.flatnonzero((widths < gripper.max_opening) & ~wedge)[:GRASPS]
    down = np.broadcast_to([0, 0, -1], closing.shape)
    return Poses.from_axes(points, closing, down).take(kept), widths[kept]


def _free_starts(ground: HeightMap, gripper: Gripper, random: Generator) -> Poses:
    """Return poses near the object at which the closed hand, and its way in, touch nothing.

    A gap by a wall is narrow, so each round also varies the free poses that are nearest to one.
    """
    # A row is the tips' x, y and height, the yaw of the lean, the lean, and the turn from square.
    rows = np.hstack([random.choice(ground.footprint, STARTS), np.zeros((STARTS, 3))])
    rows[:, 2] = (rows[:, 2] - TIP_HEIGHT_M) * random.uniform(-0.7, 0.8, STARTS)
    rows[:, 3:5] = random.uniform((0, -0.2), (math.tau, MAX_LEAN_RAD), (STARTS, 2))
    rows += random.normal(0, (0.02, 0.02, 0, 0, 0, 0.3), rows.shape)
    hand, free = _hand_points(gripper), np.zeros((0, 6))
    everything = np.maximum(_grown(ground.rest), ground.own)
    room = cv2.distanceTransform((ground.rest == 0).view(np.uint8), cv2.DIST_L2, 3) * CELL_M
    for _ in range(ROUNDS):
        rows = rows[heights_at(everything, rows) <= rows[:, 2].clip(0)]
        free = np.vstack([free, rows[_is_clear(everything, _start_poses(rows, gripper), hand)]])
        # Each place gets the same share, so that the open side does not crowd out the rest.
        places = np.floor(free[:, :2] / (3 * CELL_M)) @ (1, CELLS)
        order = random.permutation(len(free))
        merit = group_ranks(places[order]) + 60 * heights_at(room, free[order])
        free = free[order[np.argsort(merit)[:FREE_STARTS]]]
        rows = free[: FREE_STARTS // 4].repeat(2 * STARTS // FREE_STARTS, axis=0)
        rows += random.normal(0, (0.008, 0.008, 0.003, 0.2, 0.12, 0.12), rows.shape)
    return _start_poses(free, gripper)


def _is_clear(heights: Array, poses: Poses, hand: "_HandPoints") -> Array:
    """Return at which poses (N,) the closed hand, and its way in or out, are above a map."""
    clear = np.ones(poses.size, bool)
    for back in WAY_IN_M:
        some = poses.take(np.flatnonzero(clear))
        some = some.moved(np.tile((0.0, 0, -back), (some.size, 1)))
        met = _overlaps(heights, some, np.zeros(some.size), hand.whole, np.zeros((1, 3)), 1)
        clear[clear] = met[:, 0] == 0
    return clear


def _start_poses(rows: Array, gripper: Gripper) -> Poses:
    """Return the poses for the rows (N, 6) of `_free_starts`.

    A hand that leans about its long axis gets its fingers nearest to a wall.
    """
    yaws, leans = rows[:, 3], rows[:, 4].clip(0, MAX_LEAN_RAD)
    turns = yaws + math.pi / 2 + rows[:, 5]
    approach = np.array(
        [np.sin(leans) * np.cos(yaws), np.sin(leans) * np.sin(yaws), -np.cos(leans)]
    )
    closing = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    poses = Poses.from_axes(rows[:, :3] - approach.T * gripper.tip_reach, closing, approach.T)
    lowest = (poses.rotations[:, 2] @ _hand_points(gripper).fingers[:, :3].T).min(axis=1)
    poses.positions[:, 2] = rows[:, 2].clip(0) + TIP_HEIGHT_M - lowest
    return poses


def _allowed(query: Query, gripper: Gripper, label: int, starts: Poses, moves: Array) -> Array:
    """Return which pushes (N,) keep the user's limits, and meet nothing but their own object."""
    scene, boxes = query.scene, hand_boxes(np.full(starts.size, gripper.min_opening), gripper)
    allowed = query.in_cone(starts.approach) & ~hits_points(starts, boxes, occupied_points(scene))
    if query.failed.size:
        allowed &= query.failed.separations(starts).min(axis=0) >= 1
    others = _without_object(scene, label)
    for share in np.linspace(0, 1, round((MAX_GAP_M + SHIFTS_M[-1]) / gripper.finger_width) + 2):
        poses = Poses(starts.positions + share * moves, starts.rotations)
        allowed &= scene.limits.contains(poses.positions) & scene.over_support(poses.positions)
        allowed &= ~hits_points(poses, boxes, others) & ~hits_boxes(poses, boxes, scene.obstacles)
    # The object must stay on its support, and clear of the user's obstacles.
    box = scene.instances.box(label)
    pushed = Poses(box.pose[:3, 3] + moves, np.tile(box.pose[:3, :3], (starts.size, 1, 1)))
    core = np.tile(np.outer((-0.3, 0.3), box.size), (starts.size, 1, 1, 1))
    feet = pushed.positions - np.outer(
        np.nan_to_num(scene.height_above_support(pushed.positions)), scene.up
    )
    allowed &= ~scene.visibility.sees_through(feet + moves / 2)
    return np.asarray(allowed & ~hits_boxes(pushed, core, scene.obstacles))


def _without_object(scene: Scene, label: int) -> Array:
    """Return `occupied_points` but for those of one object and its outline."""
    view, points = scene.visibility, occupied_points(scene)
    own = cv2.dilate((scene.instances.labels == label).view(np.uint8), np.ones((3, 3), np.uint8))
    return points.compress(
        own.take(view.nearest_pixels(view.project_points(points.T))[:, 0]) == 0, axis=1
    )


class _HandPoints(NamedTuple):
    """Points (M, 4) on the closed hand: x, y, z in its frame, and the side to which each opens."""

    fingers: Array
    body: Array

    @property
    def whole(self) -> Array:
        return np.vstack(self)


@lru_cache(maxsize=4)
def _hand_points(gripper: Gripper) -> _HandPoints:
    """Return the front faces and the side edges of the hand's boxes, as far back as its wrist."""
    boxes, parts = hand_boxes(np.array([gripper.min_opening]), gripper)[0], []
    count = 2 * len(gripper.finger_steps)
    boxes[count:] += np.outer((-1, 1), [BODY_MARGIN_M] * 3)
    for index, (low, high) in enumerate(boxes):
        spacing, length = (
            (1.5 * CELL_M, gripper.finger_length) if index < count else (3 * CELL_M, 0.1)
        )
        xs, ys = (
            np.linspace(a, b, math.ceil((b - a) / spacing) + 1)
            for a, b in zip(low[:2], high[:2], strict=True)
        )
        back = max(high[2] - length, -gripper.palm_distance) if index < count else high[2] - length
        edges = product(
            xs[[0, -1]],
            ys[:: max(1, (len(ys) - 1) // 2)],
            np.arange(high[2], back, -2 * spacing)[1:],
        )
        side = np.sign(low[1] + high[1]) * (index < count)
        parts.append(np.insert([*product(xs, ys, high[2:]), *edges], 3, side, axis=1))
    return _HandPoints(np.vstack(parts[:count]), np.vstack(parts[count:]))


def _grown(heights: Array) -> Array:
    """Return a map that is a cell wider, for a margin, and so that no thin wall is missed."""
    return cv2.dilate(heights, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))


def _overlaps(
    heights: Array, poses: Poses, widths: Array, points: Array, shifts: Array, most: int
) -> Array:
    """Return how many of a hand's points, up to `most`, lie under a map: (poses, shifts).

    The fingers are opened by `widths` (N,).
    """
    counts, arrays = (
        np.zeros((poses.size, len(shifts)), int),
        (heights, *poses, widths, points, shifts),
    )
    _count_under(*map(as_float32, arrays), most, counts)
    return counts


@kernel
def _count_under(
    heights: Array, positions: Array, rotations: Array, widths: Array, points: Array, shifts: Array,
    most: int, counts: Array,
) -> None:  # fmt: skip
    for n, r in enumerate(rotations):
        full = 0
        for m in range(len(points)):
            a, b, c = points[m, 0], points[m, 1] + points[m, 3] * widths[n] / 2, points[m, 2]
            x = positions[n, 0] + r[0, 0] * a + r[0, 1] * b + r[0, 2] * c
            y = positions[n, 1] + r[1, 0] * a + r[1, 1] * b + r[1, 2] * c
            z = positions[n, 2] + r[2, 0] * a + r[2, 1] * b + r[2, 2] * c
            for s in range(len(shifts)):
                column = min(max(int((x + shifts[s, 0]) / CELL_M), 0), CELLS - 1)
                row = min(max(int((y + shifts[s, 1]) / CELL_M), 0), CELLS - 1)
                if z < heights[row, column] and counts[n, s] < most:
                    counts[n, s] += 1
                    full += counts[n, s] == most
            if full == len(shifts):
                break
