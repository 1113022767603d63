"""TF lookups and broadcasts. The package tf2_ros is optional."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time as Stamp
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from std_msgs.msg import Header

from ...data.messages import stamp_seconds
from ...errors import GraspError
from ...geometry.transforms import pose_from_message
from ...utils.arrays import Array
from .conversions import encode_pose, encode_transform
from .distribution import apt_package

DISCOVERY_TIME_S = 1.0  # the time that new subscriptions get to find their publishers
MIN_TIME_JUMP_S = 1.0  # a stamp that falls by more than this means that time has jumped back
MAX_LAG_S = 0.5  # a transform that is older than this does not stand in for a later one
REQUEST_TIMEOUT_S = 1.0
NO_TF2_MESSAGE = f"tf2_ros is not installed. Install {apt_package('tf2_ros_py')}"


class TransformUnavailableError(GraspError):
    """A transform cannot be looked up. This is often temporary, as while a robot starts."""


class TfClient:
    """A TF buffer and broadcaster for one node. `available` tells whether tf2_ros is installed.

    It subscribes to /tf only when first used, because a robot may send 1,000 messages a second.

    It fills the buffer itself. tf2_ros's listener would take a thread for each message under this
    node's executor, and its waits follow simulated time, which may stand still.
    """

    def __init__(self, node: Node) -> None:
        self.available = find_spec("tf2_ros") is not None
        self._node = node
        self._changed = threading.Condition()
        self._buffer: Any = None
        self._broadcaster: Any = None
        self._last_stamps: dict[str, float] = {}
        self._discovery_deadline: float | None = None  # set once it listens to /tf

    def listen_to_static(self) -> None:
        """Subscribe to /tf_static, unless that is done already or tf2_ros is missing."""
        with self._changed:
            if self._buffer is not None or not self.available:
                return
            from tf2_msgs.msg import TFMessage
            from tf2_ros import Buffer

            self._buffer = Buffer()
            latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self._node.create_subscription(TFMessage, "/tf_static", self._on_tf_static, latched)

    def listen(self) -> None:
        """Subscribe to /tf and /tf_static, unless that is done already or tf2_ros is missing."""
        with self._changed:
            if self._discovery_deadline or not self.available:
                return
            from tf2_msgs.msg import TFMessage

            self.listen_to_static()
            self._discovery_deadline = time.monotonic() + DISCOVERY_TIME_S
            self._node.create_subscription(TFMessage, "/tf", self._on_tf, 100)

    def lookup_now(self, target: str, source: str, stamp: Stamp) -> Array | None:
        """Return what `lookup` would if the buffer holds it, or None. It never waits or listens."""
        if self._buffer is None:
            return None
        from tf2_ros import TransformException

        with self._changed, suppress(TransformException, GraspError):
            found = self._buffer.lookup_transform_core(target, source, _to_time(stamp))
            return pose_from_message(found.transform)
        return None

    def lookup_recent(
        self, target: str, sources: Iterable[str], stamp: Stamp, timeout: float
    ) -> dict[str, Array]:
        """Return the (4, 4) transform to `target` at `stamp`, for each source that TF can place.

        It waits for up to `timeout` seconds in all, and only for transforms that lag a little. If
        one does not catch up, its newest value is used.
        """
        deadline, found = time.monotonic() + timeout, {}
        for source in sources:
            pose = self.lookup_now(target, source, stamp)
            if pose is None:
                pose = self._lookup_lagging(target, source, stamp, deadline)
            if pose is not None:
                found[source] = pose
        return found

    def lookup_fixed(self, target: str, source: str) -> Array | None:
        """Return the newest transform between two frames that are rigidly joined, or None."""
        with suppress(TransformUnavailableError):
            return self.lookup(target, source, Stamp(), 0)
        return None

    def lookup_newest(self, target: str, source: str) -> Array:
        """Return `lookup` of the newest transform, for a frame that a request names."""
        return self.lookup(target, source, Stamp(), REQUEST_TIMEOUT_S)

    def lookup(self, target: str, source: str, stamp: Stamp, timeout: float) -> Array:
        """Return the (4, 4) transform that maps points in `source` to `target`, in meters.

        A zero `stamp` asks for the newest transform. After `timeout` seconds it raises
        `TransformUnavailableError`. It blocks, so a callback that calls it needs a callback group
        of its own.
        """
        if target == source:
            return np.eye(4)
        missing = f"no transform from {source!r} to {target!r}"
        if not self.available:
            raise TransformUnavailableError(f"{missing}: {NO_TF2_MESSAGE}, or name no frame.")
        from tf2_ros import TransformException

        self.listen()
        query = target, source, _to_time(stamp)
        with self._changed:
            wait_s = max(timeout, (self._discovery_deadline or 0) - time.monotonic())
            try:
                self._changed.wait_for(lambda: self._buffer.can_transform_core(*query)[0], wait_s)
                return pose_from_message(self._buffer.lookup_transform_core(*query).transform)
            except TransformException as error:
                raise TransformUnavailableError(
                    f"{missing} at the frame's stamp: {str(error).rstrip('. ')}. Publish it, and "
                    "check that the camera and the robot share a clock."
                ) from error

    def broadcast(self, child: str, pose: PoseStamped) -> None:
        """Publish `pose` as the TF frame `child`. Without tf2_ros, do nothing."""
        if not self.available:
            return
        if self._broadcaster is None:
            from tf2_ros import TransformBroadcaster

            self._broadcaster = TransformBroadcaster(self._node)
        self._broadcaster.sendTransform(encode_transform(child, pose.pose, pose.header))

    def _lookup_lagging(
        self, target: str, source: str, stamp: Stamp, deadline: float
    ) -> Array | None:
        """Return a transform that is not there yet, or else the newest, unless that is too old."""
        if self._buffer is None:
            return None
        from tf2_ros import TransformException

        buffer, query = self._buffer, (target, source, _to_time(stamp))
        with self._changed, suppress(TransformException, GraspError):
            found = buffer.lookup_transform_core(target, source, Time())
            if abs(stamp.sec + stamp.nanosec * 1e-9 - stamp_seconds(found)) > MAX_LAG_S:
                return None
            wait_s = deadline - time.monotonic()
            if self._changed.wait_for(lambda: buffer.can_transform_core(*query)[0], wait_s):
                found = buffer.lookup_transform_core(*query)
            return pose_from_message(found.transform)
        return None

    def _on_tf(self, message: Any) -> None:
        with self._changed:
            for transform in message.transforms:
                child, stamp = transform.child_frame_id, stamp_seconds(transform)
                if 0 < stamp < self._last_stamps.get(child, 0) - MIN_TIME_JUMP_S:  # a bag looped
                    self._buffer.clear()  # this keeps the static transforms
                    self._last_stamps.clear()
                self._last_stamps[child] = stamp
                self._buffer.set_transform(transform, "/tf")
            self._changed.notify_all()

    def _on_tf_static(self, message: Any) -> None:
        with self._changed:
            for transform in message.transforms:
                self._buffer.set_transform_static(transform, "/tf_static")
            self._changed.notify_all()


def publish_static(node: Node, links: list[tuple[str, str, Array]]) -> None:
    """Publish on /tf_static each link's parent frame, child frame and (4, 4) pose of the child."""
    from tf2_msgs.msg import TFMessage

    transforms = [
        encode_transform(child, encode_pose(pose), Header(frame_id=parent))
        for parent, child, pose in links
    ]
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_publisher(TFMessage, "/tf_static", latched).publish(
        TFMessage(transforms=transforms)
    )


def _to_time(stamp: Stamp) -> Time:
    return Time.from_msg(stamp) if stamp.sec >= 0 else Time()
