"""The warning about a parameter file agrees with what ROS really reads from it."""

import sys

import pytest
import rclpy
import yaml
from ros_harness import node_command, running

from grasp_perception.ros.common.parameters import warn_of_ignored_files

ONE = {"ros__parameters": {"max_grasps": 1}}
CLOCK = {"ros__parameters": {"use_sim_time": False}}
NAMES = "/** /* /*/* /**/eye /*/eye /left/* /left/** /left/eye left/eye eye /eye /right/eye /left"


@pytest.fixture
def load(make_rig, tmp_path, monkeypatch, capfd):
    """A function that tells whether /left/eye got max_grasps from a file, and if it warned."""

    def load(content):
        path = tmp_path / "parameters.yaml"
        path.write_text(yaml.safe_dump(content))
        arguments = ["--ros-args", "--params-file", str(path)]
        monkeypatch.setattr(sys, "argv", arguments)
        node = rclpy.create_node("eye", namespace="left", cli_args=arguments)
        applied = node.declare_parameter("max_grasps", 20).value == 1
        warn_of_ignored_files(node)
        node.destroy_node()
        return applied, "ignored the parameters" in capfd.readouterr().err

    return load


def test_it_warns_exactly_when_ros_ignores_the_file(load):
    files = [{name: ONE} for name in NAMES.split()]
    files += [{"left": {"eye": ONE}}, {"right": {"eye": ONE}}, {"/**": CLOCK, "detector": ONE}]
    outcomes = {str(content): load(content) for content in files}
    assert set(outcomes.values()) == {(True, False), (False, True)}, outcomes


def test_a_file_may_serve_other_nodes_too(load):
    two = {"ros__parameters": {"max_grasps": 2, "speed": 0.1}}
    assert load({"/left/eye": CLOCK, "/right/eye": two}) == (False, False)
    assert load({"/**": ONE, "arm": two}) == (True, False)


@pytest.mark.parametrize(
    ("program", "name"), [("detector_node", "grasp_detector"), ("replay_node", "replay")]
)
def test_a_node_names_the_file_and_itself(make_rig, tmp_path, program, name):
    path = tmp_path / "wrong.yaml"
    path.write_text(yaml.safe_dump({"detector": ONE}))
    with running([*node_command(program, "named"), "--params-file", path]) as log:
        warning = f"under /detector in {path}, because this node is /named/{name}."
        make_rig("named").until(lambda: warning in log())
