"""Data augmentation keeps labels and normals consistent with the image."""

import numpy as np
import pytest
from raycast import Box, Raycaster

from grasp_perception.detectors.networks.inputs import GridPreprocessing
from grasp_perception.training.detector.augment import augment_grid_crop, jitter_color, random_crop
from grasp_perception.training.detector.examples import make_example


def test_labels_and_normals_follow_the_crop():
    raycaster, box = Raycaster(0.8, 30), Box((0.15, 0.04, 0.02))
    example = make_example(raycaster.frame(box), [raycaster.rectangle(box, opening=0.1)], 0.0033)
    uphill = raycaster.rotation.inv().apply([0, 0, 1])[:2]
    checked = 0
    for seed in range(30):
        view, labels = random_crop(example, 128, np.random.default_rng(seed))
        if view.geometry is None or not labels:
            continue
        points = np.array([(labels[0].x, labels[0].y), *labels[0].jaw_centres()])
        if points.min() < 0 or points.max() > 127:
            continue
        middle, *jaws = view.geometry[tuple(np.rint(points).astype(int).T[::-1])]
        assert middle[0] - max(jaw[0] for jaw in jaws) > 0.012
        rotated = view.from_frame[:, :2] @ uphill
        assert middle[1:3] == pytest.approx(0.5 * rotated / np.linalg.norm(rotated), abs=0.06)
        checked += 1
    assert checked > 15


def test_labels_stay_on_the_object_under_the_grid_rotations_and_shifts():
    raycaster, box, preprocessing = Raycaster(), Box(), GridPreprocessing()
    example = make_example(
        raycaster.frame(box), [raycaster.rectangle(box)], preprocessing.pixel_size
    )
    (own,), turns, shifts = example.rectangles, [], []
    for seed in range(30):
        center, random = np.array([own.x, own.y]), np.random.default_rng(seed)
        inputs, _, (label,) = augment_grid_crop(
            example, center, preprocessing, np.zeros((7, 7)), np.radians(15), random
        )
        assert inputs.shape == (224, 224, 7)
        top = np.argwhere(inputs[..., 3] > 0.95 * inputs[..., 3].max()).mean(axis=0)
        assert top[::-1] == pytest.approx((label.x, label.y), abs=4)
        turns.append(np.degrees(label.angle_to(own)))
        shifts.append(np.hypot(label.x - 112, label.y - 112) * 320 / 224)
    assert 12 < max(turns) <= 15.01
    assert 45 < max(shifts) < 73


def test_color_jitter_matches_a_worked_example_and_is_not_clipped():
    color = np.array([[[-2, -2, -2], [4, 4, 4]]], np.float32)
    assert jitter_color(color, 1.4, 1, 1)[0, :, 0] == pytest.approx([-2.8, 5.6])
    assert jitter_color(color, 1, 1.4, 1)[0, :, 0] == pytest.approx([-3.2, 5.2])
    red = np.array([[[1, 0, 0]]], np.float32)
    assert jitter_color(red, 1, 1, 0.6)[0, 0] == pytest.approx([0.7196, 0.1196, 0.1196])
