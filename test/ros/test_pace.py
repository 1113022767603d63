import re
import subprocess
import sys


def pace(*arguments):
    command = sys.executable, "-m", "grasp_perception.ros.pace", *arguments
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_an_overfed_node_drops_frames_and_the_report_says_so():
    report = pace("--rates", "400", "--seconds", "0.5").stdout
    assert 0 < float(re.search(r"400 Hz: answered ([\d.]+)%", report)[1]) < 100
    assert 50 < int(re.search(r"peak memory: (\d+) MB", report)[1]) < 5000


def test_a_detector_that_cannot_start_is_reported():
    ended = pace("--parameters", "gripper:=claw")
    assert ended.returncode == 2
    assert "no gripper 'claw'" in ended.stderr
