"""The cell, with a gantry whose joint positions are the coordinates of its hand."""

from dataclasses import replace

import numpy as np
import pytest

from grasp_perception.errors import GraspError
from grasp_perception.evaluation.cell_trials import choose_target, judge_clearing, judge_placing
from grasp_perception.geometry.transforms import transform_points
from grasp_perception.picking.hands import HAND_PRESETS
from grasp_perception.simulation.parts import upright_cylinder
from grasp_perception.simulation.physics.cell import scene
from grasp_perception.simulation.physics.cell.cell import Cell
from grasp_perception.simulation.physics.cell.robot import Robot
from grasp_perception.simulation.physics.cell.settings import CellSettings
from grasp_perception.simulation.physics.rendering import Renderer

HAND = replace(HAND_PRESETS["panda"], link="palm", joint="finger")
JOINTS = ["x", "y", "z", "yaw"]
TOTE = {"tote": "0.5 0.1 0.02 0.4 0.3 0.1 -1.5708", "fixtures": "tote 0.1 0.5 0.02 0.2 0.2 0.1"}
ROW = {
    "row": "0.5 0.1 0.1 0",
    "fixtures": "box 0.5 0.1 0.05 0.3 0.3 0.1; box 0.2 -0.3 0.1 .2 .2 .2",
}


@pytest.fixture(scope="module")
def urdf(root):
    return (root / "test/fixtures/gantry.urdf").read_text()


@pytest.fixture(scope="module")
def make_cell(urdf):
    robot = Robot(urdf, "base", HAND)
    return lambda **settings: Cell(
        robot, CellSettings(**{"start_joints": "0.1 0 0.3 0", "objects": 0} | settings)
    )


@pytest.fixture
def _tins(monkeypatch):
    """Make every object a cylinder that is 5 cm wide and 5 cm tall."""

    def tin(_):
        return [upright_cylinder(0.05, 0, 0.05)]

    monkeypatch.setattr(scene.CellScene, "_choose_families", lambda *_: [tin])


def finish(cell):
    while not cell.at_rest:
        cell.advance()


def move(cell, *position, seconds=0.6):
    cell.arm.follow(JOINTS, [seconds], [[*position, 0]], [[0] * 4])
    finish(cell)
    return cell.arm.outcome


def grip(cell, position):
    cell.gripper.move(position, 20)
    finish(cell)
    return cell.gripper.outcome


def take(cell):
    """Grip the only object from above, and lift it by 30 cm. Return the height of its foot."""
    x, y, z = cell.report()["objects"][0]["foot"]
    for height in 0.3, 0.03:
        assert move(cell, x, y, z + height) == "reached"
    assert grip(cell, 0) == "stalled"
    assert cell.gripper.position == pytest.approx(0.025, abs=0.001)
    move(cell, x, y, z + 0.33)
    return cell.report()["objects"][0]["foot"][2]


def test_the_arm_follows_a_cubic_path_in_any_order_of_joints(make_cell):
    cell = make_cell(**TOTE)
    assert cell.at_rest
    cell.arm.follow(JOINTS[::-1], [1.2], [[2, 0.3, 0, 0.5]], [[0] * 4])
    time = 0
    while time < 1.15:
        time += cell.advance()
        share = 3 * (time / 1.2) ** 2 - 2 * (time / 1.2) ** 3
        expected = 0.1 + 0.4 * share, 0, 0.3, 2 * share
        assert cell.scene.data.qpos[:4] == pytest.approx(expected, abs=0.002)
    finish(cell)
    report = cell.report()
    assert (cell.arm.outcome, report["touches"]) == ("reached", [])
    assert report["seconds"] == pytest.approx({"arm": 1.26, "gripper": 0}, abs=0.01)


@pytest.mark.parametrize(
    ("position", "fixture"),
    [((0.5, 0.1), "tote"), ((0.1, -0.3), "table"), ((0.66, 0.1), "tote")],
    ids=["floor", "table", "wall"],
)
def test_furniture_stops_the_arm_and_the_touch_is_counted(make_cell, position, fixture):
    cell = make_cell(**TOTE)
    move(cell, *position, 0.3)
    assert move(cell, *position, -0.1) == "stalled"
    touches = {(each["link"], each["fixture"]) for each in cell.report()["touches"]}
    assert touches == {("left", fixture), ("right", fixture)}


def test_a_millimeter_of_clearance_is_no_touch_and_a_graze_is_one(make_cell):
    cell = make_cell(**TOTE)
    move(cell, 0.1, 0, 0.011, seconds=1.5)
    assert not cell.report()["touches"]
    assert move(cell, 0.1, 0, 0.0098) == "reached"
    move(cell, 0.1, 0, 0.3)
    assert cell.report()["touches"]


@pytest.mark.usefixtures("_tins")
def test_an_object_is_delivered_only_once_it_is_let_go_into_the_second_tote(make_cell):
    cell = make_cell(**TOTE | {"tote": None, "row": "0.5 0.1 0 0"})
    assert take(cell) == pytest.approx(0.3, abs=0.002)
    for height in 0.3, 0.1:
        move(cell, 0.1, 0.5, height)
    assert judge_clearing(cell.report()["objects"]) == {"done": 0, "of": 1, "left": ["tin"]}
    assert grip(cell, 0.04) == "reached"
    assert judge_clearing(cell.report()["objects"]) == {"done": 1, "of": 1, "left": []}
    assert not cell.report()["touches"]


@pytest.mark.usefixtures("_tins")
def test_an_object_is_placed_only_once_it_stands_free_on_the_spot(make_cell):
    cell = make_cell(**ROW)
    name = choose_target(cell.report()["objects"], 3)

    def placed(*spot):
        return judge_placing(cell.report()["objects"], name, spot)["done"]

    take(cell)
    for height in 0.4, 0.23:
        move(cell, 0.2, -0.3, height)
    assert not placed(0.2, -0.3, 0.2)
    grip(cell, 0.04)
    assert placed(0.2, -0.3, 0.2)
    assert not placed(0.26, -0.3, 0.2)
    assert not placed(0.2, -0.3, 0.19)


@pytest.mark.usefixtures("_tins")
def test_each_pad_presses_with_the_commanded_force(make_cell):
    cell = make_cell(**ROW)
    take(cell)
    forces = cell.scene.data.efc_force[cell.scene.data.contact.efc_address]  # along the normals
    assert sum(forces) == pytest.approx(2 * 20, rel=0.03)


def test_the_camera_sees_the_tote_where_the_settings_put_it_and_the_arm_hides_it(make_cell):
    cell = make_cell(**TOTE, sensor="ideal")
    with Renderer(cell.scene) as renderer:
        pose = np.linalg.inv(cell.scene.base_pose) @ renderer.camera_pose(cell.camera)

        def seen_in_the_middle():
            depth = renderer.render_exact(cell.camera, cell.random).depth[240, 320]
            return transform_points(pose, np.array([0, 0, depth]))

        assert seen_in_the_middle() == pytest.approx([0.5, 0.1, 0.02], abs=0.001)
        move(cell, 0.45, 0.1, 0.2)
        assert seen_in_the_middle()[2] > 0.2


def test_a_seed_fills_the_tote_and_the_row_the_same_way_each_time(make_cell):
    objects = make_cell(**TOTE, objects=5).report()["objects"]
    assert objects == make_cell(**TOTE, objects=5).report()["objects"]
    assert (np.abs(np.array([each["foot"] for each in objects]) - (0.5, 0.1, 0)) < 0.2).all()
    row = make_cell(row="0.5 0 0 0", objects=3).report()["objects"]
    assert len({each["name"] for each in row}) == 3
    assert all(each["tilt"] < 1 for each in row)


@pytest.mark.parametrize(
    ("names", "times", "positions", "velocities"),
    [
        (JOINTS[:3], [1], [[0] * 3], []),
        (JOINTS, [], [], []),
        (JOINTS, [1], [[0] * 3], []),
        (JOINTS, [1, 1], [[0] * 4] * 2, []),
        (JOINTS, [1e9], [[0] * 4], []),
        (JOINTS, [1], [[np.nan] * 4], []),
        (JOINTS, [1, 2], [[0] * 4] * 2, [[0] * 4, []]),
        (JOINTS, [1], [[]], [[0] * 4]),
    ],
)
def test_a_malformed_trajectory_is_refused(make_cell, names, times, positions, velocities):
    cell = make_cell(**TOTE)
    with pytest.raises(GraspError):
        cell.arm.follow(names, times, positions, velocities)
    assert cell.at_rest


def test_a_mistake_in_the_setup_is_named(make_cell, urdf):
    for match, make in {
        "no link nowhere": lambda: Robot(urdf, "nowhere", HAND),
        "no moving joint panda_finger": lambda: Robot(urdf, "base", HAND_PRESETS["panda"]),
        "robot_description: it is not XML": lambda: Robot("", "base", HAND),
        "either tote or row": make_cell,
        "length width height": lambda: make_cell(tote="1 2 3"),
        "position for x, y, z, yaw": lambda: make_cell(**TOTE, start_joints="0 0"),
        "at most 5 objects": lambda: make_cell(**ROW, objects=6),
    }.items():
        with pytest.raises(GraspError, match=match):
            make()
