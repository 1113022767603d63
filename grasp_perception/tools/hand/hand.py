"""The two-finger hand as a `Tool`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from ...detectors.weights import NEUTRAL, ScoreCalibration
from ...geometry.poses import (
    Poses,
    empty_poses,
    from_axes,
    pose_at,
    pose_from_axes,
    put_pose,
    shifted,
    to_axes,
)
from ...geometry.vectors import Vector, as_vector, dot, plus, scaled
from ...gripper import Gripper
from ...scene.choice import Choice
from ...scene.scene import Scene
from ...scene.space import SceneArrays
from ...utils.arrays import Array
from ...utils.kernels import as_float32, kernel
from ..contract import MAX_SLIDE_M, Candidates, Rejections
from ..query import CONE_RAD, Query
from ..shelves import leaves_view_in_shelf
from .closing_region import closes_on_other, held_pixels, too_thin
from .features import facing_camera
from .prediction import DEPTHS_M, OPENINGS, VARIANTS, Prediction, nearest_variants
from .quality import QualityModel
from .sampling import sample_poses, wanted_sides
from .shape import HandShape, hand_shape
from .sweep import (
    MIN_TIP_HEIGHT_M,
    SWEEP_M,
    above_support,
    hand_boxes,
    hidden_fingers,
    support_overlap,
)

RANDOM_MOVE = np.array([0.015, 0.002, 0.004, 0.25])  # deviations along X, Y and Z, and about Z
RANDOM_TILT_RAD = 0.22
STEADINESS = np.exp(-20 * np.abs(VARIANTS[:, :2]).sum(axis=1))  # a move of 5 mm must gain a tenth
NARROWNESS = 1 - 0.015 * VARIANTS[:, 2]  # so that of two alike, the narrower opening is taken
MOVES = VARIANTS[:, ::-1] * (0, 1, 1)  # of each variant, along X, Y and Z
UNMOVED = np.outer(OPENINGS, (0, 0, 1))  # the variants that differ only in their opening
WRIST_PLACES_M = np.linspace(0.1, SWEEP_M, 4)  # behind the palm
HIDDEN_FINGER_COST = 0.3  # of quality; real things have more behind them, such as a handle
MIN_HOPEFUL_GRIP = 0.6
SHARED_GRIP_WEIGHT = 0.1  # of a pose that closes on another object, whose neighbors may not
MIN_CHOSEN_LOOSE = 0.75  # a mask may ask for a basket, but a loose thing in it still comes first


@dataclass(frozen=True, eq=False)
class Hand:
    """A gripper's shape, with what predicts the outcomes of its poses. `Tool` has the contract."""

    gripper: Gripper
    predict: Callable[[Query, Poses], Prediction]
    calibration: ScoreCalibration = NEUTRAL

    @classmethod
    def of(cls, gripper: Gripper, model: QualityModel) -> "Hand":
        """Return the hand whose poses a quality model scores."""

        def predict(query: Query, poses: Poses) -> Prediction:
            prediction = model.predict(gripper, query, poses)
            if not query.choice.explicit:
                return prediction
            # Only a search for one object can afford to steer by this check.
            hopeful = prediction.grip.max(axis=1) > MIN_HOPEFUL_GRIP
            other = np.zeros_like(prediction.grip)
            other[hopeful] = closes_on_other(query.choice, poses.take(hopeful), gripper, VARIANTS)
            prediction = prediction.weighted(np.where(other, SHARED_GRIP_WEIGHT, 1))
            return prediction._replace(loose=prediction.loose.clip(MIN_CHOSEN_LOOSE))

        return cls(gripper, predict, model.calibration)

    @property
    def contact_width(self) -> float:
        """The width of a finger."""
        return self.gripper.finger_width

    @property
    def max_width(self) -> float:
        """The widest opening."""
        return self.gripper.max_opening

    @property
    def weak_step(self) -> str:
        """The key of `Grasps.rejected` for fingers that would not hold."""
        return "weak_grip"

    @property
    def min_hope(self) -> float:
        """Zero, since a small turn may make a poor pose a good one."""
        return 0

    def prepare(self, choice: Choice) -> None:
        """Find the sides of things."""
        wanted_sides(choice)

    def sample(self, query: Query, count: int, random: Generator, rejections: Rejections) -> Poses:
        """Return poses that straddle the sides of things, or the detector's rectangles."""
        return sample_poses(query, self.gripper, count, random, rejections)

    def improve(self, query: Query, parents: Candidates, count: int, random: Generator) -> Poses:
        """Return the model's correction of each parent, and random moves."""
        scene = query.scene
        axis = as_vector(scene.shelf_opening[0]) if scene.shelf_opening else query.cone.axis
        noise = random.standard_normal((count, len(parents.quality), 7))
        hand, draws = hand_shape(self.gripper), (noise, random.random(noise.shape[:2]))
        return _successors(scene.arrays, hand, parents.poses, parents.corrections, axis, *draws)

    def score(self, query: Query, poses: Poses, steady: bool = False) -> Candidates:
        """Return each pose as its best variant."""
        poses, scene, gripper = facing_camera(poses), query.scene, self.gripper
        prediction = self.predict(query, poses)
        arrays = prediction.quality, as_float32(prediction.correction), _variant_moves(gripper)
        variants, quality, corrections, sunk = _best_variants(
            scene.arrays, hand_shape(gripper), poses, *arrays, steady
        )
        found = self._candidates(scene, poses, prediction, quality, variants, corrections)
        np.logical_or(found.blocked, sunk, out=found.blocked)
        return found

    def score_exactly(self, query: Query, poses: Poses, widths: Array) -> Candidates:
        """Return each pose as its unmoved variant with that width."""
        poses, variants = facing_camera(poses), nearest_variants(widths / self.gripper.max_opening)
        prediction = self.predict(query, poses)
        quality = prediction.quality[np.arange(poses.size), variants].astype(float)
        corrections = np.zeros((poses.size, 4))
        return self._candidates(query.scene, poses, prediction, quality, variants, corrections)

    def faults(self, query: Query, found: Candidates) -> dict[str, Array]:
        """Return which hands close on a second object, or on too little."""
        scene, gripper = query.scene, self.gripper
        openings = np.abs(found.widths[:, None] / gripper.max_opening - OPENINGS).argmin(axis=1)
        other = closes_on_other(query.choice, found.poses, gripper, UNMOVED)
        return {
            "other_object": other[np.arange(len(other)), openings],
            "too_thin": too_thin(scene, found.poses, found.widths, gripper),
        }

    def sweep(self, widths: Array, noise: float = 0) -> Array:
        """Return the boxes of the fingers, the palm, the wrist and any further parts."""
        return hand_boxes(widths, self.gripper, noise)

    def held_pixels(self, scene: Scene, poses: Poses) -> Array:
        """Return the pixels that show what is between the fingers."""
        return held_pixels(scene, poses, self.gripper)

    def separations(self, poses: Poses, others: Poses) -> Array:
        """Return `Poses.separations`."""
        return poses.separations(others)

    def _candidates(
        self, scene: Scene, poses: Poses, prediction: Prediction, quality: Array, variants: Array,
        corrections: Array,
    ) -> Candidates:  # fmt: skip
        """Return the poses with what is predicted for one variant (N,) of each."""
        gripper, chances = self.gripper, map(as_float32, prediction[:2])
        widths, risk, grip = _of_variants(*chances, variants, float(gripper.max_opening))
        hidden = hidden_fingers(poses, widths, scene, gripper)
        behind = gripper.palm_distance + WRIST_PLACES_M
        return Candidates(
            *poses,
            widths=widths,
            quality=quality * (1 - HIDDEN_FINGER_COST * hidden),
            risk=risk,
            grip=grip,
            loose=prediction.loose.astype(float),
            blocked=leaves_view_in_shelf(scene, poses, gripper.wrist_radius, behind),
            allowed=np.ones(poses.size, bool),
            pixels=held_pixels(scene, poses, gripper),
            corrections=corrections,
        )


@kernel
def _of_variants(free: Array, grip: Array, variants: Array, max_opening: float) -> Array:
    """Return the width, the risk and the grip (3, N) of one variant of each pose."""
    values = np.empty((3, len(variants)))
    for n, v in enumerate(variants):
        values[0, n] = VARIANTS[v, 2] * max_opening
        values[1, n], values[2, n] = 1 - free[n, v], grip[n, v]
    return values


@kernel
def _successors(
    scene: SceneArrays, hand: HandShape, parents: Poses, corrections: Array, axis: Vector,
    noise: Array, changes: Array,
) -> Poses:  # fmt: skip
    """Return K poses for each of N parents, for normal `noise` (K, N, 7) and uniform `changes`.

    The first successor only takes the correction, and the later ones are ever more random.
    """
    poses, move = empty_poses(changes.size), np.empty(4)
    for index in range(changes.size):
        kind, n = divmod(index, len(corrections))
        parent, own, change = pose_at(parents, n), noise[kind, n], changes[kind, n] * (kind > 0)
        for k in range(4):
            move[k] = corrections[n, k] + (0.0, 0.4, 1.0)[min(kind, 2)] * RANDOM_MOVE[k] * own[k]
        # Only the first slides toward the center of mass, where there may be no room.
        move[0] -= corrections[n, 0] * (kind > 0)
        position = plus(parent.position, 1.0, from_axes(parent, (move[0], move[1], move[2])))
        closing = plus(scaled(parent.closing, np.cos(move[3])), -np.sin(move[3]), parent.across)
        # Of the random ones, a third tilt and a third straighten toward the axis.
        approach = parent.approach
        if 1 / 3 < change <= 2 / 3:
            approach = plus(approach, RANDOM_TILT_RAD, (own[4], own[5], own[6]))
        elif change > 2 / 3 and dot(approach, axis) > np.cos(1.5 * CONE_RAD):
            approach = axis
        pose = pose_from_axes(position, closing, approach)
        put_pose(poses, index, above_support(scene, hand, pose))
    return poses


@lru_cache(maxsize=8)
def _variant_moves(gripper: Gripper) -> Array:
    """Return how far (2, V) the closed fingertips of each variant are moved along Y and Z."""
    advances = gripper.advance(VARIANTS[:, 2] * gripper.max_opening)
    return np.array([MOVES[:, 1], MOVES[:, 2] + advances])


@kernel
def _best_variants(
    scene: SceneArrays, hand: HandShape, poses: Poses, quality: Array, predicted: Array,
    tips: Array, steady: bool,
) -> tuple[Array, Array, Array, Array]:  # fmt: skip
    """Move each pose to its best variant by `quality` (N, V), and a few millimeters off a support.

    Return that variant, its quality, `Candidates.corrections`, and whether it is in the support.
    """
    variants, corrections = np.empty(len(quality), np.intp), np.empty((len(quality), 4))
    qualities, sunk = np.zeros(len(quality)), np.empty(len(quality), np.bool_)
    by_depth, per_depth = np.empty(len(DEPTHS_M)), len(VARIANTS) // len(DEPTHS_M)
    for n in range(len(quality)):
        pose, best, chosen, highest = pose_at(poses, n), -1.0, 0, 0.0
        overlap, (_, rise_y, rise_z) = (
            support_overlap(scene, hand, pose, 0.0),
            to_axes(pose, scene.up),
        )
        for k in range(len(DEPTHS_M)):
            most = 1e-30
            for v in range(k * per_depth, (k + 1) * per_depth):
                clear = overlap < rise_y * tips[0, v] + rise_z * tips[1, v]
                own = quality[n, v] * (1 if clear else 0.01)
                worth = own * NARROWNESS[v] * (STEADINESS[v] if steady else 1.0)
                most = max(most, own)
                if worth > best:
                    best, chosen, qualities[n] = worth, v, own
            by_depth[k], highest = most, max(highest, most)
        # The best depth lies between the variants', so it is their mean, weighted toward the best.
        total, moment = 0.0, 0.0
        for k in range(len(DEPTHS_M)):
            weight = (by_depth[k] / highest) ** 16
            total, moment = total + weight, moment + weight * DEPTHS_M[k]
        y, z = MOVES[chosen, 1], MOVES[chosen, 2]
        corrections[n, 0] = min(max(predicted[n, 0], -MAX_SLIDE_M), MAX_SLIDE_M)
        corrections[n, 1], corrections[n, 2] = predicted[n, 1] - y, moment / total - z
        corrections[n, 3], variants[n] = predicted[n, 2], chosen
        lift = overlap - rise_y * y - rise_z * tips[1, chosen] + MIN_TIP_HEIGHT_M
        sunk[n] = lift > MIN_TIP_HEIGHT_M + 0.001
        pose = shifted(pose, 1.0, from_axes(pose, (0.0, y, z)))
        put_pose(poses, n, shifted(pose, min(max(lift, 0.0), MIN_TIP_HEIGHT_M), scene.up))
    return variants, qualities, corrections, sunk
