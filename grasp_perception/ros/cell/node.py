"""The `cell` node: a simulated robot and camera behind their usual topics and actions."""

import json
import time
from threading import Event, Thread

from pydantic import Field
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool
from std_srvs.srv import SetBool, Trigger
from visualization_msgs.msg import MarkerArray

from ...errors import GraspError
from ...picking.mounts import load_mounts
from ...settings import BaseSettings
from ...simulation.physics.cell.cell import Cell
from ...simulation.physics.cell.robot import Robot
from ...simulation.physics.cell.settings import CellSettings
from ...toolset import cups_of, load_tools
from ..common.parameters import LiveSettings, declare_settings
from ..common.runtime import LoggingNode, create_plain_publisher
from ..moveit.settings import RobotSettings
from .actions import ArmAction, GripperAction
from .camera import CellCamera
from .markers import encode_cell

PERIOD_S = 0.04  # between joint states. The physics runs for at most this long at a time.
MARKER_PERIOD_S = 0.1


class CellNodeSettings(BaseSettings):
    """The parameters of the cell node that are its own."""

    robot_description: str = Field(default="", description="The robot's URDF, as text.")
    arm_action: str = Field(
        default="panda_arm_controller/follow_joint_trajectory", description="The arm's action."
    )
    real_time: bool = Field(
        default=True, description="If false, motions run as fast as they can be computed."
    )
    rate: float = Field(default=5.0, ge=0.01, le=60, description="Camera frames per second.")


class CellNode(LoggingNode):
    """A simulated cell. A change of `seed`, `objects` or `shapes` starts it again.

    All but the joint states runs on the spinning thread. Stamps are from the node's clock.
    """

    def __init__(self) -> None:
        super().__init__("cell")
        self._settings = own = declare_settings(self, CellNodeSettings)
        names = declare_settings(self, RobotSettings)
        hand, mount = load_mounts(names.gripper, names)
        if hand is None:
            raise GraspError("the cell needs a hand. Give a gripper such as panda+cup_20.")
        cups = cups_of(load_tools(names.gripper)).values()
        cup = (next(iter(cups)), mount) if mount else None
        robot = Robot(own.robot_description, names.base_frame, hand, cup)
        scene = declare_settings(self, CellSettings, writable=["seed", "objects", "shapes"])
        self._cell = cell = LiveSettings(self, scene, lambda settings: Cell(robot, settings))
        self._actions = (
            ArmAction(self, own.arm_action, lambda: cell.current.arm),
            GripperAction(self, names.gripper_action, lambda: cell.current.gripper),
        )
        self._joints = create_plain_publisher(self, JointState, "joint_states", 10)
        self._sealed = mount and create_plain_publisher(self, Bool, names.vacuum_topic, 10)
        if mount:
            self.create_service(SetBool, names.vacuum_service, self._on_vacuum)
        self._joint_state, closed = _joint_state(cell.current), Event()
        (thread := Thread(target=self._publish_joints, args=[closed], name="joint states")).start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(closed.set)
        self._markers = self.create_publisher(MarkerArray, "~/markers", 1)
        self._camera = CellCamera(self, cell.current)
        self._cleanup.callback(self._camera.close)
        self._last_tick, self._time_owed = time.monotonic(), 0.0
        self.create_timer(PERIOD_S, self._tick)
        self.create_timer(1 / own.rate, self._capture)
        self.create_timer(MARKER_PERIOD_S, self._publish_markers)
        self.create_service(Trigger, "~/report", self._on_report)
        self.get_logger().info(f"ready: {len(cell.current.scene.objects)} objects")

    def _tick(self) -> None:
        """Run the physics, note the joints, and answer the goals that have ended."""
        cell, now = self._cell.current, time.monotonic()
        # After a delay, the arm catches up only a little, or it would jump.
        self._time_owed = min(self._time_owed + now - self._last_tick, 4 * PERIOD_S)
        self._last_tick = now
        while not cell.at_rest and time.monotonic() - now < PERIOD_S:
            if self._settings.real_time and self._time_owed <= 0:
                break
            self._time_owed -= cell.advance()
        if cell.at_rest:
            self._time_owed = 0
        self._joint_state = _joint_state(cell)
        for action in self._actions:
            action.answer_if_ended()

    def _capture(self) -> None:
        """Publish a frame. A motion that is not in real time is not filmed."""
        cell = self._cell.current
        if cell.at_rest or self._settings.real_time:
            self._camera.publish(cell)

    def _publish_joints(self, closed: Event) -> None:
        """Publish the last joint state regularly, on a thread of its own.

        move_group refuses a motion after a second without one, and a frame can take that long.
        """
        while not closed.wait(PERIOD_S):
            stamp, state = self.get_clock().now().to_msg(), self._joint_state
            state.header.stamp = stamp
            self._joints.publish(state)
            if self._sealed and (vacuum := self._cell.current.vacuum):
                self._sealed.publish(Bool(data=vacuum.body is not None))

    def _on_vacuum(self, request: SetBool.Request, _: SetBool.Response) -> SetBool.Response:
        self._cell.current.switch_vacuum(request.data)
        return SetBool.Response(success=True)

    def _publish_markers(self) -> None:
        if self._markers.get_subscription_count():
            self._markers.publish(encode_cell(self._cell.current))

    def _on_report(self, _: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        cell = self._cell.current
        cell.settle()  # a falling object has no fate yet
        report = cell.report() | {"simulating": sum(each.busy_s for each in self._actions)}
        return Trigger.Response(success=True, message=json.dumps(report))


def _joint_state(cell: Cell) -> JointState:
    data, joints = cell.scene.data, cell.robot.joints
    positions, velocities = (each[: len(joints)].tolist() for each in (data.qpos, data.qvel))
    return JointState(name=joints, position=positions, velocity=velocities)
