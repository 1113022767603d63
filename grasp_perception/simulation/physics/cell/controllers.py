"""The robot's two controllers, which behave like the usual ones of ros2_control.

Each has `update`, which sets its motors for one time step, and `outcome`, which is None while a
goal runs.
"""

from collections.abc import Sequence
from typing import Literal

import mujoco
import numpy as np
from scipy.interpolate import CubicHermiteSpline, make_interp_spline

from ....errors import GraspError
from ....utils.arrays import Array
from ..world import TIMESTEP_S
from .robot import SERVO_FREQUENCY_RAD_S, Robot

Outcome = Literal["reached", "stalled", "stopped"]

MAX_TRACKING_ERROR = 0.05  # a joint that falls this far behind has met something, and the arm stops
MAX_DURATION_S = 600.0  # of a trajectory
SETTLING_STEPS = 20  # after a trajectory's last point
MAX_FORCE_N = 70.0  # on each pad
FINGER_SPEED_M_S = 0.1  # of the opening
FULL_FORCE_ERROR_M = 0.002  # fingers that are this far from their opening push with the full force
OPENING_TOLERANCE_M = 0.0005
STALL_STEPS = 30  # fingers that have nearly stood still for this long have stalled


class ArmController:
    """Follows joint trajectories, and between them holds the last position."""

    def __init__(self, robot: Robot, data: mujoco.MjData) -> None:
        self._robot, self._data = robot, data
        self._joints = np.array([robot.joints.index(name) for name in robot.arm_joints])
        self._path = self._commands = np.empty((0, len(self._joints)))
        self._step = 0
        self.outcome: Outcome | None = None
        self.stop()

    def follow(
        self,
        names: Sequence[str],
        times: Sequence[float],
        positions: Sequence[Sequence[float]],
        velocities: Sequence[Sequence[float]] = (),
    ) -> None:
        """Start a trajectory, or raise `GraspError` if it is malformed.

        `positions` and `velocities` have a row for each time in seconds. The path between them is
        cubic, or straight if there are no velocities. It starts at the arm's present position.
        """
        joints = self._robot.arm_joints
        if sorted(names) != sorted(joints):
            raise GraspError(f"the trajectory must name the joints {', '.join(joints)}.")
        rows = [*positions, *(row for row in velocities if len(row))]
        if {len(row) for row in rows} != {len(names)} or len(rows) % len(times):
            raise GraspError("give each point a position for each joint, and a velocity or none.")
        if not (times[0] >= 0 and (np.diff(times) > 0).all() and times[-1] <= MAX_DURATION_S):
            raise GraspError(f"the points' times must rise, from 0 to {MAX_DURATION_S:g} s.")
        values = np.reshape(rows, (-1, len(times), len(names)))[..., list(map(names.index, joints))]
        if not np.isfinite(values).all():
            raise GraspError("the trajectory holds a number that is not finite.")
        start = np.array([self._data.qpos[self._joints], np.zeros(len(joints))])[: len(values)]
        if times[0] > 0:
            times, values = [0, *times], np.concatenate([start[:, None], values], axis=1)
        self._path = self._commands = np.tile(values[0, -1], (SETTLING_STEPS, 1))
        if len(times) > 1:
            cubic = len(values) == 2
            spline = (CubicHermiteSpline if cubic else _polyline)(times, *values)
            steps, frequency = np.arange(0, times[-1], TIMESTEP_S), SERVO_FREQUENCY_RAD_S
            # A servo that is aimed this far ahead has no lag.
            lead = 2 * spline(steps, 1) / frequency + spline(steps, 2) / frequency**2
            self._commands = np.vstack([spline(steps) + lead, self._commands])
            self._path = np.vstack([spline(steps), self._path])
        self._step, self.outcome = 0, None

    def stop(self, outcome: Outcome = "stopped") -> None:
        """End the trajectory, and hold the present position."""
        self._data.ctrl[self._joints], self.outcome = self._data.qpos[self._joints], outcome

    def update(self) -> None:
        """Aim the servos at the trajectory's next point."""
        if self.outcome:
            return
        error = np.abs(self._data.qpos[self._joints] - self._path[self._step]).max()
        self._data.ctrl[self._joints] = self._commands[self._step]
        self._step += 1
        if error > MAX_TRACKING_ERROR:
            self.stop("stalled")
        elif self._step == len(self._path):
            self.outcome = "reached"


class GripperController:
    """Moves the hand's joint to a position with a limited force, and keeps pushing if it stalls."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._robot, self._model, self._data = robot, model, data
        self._joint = robot.joints.index(robot.hand.joint)
        self._joints = np.array([robot.joints.index(name) for name in robot.finger_joints])
        multipliers, offsets = np.transpose(list(robot.finger_joints.values()))
        # All finger joints share the work, so that their coupling carries little load.
        self._shares = robot.lever * multipliers / (multipliers @ multipliers)
        data.qpos[self._joints] = robot.hand.joint_open * multipliers + offsets
        self.outcome: Outcome | None = None
        self.move(robot.hand.joint_open, 0)
        self.stop()

    @property
    def position(self) -> float:
        """The position of the hand's joint."""
        return float(self._data.qpos[self._joint])

    def move(self, position: float, force: float) -> None:
        """Start toward a joint position, with `force` newtons on each pad, or 0 for the most."""
        if not (np.isfinite(position) and force >= 0):
            raise GraspError("give a finite position, and an effort that is not negative.")
        low, high = sorted((self._robot.hand.joint_open, self._robot.hand.joint_closed))
        self._goal = max(low, min(position, high))
        self._force = min(force or MAX_FORCE_N, MAX_FORCE_N)
        drag = self._force / FINGER_SPEED_M_S * self._robot.lever * self._shares[0]
        self._model.dof_damping[self._joints] = drag
        self._slow_steps, self.outcome = 0, None

    def stop(self) -> None:
        """End the goal, and hold the present position."""
        self._goal, self.outcome = self.position, "stopped"

    def update(self) -> None:
        """Set the fingers' force, and notice when they have arrived or stalled."""
        error = (self._goal - self.position) * self._robot.lever
        force = self._force * max(-1, min(error / FULL_FORCE_ERROR_M, 1))
        self._data.ctrl[self._joints] = force * self._shares
        if self.outcome:
            return
        slow = abs(self._data.qvel[self._joint]) * self._robot.lever < FINGER_SPEED_M_S / 20
        self._slow_steps = self._slow_steps + 1 if slow else 0
        if abs(error) < OPENING_TOLERANCE_M:
            self.outcome = "reached"
        elif self._slow_steps > STALL_STEPS:
            self.outcome = "stalled"


def _polyline(times: Sequence[float], positions: Array) -> CubicHermiteSpline:
    return make_interp_spline(times, positions, k=1)
