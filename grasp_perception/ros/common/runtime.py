"""What every node needs to run as a program: startup, shutdown, logging and executors.

rclpy's own executors raise whatever a callback raises. The executors here log the error, still
answer the request that caused it, and go on, so no message, request or parameter can end a node.
"""

import logging
import re
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from threading import Thread
from typing import Any, TypeVar

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor, TimeoutException, await_or_execute
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.service import Service
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Task

from ...errors import GraspError
from .distribution import PublisherEventCallbacks, apt_package
from .signals import ignore_signals, stop_requested

log = logging.getLogger(__name__)

WARNING_REPEAT_PERIOD_S = 30.0  # the time before the log repeats a warning
PACKAGE_LOG = logging.getLogger("grasp_perception")

AnyNode = TypeVar("AnyNode", bound=Node)


class LoggingNode(Node):
    """A node that forwards the package's Python warnings to its own log, and so to /rosout.

    A subclass registers each part's shutdown on `_cleanup` as soon as that part is built, and does
    not override `destroy_node`: ROS Kilted also destroys a node whose constructor has raised.
    """

    def __init__(self, name: str, **options: Any) -> None:
        self._cleanup = ExitStack()
        super().__init__(name, **options)
        handler = _RosLogHandler(self.get_logger())
        PACKAGE_LOG.addHandler(handler)
        self._cleanup.callback(PACKAGE_LOG.removeHandler, handler)

    def run(self) -> None:
        """Spin until Ctrl-C, or until the node has `finished`."""
        executor = ThreadedExecutor(self)
        while not stop_requested() and not self.finished():
            executor.spin_once(timeout_sec=0.2)

    def finished(self) -> bool:
        """Return whether the node's work is over. An error that is raised here ends the program."""
        return False

    def destroy_node(self) -> None:
        """Shut down the registered parts in reverse order, and then the node."""
        self._cleanup.close()
        super().destroy_node()

    def abandon(self) -> None:
        """Destroy the node and shut ROS down, to free DDS's shared memory before a forced exit."""
        self.destroy_node()
        rclpy.try_shutdown()


class _RosLogHandler(logging.Handler):
    """A logging handler that writes warnings to a ROS logger, and throttles repeated ones."""

    def __init__(self, logger: Any) -> None:
        super().__init__(logging.WARNING)
        self._logger = logger
        self._logged: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        message, now = record.getMessage().removeprefix("warning: "), time.monotonic()
        kind = re.sub(r"\b\d[\d.]*\b", "", message)  # a repeated warning may differ in its numbers
        oldest = now - WARNING_REPEAT_PERIOD_S
        self._logged = {key: at for key, at in self._logged.items() if at > oldest}
        if kind not in self._logged:
            self._logged[kind] = now
            self._logger.warning(message.encode(errors="replace").decode())  # as ROS needs UTF-8


def create_steady_timer(node: Node, period: float, callback: Callable[[], None]) -> None:
    """Call `callback` every `period` seconds, even while simulated time stands still."""
    node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def create_plain_publisher(node: Node, message_type: type, topic: str, depth: int) -> Publisher:
    """Return a publisher without rclpy's default QoS event handlers.

    The executor would set those handlers up again for each image that it receives.
    """
    events = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(message_type, topic, depth, event_callbacks=events)


def has_messages(node: Node, package: str, feature: str) -> bool:
    """Return whether a message package is installed. If not, log that `feature` is off."""
    if not (found := find_spec(package)):
        node.get_logger().info(f"{feature} is off: it needs {apt_package(package)}")
    return bool(found)


@contextmanager
def ros_session(make_node: Callable[[], AnyNode]) -> Iterator[AnyNode]:
    """Start ROS, yield the node from `make_node`, and shut both down after the block."""
    try:
        # rclpy's own handlers would shut ROS down under a worker, or before a motion is stopped.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise GraspError(
            f"ROS cannot start: {error}. Check what follows --ros-args, such as -p name:=value."
        ) from error
    node = None
    try:
        yield (node := make_node())
    finally:
        ignore_signals()
        if node is not None:
            node.destroy_node()
        rclpy.try_shutdown()


def describe_exception(error: BaseException) -> str:
    """Return the error as one line. An unexpected error also names its type and its function."""
    if isinstance(error, GraspError):
        return str(error)
    places = (f" in {place.name}" for place in traceback.extract_tb(error.__traceback__)[-1:])
    return f"{type(error).__name__}{''.join(places)}: {error}"


class SafeExecutor(SingleThreadedExecutor):
    """An executor that runs one node's callbacks on the spinning thread, and logs their errors."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self.add_node(node)

    def spin_once(self, timeout_sec: float | None = None) -> None:
        """Run one callback, waiting up to `timeout_sec` seconds for one to be ready."""
        try:
            self._dispatch(*self.wait_for_ready_callbacks(timeout_sec))
        except TimeoutException:
            return

    def _dispatch(self, task: Task, entity: Any, node: Node | None) -> None:
        wrapper = getattr(getattr(entity, "callback", None), "func", None)
        if isinstance(entity, Service) and wrapper is not _call_service_safely:
            entity.callback = partial(_call_service_safely, entity.srv_name, entity.callback)
        task()
        if error := task.exception():
            source = getattr(entity, "topic_name", "a callback")
            log.warning("%s: %s", source, describe_exception(error))


class ThreadedExecutor(SafeExecutor):
    """A `SafeExecutor` that gives each callback outside the default group a thread of its own.

    A service in a group of its own may therefore block. rclpy's MultiThreadedExecutor allows that
    too, but it hands every image to a pool, and polls until the pool has taken it.
    """

    def _dispatch(self, task: Task, entity: Any, node: Node | None) -> None:
        if node is None or entity.callback_group is node.default_callback_group:
            super()._dispatch(task, entity, node)
        else:
            Thread(target=super()._dispatch, args=(task, entity, node), daemon=True).start()


async def _call_service_safely(
    name: str, callback: Callable[..., Any], request: Any, response: Any
) -> Any:
    """Return a service callback's response, or an empty response if the callback raises.

    An empty response means failure. The reason goes in its `message` field, if it has one.
    """
    try:
        return await await_or_execute(callback, request, response)
    except Exception as error:
        log.warning("%s: %s", name, describe_exception(error))
        failure = type(response)()
        if hasattr(failure, "message"):
            failure.message = describe_exception(error)
        return failure
