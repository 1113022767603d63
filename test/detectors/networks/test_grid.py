"""The grid networks' targets, decoding and crops."""

import numpy as np
import pytest
import torch
from raycast import Box, Raycaster

from grasp_perception.detectors.networks.grid import decode_grid
from grasp_perception.detectors.networks.grid_models import GridArchitecture
from grasp_perception.detectors.networks.inputs import GridPreprocessing
from grasp_perception.detectors.networks.saliency import salient_points
from grasp_perception.grasp import Rectangle
from grasp_perception.scene.views import whole_view
from grasp_perception.training.detector.grid_task import encode_grid


def test_a_label_is_encoded_in_its_cell_and_decoded_whole():
    label = Rectangle(87.5, 39.5, np.pi / 4, 48, 16)
    maps = encode_grid([label], np.random.default_rng(0))
    assert maps[:, 1, 2] == pytest.approx([1, 0.25, -0.25, 1.5, 0.5, 1, 0], abs=1e-6)
    maps[0] = 20 * maps[0] - 10
    ((_, found),) = decode_grid(maps)
    assert found.corners() == pytest.approx(label.corners(), abs=1e-4)


def test_five_targets_at_most_are_drawn_from_different_cells():
    labels = [Rectangle(x, 100, 0, 30, 20) for x in range(-20, 260, 8)]
    draws = np.array([encode_grid(labels, np.random.default_rng(seed))[0] for seed in range(20)])
    assert (draws.sum(axis=(1, 2)) == 5).all()
    assert draws[:, 3].any(axis=0).all()


def test_the_rectangles_are_pooled_and_the_confidences_flattened():
    network = GridArchitecture(name="thesis_resnet").build()
    assert len(network.stages) == 6
    assert network.head.confidences.in_features == 49 * network.head.rectangles.in_features
    assert network(torch.zeros(2, 7, 224, 224)).shape == (2, 7, 7, 7)


def test_alexnet_reads_only_red_green_and_depth():
    images = torch.randn(1, 7, 224, 224, requires_grad=True)
    GridArchitecture(name="alexnet").build()(images).sum().backward()
    assert images.grad.any(dim=(0, 2, 3)).nonzero().flatten().tolist() == [0, 1, 3]


def test_a_crop_is_placed_on_an_object_far_from_the_middle():
    raycaster, box = Raycaster(), Box(xy=(0.25, 0.1))
    view = whole_view(raycaster.frame(box), GridPreprocessing().pixel_size)
    label = raycaster.rectangle(box).transformed(view.from_frame)
    assert np.hypot(*salient_points(view)[0] - (label.x, label.y)) < 20
