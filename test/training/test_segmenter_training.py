"""The segmenter's augmentation and its loss."""

import numpy as np
import pytest
import torch
from raycast import QVGA, Box, Raycaster

from grasp_perception import Frame
from grasp_perception.detectors.segmenter import STRIDE, segmenter_inputs
from grasp_perception.scene.visibility import build_visibility
from grasp_perception.training.segmenter import augment
from grasp_perception.training.segmenter.objective import embedding_loss
from grasp_perception.training.segmenter.samples import IGNORED


def inputs_of(color, depth):
    view = build_visibility(Frame(color[:224].copy(), depth[:224].copy(), QVGA.matrix))
    return torch.from_numpy(segmenter_inputs(view))[None]


@pytest.mark.parametrize("axis", [0, 1])
def test_a_mirrored_sample_is_that_of_the_mirrored_frame(axis, monkeypatch):
    monkeypatch.setattr(augment, "FLIP_CHANCES", np.eye(2)[axis])
    monkeypatch.setattr(torch, "randn", torch.zeros)
    frame = Raycaster(0.7, 30, QVGA).frame(Box(yaw=0.5))
    color, depth = frame.color[:224], frame.depth[:224]
    rows, columns = torch.from_numpy(np.indices((1, 224, 320))[1:])
    # The labels carry each pixel's place, past the value that pads them.
    labels = 1000 + 320 * rows + columns
    inputs, places = augment.augmented(inputs_of(color, depth), labels, np.random.default_rng(1))
    assert inputs.shape[1] % STRIDE == inputs.shape[2] % STRIDE == 0
    assert not inputs[places == IGNORED].any()
    mirrored = augment.as_floats(inputs_of(np.flip(color, axis), np.flip(depth, axis)))
    expected = mirrored.flip(axis + 1).flatten(0, 2)[places[places != IGNORED] - 1000]
    assert (inputs[places != IGNORED] - expected).abs().mean(0).max() < 0.002


def test_an_embedding_is_best_if_it_parts_the_objects_and_nothing_else(device):
    labels = torch.zeros(2, 32, 32, dtype=torch.uint8, device=device)  # the second image is empty
    labels[0, 4:28, 4:16], labels[0, 4:28, 16:28] = 1, 2
    right, across, flat = torch.zeros(3, 2, 16, 16, 8, device=device)
    right[:, :, 8:, 0] = across[:, 8:, :, 0] = 7
    losses = [embedding_loss(each, labels).item() for each in (right, flat, across)]
    assert 20 * losses[0] < losses[1] < losses[2]
