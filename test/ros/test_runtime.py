"""Ctrl-C during startup ends a program with status 0, and no error ends a running node."""

import subprocess
import sys
import threading

import pytest
from rcl_interfaces.msg import Parameter, ParameterValue
from rcl_interfaces.srv import SetParameters
from ros_harness import messages, node_command, running

from grasp_perception.data.messages.synchronizer import CameraSynchronizer
from grasp_perception.ros.detector import node as detector

LOADING = """
import signal, sys, time
from grasp_perception.ros import detector_node
from grasp_perception.ros.detector import node as detector

def load(**settings):
    signal.raise_signal(signal.SIGINT)
    time.sleep(600)

detector.GraspPipeline = load
sys.exit(detector_node.main())
"""
# Ctrl-C comes with the first import of any library, in `python -m` or in the installed script.
IMPORTING = """
import runpy, signal, sys, time

def interrupt(event, arguments):
    package = event == "import" and arguments[0].partition(".")[0]
    if package in ("numpy", "cv2", "pydantic", "rclpy", "tyro", "yaml") or "_msgs" in str(package):
        print("interrupted", flush=True)
        signal.raise_signal(signal.SIGINT)
        time.sleep(600)

sys.addaudithook(interrupt)
module, name = "grasp_perception.ros." + sys.argv.pop(1), sys.argv.pop(1)
sys.exit(runpy.run_module(module, run_name=name)["main"]())
"""

NO_SUCH_TYPE = SetParameters.Request(
    parameters=[Parameter(name="rate", value=ParameterValue(type=99))]
)


def python(*arguments):
    return subprocess.run([sys.executable, "-c", *arguments], capture_output=True, timeout=60)


def test_ctrl_c_does_not_wait_for_the_weights_to_load():
    ended = python(LOADING)
    assert ended.returncode == 0
    assert b"Traceback" not in ended.stderr


@pytest.mark.parametrize("name", ["__main__", "script"])
@pytest.mark.parametrize("program", ["detector_node", "replay_node", "pick_node", "demo"])
def test_ctrl_c_during_the_first_import(program, name):
    ended = python(IMPORTING, program, name)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"interrupted\n", b"")


def test_ctrl_c_while_the_demo_launches_its_detector(tmp_path):
    script = """
import os, signal, subprocess, sys, time
from grasp_perception.ros import demo

class Interrupted(subprocess.Popen):
    def __init__(self, command, **options):
        if "--ros-args" in command:  # a Python that is slow to start
            command = [command[0], "-c", SLOW]
            options["stdout"] = subprocess.PIPE
        super().__init__(command, **options)
        if command[-1] == SLOW:
            self.stdout.readline()
            os.killpg(0, signal.SIGINT)
            print("child:", self.wait())

SLOW = '''
import time
print(flush=True)
time.sleep(0.3)
from grasp_perception.ros.detector_node import main
main()
'''
subprocess.Popen = Interrupted
sys.exit(demo.main())
"""
    command = [sys.executable, "-c", script]
    ended = subprocess.run(
        command, capture_output=True, cwd=tmp_path, start_new_session=True, timeout=60
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"child: 0\n", b"")


# No parameter, request or message ends a node.


@pytest.fixture
def rig(make_rig, start, small_frame):
    """A harness with a running detector, which must still answer after the test."""
    rig = make_rig("hardy")
    start("hardy")
    rig.connect_camera()
    yield rig
    assert rig.ask(messages(small_frame)).poses


def fail_once(monkeypatch, owner, name):
    """Make the next call of `owner.name` raise an error."""

    def fail(*_):
        monkeypatch.setattr(owner, name, original)
        raise ZeroDivisionError("unforeseen")

    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, fail)


def logged(capfd):
    """A function that returns the log so far."""
    parts = []
    return lambda: parts.append(capfd.readouterr().err) or "".join(parts)


@pytest.mark.parametrize("name", ["gripper", "self_mask", "save_folder"])
def test_an_unknown_home_is_refused(rig, name):
    result = rig.set(**{name: "~robot/hand.yaml"})
    assert not result.successful
    assert "~robot" in result.reason
    assert "RuntimeError" not in result.reason


def test_unusable_gripper_files_are_refused(rig, tmp_path):
    path = tmp_path / "hand.yaml"
    for text in ("max_width: 2024-30-06", "a: " + "[" * 5000, "\0"):
        path.write_text(text)
        assert "hand.yaml" in rig.set(gripper=str(path)).reason
    assert not rig.set(gripper="x" * 5000).successful


def test_an_unforeseen_error_refuses_the_parameter(rig, monkeypatch):
    fail_once(monkeypatch, detector, "Configuration")
    result = rig.set(min_score=0.2)
    assert (result.successful, result.reason) == (False, "ZeroDivisionError in fail: unforeseen")
    assert rig.set(min_score=0.2).successful


def test_an_unforeseen_error_is_a_service_s_reply(rig, monkeypatch):
    fail_once(monkeypatch, detector.DetectorNode, "save_frame")
    reply = rig.trigger("save_frame")
    assert (reply.success, reply.message) == (False, "ZeroDivisionError in fail: unforeseen")


def test_an_unforeseen_error_in_a_subscription_is_logged(rig, monkeypatch, small_frame, capfd):
    fail_once(monkeypatch, CameraSynchronizer, "add_image")
    log = logged(capfd)
    rig.until(
        lambda: "image_raw: ZeroDivisionError in fail" in log(),
        lambda: rig.send(messages(small_frame)),
    )


@pytest.mark.parametrize(
    ("program", "name"),
    [("detector_node", "grasp_detector"), ("replay_node", "replay"), ("pick_node", "pick")],
)
def test_a_malformed_request_is_answered(make_rig, root, program, name):
    command = node_command(program, "asked")
    if name == "pick":
        pytest.importorskip("moveit_msgs")
        command += ["--params-file", root / "config/robots/panda.yaml"]
    rig = make_rig("asked")
    client = rig.create_client(SetParameters, f"{name}/set_parameters")
    with running(command) as log:
        rig.until(client.service_is_ready)
        # DDS loses an answer that is sent before the server has discovered the client.
        calls = []
        rig.until(
            lambda: sum(call.done() for call in calls) >= 2,
            lambda: calls.append(client.call_async(NO_SUCH_TYPE)),
        )
        assert not any(call.result().results for call in calls if call.done())
        assert log().count("set_parameters: ValueError") == 1


@pytest.mark.parametrize("step", ["declare_settings", "CameraInputs", "warn_of_ignored"])
def test_a_node_whose_constructor_raised_can_be_destroyed(start, monkeypatch, step):
    """ROS Kilted does that at shutdown."""
    nodes, threads = [], set(threading.enumerate())

    def fail(node, *_):
        nodes.append(node)
        raise ValueError("a bad parameter")

    monkeypatch.setattr(detector, step, fail)
    with pytest.raises(ValueError, match="a bad parameter"):
        start("half_built")
    nodes[0].destroy_node()
    assert set(threading.enumerate()) <= threads
