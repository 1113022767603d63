"""The cell's /joint_states."""

from threading import Event, Thread

from rclpy.node import Node
from sensor_msgs.msg import JointState

from ...simulation.physics.cell.cell import Cell
from ..common.runtime import create_plain_publisher


class JointStates:
    """Publishes the joints of the last `update` every `period` seconds.

    It has a thread of its own, because move_group refuses a motion after a second without joint
    states, and a busy computer can take that long to render a frame.
    """

    def __init__(self, node: Node, cell: Cell, period: float) -> None:
        self._node, self._closed = node, Event()
        self._publisher = create_plain_publisher(node, JointState, "joint_states", 10)
        self.update(cell)
        self._thread = Thread(target=self._run, args=(period,), name="joint states")
        self._thread.start()

    def update(self, cell: Cell) -> None:
        """Take the cell's present positions and velocities."""
        data, joints = cell.scene.data, cell.robot.joints
        positions, velocities = (each[: len(joints)].tolist() for each in (data.qpos, data.qvel))
        self._state = JointState(name=joints, position=positions, velocity=velocities)

    def close(self) -> None:
        """Stop publishing."""
        self._closed.set()
        self._thread.join()

    def _run(self, period: float) -> None:
        while not self._closed.wait(period):
            stamp, state = self._node.get_clock().now().to_msg(), self._state
            state.header.stamp = stamp
            self._publisher.publish(state)
