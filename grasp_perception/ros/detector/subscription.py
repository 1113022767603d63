"""A subscription that adapts to its publishers' image transport and quality of service (QoS)."""

import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

from ...data.messages.presets import TRANSPORT_SUFFIXES
from ...errors import GraspError
from ..common.distribution import SubscriptionEventCallbacks


def message_type_name(message_type: type) -> str:
    """Return the ROS name of a message class, such as "sensor_msgs/msg/Image"."""
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


class AdaptiveSubscription:
    """A subscription that is reliable if every publisher is, and best-effort otherwise.

    Call `adapt` regularly. Neither fixed choice works for images: a reliable subscriber receives
    nothing from a best-effort camera, and a best-effort one loses a whole image with each lost
    fragment.

    With `latched`, it also receives the last message of each transient-local publisher, but not
    again later, when it could replace a newer one. `transports` are suffixes of the topic's name,
    which are tried if the topic itself has no publisher.
    """

    def __init__(
        self,
        node: Node,
        message_type: type,
        topic: str,
        callback: Callable[[Any], None],
        latched: bool = False,
        transports: Sequence[str] = (),
        reliability: str = "auto",
    ) -> None:
        try:
            self.topic: str = node.resolve_topic_name(topic)
        except (RuntimeError, InvalidTopicNameException) as error:
            raise GraspError(
                f"{topic!r} is not a topic's name. Use letters, digits, underscores and slashes."
            ) from error
        self.types = [Image, CompressedImage] if message_type is Image else [message_type]
        self.publisher_qos: list[QoSProfile] = []
        self.last_message_time: float | None = None  # the last arrival, on the monotonic clock
        self.last_publisher_time = float("-inf")  # when it last had a publisher
        self._node, self._callback = node, callback
        self._latched, self._reliability = latched, reliability
        # A transient-local subscription hears no volatile publisher, so it is a second one.
        self._history: Subscription | None = None
        self._heard: set[bytes] = set()  # the transient-local publishers that it has been open to
        self._names = {self.topic: topic} | {self.topic + e: self.topic + e for e in transports}
        if topic.endswith(tuple(chain(*TRANSPORT_SUFFIXES.values()))):
            message_type = self.types[-1]
        self._subscribe(self.topic, message_type, self._matching_qos([]))

    @property
    def qos(self) -> QoSProfile:
        """The QoS profile that is in use."""
        return self._chosen[2]

    def find_publishers(self) -> tuple[str, type, list[QoSProfile]] | None:
        """Return the first of its topics with readable publishers, their type and QoS, or None."""
        for topic in self._names:
            publishers = self._node.get_publishers_info_by_topic(topic)
            for message_type in self.types:
                name = message_type_name(message_type)
                if publisher_qos := [p.qos_profile for p in publishers if p.topic_type == name]:
                    return topic, message_type, publisher_qos
        return None

    def wrong_type(self) -> str | None:
        """Return the type of the topic's publishers if none of them is readable, or else None."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        return publishers[0].topic_type if publishers and not self.find_publishers() else None

    def adapt(self) -> None:
        """Subscribe again if the publishers' topic, type or QoS has changed."""
        found = self.find_publishers()
        self.publisher_qos = found[2] if found else []
        if found:
            self.last_publisher_time = time.monotonic()
            if (wanted := (*found[:2], self._matching_qos(self.publisher_qos))) != self._chosen:
                if wanted[:2] != self._chosen[:2]:
                    self._close_history()
                self._node.destroy_subscription(self._subscription)
                self._subscribe(*wanted)
        if self._latched:
            self._adapt_history()

    def _adapt_history(self) -> None:
        """Keep a transient-local subscription from when such a publisher comes until all go."""
        topic, message_type, _ = self._chosen
        latching = {
            bytes(each.endpoint_gid): each.qos_profile
            for each in self._node.get_publishers_info_by_topic(topic)
            if each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        }
        if not latching:
            self._close_history()
        elif not self._history and latching.keys() - self._heard:
            qos = self._matching_qos(list(latching.values()))
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            self._history = self._create(topic, message_type, qos)
        self._heard.update(latching)

    def _close_history(self) -> None:
        if self._history:
            self._node.destroy_subscription(self._history)
            self._history = None

    def _subscribe(self, topic: str, message_type: type, qos: QoSProfile) -> None:
        self._chosen = topic, message_type, qos
        self._subscription = self._create(topic, message_type, qos)

    def _create(self, topic: str, message_type: type, qos: QoSProfile) -> Subscription:
        # A QoS mismatch is corrected or reported elsewhere, so rclpy's warning would mislead.
        events = SubscriptionEventCallbacks(use_default_callbacks=False)
        try:
            return self._node.create_subscription(
                message_type, self._names[topic], self._on_message, qos, event_callbacks=events
            )
        except RuntimeError as error:
            raise GraspError(
                f"cannot subscribe to {topic} as {message_type.__name__}. Check that images and "
                "calibrations are given different topics."
            ) from error

    def _on_message(self, message: Any) -> None:
        self.last_message_time = time.monotonic()
        self._callback(message)

    def _matching_qos(self, publisher_qos: Sequence[QoSProfile]) -> QoSProfile:
        reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in publisher_qos)
        if self._reliability != "auto":
            reliable = self._reliability == "reliable"
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        return QoSProfile(depth=2, reliability=policy)
