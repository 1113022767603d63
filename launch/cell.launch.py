"""Launch a simulated Panda with MoveIt, the detector and the pick node, and let it work.

It takes pick.launch.py's arguments too.
"""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch_ros.actions import Node, SetParameter
from launch_ros.parameter_descriptions import ParameterValue
from moveit_configs_utils import MoveItConfigsBuilder

from grasp_perception.utils.text import read_yaml

CONFIG = Path(get_package_share_directory("grasp_perception")) / "config"
TASKS = {path.stem: path for path in (CONFIG / "cells").glob("*.yaml")}
ARGUMENTS = {
    "task": ("tote", "tote, mixed for totes that also need the cup, or shelf for named objects."),
    "trials": ("20", "How many scenes to run. With 0, the cell waits for your own calls."),
    "requests": ("0", "If not 0, ask for so many objects of each tote by their class."),
    "words": ("false", "true to ask by words, and not by class."),
    "seed": ("0", "The first scene's seed."),
    "shapes": ("held_out", "held_out or training."),
    "results": ("", "A file that gets a line for each trial. A second run goes on from there."),
    "real_time": ("true", "false to move as fast as the physics can be computed."),
    "rate": ("2", "Camera frames per second."),
    "speed": ("0.8", "The fraction of the robot's top speed."),
    "grip_effort": ("50", "The force on each finger pad, in newtons."),
    "effort": ("4", "Scales the number of poses that the detector tries."),
    "rviz": ("true", "Whether to open RViz."),
}
PICK_ARGUMENTS = {"robot": "panda_demo", "execute": "true", "on_demand": "true"}
# Nothing moves while the nodes compute, so a slow computer may take its time.
PATIENCE = {"max_age": "60", "timeout": "40", "frame_timeout": "30"}
CELL_PARAMETERS = (
    "tote row fixtures objects wide shapes seed sensor rate real_time start_joints "
    "gripper cup_origin"
)
TRIALS_PARAMETERS = "trials seed results requests words place_at"
# The tube of cup_20, in the frame of its lip, and the links that it is fixed among.
TUBE = '<origin xyz="0 0 -0.129"/><geometry><cylinder radius="0.008" length="0.242"/></geometry>'
CUP_NEIGHBORS = "panda_link6", "panda_link7", "panda_hand"


def add_cup(moveit, origin):
    """Add the cup to MoveIt's robot, with its lip at `origin`: x y z roll pitch yaw."""
    link = f'<link name="cup"><collision>{TUBE}</collision><visual>{TUBE}</visual></link>'
    joint = (
        '<joint name="cup" type="fixed"><parent link="panda_link8"/><child link="cup"/>'
        '<origin xyz="{} {} {}" rpy="{} {} {}"/></joint>'
    ).format(*origin)
    pairs = "".join(f'<disable_collisions link1="cup" link2="{each}"/>' for each in CUP_NEIGHBORS)
    urdf, srdf = moveit.robot_description, moveit.robot_description_semantic
    for texts, more in ((urdf, link + joint), (srdf, pairs)):
        for name, text in texts.items():
            texts[name] = text.replace("</robot>", f"{more}</robot>")


def make_actions(context):
    """Return MoveIt, the cell, its trials, RViz, and the pick node with its detector."""
    given = context.launch_configurations
    if given["task"] not in TASKS:
        raise ValueError(f"task: there is no {given['task']!r}. Give {' or '.join(TASKS)}.")
    task = {name: str(value) for name, value in read_yaml(TASKS[given["task"]]).items()}
    values = PICK_ARGUMENTS | PATIENCE | {"start_joints": task["view_joints"]} | task | given

    def parameters(names):
        chosen = values.keys() & names.split()
        return {name: ParameterValue(values[name], value_type=str) for name in chosen}

    moveit = (
        MoveItConfigsBuilder("moveit_resources_panda")
        .robot_description(file_path="config/panda.urdf.xacro")
        .robot_description_semantic(file_path="config/panda.srdf")
        .trajectory_execution(file_path="config/gripper_moveit_controllers.yaml")
        .planning_pipelines(pipelines=["ompl"])
        .to_moveit_configs()
    )
    if values.get("cup_origin"):
        add_cup(moveit, values["cup_origin"].split())
    # The simulated arm does not keep to the clock, so MoveIt must not time it.
    untimed = {"trajectory_execution.execution_duration_monitoring": False}
    needed = {"output": "screen", "on_exit": Shutdown()}
    shown = {"condition": IfCondition(given["rviz"])}
    return [
        Node(
            package="moveit_ros_move_group",
            executable="move_group",
            parameters=[moveit.to_dict(), untimed],
            ros_arguments=["--log-level", "error"],
            **needed,
        ),
        Node(
            package="grasp_perception",
            executable="cell",
            parameters=[moveit.robot_description, parameters(CELL_PARAMETERS)],
            **needed,
        ),
        Node(
            package="grasp_perception",
            executable="trials",
            parameters=[parameters(TRIALS_PARAMETERS)],
            condition=IfCondition(str(given["trials"] != "0")),
            **needed,
        ),
        Node(
            package="robot_state_publisher",
            executable="robot_state_publisher",
            parameters=[moveit.robot_description],
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(CONFIG / "cell.rviz")],
            **shown,
        ),
        *(SetParameter(name, values[name]) for name in ("grip_effort", "effort", "frame_timeout")),
        IncludeLaunchDescription(
            str(Path(__file__).with_name("pick.launch.py")),
            launch_arguments=(values | {"rviz": "false"}).items(),
        ),
    ]


def generate_launch_description():
    """Return the launch arguments and the nodes."""
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=text)
                for name, (default, text) in ARGUMENTS.items()
            ),
            OpaqueFunction(function=make_actions),
        ]
    )
