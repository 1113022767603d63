"""Waiting for slow motions and for plans. These tests need no MoveIt messages."""

import time
from types import SimpleNamespace

import pytest
from action_msgs.msg import GoalStatus, GoalStatusArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_action_status_default
from rclpy.task import Future

from grasp_perception.picking.arm import CancelledError, PickError
from grasp_perception.ros.moveit import timeouts


class FakeMoveAction:
    """`move_action` as its client sees it. It plans until `finish`, whatever it is asked.

    As on Jazzy, a second goal or a cancel request has `crashed` it.
    """

    def __init__(self, node):
        self.result, self.crashed = None, False
        topic, qos = "move_action/_action/status", qos_profile_action_status_default
        self._status = node.create_publisher(GoalStatusArray, topic, qos)

    def server_is_ready(self):
        return True

    def send_goal_async(self, _):
        self.crashed |= self.result is not None and not self.result.done()
        self.result, acceptance = Future(), Future()
        self.report(GoalStatus.STATUS_EXECUTING)
        crash = lambda: setattr(self, "crashed", True)  # noqa: E731
        handle = {"get_result_async": lambda: self.result, "cancel_goal_async": crash}
        acceptance.set_result(SimpleNamespace(accepted=True, **handle))
        return acceptance

    def report(self, status):
        self._status.publish(GoalStatusArray(status_list=[GoalStatus(status=status)]))

    def finish(self):
        self.report(GoalStatus.STATUS_ABORTED)
        self.result.set_result("done")


@pytest.fixture
def rig(make_rig, monkeypatch):
    node, executor = make_rig("timeouts"), SingleThreadedExecutor()
    executor.add_node(node)
    made = SimpleNamespace(server=FakeMoveAction(node), stopped=lambda: False)
    monkeypatch.setattr(timeouts, "ActionClient", lambda *_: made.server)
    made.spinner = timeouts.TimeoutSpinner(node, executor, lambda: made.stopped(), 0.3)
    made.client = lambda: timeouts.QueuingActionClient(made.spinner, FakeMoveAction, "move_action")
    return made


@pytest.mark.parametrize("relaunch", [False, True])
def test_no_goal_follows_a_stopped_plan_until_that_has_ended(rig, relaunch):
    client, server = rig.client(), rig.server
    rig.stopped = lambda: server.result is not None
    with pytest.raises(CancelledError):
        client.call("first")
    assert not client.stop()

    client, first = rig.client() if relaunch else client, server.result
    rig.spinner.spin_until(lambda: False, 0.3)
    start = time.monotonic()
    rig.stopped = lambda: (
        time.monotonic() > start + 0.5 and not server.result.done() and server.finish()
    )
    assert client.call("second", 30) == "done"
    assert (first.done(), server.result is first, server.crashed) == (True, False, False)


def test_a_goal_that_a_restarted_server_never_ends_fails_only_one_call(rig):
    client = rig.client()
    with pytest.raises(PickError, match="has not answered"):
        client.call("first")
    with pytest.raises(PickError, match="still at work on an earlier goal"):
        client.wait_until_idle(0)
    client.wait_until_idle(0)


def test_a_wait_lasts_for_as_long_as_there_is_progress(rig):
    start = time.monotonic()

    def elapsed():
        return time.monotonic() - start

    with pytest.raises(PickError, match="it stalled"):
        rig.spinner.wait_or_raise(lambda: False, "it stalled", 0.1, lambda: min(elapsed(), 1))
    assert elapsed() > 1.3
