"""The dense detector's input, targets and decoding."""

from dataclasses import astuple, replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from grasp_perception import Rectangle
from grasp_perception.detectors.loading import SHIPPED_WEIGHTS_DIR
from grasp_perception.detectors.networks.dense import JAW_GAIN, DenseDetector, decode_dense
from grasp_perception.detectors.networks.dense_models import DenseArchitecture, DenseResNet
from grasp_perception.detectors.networks.inputs import DensePreprocessing, network_input
from grasp_perception.detectors.networks.torch_runner import TorchRunner
from grasp_perception.detectors.weights import read_weights
from grasp_perception.scene.views import View, whole_view
from grasp_perception.training.detector.dense_task import encode_dense

places, sides = st.floats(10, 50), st.floats(6, 40)


@given(st.builds(Rectangle, places, places, st.floats(-1.57, 1.57), sides, sides))
def test_decoding_a_target_gives_its_label_back(label):
    maps = encode_dense([label], cells=16, bins=12)
    maps[0] = 10 * maps[0] - 5
    widened = replace(label, jaw=JAW_GAIN * label.jaw)
    assert astuple(decode_dense(maps)[0].rectangle) == pytest.approx(astuple(widened), abs=1e-3)


def test_a_broad_stretch_of_good_cells_outranks_a_lone_higher_peak():
    maps = encode_dense([Rectangle(20, 20, 0, 16, 16)], cells=16, bins=12)
    maps[0] = 7 * maps[0] - 5
    maps[0, 3, 14, 14], maps[1:, 3, 14, 14] = 3, 0
    broad, lone = decode_dense(maps)[:2]
    assert (broad.rectangle.x, lone.rectangle.x) == pytest.approx((20, 56), abs=0.01)
    assert 0 < lone.score < broad.score < 1


def test_maps_with_no_peak_give_no_candidate():
    assert decode_dense(np.full((6, 12, 8, 8), -9, np.float32)) == []


def test_unknown_depth_enters_the_network_as_no_depth():
    color = np.full((8, 8, 3), 90, np.uint8)
    holes, absent = (
        network_input(View(color, shape, np.eye(2, 3)), DensePreprocessing())
        for shape in (np.full((8, 8, 4), np.nan, np.float32), None)
    )
    assert (holes == absent).all()


def test_the_detector_computes_what_the_trained_network_does(box_frame, device):
    weights = read_weights(SHIPPED_WEIGHTS_DIR / "resnet.safetensors")
    detector = DenseDetector(weights, TorchRunner(weights, torch.device(device)))
    view = whole_view(box_frame, detector.pixel_size)
    network = DenseResNet(DenseArchitecture(**weights.architecture)).eval()
    network.load_state_arrays(weights.tensors)
    image = torch.from_numpy(network_input(view, DensePreprocessing(**weights.preprocessing)))
    expected = decode_dense(network(image.permute(2, 0, 1)[None])[0].detach().numpy())[0]
    found = detector.detect(view)[0]
    assert found.score == pytest.approx(expected.score, abs=0.005)
    assert found.rectangle.jaccard(expected.rectangle) > 0.98


def test_heights_enter_as_the_arcsinh_that_stored_weights_learned():
    shape = np.zeros((1, 500, 4), np.float32)
    shape[..., 0] = np.linspace(-0.05, 0.5, 500)
    view = View(np.zeros((1, 500, 3), np.uint8), shape, np.eye(2, 3))
    heights = network_input(view, DensePreprocessing())[..., 3]
    assert heights == pytest.approx(np.arcsinh(shape[..., 0] / 0.01), abs=1e-5)
