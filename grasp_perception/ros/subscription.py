"""A subscription that takes on its publishers' quality of service."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

CHECK_PERIOD = 0.2  # seconds


class MatchingSubscription:
    """Reliable where every publisher is, and best-effort otherwise.

    Neither fixed choice works for images. A reliable subscriber hears nothing from a best-effort
    camera, and a best-effort one loses a whole image with each lost fragment.
    With `latched`, it also collects the last message of publishers that keep one.
    """

    def __init__(
        self,
        node: Node,
        message_type: type,
        topic: str,
        callback: Callable[[Any], None],
        latched: bool = False,
    ) -> None:
        self.topic: str = node.resolve_topic_name(topic)
        self._node, self._latched = node, latched
        # The timer mends a mismatch, so rclpy's warning about it would mislead.
        events = SubscriptionEventCallbacks(incompatible_qos=lambda _: None)
        self._subscribe = partial(
            node.create_subscription, message_type, topic, callback, event_callbacks=events
        )
        self._subscription = self._subscribe(_profile(reliable=True, latched=False))
        node.create_timer(CHECK_PERIOD, self._match)

    def _match(self) -> None:
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(self.topic)]
        if not offers:
            return
        wanted = _profile(
            reliable=all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers),
            latched=self._latched
            and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers),
        )
        if wanted != self._subscription.qos_profile:
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe(wanted)


def _profile(reliable: bool, latched: bool) -> QoSProfile:
    return QoSProfile(
        depth=2,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )
