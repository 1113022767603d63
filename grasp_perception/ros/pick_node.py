"""The pick node as a program."""

import signal
import sys

import rclpy
from rclpy.signals import SignalHandlerOptions

from ..errors import GraspError

SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def main() -> int:
    """The status is 0, or 2 after a user's mistake."""
    # rclpy's own handlers would shut ROS down before the motion could be cancelled.
    signals: list[int] = []
    for number in SIGNALS:
        signal.signal(number, lambda received, _: signals.append(received))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        from .moveit.picker import Picker

        node = Picker(lambda: bool(signals))
        node.work()
        node.destroy_node()
    except ModuleNotFoundError as error:
        package = f"ros-jazzy-{error.name}".replace("_", "-")
        print(f"error: pick needs {error.name}. Install {package}, or run rosdep.", file=sys.stderr)
        return 2
    except GraspError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    finally:
        for number in SIGNALS:  # a second one, as ros2 launch sends, must not cut the exit short
            signal.signal(number, signal.SIG_IGN)
        rclpy.try_shutdown()
    return 0


if __name__ == "__main__":
    sys.exit(main())
