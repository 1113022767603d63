"""The suction cup as a `Tool`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from ...cup import LIP_HEIGHT_M, Cup
from ...detectors.weights import NEUTRAL, ScoreCalibration
from ...geometry.pinhole import nearest_cell, pose_projection, project_grid
from ...geometry.poses import Poses, pose_at
from ...geometry.vectors import dot, plus, scaled, vector_at
from ...scene.choice import Choice
from ...scene.scene import Scene
from ...scene.space import SceneArrays, clearance
from ...utils.arrays import Array
from ...utils.kernels import as_float32, kernel
from ..contract import Candidates, Rejections
from ..query import Query
from ..shelves import leaves_view_in_shelf
from .features import suction_features
from .model import Prediction, SuctionModel
from .sampling import facing, lip_room, sample_poses, sound_pixels, varied_poses

APPROACH_M = 0.15
MARGIN_M = 0.002  # around the body
SEED_SHARE = 0.5  # of a hand's, since a cup has no yaw to search
MAX_UNSOUND_POINTS = 1  # of `_LIP`; an outline is ragged
FAULTY_WEIGHT = 0.1  # of a pose that fails a rule, whose neighbors may not
MIN_HOPE = 0.2
MOVE_M = 0.003  # the deviation of the least random move

_WAY_M = np.linspace(0, APPROACH_M, 3)
_TURNS = np.linspace(0, math.tau, 16, endpoint=False)
_RING = np.column_stack([np.cos(_TURNS), np.sin(_TURNS), 0 * _TURNS])
_LIP = np.vstack([_RING, _RING[::2] / 2, np.zeros(3)]) / 2  # for a diameter of 1


@dataclass(frozen=True, eq=False)
class Suction:
    """A cup, with what predicts the outcomes of its poses. `Tool` has the contract."""

    cup: Cup
    predict: Callable[[Scene, Poses, Array], Prediction]  # also takes `held_pixels`
    calibration: ScoreCalibration = NEUTRAL

    @classmethod
    def of(cls, cup: Cup, model: SuctionModel) -> "Suction":
        """Return the cup whose poses a suction model scores."""

        def predict(scene: Scene, poses: Poses, pixels: Array) -> Prediction:
            return model(*suction_features(scene, poses, cup, pixels))

        return cls(cup, predict, model.calibration)

    @property
    def contact_width(self) -> float:
        """The lip's diameter."""
        return self.cup.diameter

    @property
    def max_width(self) -> float:
        """The lip's diameter."""
        return self.cup.diameter

    @property
    def weak_step(self) -> str:
        """The key of `Grasps.rejected` for a cup that would not hold."""
        return "no_seal"

    @property
    def min_hope(self) -> float:
        """High, since a cup's first poses are near its best."""
        return MIN_HOPE

    def prepare(self, choice: Choice) -> None:
        """Find the seams, and the room between them."""
        lip_room(choice.scene)

    def sample(self, query: Query, count: int, random: Generator, rejections: Rejections) -> Poses:
        """Return poses on smooth places."""
        return sample_poses(query, self.cup, math.ceil(SEED_SHARE * count), random, rejections)

    def improve(self, query: Query, parents: Candidates, count: int, random: Generator) -> Poses:
        """Return moves along the surface: first toward the object's middle, and then at random."""
        instances, size = query.scene.instances, (count * len(parents.pixels), 3)
        middles = instances.centers[instances.labels.take(parents.pixels)]
        draws = random.random(size[0]), random.standard_normal(size)
        return varied_poses(query, self.cup, _moved(parents.poses, middles, *draws), random)

    def score(self, query: Query, poses: Poses, steady: bool = False) -> Candidates:
        """Return each pose as it is."""
        found = self.score_exactly(query, poses, np.full(poses.size, self.cup.diameter))
        found.quality[self.faults(query, found)["no_seal"]] *= FAULTY_WEIGHT
        return found

    def score_exactly(self, query: Query, poses: Poses, widths: Array) -> Candidates:
        """Return each pose as it is."""
        scene, cup = query.scene, self.cup
        pixels = self.held_pixels(scene, poses)
        prediction = self.predict(scene, poses, pixels)
        if query.choice.explicit:  # the user may ask for a basket
            prediction = prediction._replace(loose=prediction.loose.clip(0.75))
        behind = cup.length + _WAY_M
        return Candidates(
            *poses,
            widths=widths,
            quality=prediction.quality,
            risk=1 - prediction.free,
            grip=prediction.seal * prediction.hold,
            loose=prediction.loose,
            blocked=_meets_support(scene.arrays, poses, np.array(cup.cylinders, float))
            | leaves_view_in_shelf(scene, poses, cup.wrist_radius, behind),
            allowed=np.ones(poses.size, bool),
            pixels=pixels,
            corrections=np.zeros((poses.size, 4)),
        )

    def faults(self, query: Query, found: Candidates) -> dict[str, Array]:
        """Return which lips lie on a second object, or across an outline, a seam or a hole."""
        scene, lip = query.scene, as_float32(_LIP.T * self.cup.diameter)
        return {
            "no_seal": _leaks(scene.arrays, sound_pixels(scene), found.poses, found.pixels, lip)
        }

    def sweep(self, widths: Array, noise: float = 0) -> Array:
        """Return a box for the lip's way in, and one for each part of the body."""
        boxes = _boxes(self.cup, noise)
        return np.broadcast_to(boxes, (len(widths), *boxes.shape))

    def held_pixels(self, scene: Scene, poses: Poses) -> Array:
        """Return the pixels at the middle of the lips."""
        view = scene.visibility
        return view.nearest_pixels(view.project_points(poses.positions))[:, 0].astype(np.intp)

    def separations(self, poses: Poses, others: Poses) -> Array:
        """Return `Poses.separations`, whatever their turn about the cup's axis."""
        return facing(poses.positions, poses.approach).separations(
            facing(others.positions, others.approach)
        )


@lru_cache(maxsize=8)
def _boxes(cup: Cup, noise: float) -> Array:
    back = cup.cylinders[-1][1] - APPROACH_M
    parts = [(cup.diameter / 2 - noise, -LIP_HEIGHT_M)]
    parts += [(radius + MARGIN_M, front) for radius, _, front in cup.cylinders]
    return np.array([[(-r, -r, back), (r, r, front - noise)] for r, front in parts])


@kernel
def _moved(parents: Poses, middles: Array, shares: Array, noise: Array) -> Array:
    """Return K points (K * N, 3) in the plane of each of N parents, the first toward `middles`."""
    points = np.empty_like(noise)
    for index in range(len(points)):
        kind, n = divmod(index, len(middles))
        pose, move = pose_at(parents, n), scaled(vector_at(noise, index), MOVE_M * kind)
        if not kind:
            move = scaled(plus(vector_at(middles, n), -1.0, pose.position), shares[index])
        move = plus(move, -dot(move, pose.approach), pose.approach)
        points[index, 0], points[index, 1], points[index, 2] = plus(pose.position, 1.0, move)
    return points


@kernel
def _leaks(scene: SceneArrays, sound: Array, poses: Poses, pixels: Array, lip: Array) -> Array:
    """Return which lips (3, M) lie on another object than their pixel's, or on unsound pixels."""
    leaks, seen, labels = np.zeros(len(pixels), np.bool_), np.empty_like(lip), scene.labels
    for n, pixel in enumerate(pixels):
        project_grid(pose_projection(scene.to_image, pose_at(poses, n)), lip, seen)
        held, unsound = labels[divmod(pixel, labels.shape[1])], 0
        for m in range(lip.shape[1]):
            cell = nearest_cell(seen[0, m], seen[1, m], labels.shape)
            leaks[n] |= 0 < labels[cell] != held
            unsound += not sound[cell]
        leaks[n] |= unsound > MAX_UNSOUND_POINTS
    return leaks


@kernel
def _meets_support(scene: SceneArrays, poses: Poses, cylinders: Array) -> Array:
    """Return which cups (N,) reach below the surface that their object rests on."""
    meets = np.zeros(len(poses.positions), np.bool_)
    for n in range(len(meets)):
        pose = pose_at(poses, n)
        rise, height = dot(pose.approach, scene.up), clearance(scene, pose.position)
        for radius, _, front in cylinders:
            meets[n] |= height + rise * front - np.sqrt(max(1 - rise**2, 0)) * radius < MARGIN_M
    return meets
