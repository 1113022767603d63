"""The examples run as the manual says."""

import subprocess
import sys
from importlib.util import find_spec

import pytest


@pytest.mark.skipif(not find_spec("mujoco"), reason="needs MuJoCo")
def test_a_simulated_pile_is_emptied(root):
    command = sys.executable, root / "examples/empty_a_pile.py"
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[-1] == "done: Nothing is left. The pile has 0 objects."


@pytest.mark.skipif(not find_spec("mujoco"), reason="needs MuJoCo")
def test_an_arm_that_moves_its_flange_clears_the_table(root):
    command = sys.executable, root / "examples/drive_an_arm.py"
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines[-2:] == ["done: Nothing is left.", "0 objects are left."]
