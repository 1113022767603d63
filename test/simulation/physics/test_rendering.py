import cv2
import numpy as np
import pytest

from grasp_perception.cli.main import main
from grasp_perception.data.dataset import read_dataset
from grasp_perception.data.images import read_mask
from grasp_perception.data.object_ids import read_object_ids
from grasp_perception.geometry.clouds import back_project
from grasp_perception.gripper import PANDA
from grasp_perception.scene.sanity import unregistered_depth
from grasp_perception.simulation import shapes
from grasp_perception.simulation.physics.appearance import randomize_appearance
from grasp_perception.simulation.physics.labeling import ANY_HAND
from grasp_perception.simulation.physics.randomization import (
    RandomStream,
    random_world,
    typical_camera_setup,
)
from grasp_perception.simulation.physics.rendering import CameraSetup, Renderer
from grasp_perception.simulation.physics.world import World
from grasp_perception.simulation.sensor import simulate_depth


def test_depth_and_calibration_put_the_table_and_the_object_where_they_are():
    random = np.random.default_rng(0)
    world = World(random, [shapes.fruit], "apart", PANDA)
    with Renderer(world) as renderer:
        for setup in (CameraSetup(0.25, 0, 0, 90, "ideal"), CameraSetup(1.5, 60, 130, 50, "ideal")):
            view = renderer.render(setup, random)
            seen = back_project(view.frame.depth, view.frame.camera).transpose(1, 2, 0)
            points = seen @ view.viewpoint.rotation.T + view.camera_position
            table = (np.hypot(points[..., 0], points[..., 1]) < 0.15) & (view.segmentation == 0)
            table &= points[..., 2] > -0.2  # the floor shows under it
            assert np.abs(points[table][:, 2]).max() < 0.001
            center = view.project(world.data.xipos[world.objects])[0]
            assert np.argwhere(view.segmentation).mean(axis=0)[::-1] == pytest.approx(
                center, abs=1.5
            )


def test_a_level_camera_reports_its_true_pose_and_up_direction():
    random = np.random.default_rng(0)
    setup = CameraSetup(0.7, 90, 0, 60, "ideal", height=0.15)
    with Renderer(World(random, [], "apart", PANDA)) as renderer:
        pose, view = renderer.camera_pose(setup), renderer.render(setup, random)
    expected = [[1, 0, 0, 0], [0, 0, 1, -0.7], [0, -1, 0, 0.15], [0, 0, 0, 1]]
    assert pose == pytest.approx(np.array(expected))
    assert view.viewpoint.rotation[2] == pytest.approx([0, -1, 0])
    point = back_project(view.frame.depth, view.frame.camera)[:, 360, 320]
    assert point @ view.viewpoint.rotation[2] == pytest.approx(-0.15, abs=0.002)


@pytest.mark.parametrize("sensor", ["structured", "stereo"])
def test_noise_grows_with_distance_and_edges_and_dark_parts_leave_holes(sensor):
    def measured(depth, weak=False):
        return simulate_depth(
            depth, np.full(depth.shape, weak), 525, sensor, np.random.default_rng(0)
        )

    wall = np.ones((240, 320), np.float32)
    assert 6 < np.std(measured(1.5 * wall)) / np.std(measured(0.5 * wall)) < 12
    assert not np.isnan(measured(wall)).any()
    assert np.isnan(measured(wall, weak=True)).mean() > 0.1
    wall[:, 100:200] = 0.8
    shadow = np.flatnonzero(np.isnan(measured(wall)).mean(axis=0) > 0.5)
    assert 3 < len(shadow) < 12
    assert (np.abs(shadow - 205) < 8).all()


def test_simulate_writes_a_labeled_folder_and_resumes(tmp_path):
    command = ["simulate", str(tmp_path), "--scenes", "1", "--seed", "6"]
    assert main(command) == 0
    frames = read_dataset([tmp_path])
    assert len(frames) == 3
    assert set(read_object_ids(tmp_path / "objects.csv").values()) == {"sim6"}
    assert any(frame.rectangles for frame in frames)
    for frame in frames:
        assert frame.files.read().depth is not None
        objects = read_mask(tmp_path / f"{frame.files.name}objects.png")
        for label in frame.rectangles:
            row, column = max(round(label.y), 1), max(round(label.x), 1)
            assert objects[row - 1 : row + 2, column - 1 : column + 2].any()
    masks = [cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in tmp_path.glob("*objects.png")]
    world = random_world(RandomStream.DETECTOR.generator(6), ANY_HAND)
    assert len(world.objects) > 1
    assert set(np.unique(masks)) == {0, *world.objects}

    written = {path: path.read_bytes() for path in tmp_path.iterdir()}
    frames[1].files.labels.unlink()
    assert main(command) == 0
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == written


@pytest.mark.parametrize("layout", ["bin", "shelf"])
def test_the_edges_of_bare_furniture_are_not_taken_for_unregistered_depth(layout):
    for seed in range(20):
        random = np.random.default_rng(seed)
        world = World(random, [shapes.fruit], layout, PANDA)
        randomize_appearance(world.model, random)
        with Renderer(world) as renderer:
            for _ in range(2):
                view = renderer.render(typical_camera_setup(random, layout), random)
                assert unregistered_depth(view.frame) is None
