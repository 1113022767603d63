import pytest

from grasp_perception import GraspError
from grasp_perception.settings import Obstacle, Settings


def test_an_obstacle_is_read_with_spaces_or_commas_and_an_optional_yaw():
    assert Obstacle.parse("box 1 2 3 .4 .5 .6") == ("box", (1, 2, 3), (0.4, 0.5, 0.6), 0)
    assert Obstacle.parse(" tote 1, 2, 3, .4, .5, .6, -1") == (
        "tote",
        (1, 2, 3),
        (0.4, 0.5, 0.6),
        -1,
    )


def test_one_obstacle_needs_no_list_and_survives_a_dump():
    settings = Settings(obstacles="box 0 0 1 .1 .1 .1")
    assert settings.obstacles == ("box 0 0 1 .1 .1 .1",)
    assert Settings(**settings.model_dump()) == settings


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"obstacles": ["ball 0 0 1 1 1 1"]}, "length width height"),
        ({"obstacles": ["box 0 0 1 1 1"]}, "length width height"),
        ({"obstacles": ["box 0 0 1 1 1 tall"]}, "tall"),
        ({"obstacles": ["box 0 0 nan 1 1 1"]}, "not finite"),
        ({"obstacles": ["tote 0 0 500 400 300 200"]}, "in meters"),
        ({"obstacles": ["tote 0 0 .5 .4 .3 0"]}, "above zero"),
        ({"obstacles": ["tote 0 0 .5 .4 .3 .2 90"]}, "in radians"),
        ({"approach_from": "below"}, "approach_from"),
        ({"approach_cone": 30}, "approach_cone"),
        ({"approach_direction": (0, 1)}, "three numbers"),
        ({"approach_direction": (0, 0, 0)}, "is zero"),
        ({"approach_direction": (0, 0, 1), "approach_from": "side"}, "not both"),
        ({"detector": "none", "weights": "a.safetensors"}, "runs no weights"),
        ({"detector": "none", "gripper": "none"}, "needs a detector"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(values, message):
    with pytest.raises(GraspError, match=message):
        Settings(**values)


@pytest.mark.parametrize(
    "settings",
    [
        {"obstacles": ["box 300 0 700 0.05 0.05 0.2"]},
        {"obstacles": ["box 0.3 -45 0.7 0.05 0.05 0.2"]},
        {"obstacles": ["tote 500 0 0 0.4 0.3 0.15"]},
        {"obstacles": ["tote 0.5 0 0 400 300 150"]},
        {"workspace": [-300, -200, 400, 300, 200, 1000]},
        {"workspace": [-300, -200, 0, 300, 200, 15]},
        {"workspace": [-0.3, -0.2, 400, 0.3, 0.2, 1000]},
    ],
    ids=str,
)
def test_millimeters_are_an_error(settings):
    with pytest.raises(GraspError, match="millimeters"):
        Settings(**settings)


@pytest.mark.parametrize("box", [(-99, -99, 0, 99, 99, 1), (-99, -99, 0.02, 99, 99, 99)])
def test_a_workspace_may_limit_only_one_side(box):
    assert Settings(workspace=box).workspace == box
