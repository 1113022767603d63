"""The MuJoCo hand as an `Arm` for the pick cycle. The base frame is the world frame."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.transforms import OrientedBox, make_pose, transform_points
from ...picking.arm import (
    Boxes,
    Joints,
    PickError,
    PlanningError,
    Situation,
    Trajectory,
)
from ...picking.hands import HandKinematics
from ...utils.arrays import Array
from .hand import GRIP_FORCE_N
from .picking import (
    APPROACH_SPEED_M_S,
    CONTROL_PERIOD_S,
    LIFT_SPEED_M_S,
    HandController,
    WorldGrasp,
)
from .world import World

TRAVEL_HEIGHT_M = 0.5  # above the table; the hand travels and rotates there
COLLISION_STEP_M = 0.005  # between collision checks
MAX_GOAL_ERROR_M = 0.01  # a hand that ends this far from its goal was stopped by something
FINGER_GAIN = 8000.0  # newtons a meter, while opening


class FloatingHand:
    """A hand with no arm to limit its reach. A path's motion is a list of poses of the pads.

    Its joints are the entries of that pose. It avoids the fixtures by their true shapes, and
    travels above the objects, so it needs none of the obstacles that it is given.
    """

    def __init__(self, world: World, hand: HandKinematics) -> None:
        self._world, self._data, self._hand = world, world.data, hand
        self._tcp = make_pose((0, 0, TRAVEL_HEIGHT_M), (1, 0, 0, 0))
        self._drive = self._mount(self._tcp, world.gripper.max_opening)

    def prepare(self, moving: bool) -> None:
        pass

    def set_scene(self, obstacles: Mapping[str, Boxes], load: OrientedBox | None) -> None:
        pass

    def contacts(self) -> list[tuple[str, str]]:
        return []

    def joints(self) -> Joints:
        return _as_joints(self._tcp)

    def pose(self, joints: Joints) -> Array:
        return self._hand.link_pose(_as_pose(joints))

    def solve(self, pose: Array, seed: Joints, situation: Situation) -> Joints:
        return _as_joints(self._hand.tcp_pose(pose))

    def plan(self, first: Joints, last: Joints, move: Situation) -> Trajectory:
        """Return a path that goes up, across and down."""
        start, goal = _as_pose(first), _as_pose(last)
        high = [
            make_pose((0, 0, max(TRAVEL_HEIGHT_M - pose[2, 3], 0))) @ pose for pose in (start, goal)
        ]
        poses = [start, *high, goal]
        if any(self._free_fraction(*leg, move.opening) < 1 for leg in pairwise(poses)):
            raise PlanningError("a fixture is in the way")
        return _path(poses, LIFT_SPEED_M_S)

    def plan_cartesian(self, first: Joints, pose: Array, move: Situation) -> Trajectory:
        start, goal = _as_pose(first), self._hand.tcp_pose(pose)
        fraction = self._free_fraction(start, goal, move.opening)
        return _path([start, _interpolate(start, goal, fraction)], APPROACH_SPEED_M_S)._replace(
            fraction=fraction
        )

    def execute(self, path: Trajectory) -> None:
        speed = _length(path.motion) / path.duration
        for pose in path.motion[1:]:
            if not np.allclose(pose[:3, :3], self._tcp[:3, :3]):
                self._rotate_to(_interpolate(self._tcp, pose, 0))
            goal = transform_points(np.linalg.inv(self._mounted), pose[:3, 3])
            self._drive.move(goal, speed)
            self._world.step(0.1)
            self._tcp = self._mounted @ make_pose(self._data.qpos[:3])
            if np.linalg.norm(self._data.qpos[:3] - goal) > MAX_GOAL_ERROR_M:
                raise PickError("the hand ran into something.")

    def open(self, width: float) -> None:
        for _ in range(50):
            error = width / 2 - self._data.qpos[3:5]
            self._data.ctrl[3:] = (FINGER_GAIN * error).clip(-GRIP_FORCE_N, GRIP_FORCE_N)
            self._world.step(CONTROL_PERIOD_S)
        self._data.ctrl[3:] = 0

    def close(self) -> None:
        self._drive.close()

    def opening(self) -> float:
        return float(self._data.qpos[3:5].sum())

    def stop(self) -> bool:
        self._data.ctrl[:3] = self._data.qpos[:3]
        return True

    def _mount(self, tcp: Array, opening: float) -> HandController:
        self._mounted = tcp
        return HandController(
            self._world, WorldGrasp(tcp[:3, 3], tcp[:3, :3], opening), lambda: None
        )

    def _rotate_to(self, tcp: Array) -> None:
        """Teleport the hand and what it holds to a new orientation, because it has no wrist."""
        change, grip = tcp @ np.linalg.inv(self._tcp), self._data.ctrl[3:].copy()
        for body in self._drive.held():
            pose = self._data.joint(self._world.model.body_jntadr[body]).qpos
            rotation = Rotation.from_matrix(change[:3, :3]) * Rotation.from_quat(
                np.roll(pose[3:], -1)
            )
            pose[:3], pose[3:] = transform_points(change, pose[:3]), np.roll(rotation.as_quat(), 1)
        self._drive = self._mount(tcp, self.opening())
        self._data.ctrl[3:] = grip

    def _free_fraction(self, start: Array, goal: Array, opening: float | None) -> float:
        """Return the fraction of a straight line that is clear of the fixtures."""
        data, hand = self._data, [self._world.model.body(n).id for n in ("palm", "left", "right")]
        state = data.qpos, data.mocap_pos, data.mocap_quat
        saved = [each.copy() for each in state]
        data.qpos[:5] = 0, 0, 0, *[(opening or self.opening()) / 2] * 2
        data.mocap_quat[0] = np.roll(Rotation.from_matrix(goal[:3, :3]).as_quat(), 1)
        free = 0.0
        for fraction in np.linspace(0, 1, int(_length([start, goal]) / COLLISION_STEP_M) + 2)[1:]:
            data.mocap_pos[0] = _interpolate(start, goal, fraction)[:3, 3]
            self._world.detect_contacts()
            if 0 in self._world.contacts_of(hand):
                break
            free = float(fraction)
        for each, values in zip(state, saved, strict=True):
            each[:] = values
        self._world.detect_contacts()
        return free


def _interpolate(start: Array, goal: Array, fraction: float) -> Array:
    """Return the pose at `fraction` of the line between two poses, with the goal's orientation."""
    pose = goal.copy()
    pose[:3, 3] += (1 - fraction) * (start - goal)[:3, 3]
    return pose


def _length(poses: Sequence[Array]) -> float:
    return (
        float(sum(np.linalg.norm((b - a)[:3, 3]) for a, b in pairwise(poses))) or COLLISION_STEP_M
    )


def _path(poses: Sequence[Array], speed: float) -> Trajectory:
    return Trajectory(poses, _as_joints(poses[-1]), _length(poses) / speed)


def _as_joints(pose: Array) -> Joints:
    return {str(index): float(entry) for index, entry in enumerate(pose.flat)}


def _as_pose(joints: Joints) -> Array:
    return np.reshape(list(joints.values()), (4, 4))
