"""The gripper's client, which commands its action and reads its position from /joint_states."""

import math
import time

from action_msgs.msg import GoalStatus
from control_msgs import action
from sensor_msgs.msg import JointState

from ...picking.arm import Joints, PickError
from ...picking.hands import HandKinematics
from .settings import RobotSettings
from .timeouts import TimedActionClient, TimeoutSpinner

OPENING_TOLERANCE_M = 0.004  # between the opening that was asked for and the one reached
REGRIP_SQUEEZE_M = 0.002  # a second grip aims this far inside the object's width
MAX_REST_MOTION_M = 0.0005  # fingers that move less than this between two readings have stopped
JOINT_STATE_DELAY_S = 0.2  # the time for /joint_states to catch up with the fingers


class GripperClient:
    """A gripper behind a GripperCommand or ParallelGripperCommand action.

    It judges success by the measured opening. The action's status says little, because a gripper
    that stalls on its object often aborts.
    """

    def __init__(
        self, spinner: TimeoutSpinner, hand: HandKinematics, settings: RobotSettings
    ) -> None:
        self._spinner, self._hand, self._settings = spinner, hand, settings
        self._type = getattr(action, settings.gripper_action_type)
        self.action = TimedActionClient(spinner, self._type, settings.gripper_action)
        self._has_joint_states = False  # whether /joint_states has ever held the joint
        self._position: float | None = None
        self._command = hand.joint_closed  # a reading repeats it, and must not drop an object

    def open(self, width: float) -> None:
        """Move the fingers to `width` meters apart, and wait until they are there."""
        position = self._hand.joint_position(width)
        wanted = self._hand.opening(position)

        def reached() -> bool:
            at = self._position
            return at is not None and abs(self._hand.opening(at) - wanted) <= OPENING_TOLERANCE_M

        self._send(position)
        # franka_gripper takes any narrower goal for a grasp, and shuts. From there it can open.
        if self._settings.regrip and self._opening_at_rest() < wanted - OPENING_TOLERANCE_M:
            self._send(position)
        problem = f"the fingers have not opened to {wanted * 1000:.0f} mm. Check the gripper."
        self._spinner.wait_or_raise(reached, problem)

    def close(self) -> None:
        """Close the fingers until they rest. With `regrip`, grip again at the width found."""
        self._send(self._hand.joint_closed)
        width = self._opening_at_rest()
        if self._settings.regrip and width > REGRIP_SQUEEZE_M:
            self._send(self._hand.joint_position(width - REGRIP_SQUEEZE_M))

    def opening(self) -> float:
        """Return the gap between the pads in meters, from a new reading."""
        if self._spinner.spin_until(lambda: self._has_joint_states, JOINT_STATE_DELAY_S):
            self._position = None
        else:
            self._send(self._command)
        problem = f"{self._hand.joint} has no position. Publish it on joint_states."
        self._spinner.wait_or_raise(lambda: self._position is not None, problem)
        assert self._position is not None
        return self._hand.opening(self._position)

    def _opening_at_rest(self) -> float:
        """Wait until the fingers stop, and return their opening in meters.

        A controller may report a stall while the fingers are still moving.
        """

        def later_opening() -> float:
            self._spinner.spin_until(lambda: False, JOINT_STATE_DELAY_S)
            return self.opening()

        deadline, width = time.monotonic() + self._spinner.timeout, later_opening()
        while abs(width - (width := later_opening())) > MAX_REST_MOTION_M:
            if time.monotonic() > deadline:
                raise PickError("the fingers do not come to rest. Check the gripper.")
        return width

    def _send(self, position: float) -> None:
        """Command a joint position, and wait for the action's result."""
        goal, effort = self._type.Goal(), self._settings.grip_effort
        parallel = isinstance(goal.command, JointState)
        if parallel:
            goal.command = JointState(name=[self._hand.joint], position=[position], effort=[effort])
        else:
            goal.command.position, goal.command.max_effort = position, effort
        self._command, outcome = position, self.action.call(goal)
        if outcome.status == GoalStatus.STATUS_CANCELED:
            raise PickError("another program took over the gripper.")
        self._position, result = None, outcome.result
        # The result is only a fallback, because Franka's is the whole width, not the joint's half.
        if not self._has_joint_states and (result.reached_goal or result.stalled):
            self._position = (
                next(iter(result.state.position), None) if parallel else result.position
            )

    def on_joint_states(self, positions: Joints) -> None:
        """Take the positions in a new message on /joint_states."""
        position = positions.get(self._hand.joint)
        if position is not None and math.isfinite(position):
            self._has_joint_states, self._position = True, position
