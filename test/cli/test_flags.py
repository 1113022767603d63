"""A flag that is given twice loses no value."""

import json

import pytest
from raycast import Box

from grasp_perception import GraspError
from grasp_perception.cli.commands import TYRO_CONFIG
from grasp_perception.cli.flags import call_with_flags
from grasp_perception.cli.main import main
from grasp_perception.data.folder import write_frame
from grasp_perception.settings import Settings

TOTE, POST = "tote 0 0 0.8 0.4 0.3 0.15", "box 0.3 0 0.7 0.05 0.05 0.2"


def parse(*arguments):
    def command(data: tuple[str, ...] = (), json: bool = False, settings: Settings = Settings()):
        return data, settings

    return call_with_flags(command, arguments, config=TYRO_CONFIG)


@pytest.mark.parametrize(
    "arguments",
    [
        ("--obstacles", f"{TOTE}; {POST}"),
        ("--obstacles", TOTE, "--obstacles", POST),
        (f"--obstacles={TOTE}", "--json", "--effort", "2", f"--obstacles={POST}"),
    ],
)
def test_obstacles_add_up(arguments):
    assert parse(*arguments)[1].obstacles == (TOTE, POST)


def test_every_list_adds_up():
    flags = "--data a --skip-checks gravity --data b --skip_checks ray_depth"
    data, settings = parse(*flags.split())
    assert (data, settings.skip_checks) == (("a", "b"), ("gravity", "ray_depth"))


def test_a_list_that_follows_one_flag_loses_no_value():
    def pace(rates: tuple[float, ...] = (30, 120)):
        return rates

    assert call_with_flags(pace, ["--rates", "5", "10"]) == (5, 10)
    with pytest.raises(GraspError, match="--rates is given more than once"):
        call_with_flags(pace, ["--rates", "5", "--rates", "10"])


@pytest.mark.parametrize("flag", ["--gripper panda", "--workspace -1 -1 0 0.5 1 1"])
def test_another_flag_may_come_only_once(flag):
    with pytest.raises(GraspError, match=f"{flag.split()[0]} is given more than once"):
        parse(*flag.split() * 2)


def test_detect_keeps_the_first_obstacle(tmp_path, small_raycaster, capsys):
    write_frame(tmp_path, small_raycaster.frame(Box()))
    x, y, z = small_raycaster.rotation.inv().apply((0, 0, 0.05) - small_raycaster.position)

    def grasps(*obstacles):
        flags = [word for each in obstacles for word in ("--obstacles", each)]
        assert main(["detect", str(tmp_path), "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)["grasps"]

    assert grasps(POST)
    assert not grasps(f"box {x} {y} {z} 0.25 0.25 0.1", POST)
