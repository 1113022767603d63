"""Runs a node as a program."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Task

from ..errors import GraspError, exit_status

_signals: list[int] = []
_loading: list[Node] = []


class Executor(SingleThreadedExecutor):
    """Runs the default callback group on this thread, and any other callback on its own.

    So a service in a group of its own may block. rclpy's MultiThreadedExecutor allows that too,
    but it hands every image to a pool, and polls until the pool has taken it.
    """

    def __init__(self) -> None:
        super().__init__()
        self._apart: set[Task] = set()

    def spin_once(self, timeout_sec: float | None = None) -> None:
        for task in [task for task in self._apart if task.done()]:
            self._apart.remove(task)
            task.result()  # raises what the callback raised
        try:
            task, entity, node = self.wait_for_ready_callbacks(timeout_sec)
        except TimeoutException:
            return
        if entity is None or entity.callback_group is node.default_callback_group:
            task()
            task.result()
        else:
            self._apart.add(task)
            Thread(target=task, daemon=True).start()


def every(node: Node, period: float, callback: Callable[[], None]) -> None:
    """A timer that also runs while simulated time stands still."""
    node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def plain_publisher(node: Node, message_type: type, topic: str, depth: int) -> Publisher:
    """Without rclpy's watch for mismatches, which the executor would set up anew for each image."""
    events = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(message_type, topic, depth, event_callbacks=events)


@contextmanager
def interruptible(node: Node) -> Iterator[None]:
    """Around a slow step of a node's start, before it has threads: Ctrl-C ends the program."""
    _loading.append(node)
    try:
        _leave_if_asked()
        yield
    finally:
        _loading.remove(node)


def _on_signal(number: int, _: object) -> None:
    _signals.append(number)
    _leave_if_asked()


def _leave_if_asked() -> None:
    # An exception would not do: raised inside torch's import, it may be swallowed or abort.
    if _signals and _loading:
        Node.destroy_node(_loading.pop())  # which frees DDS's shared memory
        rclpy.try_shutdown()
        os._exit(0)


def start_ros() -> None:
    """The program keeps its own signal handlers."""
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise GraspError(
            f"ROS cannot start: {error}. Check what follows --ros-args, such as -p name:=value."
        ) from error


def run(make_node: Callable[[], Node], finished: Callable[[Node], bool] = lambda _: False) -> int:
    """Spin until Ctrl-C or until `finished`. The status is 0, or 2 after a user's mistake."""
    return exit_status(lambda: _spin(make_node, finished))


def _spin(make_node: Callable[[], Node], finished: Callable[[Node], bool]) -> None:
    # rclpy's own handlers would shut ROS down under a worker that is still publishing.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _on_signal)
    node = None
    try:
        start_ros()
        node = make_node()
        executor = Executor()
        executor.add_node(node)
        while not _signals and not finished(node):
            executor.spin_once(timeout_sec=0.2)
    finally:
        # A second Ctrl-C, as ros2 launch sends, must not cut the exit short.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if node is not None:
            node.destroy_node()
        rclpy.try_shutdown()
