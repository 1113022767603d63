"""Validation of the pick settings, the robots' parameter files and hand-eye calibrations."""

import pytest
import yaml

from grasp_perception import GraspError
from grasp_perception.geometry.transforms import pose_quaternion
from grasp_perception.picking.detector_settings import shared_obstacles
from grasp_perception.picking.hand_eye import HandEyeSettings, load_hand_eye
from grasp_perception.picking.hands import HAND_PRESETS, load_hand_kinematics
from grasp_perception.picking.settings import (
    PickSettings,
    TargetSettings,
    reject_misspelled_parameters,
)
from grasp_perception.ros.moveit.settings import RobotSettings
from grasp_perception.settings import Obstacle, Settings
from grasp_perception.simulation.physics.cell.settings import CellSettings

CALIBRATION = """\
parameters:
  name: mine
  calibration_type: {kind}
  robot_base_frame: base
  robot_effector_frame: flange
  tracking_base_frame: camera_link
  tracking_marker_frame: tag
transform:
  translation:
    x: 0.5
    y: 1e-05
    z: 1
  rotation:
    x: 0.6
    y: 0.0
    z: 0.0
    w: 0.8
"""
BOARD = "box 0.6 0 0.3 0.3 0.6 0.02"
POSE = pytest.approx((0.5, 1e-5, 1, 0.6, 0, 0, 0.8))


def hand_eye(**given):
    parent, child, pose = load_hand_eye(HandEyeSettings(**given), "base")
    return parent, child, (*pose[:3, 3], *pose_quaternion(pose))


@pytest.mark.parametrize("name", ["panda_demo", "panda", "fr3", "ur5e_robotiq_2f85"])
def test_a_robots_file_holds_only_valid_settings_and_only_plans(root, name):
    given = yaml.safe_load((root / f"config/robots/{name}.yaml").read_text())
    given = given["/**"]["ros__parameters"]
    robot = RobotSettings(**{k: given.pop(k) for k in RobotSettings.model_fields if k in given})
    hand, preset = load_hand_kinematics(robot.gripper, robot), HAND_PRESETS[robot.gripper]
    prefix = robot.base_frame.split("_")[0]  # an FR3 has the Panda's hand under its own names
    link, joint = (each.replace("panda", prefix) for each in (preset.link, preset.joint))
    assert (hand.link, hand.joint, robot.speed) == (link, joint, 0.1)
    assert not PickSettings(**given).execute


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"drop_pose": "0.4 0 0.3"}, "x y z qx qy qz qw"),
        ({"drop_pose": "0.4 0 0.3 0 0 0 0"}, "length 1"),
        ({"view_pose": "400 0 300 1 0 0 0"}, "in meters"),
        ({"view_pose": "nan 0 0.3 1 0 0 0"}, "finite"),
        ({"tote": "0.5 0 0 400 300 200 0"}, "meters and radians"),
        ({"tote": "0.5 0 0 0.4 0.3 0.2 90"}, "meters and radians"),
        ({"tote": "500 0 0 0.4 0.3 0.2 0"}, "tote.*500 0 0 .*millimeters"),
        ({"fixtures": "box 750 0 290 0.3 0.8 0.02"}, "fixtures.*in meters"),
        ({"fixtures": "box 0.75 0 0.29 300 800 20"}, "fixtures.*in meters"),
        ({"fixtures": "box 0 0 0 1 1 1; shelf 0 0"}, "fixtures.*'shelf 0 0' is not"),
        ({"max_swing": 200}, "max_swing"),
        ({"view_joints": "0 1", "arm_joints": "a b c"}, "one position for each"),
        ({"view_joints": "0 -90", "arm_joints": "a b"}, "view_joints.*radians"),
        ({"drop_joints": "0", "arm_joints": "a", "drop_pose": "0 0 1 1 0 0 0"}, "not both"),
    ],
)
def test_a_bad_setting_is_named(given, words):
    with pytest.raises(GraspError, match=words):
        PickSettings(**given)


@pytest.mark.parametrize(
    "given",
    [
        {"tote": "500 0 20 0.4 0.3 0.1 0"},
        {"tote": "0.5 0 0 400 300 100 0"},
        {"row": "700 250 300 0"},
        {"row": "0.7 0.25 0.3 0", "fixtures": "box 750 250 290 0.3 0.76 0.02"},
    ],
)
def test_a_cell_in_millimeters_is_refused(given):
    with pytest.raises(GraspError, match="in meters"):
        CellSettings(**given)


def test_the_robotiqs_controller_gives_the_effort_to_the_drivers_own_interface(root):
    robot, controllers = (
        yaml.safe_load((root / f"config/{name}.yaml").read_text())
        for name in ("robots/ur5e_robotiq_2f85", "robotiq_controllers")
    )
    robot = robot["/**"]["ros__parameters"]
    controller = controllers[robot["gripper_action"].split("/")[0]]["ros__parameters"]
    assert robot["gripper_action_type"] == "ParallelGripperCommand"
    assert controller["max_effort_interface"] == f"{robot['hand_joint']}/set_gripper_max_effort"
    assert controller["max_effort"] == robot["grip_effort"]


@pytest.mark.parametrize("place", ["0.4 0.2", "400 200 0", "0.4 0.2 0 90", "0.4 0.2 0 0 0 0 1"])
def test_a_bad_place_is_named(place):
    with pytest.raises(GraspError, match=r"place_at.*x y z, and optionally a yaw"):
        TargetSettings(place_at=place)


@pytest.mark.parametrize("name", ["hover", "hover_onyl", "hover-only", "max_speed", "totes"])
def test_a_misspelled_safety_parameter_is_refused(name):
    with pytest.raises(GraspError, match=f"no parameter {name}. Write (hover_only|speed|tote),"):
        reject_misspelled_parameters([name])


def test_the_detectors_parameters_are_not_taken_for_misspellings(root):
    for path in (root / "config/detector.yaml", *(root / "config/cameras").glob("*.yaml")):
        (section,) = yaml.safe_load(path.read_text()).values()
        reject_misspelled_parameters(section["ros__parameters"])


@pytest.mark.parametrize(
    "given",
    ["0.5 1e-5 1 0.6 0 0 0.8", "[0.5, 1e-5, 1, 0.6, 0, 0, 0.8]", [0.5, 1e-5, 1, 0.6, 0, 0, 0.8]],
)
def test_a_calibration_is_read_from_seven_numbers(given):
    assert hand_eye(camera_pose=given) == ("base", "camera_link", POSE)
    assert hand_eye(camera_pose=given, camera_parent="flange")[0] == "flange"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("kind", "parent"), [("eye_on_base", "base"), ("eye_in_hand", "flange")])
def test_a_calibration_is_read_from_an_easy_handeye2_file(tmp_path, kind, parent, ending):
    path = tmp_path / "my robot.calib"
    path.write_text(CALIBRATION.format(kind=kind), "utf-8-sig", newline=ending)
    assert hand_eye(camera_pose=str(path)) == (parent, "camera_link", POSE)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CALIBRATION.format(kind="eye_on_base").split("  rotation")[0], "lacks part"),
        (CALIBRATION.format(kind="on_hand"), "eye_in_hand"),
        (
            CALIBRATION.format(kind="eye_on_base").replace("flange", "x").replace(": base", ":"),
            "frame",
        ),
        ("", "no keys"),
    ],
    ids=["cut short", "unknown type", "no frame", "empty"],
)
def test_a_broken_calibration_file_is_named(tmp_path, text, words):
    (path := tmp_path / "mine.calib").write_text(text)
    with pytest.raises(GraspError, match=f"mine.calib.*{words}"):
        hand_eye(camera_pose=str(path))


@pytest.mark.parametrize(
    ("given", "words"), [("0.5 0 1 0 0 3.14", "qx qy qz qw"), ("absent.calib", "Check the path")]
)
def test_a_bad_camera_pose_is_named(given, words):
    with pytest.raises(GraspError, match=f"camera_pose.*{words}"):
        hand_eye(camera_pose=given)


@pytest.mark.parametrize(
    "tote", ["0.5 0 0 0.4 0.3 0.2 1", "[0.5, 0,0, .4, .3, .2, 1]", [0.5, 0, 0, 0.4, 0.3, 0.2, 1]]
)
@pytest.mark.parametrize(
    "detector", [{"workspace": ""}, {"workspace": [0] * 6, "workspace_frame": "base"}]
)
def test_the_tote_becomes_an_obstacle_of_the_detector(tote, detector):
    shared = shared_obstacles({"tote": tote, "base_frame": "base"}, detector)
    assert Obstacle.parse(shared["obstacles"]) == ("tote", (0.5, 0, 0), (0.4, 0.3, 0.2), 1)
    assert shared["workspace_frame"] == "base"


@pytest.mark.parametrize(
    "detector",
    [{"obstacles": ["box 0 0 0 1 1 1"]}, {"workspace": [0] * 6}, {"workspace_frame": "table"}],
)
def test_the_tote_does_not_replace_or_move_what_the_user_gave_the_detector(detector):
    assert shared_obstacles({"tote": "0.5 0 0 0.4 0.3 0.2 1", "base_frame": "base"}, detector) == {}


@pytest.mark.parametrize("fixtures", [f"{BOARD};{BOARD}; ", [BOARD, BOARD]])
def test_fixtures_reach_both_nodes_as_text_or_as_a_list(fixtures):
    pick = {"fixtures": fixtures, "tote": "0 0 0 1 1 1 0"}
    assert PickSettings(**pick).fixtures == (BOARD, BOARD)
    shared = shared_obstacles(pick | {"base_frame": "base"}, {})
    assert Settings(obstacles=shared["obstacles"]).obstacles == (BOARD, BOARD, "tote 0 0 0 1 1 1 0")
