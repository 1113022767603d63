"""Launch the detector and the pick node, beside a running MoveIt.

It takes detector.launch.py's arguments too.
"""

import os
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    SetLaunchConfiguration,
    Shutdown,
)
from launch.conditions import IfCondition
from launch_ros.actions import Node, SetParameter, SetParametersFromFile

from grasp_perception.picking.detector_settings import shared_obstacles
from grasp_perception.utils.text import read_yaml

ROBOTS = Path(get_package_share_directory("grasp_perception")) / "config/robots"

# Left empty, these keep the value in the robot's file.
SETTINGS = {
    "execute": "true to move the robot. Otherwise it only plans.",
    "hover_only": "true to stop above the grasp, as a check of the calibration.",
    "target": "The id or the class of the object to pick.",
    "place_at": "Where to set the object down, by the middle of its foot: x y z [yaw].",
    "speed": "The fraction of the robot's top speed. 0.1 by default.",
    "camera_pose": "A calibration to publish: x y z qx qy qz qw, or easy_handeye2's .calib file.",
    "camera_parent": "The frame that camera_pose is given in: a wrist link, or else the base.",
    "camera_frame": "The frame that camera_pose places. camera_link by default.",
    "tote": "The tote's floor center, inner size and yaw: x y z length width height yaw.",
    "fixtures": "Furniture to miss: box x y z length width height [yaw]; box ...; tote ...",
    "view_pose": "The hand link's pose for each detection: x y z qx qy qz qw.",
    "drop_pose": "The hand link's pose for the release.",
    "aside_pose": "Its pose for releasing what is in the way of the target. If unset, that stays.",
    "view_joints": "Joint positions, in place of view_pose.",
    "drop_joints": "Joint positions, in place of drop_pose.",
    "approach": "The minimum length of the straight approach, in meters. 0.1 by default.",
    "lift": "The minimum length of the straight lift, in meters. 0.15 by default.",
    "side_lift": "How far a grasp from the side rises before it backs out. 0.02 by default.",
    "add_support": "false if the table is in the planning scene already.",
    "add_objects": "false to keep the objects in view out of the planning scene.",
    "max_age": "The most seconds from a frame until the arm sets out. 10 by default.",
    "timeout": "The most seconds to wait for each call. 10 by default.",
    "group": "The arm's planning group.",
    "base_frame": "The frame of every pose.",
    "gripper": "The hand, the cup or both, for both nodes.",
    "cup_origin": "The pose of the cup's lip in the hand's link: x y z roll pitch yaw.",
    "cup_links": "The cup's links, which may touch its target.",
    "max_attempts": "The most grasps to plan in a cycle. 12 by default.",
    "gripper_action": "The gripper's action.",
    "gripper_action_type": "GripperCommand or ParallelGripperCommand.",
}


def robot_file(name):
    """Return the path of a robot's parameter file, from a shipped robot's name or a path."""
    shipped = {path.stem: path for path in ROBOTS.glob("*.yaml")}
    path = shipped.get(name, Path(os.path.expanduser(name)))
    if not path.is_file():
        names = ", ".join(sorted(shipped))
        raise FileNotFoundError(
            f"robot: there is no {name!r}. Give {names}, or a file like theirs."
        )
    return path


def share_obstacles(robot, given):
    """Return the actions that make any tote and fixtures obstacles for the detector."""
    if not (robot.get("tote") or robot.get("fixtures")):
        return []
    detector = dict(robot)
    with suppress(OSError, ValueError, KeyError, TypeError):  # the detector reports a bad file
        for section in read_yaml(Path(given["params_file"]).expanduser()).values():
            detector |= section["ros__parameters"]
    detector |= {name: value for name, value in given.items() if value}
    if shared := shared_obstacles(robot, detector):
        return [SetLaunchConfiguration(name, value) for name, value in shared.items()]
    return [LogInfo(msg="The detector keeps its own obstacles and frame. Add ours to them.")]


def make_pick_actions(context):
    """Return the pick node, and the actions that give the detector the robot's settings."""
    given = context.launch_configurations
    # Launch ignores an argument that it does not know, and the arm would pick and not hover.
    if misspelled := get_close_matches("hover_only", given.keys() - {"hover_only"}, 1, 0.65):
        raise ValueError(f"there is no argument {misspelled[0]}. Write hover_only.")
    path = robot_file(given["robot"])
    overrides = {name: given[name] for name in SETTINGS if given[name]}
    try:
        robot = read_yaml(path)["/**"]["ros__parameters"] | overrides
        gripper, base = robot["gripper"], robot["base_frame"]
    except ValueError as error:
        raise ValueError(f"robot: {path}: {error}") from error
    except (KeyError, TypeError) as error:
        raise ValueError(
            f"robot: {path} needs gripper and base_frame under /** and ros__parameters. "
            f"Start from a file in {ROBOTS}."
        ) from error
    simulated = given.get("use_sim_time") or str(given.get("camera") in ("gazebo", "isaac_sim"))
    if IfCondition(simulated).evaluate(context):
        overrides["use_sim_time"] = True
    return [
        SetParametersFromFile(str(path)),  # the detector needs the hand's link and joint too
        SetParameter("set_aside", bool(robot.get("aside_pose"))),
        *(SetParameter(name, given[name]) for name in ["cup_origin"] if given[name]),
        SetLaunchConfiguration("gripper", gripper),
        SetLaunchConfiguration("target_frame", base),
        SetLaunchConfiguration("params_file", given.get("params_file", str(path))),
        *share_obstacles(robot, given),
        Node(
            package="grasp_perception",
            executable="pick",
            parameters=[overrides] if overrides else [],
            output="screen",
            on_exit=Shutdown(),
        ),
    ]


def generate_launch_description():
    """Return the launch arguments, the pick node and the included detector."""
    robots = "panda_demo, panda, fr3, ur5e_robotiq_2f85, or a parameter file like theirs."
    return LaunchDescription(
        [
            DeclareLaunchArgument("robot", description=robots),
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, text in SETTINGS.items()
            ),
            OpaqueFunction(function=make_pick_actions),
            IncludeLaunchDescription(str(Path(__file__).with_name("detector.launch.py"))),
        ]
    )
