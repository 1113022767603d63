"""The rate and latency benchmark, run as a program."""

import re
import subprocess
import sys

import pytest


def pace(*arguments):
    command = sys.executable, "-m", "grasp_perception.ros.pace", *arguments
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_an_overloaded_node_drops_frames_and_the_report_says_so():
    report = pace("--rates", "400", "--seconds", "0.5").stdout
    assert 0 < float(re.search(r"400 Hz: answered ([\d.]+)%", report)[1]) < 100
    assert 50 < int(re.search(r"peak memory: (\d+) MB", report)[1]) < 5000


@pytest.mark.parametrize(
    ("parameter", "message"), [("gripper:=claw", "no gripper 'claw'"), ("threads=1", "name:=value")]
)
def test_a_detector_that_cannot_start_is_reported(parameter, message):
    ended = pace("--parameters", parameter)
    assert ended.returncode == 2
    assert message in ended.stderr
    assert not re.search("Traceback|deprecated", ended.stderr)


def test_the_node_loads_no_large_library_before_it_needs_one():
    code = "import sys, grasp_perception.ros.detector.node; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "trimesh", "scipy.spatial"} & set(loaded)
