"""The detector's rate, latency and reasons for giving no output, in the log and on /diagnostics."""

import logging
import threading
import time
import traceback
from collections.abc import Callable
from difflib import get_close_matches
from statistics import median

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ...data.messages.presets import matching_presets
from ...scene.depth_scale import MAX_USUAL_SCALE_ERROR
from ..common.runtime import create_plain_publisher, create_steady_timer
from .detection import FrameResult
from .subscription import AdaptiveSubscription, message_type_name

log = logging.getLogger(__name__)

DIAGNOSTICS_PERIOD_S = 1.0
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

DiagnosticState = tuple[bytes, str]  # a level and a message

BAD_SCALE = (
    f"depth is off by over {MAX_USUAL_SCALE_ERROR:.0%} against support_height or the tote. "
    "Calibrate the camera, and check its pose and that setting."
)
POINT_CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"


class Diagnostics:
    """The publisher of /diagnostics, which counts frames and also logs each problem.

    `overall_state` maps the outcome of the last frame to the state of the whole node.
    `robot_status` tells what the robot filter does.
    """

    def __init__(
        self,
        node: Node,
        device: str,
        overall_state: Callable[[DiagnosticState], DiagnosticState],
        robot_status: Callable[[], str],
    ) -> None:
        self._robot_status = robot_status
        self._node, self._device, self._overall_state = node, device, overall_state
        self._lock = threading.Lock()
        self._last: DiagnosticState = OK, "waiting for the first frame"
        self._latencies: list[float] = []
        self._answered = self._skipped = 0
        self._last_publish_time = time.monotonic()
        self.reason: str | None = None  # why the last frame was answered with no grasp
        self._details: dict[str, str] = {}
        self._publisher = create_plain_publisher(node, DiagnosticArray, "/diagnostics", 10)
        create_steady_timer(node, DIAGNOSTICS_PERIOD_S, self._publish)

    def message(self) -> str:
        """Return the node's current status message."""
        return self._overall_state(self._last)[1]

    def record_answer(self, result: FrameResult, latency: float) -> None:
        """Count a processed frame. `latency` is in seconds."""
        scene = result.found.scene
        views = 1 + len(scene.others) if scene else 1
        error = scene.scale.ratio - 1 if scene and scene.scale and not scene.fault else None
        with self._lock:
            self.reason = result.found.reason
            self._details = {"gravity": result.gravity, "views": str(views)}
            self._details["depth_error_percent"] = "" if error is None else f"{100 * error:+.1f}"
            warning = result.warning or (abs(error or 0) > MAX_USUAL_SCALE_ERROR and BAD_SCALE)
            self._last = (WARN, warning) if warning else (OK, _summary(result))
            self._answered += 1
            self._latencies.append(latency)
            self._log(self._last)

    def record_skip(self, reason: str, transient: bool = False) -> None:
        """Count a skipped frame.

        The level is WARN if the cause is `transient`, and ERROR if not.
        """
        with self._lock:
            self.reason, self._details = None, dict.fromkeys(self._details, "")
            self._last = WARN if transient else ERROR, f"skipped a frame: {reason}"
            self._skipped += 1
            self._log(self._last)

    def record_exception(self) -> None:
        """Count a skipped frame, and report the exception being handled as a bug."""
        self.record_skip(f"this is a bug, please report it:\n{traceback.format_exc()}")

    def _log(self, state: DiagnosticState) -> None:
        if state[0] != OK:
            log.warning("%s", state[1])

    def _publish(self) -> None:
        last, now = self._last, time.monotonic()
        level, message = state = self._overall_state(last)
        if state != last:
            self._log(state)
        with self._lock:
            latencies, self._latencies = self._latencies, []
        values = {
            "rate_hz": f"{len(latencies) / (now - self._last_publish_time):.1f}",
            "latency_ms": f"{1000 * median(latencies):.0f}" if latencies else "",
            "frames_answered": str(self._answered),
            "frames_skipped": str(self._skipped),
            "device": self._device,
            "reason": self.reason or "",
            "robot": self._robot_status(),
            **self._details,
        }
        self._last_publish_time = now
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name().lstrip("/"),
            message=message,
            hardware_id=self._device,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        header = Header(stamp=self._node.get_clock().now().to_msg())
        self._publisher.publish(DiagnosticArray(header=header, status=[status]))


def _summary(result: FrameResult) -> str:
    """Return the status message for a frame that was answered."""
    where = "" if result.frame.mask is None else ", within the mask"
    where += f", on the chosen object {result.chosen}" if result.chosen else ""
    count = len(result.grasps)
    return f"grasps: {count}{where}" if count else f"no grasp{where}: {result.found.reason}"


def diagnose_silent_topic(node: Node, subscription: AdaptiveSubscription, parameter: str) -> str:
    """Return why no message arrives on a subscription, and the remedy, judged from the ROS graph.

    The text continues "no images on <topic>: ". `parameter` is the one that names the topic.
    """
    best_effort = ReliabilityPolicy.BEST_EFFORT in (
        q.reliability for q in subscription.publisher_qos
    )
    if best_effort and subscription.qos.reliability == ReliabilityPolicy.RELIABLE:
        return (
            "incompatible QoS: its publisher is best-effort, and the parameter reliability is "
            "reliable. Set that to auto."
        )
    if subscription.last_message_time is not None and not subscription.wrong_type():
        publisher = "is still there" if subscription.publisher_qos else "is gone"
        return (
            f"the camera stopped {time.monotonic() - subscription.last_message_time:.0f} s ago, "
            f"and its publisher {publisher}. Check the driver and the cable."
        )
    if not (subscription.publisher_qos or subscription.find_publishers()):
        return _diagnose_missing_publisher(node, subscription, parameter)
    lost = " Large best-effort messages get lost: see fastdds_large_images.xml." * best_effort
    return f"it has a publisher, but nothing arrives. Read the driver's log.{lost}"


def diagnose_output_qos(node: Node, topics: list[str]) -> str | None:
    """Return a warning if a subscriber to one of `topics` has incompatible QoS, or else None.

    The outputs are reliable and volatile, so only a transient-local subscriber is incompatible.
    """
    for topic in topics:
        for listener in node.get_subscriptions_info_by_topic(topic):
            if listener.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL:
                return (
                    f"incompatible QoS: the node {listener.node_name} hears nothing on {topic}, "
                    "because it asks for transient_local durability. Have it ask for volatile."
                )
    return None


def _diagnose_missing_publisher(
    node: Node, subscription: AdaptiveSubscription, parameter: str
) -> str:
    """Return why a topic has no usable publisher, with similar topics and a preset to try."""
    own_topics = dict(
        node.get_publisher_names_and_types_by_node(node.get_name(), node.get_namespace())
    )
    wanted = {message_type_name(message_type) for message_type in subscription.types}
    published = {
        topic: types
        for topic, types in node.get_topic_names_and_types()
        if topic not in own_topics and topic != subscription.topic and node.count_publishers(topic)
    }
    readable = [topic for topic, types in published.items() if wanted.intersection(types)]
    clouds = [topic for topic, types in published.items() if POINT_CLOUD_TYPE in types]
    needed = message_type_name(subscription.types[0])
    if actual_type := subscription.wrong_type():
        reason = f"it carries {actual_type}, not {needed}."
        remedy = f"Have the driver publish {needed}, and set {parameter} to that topic."
        if actual_type == POINT_CLOUD_TYPE:
            remedy += f" Or set cloud_topic to {subscription.topic}."
    elif clouds and subscription.types[0] is Image and not readable:
        reason = f"there is no {needed} topic at all, and {clouds[0]} carries {POINT_CLOUD_TYPE}."
        remedy = "Set cloud_topic to it, or have the driver publish color and depth images."
    else:
        reason = "it has no publisher."
        remedy = "Start the camera's driver, and check that ROS_DOMAIN_ID is the same."
    if not readable:
        return f"{reason} {remedy}"
    similar = ", ".join(get_close_matches(subscription.topic, readable, n=4, cutoff=0))
    cameras = matching_presets(published, node.get_namespace().rstrip("/"))
    remedy = f"Launch with camera:={cameras[0]}, or set" if cameras else "Set camera or"
    remedy = "Set" if needed == POINT_CLOUD_TYPE else remedy
    return f"{reason} Similar topics: {similar}. {remedy} {parameter}."
