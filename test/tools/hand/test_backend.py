"""The search gives the same answers in torch, as on a GPU, as in NumPy and OpenCV."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from raycast import Box, Raycaster
from scipy.spatial.transform import Rotation

from grasp_perception import GraspPipeline
from grasp_perception.detectors.weights import QUALITY_FORMAT, read_weights
from grasp_perception.geometry.poses import Poses
from grasp_perception.gripper import PANDA
from grasp_perception.planning.collision import NOISE_M, hits_points, occupied_points
from grasp_perception.tools.hand.features import FEATURES, grasp_features
from grasp_perception.tools.hand.hand import Hand
from grasp_perception.tools.hand.quality import SHIPPED_QUALITY_MODEL, QualityModel
from grasp_perception.tools.hand.quality_network import RecalibratedNetwork
from grasp_perception.tools.hand.sweep import hand_boxes
from grasp_perception.tools.hand.torch_backend import TorchBackend
from grasp_perception.tools.query import Query

RAYCASTER, BOXES = Raycaster(0.7, 25), (Box(), Box((0.05, 0.05, 0.12), (0.1, 0.06), 0.4))
WEIGHTS = read_weights(SHIPPED_QUALITY_MODEL, QUALITY_FORMAT)


def posed(raycaster):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = raycaster.rotation.as_matrix(), raycaster.position
    return replace(raycaster.frame(*BOXES, noise=0.001), pose=pose)


@pytest.fixture(scope="module")
def query(pipeline):
    """Two views, a hole and a mask, so that every kind of look-up has something to find."""
    frame = posed(RAYCASTER)
    frame.depth[100:140, 200:260] = np.nan
    frame = replace(frame, mask=RAYCASTER.trace(BOXES)[3] == 0)
    scene = pipeline.perceive(frame, others=[posed(Raycaster(0.7, -30))])
    assert scene.others
    return Query(pipeline.choose(scene), -scene.up)


@pytest.fixture(scope="module")
def poses():
    """Hands near the boxes, and some at the edge of the view."""
    random = np.random.default_rng(0)
    places = random.normal(0, 0.05, (100, 3)) * np.where(np.arange(100) < 80, 1, 6)[:, None]
    places[:, 2] = random.uniform(0.01, 0.1, 100)
    return Poses(RAYCASTER.to_camera(places), Rotation.random(100, random).as_matrix())


def test_the_features_agree(query, poses, device):
    backend = TorchBackend(device)
    found = backend.download(grasp_features(query, poses, PANDA, backend))
    errors = np.abs(found - grasp_features(query, poses, PANDA))
    assert found.dtype == np.float32
    assert errors.mean() < 0.001  # OpenCV interpolates colors in whole numbers
    assert (errors > 0.1).mean() < 0.001  # a point may lie between two pixels


def test_the_collision_checks_agree(query, poses, device):
    arguments = (
        poses,
        hand_boxes(np.full(poses.size, 0.06), PANDA, NOISE_M),
        occupied_points(query.scene),
    )
    hits = hits_points(*arguments)
    assert 10 < hits.sum() < 90
    assert hits_points(*arguments, TorchBackend(device)).tolist() == hits.tolist()


def test_no_step_mixes_devices(query, poses):
    """torch's `meta` device refuses NumPy arrays and CPU tensors, as a GPU does."""
    features = grasp_features(query, poses, PANDA, TorchBackend("meta"))
    assert features.shape == (FEATURES, poses.size)
    assert RecalibratedNetwork.of(WEIGHTS.tensors).to("meta")(features).device.type == "meta"
    arguments = (
        poses,
        hand_boxes(np.full(poses.size, 0.06), PANDA, NOISE_M),
        occupied_points(query.scene)[:, :50],
    )
    backend = TorchBackend("meta")
    backend.download = lambda tensor: np.zeros(tensor.shape, int)
    with torch.fx.experimental._config.patch(meta_nonzero_assume_all_nonzero=True):
        assert hits_points(*arguments, backend).shape == (poses.size,)


def test_the_whole_search_grasps_a_box(device):
    pipeline = GraspPipeline(device=device)
    if device == "cpu":
        model = QualityModel(WEIGHTS, TorchBackend("cpu"))
        pipeline._planner = replace(pipeline._planner, tool=Hand.of(PANDA, model))
    assert isinstance(pipeline._planner.tool.backend, TorchBackend)
    grasp = pipeline.detect(RAYCASTER.frame(Box()))[0]
    place, closing, _ = RAYCASTER.errors(Box(), grasp.position, grasp.orientation)
    assert abs(place[1]) < 0.004 and closing < 7 and grasp.score > 0.9
