"""What is measured of each object, against the true boxes."""

import numpy as np
import pytest
from perceived import perceive
from raycast import QVGA, Box, Raycaster
from scipy.ndimage import binary_erosion

CAMERA = Raycaster(0.6, 40, QVGA)
BOXES = Box((0.12, 0.04, 0.06), (-0.1, 0)), Box((0.07, 0.07, 0.03), (0.1, 0), color=(40, 60, 200))


@pytest.fixture(scope="module")
def instances():
    return perceive(CAMERA.frame(*BOXES)).instances


def test_an_objects_surface_is_every_second_pixel_inside_its_outline(instances):
    points, labels = instances.surface
    for label in (1, 2):
        inner = instances.view.points[:, binary_erosion(instances.labels == label)].T
        inner = inner[~np.isnan(inner[:, 2])]
        assert np.array_equal(points[labels == label][:-1], inner[1::2][: (len(inner) - 1) // 2])


def test_widths_and_reliefs_are_those_of_the_boxes(instances):
    order = np.argsort(CAMERA.to_world(instances.centers[1:])[:, 0]) + 1
    assert instances.widths[order] == pytest.approx([0.04, 0.07], abs=0.006)
    assert instances.reliefs[order] == pytest.approx([0.06, 0.03], abs=0.007)
