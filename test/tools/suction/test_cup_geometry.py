"""The cup's compiled stages, each against exact geometry or a plain derivation."""

from dataclasses import replace

import numpy as np
import pytest
from perceived import perceive
from raycast import QVGA, Box, Raycaster

from grasp_perception import GraspError
from grasp_perception.cup import CUP_20, CUP_PRESETS
from grasp_perception.detectors.weights import SUCTION_FORMAT, read_weights
from grasp_perception.scene.choice import choose
from grasp_perception.tools.contract import Rejections
from grasp_perception.tools.query import Query
from grasp_perception.tools.suction.features import SPOKES, suction_features
from grasp_perception.tools.suction.model import (
    SHIPPED_SUCTION_MODEL,
    SuctionModel,
    load_suction_model,
)
from grasp_perception.tools.suction.sampling import facing, on_surface
from grasp_perception.tools.suction.suction import Suction

CAMERA = Raycaster(0.6, 40, QVGA)
BOXES = Box((0.16, 0.12, 0.06), yaw=0), Box((0.06, 0.06, 0.04), (0.2, 0), 0, (40, 60, 200))
TO_CAMERA = np.linalg.inv(CAMERA.pose)


@pytest.fixture(scope="module")
def query():
    scene = perceive(replace(CAMERA.frame(*BOXES), instances=CAMERA.trace(BOXES)[3] + 1))
    return Query(choose(scene), -scene.up)


@pytest.fixture(scope="module")
def tool():
    return Suction.of(CUP_20, load_suction_model())


def poses_at(*positions, approach=(0, 0, -1.0)):
    """Return poses in the optical frame, for the world's positions and direction."""
    poses = facing(np.array(positions, float), np.tile(approach, (len(positions), 1)))
    return poses.transformed(TO_CAMERA)


@pytest.mark.parametrize("lean", [0, 0.2])
def test_a_pose_lies_on_the_fitted_plane_and_leans_toward_the_axis(query, lean):
    faces = poses_at((0.02, 0.01, 0.06), (0.02, -0.06, 0.03)).positions
    poses, errors = on_surface(query, 1.05 * faces, np.full(2, 0.012), np.full(2, float(lean)))
    assert poses.positions == pytest.approx(faces, abs=0.0005)
    expected = np.array([(0, 0, -1), (0, np.cos(lean), -np.sin(lean))])
    assert poses.approach @ CAMERA.pose[:3, :3].T == pytest.approx(expected, abs=0.02)
    assert errors.max() < 0.0005


def test_no_plane_is_fitted_outside_the_image(query):
    point = np.array([(2.0, 0, 0.5)])
    poses, errors = on_surface(query, point, np.full(1, 0.012), np.zeros(1))
    assert np.isinf(errors).all()
    assert poses.positions == pytest.approx(point)


def test_first_poses_are_only_on_the_objects_in_focus(query, tool):
    def sampled(*focus):
        asked = replace(query, focus=np.array(focus))
        poses = tool.sample(asked, 40, np.random.default_rng(0), Rejections())
        return {1 + int(CAMERA.to_world(position)[0] > 0.12) for position in poses.positions}

    assert sampled(False, True, True) == {1, 2}
    assert sampled(False, False, True) == {2}
    assert sampled(False, False, False) == set()


def test_a_lip_over_an_edge_leaks(query, tool):
    poses = poses_at((0, 0, 0.06), (0.064, 0, 0.06), (0.078, 0, 0.06))
    found = tool.score_exactly(query, poses, np.full(3, 0.02))
    assert tool.faults(query, found)["no_seal"].tolist() == [False, False, True]


def test_a_level_cup_needs_the_radius_of_its_wrist_above_the_table(query):
    cup = CUP_PRESETS["robotiq_epick"]
    radius = max(each[0] for each in cup.cylinders)
    poses = poses_at((0, -0.06, radius - 0.002), (0, -0.06, radius + 0.006), approach=(0, 1.0, 0))
    found = Suction.of(cup, load_suction_model()).score_exactly(query, poses, np.full(2, 0.024))
    assert found.blocked.tolist() == [True, False]


def test_the_features_tell_of_gravity_and_the_lever(query, tool):
    scene, poses = query.scene, poses_at((0.05, 0, 0.06))
    spokes, whole = suction_features(scene, poses, CUP_20, tool.held_pixels(scene, poses))
    lever = np.hypot(*(CAMERA.to_world(scene.instances.centers[1]) - (0.05, 0, 0))[:2])
    slant = poses.approach[0] @ poses.positions[0] / np.linalg.norm(poses.positions[0])
    expected = -1, slant, np.tanh(lever / 0.03), np.tanh(0.06 / 0.08)
    assert whole[0, :4] == pytest.approx(expected, abs=0.01)
    assert np.abs(spokes[0, :, -3]).max() < 0.01  # all spokes are level
    # The first spoke is the cup's X, which here points along the world's -x, toward the center.
    assert spokes[0, 0, -1] > 0.8 > -0.8 > spokes[0, SPOKES // 2, -1]


def test_the_model_computes_what_its_network_in_torch_does():
    torch = pytest.importorskip("torch")
    from grasp_perception.training.suction.network import SuctionNetwork

    network, random = SuctionNetwork(), np.random.default_rng(0)
    tensors = read_weights(SHIPPED_SUCTION_MODEL, SUCTION_FORMAT).tensors
    network.load_state_dict({name: torch.tensor(each) for name, each in tensors.items()})
    shapes = (7, SPOKES, network["spoke"].in_features), (7, network["pose"].in_features)
    inputs = [random.normal(0, 0.2, shape).astype("f4") for shape in shapes]
    expected = network(*map(torch.from_numpy, inputs)).sigmoid().detach().numpy()
    assert np.transpose(load_suction_model()(*inputs)) == pytest.approx(expected, rel=1e-3)


def test_a_model_with_other_layers_is_refused():
    weights = read_weights(SHIPPED_SUCTION_MODEL, SUCTION_FORMAT)
    tensors = {**weights.tensors, "spoke.bias": np.zeros(3, "f4")}
    with pytest.raises(GraspError, match="train suction"):
        SuctionModel(replace(weights, tensors=tensors))
