"""The pick node's error messages at startup."""

import subprocess
from importlib.util import find_spec

import pytest
from ros_harness import TIMEOUT_S, node_command


def test_it_refuses_a_moveit_that_would_ignore_speed():
    request = pytest.importorskip("moveit_msgs.srv").GetCartesianPath.Request
    if "max_velocity_scaling_factor" in request.get_fields_and_field_types():
        pytest.skip("only Humble's MoveIt has no speed for straight paths")
    command = node_command("pick_node", "start")
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert result.returncode == 2 and "would ignore `speed`" in result.stderr


def test_it_names_the_missing_package_or_else_the_bad_setting():
    command = node_command("pick_node", "start", speed=10)
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    cause = "speed" if find_spec("moveit_msgs") else "Install ros-jazzy-moveit-msgs"
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
