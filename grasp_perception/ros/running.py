"""Runs a node as a program."""

import signal
import sys
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ..errors import GraspError


def run(make_node: Callable[[], Node], finished: Callable[[Node], bool] = lambda _: False) -> int:
    """Spin until Ctrl-C or until `finished`. The status is 0, or 2 after a user's mistake."""
    # rclpy's own handlers would shut ROS down under a worker that is still publishing.
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = None
    try:
        node = make_node()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not signals and not finished(node):
            executor.spin_once(timeout_sec=0.2)
    except GraspError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    finally:
        # A second Ctrl-C, as ros2 launch sends, must not cut the exit short.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if node is not None:
            node.destroy_node()
        rclpy.try_shutdown()
    return 0
