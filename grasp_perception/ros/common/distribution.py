"""What differs between the distributions of ROS 2."""

import os

try:
    from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
except ModuleNotFoundError:  # Humble
    from rclpy.qos_event import PublisherEventCallbacks, SubscriptionEventCallbacks

__all__ = ["PublisherEventCallbacks", "SubscriptionEventCallbacks", "apt_package"]


def apt_package(name: str) -> str:
    """Return the name under which apt installs a ROS package in this distribution."""
    return f"ros-{os.environ.get('ROS_DISTRO') or 'jazzy'}-{name.replace('_', '-')}"
