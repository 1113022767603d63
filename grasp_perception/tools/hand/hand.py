"""The two-finger hand as a `Tool`."""

from collections.abc import Callable
from dataclasses import dataclass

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

RANDOM_MOVE = 0.015, 0.002, 0.004, 0.25  # deviations: meters along X, Y and Z, radians about Z
RANDOM_TILT_RAD = 0.22
STEADINESS = np.exp(-20 * np.abs(VARIANTS[:, :2]).sum(axis=1))  # a move of 5 mm must gain a tenth
MOVES = VARIANTS[:, ::-1] * (0, 1, 1)  # of each variant, along X, Y and Z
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
        poses = Poses.from_axes(poses.positions, closing, np.where(upright, axis, approach))
        return above_support(poses, scene, self.gripper)

    def score(self, query: Query, poses: Poses, steady: bool = False) -> Candidates:
        """Return each pose as its best variant."""
        poses, scene, gripper = facing_camera(poses), query.scene, self.gripper
        prediction = self.predict(query, poses)
        advances = gripper.advance(VARIANTS[:, 2] * gripper.max_opening)
        overlaps = np.outer(poses.approach @ -scene.up, VARIANTS[:, 0] + advances)
        overlaps += np.outer(poses.closing @ -scene.up, VARIANTS[:, 1])
        overlaps += support_overlap(poses, scene, gripper, 0)[:, None]
        quality, corrections = (
            as_float32(prediction.quality),
            np.array(prediction.correction, float),
        )
        variants, corrections = _best_variants(quality, overlaps, steady, corrections)
        lift = overlaps[np.arange(poses.size), variants] + MIN_TIP_HEIGHT_M
        positions = poses.moved(MOVES[variants]).positions
        positions += np.minimum(np.maximum(lift, 0), MIN_TIP_HEIGHT_M)[:, None] * scene.up
        moved = Poses(positions, poses.rotations)
        found = self._candidates(scene, moved, prediction, quality, variants)
        found.quality[:] *= 1 - HIDDEN_FINGER_COST * hidden_fingers(
            moved, found.widths, scene, gripper
        )
        blocked = found.blocked | (lift > MIN_TIP_HEIGHT_M + 0.001)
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
        behind = self.gripper.palm_distance + np.linspace(0.1, SWEEP_M, 4)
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
def _best_variants(
    quality: Array, overlaps: Array, steady: bool, predicted: Array
) -> tuple[Array, Array]:
    """Return each pose's best variant (N,), and its `Candidates.corrections` (N, 4).

    `quality` (N, V) is lowered in place where a variant `overlaps` the support.
    """
    variants, corrections = np.zeros(len(quality), np.intp), np.empty((len(quality), 4))
    by_depth, per_depth = np.empty(len(DEPTHS_M)), len(VARIANTS) // len(DEPTHS_M)
    for n in range(len(quality)):
        best = -1.0
        by_depth.fill(1e-30)
        for v in range(len(VARIANTS)):
            quality[n, v] *= 1 if overlaps[n, v] < 0 else 0.01
            by_depth[v // per_depth] = max(by_depth[v // per_depth], quality[n, v])
            worth = quality[n, v] * (STEADINESS[v] if steady else 1.0)
            if worth > best:
                variants[n], best = v, worth
        # The best depth lies between the variants', so it is their mean, weighted toward the best.
        total, moment, highest = 0.0, 0.0, by_depth.max()
        for k in range(len(DEPTHS_M)):
            weight = (by_depth[k] / highest) ** 16
            total, moment = total + weight, moment + weight * DEPTHS_M[k]
        corrections[n, 0] = min(max(predicted[n, 0], -MAX_SLIDE_M), MAX_SLIDE_M)
        corrections[n, 1] = predicted[n, 1] - MOVES[variants[n], 1]
        corrections[n, 2], corrections[n, 3] = (
            moment / total - MOVES[variants[n], 2],
            predicted[n, 2],
        )
    return variants, corrections
