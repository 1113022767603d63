"""The RViz files, and the choice of a frame and a view."""

import math
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from grasp_perception.ros.common.rviz import choose_setup

CONFIG = Path(__file__).parents[2] / "config"
FILES = "grasps.rviz", "upright.rviz"


def read(name, section="Visualization Manager"):
    return yaml.safe_load((CONFIG / name).read_text())[section]


def eye(view):
    """Return where RViz's Orbit view puts the viewer."""
    sign = -1 if view.get("Invert Z Axis") else 1
    yaw, pitch = sign * view["Yaw"], sign * view["Pitch"]
    away = math.cos(yaw) * math.cos(pitch), math.sin(yaw) * math.cos(pitch), math.sin(pitch)
    center = view["Focal Point"].values()
    return [at + view["Distance"] * step for at, step in zip(center, away, strict=True)]


@pytest.mark.parametrize(
    ("parameters", "arguments", "frame", "optical"),
    [
        ({}, {}, "camera_rgb_optical_frame", True),
        ({"frame_id": "kinect_rgb"}, {}, "kinect_rgb", True),
        ({"frame_id": "body", "optical_frame": "lens"}, {}, "lens", True),
        ({"target_frame": "/base_link"}, {}, "base_link", False),
        ({"target_frame": "left_optical_frame"}, {}, "left_optical_frame", True),
        ({"target_frame": "base_link"}, {"fixed_frame": "map"}, "map", False),
        ({}, {"image_frame": "eye"}, "eye", True),  # as demo.launch.py gives it
        ({"target_frame": "table"}, {"image_frame": "eye"}, "table", False),
    ],
)
def test_the_view_suits_the_fixed_frame(parameters, arguments, frame, optical):
    setup = choose_setup(parameters, **arguments)
    assert setup.fixed_frame == frame
    position = eye(read(setup.config)["Views"]["Current"])
    if optical:  # near the camera, which may have no TF
        assert math.hypot(*position) < 0.4
        assert setup.anchor not in (None, frame)
    else:  # above the table, and RViz reports a frame that TF lacks
        assert position[2] > 0.8
        assert setup.anchor is None


def test_the_displays_show_only_the_detectors_topics_and_clicks_reach_it(start):
    node, config = start(""), read(FILES[0])
    graph = node.get_publisher_names_and_types_by_node("grasp_detector", "/")
    published = {topic: types[0].split("/")[-1] for topic, types in graph}
    for display in config["Displays"]:
        assert published[display["Topic"]["Value"]] == display["Class"].split("/")[1]
    shown = {
        each["Topic"]["Value"].split("/")[-1] for each in config["Displays"] if each["Enabled"]
    }
    assert shown == {"cloud", "markers", "object_markers", "action_markers", "overlay"}
    (tool,) = (each for each in config["Tools"] if each["Class"].endswith("/PublishPoint"))
    assert tool["Topic"]["Value"] in {each.topic_name for each in node.subscriptions}


def test_the_upright_file_adds_only_the_robot():
    camera, upright = map(read, FILES)
    assert upright["Displays"][:-1] == camera["Displays"]
    assert upright["Displays"][-1]["Class"].endswith("/RobotModel")
    assert upright["Tools"] == camera["Tools"]


@pytest.mark.parametrize("name", FILES)
def test_the_layout_opens_only_the_enabled_images(name):
    """RViz turns a display on if its panel is visible, and a panel that Qt's state lacks is."""
    window = read(name, "Window Geometry")
    assert window["Hide Left Dock"] is window["Hide Right Dock"] is False  # RViz has no default
    state = bytes.fromhex(window["QMainWindow State"])
    for display in read(name)["Displays"]:
        if display["Class"].endswith("/Image"):
            flags = state.split(display["Name"].encode("utf-16-be"))[1][0]
            assert bool(flags & 1) == display["Enabled"]


def test_the_launch_files_can_import_it_without_the_nodes_libraries():
    code = "import sys, grasp_perception.ros.common.rviz; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "cv2"} & set(loaded)
