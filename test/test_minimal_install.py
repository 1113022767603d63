"""The minimal install: what runs without the optional packages, and what the rest says."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest

from grasp_perception import GraspError
from grasp_perception.utils.dependencies import OPTIONAL_PACKAGES, explain_missing_packages

HIDE_OPTIONAL_PACKAGES = f"""
import sys
from importlib.machinery import PathFinder

class MinimalFinder(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in {set(OPTIONAL_PACKAGES)} else super().find_spec(name, *rest)

sys.meta_path[sys.meta_path.index(PathFinder)] = MinimalFinder
"""

# One process runs all of the commands, since starting Python takes most of the time.
RUN_COMMANDS = """
import contextlib, io, json, sys
from grasp_perception.cli.main import main

results = {}
for command in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as e:
        results[command] = main(command.split()), e.getvalue()
print(json.dumps(results))
"""

DETECT_BESIDE_A_GPU = """
from grasp_perception import GraspPipeline, read_frames
from grasp_perception.detectors import device

device._has_nvidia_gpu = lambda: True
for pipeline in GraspPipeline(), GraspPipeline():
    print(pipeline.device, bool(pipeline.detect(next(iter(read_frames("frames"))))))
"""


@pytest.fixture
def run_minimal(folder, root):
    """A function that runs source code beside `folder`, with the optional packages hidden."""

    def run(program, *arguments):
        return subprocess.run(
            [sys.executable, "-c", HIDE_OPTIONAL_PACKAGES + program, *arguments],
            cwd=folder.parent,
            env=os.environ | {"PYTHONPATH": f"{root}:{os.environ.get('PYTHONPATH', '')}"},
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


def test_each_command_runs_or_says_in_one_line_what_to_install(run_minimal):
    needs = {
        "detect frames --device cpu": None,
        "labels frames --output pictures": None,
        "evaluate --data frames --device cpu": None,
        "detect frames --detector sparse": "requirements.txt",
        "detect frames --device cuda": "requirements.txt",
        "atoms --output atoms.png": "requirements.txt",
        "gripper hand.urdf": "requirements.txt",
        "benchmark frames --device cpu": "requirements.txt",
        "train resnet --data frames --output w.safetensors": "requirements.txt",
        "train sparse --data frames --output w.safetensors": "requirements.txt",
        "export shipped --output w.onnx": "requirements.txt",
        "evaluate resnet --data frames": "requirements.txt",
        "evaluate --data frames --study atoms": "requirements.txt",
        "calibrate shipped --output w.safetensors": "requirements-sim.txt",
        "simulate scenes": "requirements-sim.txt",
        "picks single": "requirements-sim.txt",
        "detect frames --device cpu --text mug": "requirements-words.txt",
        "detect realsense": "requirements-realsense.txt",
        "serve": "requirements-web.txt",
        "view": "requirements-web.txt",
    }
    result = run_minimal(RUN_COMMANDS, *needs)
    assert result.returncode == 0, result.stderr
    for command, file in needs.items():
        status, errors = json.loads(result.stdout)[command]
        assert status == (2 if file else 0), (command, errors)
        if file:
            assert re.fullmatch(f"error: .* needs .*pip install -r {file}.*\n", errors), command


def test_auto_detects_on_the_cpu_and_says_once_that_the_gpu_needs_torch(run_minimal):
    result = run_minimal(DETECT_BESIDE_A_GPU)
    assert result.stdout == "cpu True\ncpu True\n", result.stderr
    assert result.stderr.count("The CPU is used, because the GPU needs torch") == 1


def test_the_nodes_load_and_the_detector_says_what_sparse_needs(run_minimal):
    pytest.importorskip("rclpy")
    program = """
from grasp_perception.ros import detector_node
from grasp_perception.ros.playback import demo_listener, replay
sys.exit(detector_node.main())
"""
    result = run_minimal(program, "--ros-args", "-p", "detector:=sparse")
    assert result.returncode == 2, result.stderr
    assert re.search("error: .*sparse.* needs torch.*pip install -r requirements", result.stderr)


def test_a_missing_module_that_is_not_optional_keeps_its_error():
    with pytest.raises(ModuleNotFoundError), explain_missing_packages("this test"):
        __import__("no_such_module")


def test_a_missing_system_library_is_named():
    loader = "libusb-1.0.so.0: cannot open shared object file: No such file or directory"
    with pytest.raises(GraspError, match="system's libusb"), explain_missing_packages("this test"):
        raise ImportError(loader)


def test_every_requirement_is_minimal_or_has_advice(root):
    def names(file):
        return set(re.findall(r"^\w[\w-]*", (root / file).read_text(), re.MULTILINE))

    distributions = {"sklearn": ["scikit-learn"], **packages_distributions()}  # 3.10 misses it
    advised = {
        (distributions.get(module, [module])[0].replace("_", "-"), file)
        for module, file in OPTIONAL_PACKAGES.items()
    }
    minimal = names("requirements-minimal.txt")
    assert minimal < names("requirements.txt")
    wanted = {(name, "requirements.txt") for name in names("requirements.txt") - minimal}
    for extra in ("realsense", "sim", "web", "words"):
        file = f"requirements-{extra}.txt"
        wanted |= {(name, file) for name in names(file) - names("requirements.txt")}
    assert advised == wanted
