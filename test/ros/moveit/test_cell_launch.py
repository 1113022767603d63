"""cell.launch.py from end to end: camera, TF, detector, pick node, move_group, arm and physics."""

import json
import shutil
import subprocess

import pytest

PACKAGES = "grasp_perception", "moveit_ros_move_group", "moveit_resources_panda_moveit_config"


def is_installed(package):
    asked = ["ros2", "pkg", "prefix", package]
    return shutil.which("ros2") and not subprocess.run(asked, capture_output=True).returncode


def test_a_named_object_is_moved_from_the_shelf_to_the_stand(tmp_path):
    if not all(map(is_installed, PACKAGES)):
        pytest.skip("needs MoveIt, its demo Panda, and this package built with colcon and sourced")
    results = tmp_path / "results.jsonl"
    launch = "ros2 launch grasp_perception cell.launch.py rviz:=false real_time:=false"
    task = "task:=shelf shapes:=training seed:=5 trials:=1"
    command = f"timeout --foreground -s INT 240 {launch} {task}"
    subprocess.run([*command.split(), f"results:={results}"], check=True)
    trial = json.loads(results.read_text())
    assert (trial["done"], trial["touches"], trial["toppled"]) == (1, [], []), trial["answer"]
    assert trial["seconds"]["arm"] > 3
    assert trial["cpu"].keys() >= {"detector", "pick", "move_group"}


def test_a_tote_that_needs_both_tools_is_emptied(tmp_path):
    if not all(map(is_installed, PACKAGES)):
        pytest.skip("needs MoveIt, its demo Panda, and this package built with colcon and sourced")
    results = tmp_path / "results.jsonl"
    launch = "ros2 launch grasp_perception cell.launch.py rviz:=false real_time:=false"
    task = "task:=mixed shapes:=training objects:=3 wide:=2 seed:=1 trials:=1"
    command = f"timeout --foreground -s INT 240 {launch} {task}"
    subprocess.run([*command.split(), f"results:={results}"], check=True)
    trial = json.loads(results.read_text())
    assert (trial["done"], trial["touches"]) == (3, []), trial["answer"]
