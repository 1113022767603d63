"""Where the user wants grasps, and from which side. These steer every round of the search."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ..geometry.poses import Poses, unit
from ..gripper import Gripper
from ..scene.instances import Instances
from ..scene.scene import Scene, WorkspaceLimits
from ..settings import Settings
from ..utils.arrays import Array

CONE_RAD = math.radians(30)  # of `above` around straight down, and of `side` around level
MAX_ANGLE_RAD = math.radians(95)  # from straight down; no arm comes from under a table
MIN_OBJECT_AREA_M2 = 0.0004  # a smaller patch with no grasp is most likely noise

# For each value of `approach_from`, the least and the greatest angle from straight down.
_ANGLES = {
    "auto": (0.0, MAX_ANGLE_RAD),
    "any": (0.0, MAX_ANGLE_RAD),
    "above": (0.0, CONE_RAD),
    "side": (math.pi / 2 - CONE_RAD, MAX_ANGLE_RAD),
}


@dataclass(frozen=True, eq=False)
class Constraints:
    """The user's limits in one scene. Points and directions are in the optical frame."""

    scene: Scene
    limits: WorkspaceLimits
    axis: Array  # the angles of an approach are measured from this, usually straight down
    min_angle: float = 0.0
    max_angle: float = MAX_ANGLE_RAD

    @classmethod
    def from_settings(
        cls, scene: Scene, limits: WorkspaceLimits, settings: Settings
    ) -> "Constraints":
        """Return the constraints of the user's own cone, or else of `approach_from`."""
        if settings.approach_direction is None:
            return cls(scene, limits, -scene.up, *_ANGLES[settings.approach_from])
        axis = limits.direction_in_camera(settings.approach_direction)
        return cls(scene, limits, axis, 0.0, settings.approach_cone)

    def misplaced(self, points: Array) -> dict[str, Array]:
        """Return for each reason which points (N, 3) may not be a grasp's position."""
        scene, frame = self.scene, self.scene.frame
        assert frame.camera
        failed = {"outside_workspace": ~self.limits.contains(points)}
        if frame.mask is not None or scene.robot_mask is not None:
            size = frame.camera.width - 1, frame.camera.height - 1
            columns, rows = np.rint(frame.camera.project(points)).clip(0, size).astype(int).T
            if frame.mask is not None:
                failed["outside_mask"] = ~frame.mask[rows, columns]
            if scene.robot_mask is not None:
                failed["on_robot"] = scene.robot_mask[rows, columns]
        if frame.mask is None and self.limits.workspace is None:  # or the user has said where
            failed["off_support"] = ~scene.over_support(points)
        return failed

    def violations(
        self, poses: Poses, widths: Array, gripper: Gripper, held: Array
    ) -> dict[str, Array]:
        """Return for each reason which hands are not wanted. `held` is from `held_pixels`."""
        scene, camera = self.scene, self.scene.frame.camera
        assert camera and scene.instances
        failed = self.misplaced(poses.positions)
        if scene.target is not None:
            failed["outside_mask"] |= ~scene.target.take(held)
        failed["not_loose"] = scene.instances.labels.take(held) == 0
        reach = poses.closing * widths[:, None] / 2
        tips = camera.project(np.vstack([poses.positions - reach, poses.positions + reach]))
        margin = np.tile(camera.fx * gripper.finger_width / 2 / poses.positions[:, 2:], (2, 1)) + 1
        inside = (tips > margin) & (tips < (camera.width, camera.height) - margin)
        failed["outside_image"] = ~np.asarray(inside.reshape(2, -1, 2).all(axis=(0, 2)))
        return failed | {"wrong_side": ~self.in_cone(poses.approach)}

    def reported(self, instances: Instances) -> Array:
        """Return which labels (K + 1,) are listed as objects even if they get no grasp."""
        scene = self.scene
        if instances.given is not None:
            return np.arange(len(instances.loose)) > 0
        wanted = self.limits.contains(instances.centers) & (instances.areas > MIN_OBJECT_AREA_M2)
        if self.limits.workspace is None:
            wanted &= scene.over_support(instances.centers)
        if scene.target is not None:
            inside = np.bincount(instances.labels[scene.target], minlength=len(wanted))
            wanted |= 2 * inside > np.bincount(instances.labels.ravel(), minlength=len(wanted))
        wanted[0] = False
        return wanted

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
        leans = np.select([kinds == 2, kinds == 3], [slight * CONE_RAD, far * spread])
        angles = self.min_angle + np.minimum(leans, spread) + 1e-9
        aside = random.normal(size=points.shape) + 2.5 * unit(points) * (angles > CONE_RAD)[:, None]
        aside = unit(aside - np.outer(aside @ self.axis, self.axis))
        return np.outer(np.cos(angles), self.axis) + np.sin(angles)[:, None] * aside
