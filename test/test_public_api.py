"""What programs written for release 0.1 rely on. Additions pass; removals and changes fail.

fixtures/release_0_1/public_api.json is what the `describe_*` functions gave on that release.
Never regenerate it. A deliberate change is listed below, and has its upgrade step in CHANGELOG.md.
These tests use only public names, so that internal code is free to move.
"""

import dataclasses
import inspect
import json
import re
import runpy
import shutil
import subprocess
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO, TextIOWrapper
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from public_use import RELEASE, command_line, running_node

import grasp_perception
from grasp_perception import Frame, GraspError, GraspPipeline, read_frames

ROOT = Path(__file__).parents[1]
PINNED = json.loads((RELEASE / "public_api.json").read_text())
CHANGED_DEFAULTS = {"min_score": (0.1, 0.5)}  # on that release, and now
REMOVED_PROGRAMS = ["grasp_perception.training.judge"]
GRASP_KEYS = {"score", "rectangle", "position", "orientation", "width"}
RECTANGLE_KEYS = {"x", "y", "angle", "opening", "jaw"}


def describe_signature(function):
    """Each parameter as [name, kind, default], with None for the default of a required one."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
        if not each.kind.name.startswith("VAR_")
    ]


def describe_help(module, *arguments):
    """The value's form and the default of each flag, and of each positional argument by number."""
    with (
        patch("sys.argv", [module, *arguments, "--help"]),
        patch.dict("os.environ", COLUMNS="120", NO_COLOR="1"),  # more would give two columns
        redirect_stdout(TextIOWrapper(BytesIO(), "utf-8")) as output,  # so that tyro draws boxes
        pytest.raises(SystemExit, match="^0$"),
    ):
        runpy.run_module(module, run_name="__main__")
    output.seek(0)
    found = {}
    text = re.sub(r" *│\n│ (?=\[?\.\.\.\]|[\w,]+})", "", output.read())  # long choices wrap
    for box in text.split("╭")[1:]:
        for number, entry in enumerate(re.split(r"\n│ (?=\S)", box)[1:]):
            head = re.split(r"  | *│", entry)[0]
            words = " ".join(entry.replace("│", " ").split())
            default = re.findall(r"\((default: .*?|required|repeatable)\)(?= ╰|$)", words)
            if "positional" in box.partition("\n")[0]:
                found[str(number)] = [head, *default]
            elif head.startswith("--"):
                flag, _, form = head.partition(" ")
                found[flag] = [form, *default]
    assert found, "the layout of the help has changed"
    return found


def describe_node(client):
    """A running node's parameters with their defaults, and its topics and services with types."""
    described = client.describe(list(parameters := client.parameters()))
    return {
        "parameters": parameters,
        "changeable": {each.name: True for each in described if not each.read_only},
        **client.endpoints(),
    }


def describe_launch_file(name):
    """Each argument's default, or an empty string. Paths are relative to the package's share."""
    command = ["ros2", "launch", "grasp_perception", name, "--show-args"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = {}
    for argument, default in re.findall(r"'(\w+)':\n.*(?:\n +\(default: '(.*)'\))?", text):
        found.setdefault(argument, default.rpartition("share/grasp_perception/")[2])
    return found


def assert_kept(pinned, now):
    assert {key: now.get(key, "<missing>") for key in pinned} == pinned


@pytest.mark.parametrize("name", [*CHANGED_DEFAULTS, *REMOVED_PROGRAMS])
def test_a_deliberate_change_is_in_the_changelog(name):
    assert name in (ROOT / "CHANGELOG.md").read_text()


def test_every_name_is_exported():
    assert set(PINNED["names"]) <= set(grasp_perception.__all__)
    assert issubclass(GraspError, ValueError)


@pytest.mark.parametrize("name", PINNED["signatures"])
def test_a_call_keeps_its_arguments(name):
    function = grasp_perception
    for part in name.split("."):
        function = getattr(function, part)
    now = describe_signature(function)
    places = {each[0]: place for place, each in enumerate(now)}
    for place, (parameter, kind, default) in enumerate(PINNED["signatures"][name]):
        _, kind_now, default_now = now[places.pop(parameter)]
        if kind == "POSITIONAL_OR_KEYWORD":
            assert now[place][:2] == [parameter, kind]
        assert kind_now != "POSITIONAL_ONLY"
        assert default in (None, default_now)
    assert all(now[place][2] is not None for place in places.values()), "a new one is required"


@pytest.mark.parametrize("name", PINNED["fields"])
def test_a_class_keeps_its_fields(name):
    fields = {field.name for field in dataclasses.fields(getattr(grasp_perception, name))}
    assert set(PINNED["fields"][name]) <= fields


def test_the_pipeline_takes_every_setting(tmp_path):
    cv2.imwrite(str(tmp_path / "fingers.png"), np.zeros((120, 160), np.uint8))
    pipeline = GraspPipeline(
        detector="resnet",
        weights=None,
        device="cpu",
        threads=None,
        search="fast",
        gripper="robotiq_2f85",
        max_width=0.075,
        min_score=0.2,
        max_grasps=1,
        workspace=(-0.3, -0.2, 0.4, 0.3, 0.2, 1.0),
        self_mask=tmp_path / "fingers.png",
    )
    assert (pipeline.device, pipeline.calibrated) == ("cpu", True)
    stored = next(read_frames(RELEASE / "frames"))
    assert stored.camera.distortion_model == "plumb_bob"
    millimeters = np.rint(stored.depth * 1000).astype(np.uint16)
    grasps = pipeline.detect(Frame(stored.color, millimeters, stored.camera.matrix))
    (grasp,) = grasps
    assert grasps[0] == grasps[:1][0] == grasp
    assert grasp.score >= 0.2 and 0.04 < grasp.width <= 0.075
    assert grasp.position == pytest.approx((0, 0, 0.68), abs=0.04)
    assert all(isinstance(count, int) for count in grasps.rejected.values())


@pytest.mark.parametrize("gripper", ["panda", "robotiq_2f85", "robotiq_2f140", "none"])
def test_detect_keeps_its_json_and_grippers(gripper):
    lines = command_line("detect", RELEASE / "frames", "--json", "--gripper", gripper).splitlines()
    answers = [json.loads(line) for line in lines]
    assert [answer["frame"] for answer in answers] == list("abcd")
    grasp = answers[0]["grasps"][0]
    assert set(grasp) >= GRASP_KEYS and set(grasp["rectangle"]) >= RECTANGLE_KEYS
    assert (len(grasp["position"]), len(grasp["orientation"])) == (3, 4)


def test_a_grasp_without_depth_has_null_for_its_pose():
    answer = json.loads(command_line("detect", "--color", RELEASE / "frames/ar.png", "--json"))
    assert_kept(dict.fromkeys(["position", "orientation", "width"]), answer["grasps"][0])


def test_evaluate_keeps_its_json():
    answer = json.loads(command_line("evaluate", "--data", RELEASE / "frames", "--json"))
    assert set(answer) >= {"folder", "frames", "top1", "top1_strict", "missed"}
    assert answer["frames"] == 4


@pytest.mark.skipif(not find_spec("mujoco"), reason="needs MuJoCo")
def test_picks_keeps_its_json():
    answer = json.loads(command_line("picks", "single", "--trials", 1, "--workers", 1, "--json"))
    assert set(answer["rows"][0]) >= set(PINNED["picks_json"]["row"])
    assert set(answer["calibration"]["top grasps"]) >= set(PINNED["picks_json"]["calibration"])


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("program", sorted(PINNED["programs"].keys() - REMOVED_PROGRAMS))
def test_a_program_keeps_its_flags(program):
    now = describe_help(*program.split())
    for flag, (form, *default) in PINNED["programs"][program].items():
        if change := CHANGED_DEFAULTS.get(flag.removeprefix("--").replace("-", "_")):
            assert default == [f"default: {change[0]}"], flag
            default = [f"default: {change[1]}"]
        form_now, *default_now = now[flag]
        assert set(re.findall(r"\w+", form)) <= set(re.findall(r"\w+", form_now)), flag
        assert bool(form) == bool(form_now), flag
        assert default in (default_now, ["required"]), flag
    required = {flag for flag, described in now.items() if "required" in described}
    assert all("required" in PINNED["programs"][program].get(flag, ()) for flag in required)


@pytest.mark.parametrize("script", ["grasp_perception", "detector", "pick", "replay"])
def test_a_console_script_is_installed(script, monkeypatch):
    monkeypatch.chdir(ROOT)
    with patch("setuptools.setup") as setup:
        runpy.run_path("setup.py")
    entries = setup.call_args.kwargs["entry_points"]["console_scripts"]
    module, function = dict(entry.replace(" ", "").split("=") for entry in entries)[script].split(
        ":"
    )
    assert callable(getattr(import_module(module), function))


def test_the_files_that_users_name_are_there():
    assert [name for name in PINNED["files"] if not (ROOT / name).is_file()] == []


@pytest.mark.parametrize("module", PINNED["nodes"])
def test_a_node_keeps_its_parameters_topics_and_services(module):
    has_moveit = find_spec("moveit_msgs") and find_spec("control_msgs")
    if module == "pick_node" and not has_moveit:
        pytest.skip("needs moveit_msgs and control_msgs")
    pinned = PINNED["nodes"][module]
    optional = () if has_moveit else pinned.get("with_moveit", ())
    wanted = {
        part: {name: value for name, value in pinned[part].items() if name not in optional}
        for part in ("parameters", "changeable", "publishers", "subscriptions", "services")
    }
    for name, (before, after) in CHANGED_DEFAULTS.items():
        if name in wanted["parameters"]:
            assert wanted["parameters"][name] == before
            wanted["parameters"][name] = after
    with running_node(module, pinned["name"]) as client:
        client.wait(
            lambda: all(wanted[p].keys() <= now.keys() for p, now in client.endpoints().items())
        )
        for part, now in describe_node(client).items():
            assert_kept(wanted[part], now)


@pytest.mark.parametrize("name", PINNED["launch"])
def test_a_launch_file_keeps_its_arguments(name):
    asked = ["ros2", "pkg", "prefix", "grasp_perception"]
    if not shutil.which("ros2") or subprocess.run(asked, capture_output=True).returncode:
        pytest.skip("needs `ros2 launch` and this package built with colcon and sourced")
    assert_kept(PINNED["launch"][name], describe_launch_file(name))
