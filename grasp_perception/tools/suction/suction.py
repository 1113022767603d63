"""The suction cup as a `Tool`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from ...cup import LIP_HEIGHT_M, Cup
from ...detectors.weights import NEUTRAL, ScoreCalibration
from ...geometry.poses import Poses
from ...scene.choice import Choice
from ...scene.scene import Scene
from ...utils.arrays import Array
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

    def prepare(self, choice: Choice) -> None:
        """Find the seams, and the room between them."""
        lip_room(choice.scene)

    def sample(self, query: Query, count: int, random: Generator, rejections: Rejections) -> Poses:
        """Return poses on smooth places."""
        return sample_poses(query, self.cup, math.ceil(SEED_SHARE * count), random, rejections)

    def improve(self, query: Query, parents: Candidates, count: int, random: Generator) -> Poses:
        """Return moves along the surface: first toward the object's middle, and then at random."""
        instances, size = query.scene.instances, len(parents.pixels)
        kinds = np.repeat(np.arange(count), size)[:, None]
        parents = parents.take(np.tile(np.arange(size), count))
        middles = instances.centers[instances.labels.take(parents.pixels)]
        inward = (middles - parents.positions) * random.random(kinds.shape)
        moves = np.where(kinds, random.normal(0, 0.003, inward.shape) * kinds, inward)
        moves -= parents.poses.approach * (parents.poses.approach * moves).sum(axis=1)[:, None]
        return varied_poses(query, self.cup, parents.positions + moves, random)

    def score(self, query: Query, poses: Poses, steady: bool = False) -> Candidates:
        """Return each pose as it is."""
        found = self.score_exactly(query, poses, np.full(poses.size, self.cup.diameter))
        found.quality[np.any([*self.faults(query, found).values()], axis=0)] *= FAULTY_WEIGHT
        return found

    def score_exactly(self, query: Query, poses: Poses, widths: Array) -> Candidates:
        """Return each pose as it is."""
        scene, cup = query.scene, self.cup
        pixels = self.held_pixels(scene, poses)
        prediction = self.predict(scene, poses, pixels)
        if query.choice.explicit:  # the user may ask for a basket
            prediction = prediction._replace(loose=prediction.loose.clip(0.75))
        behind = cup.length + np.linspace(0, APPROACH_M, 3)
        return Candidates(
            *poses,
            widths=widths,
            quality=prediction.quality,
            risk=1 - prediction.free,
            grip=prediction.seal * prediction.hold,
            loose=prediction.loose,
            blocked=_meets_support(scene, poses, cup)
            | leaves_view_in_shelf(scene, poses, cup.wrist_radius, behind),
            allowed=np.ones(poses.size, bool),
            pixels=pixels,
            corrections=np.zeros((poses.size, 4)),
        )

    def faults(self, query: Query, found: Candidates) -> dict[str, Array]:
        """Return which lips lie on a second object, or across an outline, a seam or a hole."""
        scene, view = query.scene, query.scene.visibility
        if not len(found.pixels):
            return {}
        under = view.nearest_pixels(view.project(found.poses, _LIP * self.cup.diameter)).T
        labels = scene.instances.labels.take(under)
        other = (labels != scene.instances.labels.take(found.pixels)) & (labels > 0)
        unsound = (~sound_pixels(scene).take(under)).sum(axis=0)
        return {"no_seal": other.any(axis=0) | (unsound > MAX_UNSOUND_POINTS)}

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


def _meets_support(scene: Scene, poses: Poses, cup: Cup) -> Array:
    """Return which cups (N,) reach below the surface that their object rests on."""
    radii, _, fronts = np.transpose(cup.cylinders)
    rise = poses.approach @ scene.up
    lowest = np.outer(rise, fronts) - np.outer(np.sqrt(1 - rise.clip(-1, 1) ** 2), radii)
    heights = scene.height_above_support(poses.positions)
    if scene.unseen_floor is not None:
        heights = poses.positions @ scene.up - scene.unseen_floor
    return np.asarray(heights + lowest.min(axis=1) < MARGIN_M)
