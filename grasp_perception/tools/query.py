"""What a tool is asked for: grasps on a choice of objects, from the allowed directions."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ..detectors.proposals import Proposals
from ..geometry.poses import NO_POSES, Poses, unit
from ..scene.choice import Choice
from ..scene.scene import Scene
from ..settings import Settings
from ..utils.arrays import Array

CONE_RAD = math.radians(30)  # of `above` around straight down, and of `side` around level
MAX_ANGLE_RAD = math.radians(95)  # from straight down; no arm comes from under a table

# For each value of `approach_from`, the least and the greatest angle from straight down.
_ANGLES = {
    "auto": (0.0, MAX_ANGLE_RAD),
    "any": (0.0, MAX_ANGLE_RAD),
    "above": (0.0, CONE_RAD),
    "side": (math.pi / 2 - CONE_RAD, MAX_ANGLE_RAD),
}


@dataclass(frozen=True, eq=False)
class Query:
    """One request for grasps. Points and directions are in the optical frame."""

    choice: Choice
    axis: Array  # the angles of an approach are measured from this, usually straight down
    min_angle: float = 0.0
    max_angle: float = MAX_ANGLE_RAD
    proposals: Proposals | None = None  # None if there is no detector
    failed: Poses = NO_POSES  # grasps that were tried in vain
    last_resort: bool = False  # whether to search much longer, and to take a doubtful grip
    focus: Array | None = None  # (K + 1,): the labels on which to spend the search, if not on all

    @classmethod
    def from_settings(
        cls,
        choice: Choice,
        settings: Settings,
        proposals: Proposals | None = None,
        failed: Poses = NO_POSES,
    ) -> "Query":
        """Return the query with the user's own cone, or else with that of `approach_from`."""
        axis, (least, most) = -choice.scene.up, _ANGLES[settings.approach_from]
        if settings.approach_direction:
            axis = choice.scene.limits.direction_in_camera(settings.approach_direction)
            least, most = 0.0, settings.approach_cone
        return cls(choice, axis, least, most, proposals, failed)

    @property
    def scene(self) -> Scene:
        """The scene in which to grasp."""
        return self.choice.scene

    def in_focus(self, labels: Array) -> Array:
        """Return which labels, in an array of any shape, the search is for."""
        return np.ones(labels.shape, bool) if self.focus is None else self.focus.take(labels)

    def misplaced(self, points: Array) -> dict[str, Array]:
        """Return for each reason which points (N, 3) may not be a grasp's position."""
        scene = self.scene
        failed = {"outside_workspace": ~scene.limits.contains(points)}
        failed["outside_mask"] = ~self.choice.contains(points)
        if scene.robot_mask is not None:
            failed["on_robot"] = scene.robot_mask[scene.pixels_at(points)]
        if not self.choice.explicit and scene.limits.workspace is None:  # else the user said where
            failed["off_support"] = ~scene.over_support(points)
        return failed

    def on_axis(self, poses: Poses) -> Array:
        """Return which poses approach within `CONE_RAD` of the axis: usually, from above."""
        return np.asarray(poses.approach @ self.axis >= math.cos(CONE_RAD))

    def in_cone(self, approach: Array) -> Array:
        """Return which approach directions (N, 3) are allowed."""
        angles = np.arccos((approach @ self.axis).clip(-1, 1))
        return np.asarray((angles >= self.min_angle) & (angles <= self.max_angle + 1e-6))

    def draw_approaches(self, points: Array, random: Generator) -> Array:
        """Return an allowed approach direction for each point (N, 3).

        Half are as near to the axis as is allowed, and a quarter lean a little. The others lean
        far, and come mostly from the camera's side, since only there is the way seen to be free.
        In a shelf, most are of that last kind.
        """
        kinds, spread = random.integers(4, size=len(points)), self.max_angle - self.min_angle
        slight, far = random.uniform((0, 0.3), (1, 1.1), (len(points), 2)).T
        if self.scene.shelf_opening and self.max_angle == MAX_ANGLE_RAD:
            front = random.random(len(points)) < 0.75
            kinds[front], far[front] = 3, 0.75 + 0.2 * far[front]
        leans = (kinds == 2) * slight * CONE_RAD + (kinds == 3) * far * spread
        angles = self.min_angle + np.minimum(leans, spread) + 1e-9
        aside = random.normal(size=points.shape) + 2.5 * unit(points) * (angles > CONE_RAD)[:, None]
        aside = unit(aside - np.outer(aside @ self.axis, self.axis))
        return np.outer(np.cos(angles), self.axis) + np.sin(angles)[:, None] * aside
