"""The quality model gives the same answers in torch, as on a GPU, as its int8 export does."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from raycast import Box, Raycaster
from scipy.special import expit

from grasp_perception import GraspPipeline
from grasp_perception.detectors.weights import QUALITY_FORMAT, read_weights
from grasp_perception.geometry.poses import Poses
from grasp_perception.gripper import PANDA
from grasp_perception.tools.hand import quality
from grasp_perception.tools.hand.features import (
    FEATURES,
    INPUT_ORDER,
    facing_camera,
    grasp_features,
)
from grasp_perception.tools.hand.quality_network import QualityNetwork
from grasp_perception.tools.query import Query
from grasp_perception.training.detector.export import to_onnx

RAYCASTER = Raycaster(0.7, 25)
WEIGHTS = read_weights(quality.SHIPPED_QUALITY_MODEL, QUALITY_FORMAT)
IN_TORCH = {"cpu": "cpu:0", "cuda": "cuda"}  # plain `cpu` runs the export


def test_the_float_network_agrees_with_its_export(pipeline, device):
    grasps = pipeline.detect(RAYCASTER.frame(Box(), noise=0.001))
    query = Query(grasps.choice, -grasps.scene.up)
    features = grasp_features(query, facing_camera(Poses.of(grasps)), PANDA)
    exact, export = (quality.QualityModel(WEIGHTS, each) for each in (IN_TORCH[device], "cpu"))
    assert np.abs(exact(features).quality - export(features).quality).mean() < 0.02


def test_no_step_mixes_devices():
    """torch's `meta` device refuses CPU tensors, as a GPU does."""
    network = QualityNetwork.of(WEIGHTS.tensors).to("meta")
    assert network(network["last"].bias.new_zeros(3, len(INPUT_ORDER))).device.type == "meta"


def test_the_whole_search_grasps_a_box(device, monkeypatch):
    monkeypatch.setattr(
        quality, "_shipped", lambda _: quality.QualityModel(WEIGHTS, IN_TORCH[device])
    )
    grasp = GraspPipeline(device=device).detect(RAYCASTER.frame(Box()))[0]
    place, closing, _ = RAYCASTER.errors(Box(), grasp.position, grasp.orientation)
    assert abs(place[1]) < 0.004 and closing < 7 and grasp.score > 0.9


def test_a_file_of_release_1f28794_still_scores():
    """Its export reads floats (FEATURES, N), and holds the recalibration already."""

    class Released(QualityNetwork):
        def forward(self, features):
            return super().forward(features.index_select(0, torch.tensor(INPUT_ORDER.tolist())).T)

    model = to_onnx(Released.of(WEIGHTS.tensors).eval(), torch.zeros(FEATURES, 4), {1: "poses"})
    export = np.frombuffer(model.SerializeToString(), np.uint8)
    released = replace(WEIGHTS, tensors={**WEIGHTS.tensors, quality.EXPORT: export})
    features = np.random.default_rng(0).integers(1, 256, (5, FEATURES), np.uint8)
    outputs = QualityNetwork.of(WEIGHTS.tensors).eval().run(features[:, INPUT_ORDER])
    found = np.column_stack(quality.QualityModel(released)(features)[:4])
    assert found == pytest.approx(expit(outputs[:, :-3]), abs=1e-4)
