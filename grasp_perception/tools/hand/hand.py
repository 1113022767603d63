"""The two-finger hand as a `Tool`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from ...detectors.weights import NEUTRAL, ScoreCalibration
from ...geometry.poses import Poses
from ...gripper import Gripper
from ...scene.scene import Scene
from ...utils.arrays import Array
from ...utils.kernels import as_float32, kernel
from ..contract import MAX_SLIDE_M, Candidates, Rejections
from ..query import CONE_RAD, Query
from ..shelves import leaves_view_in_shelf
from .closing_region import closes_on_other, held_pixels, too_thin
from .features import facing_camera
from .prediction import DEPTHS_M, OPENINGS, VARIANTS, Prediction, nearest_variants
from .quality import QualityModel
from .sampling import sample_poses, steep_surfaces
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
MOVES = VARIANTS[:, ::-1] * (0, 1, 1)  # of each variant, along X, Y and Z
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

    def prepare(self, scene: Scene) -> None:
        """Find the sides of things, and the images that the quality model reads."""
        view = scene.visibility
        _ = steep_surfaces(scene), view.coarse, view.appearance, view.noise, view.has_color

    def sample(self, query: Query, count: int, random: Generator, rejections: Rejections) -> Poses:
        """Return poses that straddle the sides of things, or the detector's rectangles."""
        return sample_poses(query, self.gripper, count, random, rejections)

    def improve(self, query: Query, parents: Candidates, count: int, random: Generator) -> Poses:
        """Return the model's correction of each parent, and random moves."""
        scene = query.scene
        axis = scene.shelf_opening[0] if scene.shelf_opening else query.axis
        noise = random.normal(size=(count, len(parents.quality), 7))
        changes = random.integers(3, size=noise.shape[:2])
        arrays = *parents.poses.for_kernels(), parents.corrections, np.asarray(axis, float)
        moved = _successors(*arrays, noise, changes)
        return above_support(Poses.from_axes(*moved), scene, self.gripper)

    def score(self, query: Query, poses: Poses, steady: bool = False) -> Candidates:
        """Return each pose as its best variant."""
        poses, scene, gripper = facing_camera(poses), query.scene, self.gripper
        prediction = self.predict(query, poses)
        quality, overlaps = (
            as_float32(prediction.quality),
            support_overlap(poses, scene, gripper, 0.0),
        )
        arrays = quality, as_float32(prediction.correction), _variant_moves(gripper)
        variants, corrections, positions, lifts = _best_variants(
            *poses.for_kernels(), *arrays, overlaps, scene.up, steady
        )
        moved = Poses(positions, poses.rotations)
        found = self._candidates(scene, moved, prediction, quality, variants)
        found.quality[:] *= 1 - HIDDEN_FINGER_COST * hidden_fingers(
            moved, found.widths, scene, gripper
        )
        blocked = found.blocked | (lifts > MIN_TIP_HEIGHT_M + 0.001)
        return found._replace(blocked=blocked, corrections=corrections)

    def score_exactly(self, query: Query, poses: Poses, widths: Array) -> Candidates:
        """Return each pose as its unmoved variant with that width."""
        poses, variants = facing_camera(poses), nearest_variants(widths / self.gripper.max_opening)
        prediction = self.predict(query, poses)
        return self._candidates(query.scene, poses, prediction, prediction.quality, variants)

    def faults(self, query: Query, found: Candidates) -> dict[str, Array]:
        """Return which hands close on a second object, or on too little."""
        scene, gripper = query.scene, self.gripper
        openings = np.abs(found.widths[:, None] / gripper.max_opening - OPENINGS).argmin(axis=1)
        other = closes_on_other(query.choice, found.poses, gripper, np.outer(OPENINGS, (0, 0, 1)))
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
        self, scene: Scene, poses: Poses, prediction: Prediction, quality: Array, variants: Array
    ) -> Candidates:
        """Return the poses with what is predicted for one variant (N,) of each."""
        own = np.arange(poses.size), variants
        behind = self.gripper.palm_distance + WRIST_PLACES_M
        return Candidates(
            *poses,
            widths=VARIANTS[variants, 2] * self.gripper.max_opening,
            quality=quality[own],
            risk=1 - prediction.free[own],
            grip=prediction.grip[own],
            loose=prediction.loose,
            blocked=leaves_view_in_shelf(scene, poses, self.gripper.wrist_radius, behind),
            allowed=np.ones(poses.size, bool),
            pixels=self.held_pixels(scene, poses),
            corrections=np.zeros((poses.size, 4)),
        )


@kernel
def _successors(
    positions: Array, rotations: Array, corrections: Array, axis: Array, noise: Array,
    changes: Array,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """Return positions, closing and approach directions (K * N, 3), for `noise` (K, N, 7).

    The first successor only takes the correction, and the later ones are ever more random.
    """
    moved, move = np.empty((3, changes.size, 3)), np.empty(4)
    for index in range(changes.size):
        kind, n = divmod(index, len(positions))
        r, own, change = rotations[n], noise[kind, n], changes[kind, n] * (kind > 0)
        for k in range(4):
            move[k] = corrections[n, k] + (0.0, 0.4, 1.0)[min(kind, 2)] * RANDOM_MOVE[k] * own[k]
        # Only the first slides toward the center of mass, where there may be no room.
        move[0] -= corrections[n, 0] * (kind > 0)
        # Of the random ones, a third tilt and a third straighten toward the axis.
        cosine = r[0, 2] * axis[0] + r[1, 2] * axis[1] + r[2, 2] * axis[2]
        upright = change == 2 and cosine > np.cos(1.5 * CONE_RAD)
        for k in range(3):
            shift = r[k, 0] * move[0] + r[k, 1] * move[1] + r[k, 2] * move[2]
            moved[0, index, k] = positions[n, k] + shift
            moved[1, index, k] = r[k, 1] * np.cos(move[3]) - r[k, 0] * np.sin(move[3])
            tilted = r[k, 2] + (change == 1) * RANDOM_TILT_RAD * own[4 + k]
            moved[2, index, k] = axis[k] if upright else tilted
    return moved[0], moved[1], moved[2]


@lru_cache(maxsize=8)
def _variant_moves(gripper: Gripper) -> Array:
    """Return how far (2, V) the closed fingertips of each variant are moved along Y and Z."""
    advances = gripper.advance(VARIANTS[:, 2] * gripper.max_opening)
    return np.array([MOVES[:, 1], MOVES[:, 2] + advances])


@kernel
def _best_variants(
    positions: Array, rotations: Array, quality: Array, predicted: Array, tips: Array,
    overlaps: Array, up: Array, steady: bool,
) -> tuple[Array, Array, Array, Array]:  # fmt: skip
    """Return each pose's best variant, its `Candidates.corrections`, position and needed lift.

    `quality` (N, V) is lowered in place where a variant is in the support, which the unmoved hand
    `overlaps` (N,). A position is lifted off that support by a few millimeters at most.
    """
    variants, corrections = np.zeros(len(quality), np.intp), np.empty((len(quality), 4))
    moved, lifts = np.empty(positions.shape), np.empty(len(quality))
    by_depth, per_depth = np.empty(len(DEPTHS_M)), len(VARIANTS) // len(DEPTHS_M)
    for n, r in enumerate(rotations):
        rise_y = r[0, 1] * up[0] + r[1, 1] * up[1] + r[2, 1] * up[2]
        rise_z, best, chosen = r[0, 2] * up[0] + r[1, 2] * up[1] + r[2, 2] * up[2], -1.0, 0
        for k in range(len(DEPTHS_M)):
            most = 1e-30
            for v in range(k * per_depth, (k + 1) * per_depth):
                clear = overlaps[n] < rise_y * tips[0, v] + rise_z * tips[1, v]
                quality[n, v] *= 1 if clear else 0.01
                worth = quality[n, v] * (STEADINESS[v] if steady else 1.0)
                chosen = v if worth > best else chosen
                best, most = max(best, worth), max(most, quality[n, v])
            by_depth[k] = most
        # The best depth lies between the variants', so it is their mean, weighted toward the best.
        total, moment, highest = 0.0, 0.0, by_depth.max()
        for k in range(len(DEPTHS_M)):
            weight = (by_depth[k] / highest) ** 16
            total, moment = total + weight, moment + weight * DEPTHS_M[k]
        _, y, z = MOVES[chosen]
        corrections[n, 0] = min(max(predicted[n, 0], -MAX_SLIDE_M), MAX_SLIDE_M)
        corrections[n, 1], corrections[n, 2] = predicted[n, 1] - y, moment / total - z
        corrections[n, 3], variants[n] = predicted[n, 2], chosen
        lifts[n] = overlaps[n] - rise_y * y - rise_z * tips[1, chosen] + MIN_TIP_HEIGHT_M
        lift = min(max(lifts[n], 0), MIN_TIP_HEIGHT_M)
        for k in range(3):
            moved[n, k] = positions[n, k] + r[k, 1] * y + r[k, 2] * z + lift * up[k]
    return variants, corrections, moved, lifts
