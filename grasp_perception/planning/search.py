"""The search for good hand poses: score a batch, improve the best, and score again."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..geometry.poses import DEPTHS_M, VARIANTS, Poses
from ..gripper import Gripper
from ..tools.hand.features import facing_camera
from ..tools.hand.quality import Prediction
from ..tools.hand.sampling import MIN_TIP_HEIGHT_M, above_support, spread_out, support_overlap
from ..tools.query import CONE_RAD, Constraints
from ..utils.arrays import Array
from .collision import hits_boxes, leaves_view_in_shelf
from .results import held_pixels

# The budget of one search: so many first poses, then in each round so many of the best so far, each
# with so many successors. A round has a fixed cost too, so their number also follows the effort.
SEEDS = 144
ROUNDS, ROUNDS_PER_EFFORT = ((28, 3), (24, 2), (16, 2)), 2
MAX_SLIDE_M = 0.03  # in one correction
RANDOM_MOVE = 0.015, 0.002, 0.004, 0.25  # deviations: meters along X, Y and Z, radians about Z
RANDOM_TILT_RAD = 0.22
STEADINESS = np.exp(-20 * np.abs(VARIANTS[:, :2]).sum(axis=1))  # a move of 5 mm must gain a tenth

Scorer = Callable[[Poses], Prediction]


class Candidates(NamedTuple):
    """N scored poses in the optical frame, each as its best variant. Rotations may be mirrored."""

    positions: Array  # (N, 3)
    rotations: Array  # (N, 3, 3)
    widths: Array
    quality: Array
    risk: Array  # the chance that the hand touches something on its way in
    grip: Array  # the chance that it holds something if it does not
    loose: Array  # the chance that what it holds can be taken
    blocked: Array  # whether it meets the support, a shelf or one of the user's obstacles
    allowed: Array  # whether it meets none, and all of the user's other constraints
    pixels: Array  # from `held_pixels`
    corrections: Array  # (N, 4): along X, Y and Z of the pose, and about Z

    @property
    def poses(self) -> Poses:
        """The positions and rotations as one batch."""
        return Poses(self.positions, self.rotations)

    def take(self, indices: Array) -> "Candidates":
        """Return the candidates at these indices, or where this boolean array is true."""
        return Candidates(*(each[indices] for each in self))

    def followed_by(self, more: "Candidates") -> "Candidates":
        """Return these candidates, and then `more`."""
        return Candidates(*map(np.concatenate, zip(self, more, strict=True)))


def search(
    seeds: Poses,
    scorer: Scorer,
    gripper: Gripper,
    constraints: Constraints,
    random: Generator,
    effort: float = 1,
    earlier: Candidates | None = None,
) -> Candidates:
    """Return every pose that was scored, after the `earlier` ones, which are improved too.

    `effort` scales the rounds.
    """
    scene = constraints.scene
    assert scene.instances
    straight = scene.shelf_opening[0] if scene.shelf_opening else constraints.axis
    found = score_poses(seeds, scorer, gripper, constraints)
    found = earlier.followed_by(found) if earlier else found
    priority = found.quality * found.allowed
    for parents, successors in ROUNDS[: math.ceil(effort * ROUNDS_PER_EFFORT)]:
        hopeful = np.flatnonzero(priority > 0)
        if not len(hopeful):
            break
        places = np.column_stack([found.positions, constraints.on_axis(found.poses)])[hopeful]
        objects = scene.instances.labels.take(found.pixels[hopeful])
        chosen = hopeful[
            spread_out(places, objects, priority[hopeful], round(effort * parents), (0.7, 0.6))
        ]
        priority[chosen] *= 0.7  # or the same few would be improved in every round
        poses = _successors(found.take(chosen), successors, straight, random)
        new = score_poses(above_support(poses, scene, gripper), scorer, gripper, constraints)
        found = found.followed_by(new)
        priority = np.concatenate([priority, new.quality * new.allowed])
    return found


def score_poses(
    poses: Poses, scorer: Scorer, gripper: Gripper, constraints: Constraints, steady: bool = False
) -> Candidates:
    """Return each pose as its best variant. If `steady`, a pose moves only for a clear gain."""
    if not poses.size:
        numbers, flags = np.zeros((5, 0)), np.zeros((2, 0), bool)
        return Candidates._make([*poses, *numbers, *flags, np.zeros(0, int), np.zeros((0, 4))])
    poses, scene = facing_camera(poses), constraints.scene
    prediction = scorer(poses)
    advances = gripper.advance(VARIANTS[:, 2] * gripper.max_opening)
    overlaps = np.outer(poses.approach @ -scene.up, VARIANTS[:, 0] + advances)
    overlaps += np.outer(poses.closing @ -scene.up, VARIANTS[:, 1])
    overlaps += support_overlap(poses, scene, gripper, 0)[:, None]
    quality = prediction.quality * np.where(overlaps < 0, 1, 0.01)
    best = np.arange(poses.size), (quality * STEADINESS if steady else quality).argmax(axis=1)
    depth, shift, opening = VARIANTS[best[1]].T
    # The best depth lies between the variants', so it is their mean, weighted toward the best.
    by_depth = quality.reshape(poses.size, len(DEPTHS_M), -1).max(axis=2).astype(float)
    weights = (by_depth / (by_depth.max(axis=1, keepdims=True) + 1e-30)) ** 16 + 1e-9
    along, across, yaw = prediction.correction.T
    corrections = (
        along.clip(-MAX_SLIDE_M, MAX_SLIDE_M),
        across - shift,
        weights @ DEPTHS_M / weights.sum(axis=1) - depth,
        yaw,
    )
    moved = poses.moved(np.column_stack([0 * shift, shift, depth]))
    lift = overlaps[best] + MIN_TIP_HEIGHT_M
    moved = Poses(
        moved.positions + np.outer(lift.clip(0, MIN_TIP_HEIGHT_M), scene.up), moved.rotations
    )
    widths, pixels = opening * gripper.max_opening, held_pixels(scene, moved, gripper)
    blocked = (lift > MIN_TIP_HEIGHT_M + 0.001) | hits_boxes(
        moved, widths, gripper, scene.obstacles
    )
    blocked |= leaves_view_in_shelf(moved, gripper, scene)
    failed = constraints.violations(moved, widths, gripper, pixels)
    return Candidates(
        *moved,
        widths,
        quality[best],
        1 - prediction.free[best],
        prediction.grip[best],
        prediction.loose,
        blocked,
        ~np.any([blocked, *failed.values()], axis=0),
        pixels,
        np.column_stack(corrections),
    )


def _successors(parents: Candidates, count: int, axis: Array, random: Generator) -> Poses:
    """Return `count` poses for each parent: the model's correction of it, and random moves."""
    size = len(parents.quality)
    kinds = np.repeat(np.arange(count), size)
    parents = parents.take(np.tile(np.arange(size), count))
    # Only the first kind slides toward the centre of mass, where there may be no room.
    moves = parents.corrections * np.where(kinds[:, None] == 0, 1, (0, 1, 1, 1))
    moves += np.array([0, 0.4, 1])[kinds, None] * random.normal(0, RANDOM_MOVE, moves.shape)
    poses, yaw = parents.poses.moved(moves[:, :3]), moves[:, 3]
    closing = poses.rotate(np.column_stack([-np.sin(yaw), np.cos(yaw), 0 * yaw]))
    # Of the random ones, a third tilt and a third straighten toward the axis.
    change = random.integers(3, size=(len(kinds), 1)) * (kinds[:, None] > 0)
    approach = poses.approach + (change == 1) * random.normal(0, RANDOM_TILT_RAD, closing.shape)
    upright = (change == 2) & (poses.approach @ axis > np.cos(1.5 * CONE_RAD))[:, None]
    return Poses.from_axes(poses.positions, closing, np.where(upright, axis, approach))
