"""What a tool is asked for: grasps on a choice of objects, from the allowed directions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..detectors.proposals import Proposals, proposal_table
from ..geometry.poses import NO_POSES, Poses
from ..geometry.vectors import Vector, as_vector, dot
from ..scene.choice import Choice
from ..scene.scene import Scene
from ..settings import Settings
from ..utils.arrays import Array
from ..utils.kernels import inlined, kernel

CONE_RAD = math.radians(30)  # of `above` around straight down, and of `side` around level
MAX_ANGLE_RAD = math.radians(95)  # from straight down; no arm comes from under a table

# For each value of `approach_from`, the least and the greatest angle from straight down.
_ANGLES = {
    "auto": (0.0, MAX_ANGLE_RAD),
    "any": (0.0, MAX_ANGLE_RAD),
    "above": (0.0, CONE_RAD),
    "side": (math.pi / 2 - CONE_RAD, MAX_ANGLE_RAD),
}


Proposed = Callable[[], Proposals | None]  # it may have to wait for a detector that still runs


def no_proposals() -> None:
    """The `Proposed` of a query without a detector."""


class Cone(NamedTuple):
    """A query's directions as kernels read them."""

    axis: Vector
    min_angle: float
    max_angle: float


@inlined
def is_in_cone(cone: Cone, approach: Vector) -> bool:
    """Return whether an approach direction is allowed."""
    angle = np.arccos(min(max(dot(approach, cone.axis), -1), 1))
    return bool(cone.min_angle <= angle <= cone.max_angle + 1e-6)


@inlined
def is_on_axis(cone: Cone, approach: Vector) -> bool:
    """Return whether an approach is within `CONE_RAD` of the axis: usually, from above."""
    return bool(dot(approach, cone.axis) >= np.cos(CONE_RAD))


@kernel
def _in_cone(cone: Cone, approach: Array) -> Array:
    inside = np.empty(len(approach), np.bool_)
    for n, (x, y, z) in enumerate(approach):
        inside[n] = is_in_cone(cone, (x, y, z))
    return inside


@dataclass(frozen=True, eq=False)
class Query:
    """One request for grasps. Points and directions are in the optical frame."""

    choice: Choice
    axis: Array  # the angles of an approach are measured from this, usually straight down
    min_angle: float = 0.0
    max_angle: float = MAX_ANGLE_RAD
    proposed: Proposed = no_proposals
    failed: Poses = NO_POSES  # grasps that were tried in vain
    last_resort: bool = False  # whether to search much longer, and to take a doubtful grip
    thorough: bool = False  # whether the search is steered by the costly checks too
    focus: Array | None = None  # (K + 1,): the labels on which to spend the search, if not on all

    @classmethod
    def from_settings(
        cls,
        choice: Choice,
        settings: Settings,
        failed: Poses = NO_POSES,
    ) -> "Query":
        """Return the query with the user's own cone, or else with that of `approach_from`."""
        axis, (least, most) = -choice.scene.up, _ANGLES[settings.approach_from]
        if settings.approach_direction:
            axis = choice.scene.limits.direction_in_camera(settings.approach_direction)
            least, most = 0.0, settings.approach_cone
        return cls(choice, axis, least, most, failed=failed)

    @property
    def scene(self) -> Scene:
        """The scene in which to grasp."""
        return self.choice.scene

    @cached_property
    def cone(self) -> Cone:
        """The allowed directions."""
        return Cone(as_vector(self.axis), float(self.min_angle), float(self.max_angle))

    @cached_property
    def proposal_table(self) -> Array:
        """The proposals as kernels read them."""
        return proposal_table(self.proposed())

    @cached_property
    def in_focus(self) -> Array:
        """(K + 1,): which labels the search is for."""
        return np.ones(len(self.scene.instances.loose), bool) if self.focus is None else self.focus

    def on_axis(self, poses: Poses) -> Array:
        """Return `is_on_axis` of each pose."""
        return np.asarray(poses.approach @ self.axis >= math.cos(CONE_RAD))

    def in_cone(self, approach: Array) -> Array:
        """Return which approach directions (N, 3) are allowed."""
        return _in_cone(self.cone, np.ascontiguousarray(approach, float))
