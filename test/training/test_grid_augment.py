import numpy as np
import pytest
from raycast import Box, Shot

from grasp_perception.detectors.networks.inputs import GridPreprocessing
from grasp_perception.training.examples import make_example
from grasp_perception.training.grid_augment import augment, jittered


def test_labels_stay_on_the_object_within_the_thesis_turns_and_shifts():
    shot, box, preprocessing = Shot(), Box(), GridPreprocessing()
    example = make_example(shot.frame(box), [shot.rectangle(box)], preprocessing.pixel_size)
    (own,), turns, shifts = example.rectangles, [], []
    for seed in range(30):
        centre, random = np.array([own.x, own.y]), np.random.default_rng(seed)
        inputs, _, (label,) = augment(example, centre, preprocessing, np.zeros((7, 7)), random)
        assert inputs.shape == (224, 224, 7)
        top = np.argwhere(inputs[..., 3] > 0.95 * inputs[..., 3].max()).mean(axis=0)
        assert top[::-1] == pytest.approx((label.x, label.y), abs=4)
        turns.append(np.degrees(label.angle_to(own)))
        shifts.append(np.hypot(label.x - 112, label.y - 112) * 320 / 224)
    assert 12 < max(turns) <= 15.01
    assert 45 < max(shifts) < 73


def test_jitter_worked_and_never_clamped():
    color = np.array([[[-2, -2, -2], [4, 4, 4]]], np.float32)
    assert jittered(color, 1.4, 1, 1)[0, :, 0] == pytest.approx([-2.8, 5.6])
    assert jittered(color, 1, 1.4, 1)[0, :, 0] == pytest.approx([-3.2, 5.2])
    red = np.array([[[1, 0, 0]]], np.float32)
    assert jittered(red, 1, 1, 0.6)[0, 0] == pytest.approx([0.7196, 0.1196, 0.1196])
