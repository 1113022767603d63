"""The pick node as a program."""

import signal
import sys

import rclpy

from ..errors import GraspError, exit_status
from .running import start_ros

SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def main() -> int:
    """The status is 0, or 2 after a user's mistake."""
    return exit_status(_pick)


def _pick() -> None:
    # rclpy's own handlers would shut ROS down before the motion could be cancelled.
    signals: list[int] = []
    for number in SIGNALS:
        signal.signal(number, lambda received, _: signals.append(received))
    start_ros()
    try:
        from .moveit.picker import Picker

        node = Picker(lambda: bool(signals))
        node.work()
        node.destroy_node()
    except ModuleNotFoundError as error:
        package = f"ros-jazzy-{error.name}".replace("_", "-")
        raise GraspError(f"pick needs {error.name}. Install {package}, or run rosdep.") from error
    finally:
        for number in SIGNALS:  # a second one, as ros2 launch sends, must not cut the exit short
            signal.signal(number, signal.SIG_IGN)
        rclpy.try_shutdown()


if __name__ == "__main__":
    sys.exit(main())
