"""Service and action clients with timeouts, so that no call of a pick can hang.

Everything runs on one thread, which spins the node while it waits.
"""

import time
from collections.abc import Callable
from typing import Any

from action_msgs.msg import GoalStatus, GoalStatusArray
from rclpy.action import ActionClient
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.qos import qos_profile_action_status_default
from rclpy.task import Future

from ...picking.arm import CancelledError, PickError

NO_ANSWER = "{} has not answered. Read its node's log."
POLL_PERIOD_S = 0.02  # between checks of the deadline
CANCEL_TIMEOUT_S = 3.0  # how long a cancelled goal may take to end
CANCEL_RETRY_PERIOD_S = 0.1  # between calls of `on_cancel` during that time


class TimeoutSpinner:
    """A way to wait for a condition while the node goes on spinning.

    `timeout` is the default limit in seconds, and `cancelled` tells whether the user asked to stop.
    """

    def __init__(
        self, node: Node, executor: Executor, cancelled: Callable[[], bool], timeout: float
    ) -> None:
        self.node, self.timeout = node, timeout
        self._executor, self._cancelled = executor, cancelled

    def spin_until(self, done: Callable[[], object], seconds: float) -> bool:
        """Spin until `done` holds or `seconds` pass, and return whether it holds.

        It ignores cancellation. It uses the monotonic clock, because a simulator's may have
        stopped.
        """
        deadline = time.monotonic() + seconds
        while not done():
            if time.monotonic() > deadline:
                return False
            self._executor.spin_once(timeout_sec=POLL_PERIOD_S)
        return True

    def wait_or_raise(
        self,
        done: Callable[[], object],
        problem: str,
        extra: float = 0.0,
        progress: Callable[[], object] = lambda: None,
    ) -> None:
        """Spin until `done` holds, for at most `timeout` plus `extra` seconds.

        The wait then goes on for as long as the value of `progress` changes within each `timeout`.
        It raises `CancelledError` on a stop request, and `PickError` with `problem` on a timeout.
        """
        start, mark = time.monotonic(), progress()
        deadline = start + self.timeout + extra
        while not (self._cancelled() or done()):
            if mark != (mark := progress()):
                deadline = max(deadline, time.monotonic() + self.timeout)
            if time.monotonic() > deadline:
                raise PickError(f"after {deadline - start:.3g} s, {problem}")
            self._executor.spin_once(timeout_sec=POLL_PERIOD_S)
        if self._cancelled():
            raise CancelledError("it was told to stop.")


class TimedServiceClient:
    """A service client whose calls block, and raise `PickError` on a timeout or a stop request."""

    def __init__(self, spinner: TimeoutSpinner, interface: Any, name: str) -> None:
        self._spinner, self._client = spinner, spinner.node.create_client(interface, name)
        self._name = spinner.node.resolve_service_name(name)

    @property
    def is_ready(self) -> bool:
        """Whether the service exists."""
        return bool(self._client.service_is_ready())

    def wait_for_server(self) -> None:
        """Wait until the service exists."""
        problem = f"there is no service {self._name}. Start its node, or remap the name."
        self._spinner.wait_or_raise(self._client.service_is_ready, problem)

    def call(self, request: Any, extra: float = 0.0) -> Any:
        """Send a request, and return its response. It may take `extra` seconds more than usual."""
        self.wait_for_server()
        future = self._client.call_async(request)
        try:
            self._spinner.wait_or_raise(future.done, NO_ANSWER.format(self._name), extra)
        finally:
            self._client.remove_pending_request(future)
        return future.result()


class TimedActionClient:
    """An action client whose calls block, and raise `PickError` on a timeout or a stop request.

    `on_cancel` is called repeatedly while a goal is being cancelled.
    """

    def __init__(
        self,
        spinner: TimeoutSpinner,
        interface: Any,
        name: str,
        on_cancel: Callable[[], None] = lambda: None,
    ) -> None:
        self._spinner, self._client = spinner, ActionClient(spinner.node, interface, name)
        self._name = spinner.node.resolve_topic_name(name)
        self._interface, self._on_cancel = interface, on_cancel
        self._goal: _Goal | None = None

    def wait_for_server(self) -> None:
        """Wait until the action server exists."""
        problem = (
            f"there is no {self._interface.__name__} action {self._name}. "
            "Start its node, or correct the name or the type."
        )
        self._spinner.wait_or_raise(self._client.server_is_ready, problem)

    def call(
        self, request: Any, duration: float = 0.0, progress: Callable[[], object] = lambda: None
    ) -> Any:
        """Send a goal, and return the response with its `status` and `result`.

        The goal may take `duration` seconds more than the timeout, and longer while `progress`
        changes. After an error it may still be running, until `stop` is called.
        """
        self.wait_for_server()
        self._goal = goal = _Goal(self._client.send_goal_async(request), self._on_cancel)
        no_answer = NO_ANSWER.format(self._name)
        self._spinner.wait_or_raise(lambda: goal.handle is not None, no_answer)
        self._spinner.wait_or_raise(goal.ended, no_answer, duration, progress)
        if goal.result_future is None:
            raise PickError(f"{self._name} refused the goal. Check that its controller is active.")
        return goal.result_future.result()

    def stop(self) -> bool:
        """Cancel the running goal, if any, and return whether it has ended."""
        goal, self._goal = self._goal, None
        if goal is None or goal.ended():
            return True
        goal.cancel()
        for _ in range(round(CANCEL_TIMEOUT_S / CANCEL_RETRY_PERIOD_S)):
            if self._spinner.spin_until(goal.ended, CANCEL_RETRY_PERIOD_S):
                return True
            self._on_cancel()
        return False


class QueuingActionClient(TimedActionClient):
    """An action client that sends no goal while the server works on one, whoever sent it.

    move_group's `move_action` needs this. It goes on planning after a cancel request, and a second
    goal, or a cancel request that comes late, can abort move_group.
    """

    def __init__(self, spinner: TimeoutSpinner, interface: Any, name: str) -> None:
        super().__init__(spinner, interface, name)
        self._is_busy = False
        topic, qos = f"{self._name}/_action/status", qos_profile_action_status_default
        spinner.node.create_subscription(GoalStatusArray, topic, self._on_status, qos)

    def call(
        self, request: Any, duration: float = 0.0, progress: Callable[[], object] = lambda: None
    ) -> Any:
        """Wait for the server's goals to end, and then send one and return its response."""
        self.wait_until_idle(duration)
        return super().call(request, duration, progress)

    def stop(self) -> bool:
        """Leave the goal to end by itself, and return whether it has."""
        return self._goal is None or self._goal.ended()

    def wait_until_idle(self, duration: float) -> None:
        """Wait for the server and for its goals to end, which may take `duration` seconds more."""
        self.wait_for_server()
        try:
            self._spinner.wait_or_raise(
                lambda: not self._is_busy and (self._goal is None or self._goal.ended()),
                f"{self._name} is still at work on an earlier goal. Read its node's log.",
                duration,
            )
        except CancelledError:
            raise
        except PickError:
            self._is_busy, self._goal = False, None  # a restarted server never ends its old goals
            raise

    def _on_status(self, goals: GoalStatusArray) -> None:
        self._is_busy = any(each.status < GoalStatus.STATUS_SUCCEEDED for each in goals.status_list)


class _Goal:
    """A goal that was sent. If cancelled before the server accepts it, it is cancelled then."""

    def __init__(self, acceptance: Future, on_cancel: Callable[[], None]) -> None:
        self.handle: Any = None
        self.result_future: Future | None = None
        self._on_cancel, self._cancel_requested = on_cancel, False
        acceptance.add_done_callback(self._on_goal_response)

    def ended(self) -> bool:
        """Return whether the goal was rejected or has a result."""
        return self.handle is not None and (self.result_future is None or self.result_future.done())

    def cancel(self) -> None:
        """Ask the server to cancel the goal, now or as soon as it is accepted."""
        self._cancel_requested = True
        self._on_cancel()
        if self.result_future is not None:
            self.handle.cancel_goal_async()

    def _on_goal_response(self, acceptance: Future) -> None:
        self.handle = acceptance.result()
        if self.handle.accepted:
            self.result_future = self.handle.get_result_async()
            if self._cancel_requested:
                self.cancel()
