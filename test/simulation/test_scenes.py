import math

import numpy as np
import pytest
from raycast import KINECT, Box, Raycaster

from grasp_perception.simulation import objects
from grasp_perception.simulation.scenes import random_scene, render_table
from grasp_perception.simulation.viewpoint import Viewpoint

GRAY, TABLE, LIGHT = np.full(3, 0.5), np.ones((8, 8, 3), np.float32), np.array([0, 0, 1.0])


def test_a_box_agrees_with_the_tests_own_ray_caster():
    box = objects.box(0.12, 0.04, 0.05, GRAY).moved(0.1, -0.05, 0.5)
    image = render_table([box], TABLE, Viewpoint(KINECT, 0.8, math.radians(25)), LIGHT)
    depth, *_ = Raycaster(0.8, 25).trace([Box((0.12, 0.04, 0.05), (0.1, -0.05), 0.5)])
    assert np.abs(image.depth - depth).max() < 1e-5


@pytest.mark.parametrize(
    ("item", "top"),
    [
        (objects.can(0.05, 0.1, GRAY), 0.1),
        (objects.egg(0.08, 0.05, GRAY), 0.05),
        (objects.rod(0.1, 0.03, GRAY), 0.03),
        (objects.cup(0.1, 0.08, GRAY), 0.006),
    ],
)
def test_items_have_their_height_in_the_middle(item, top):
    image = render_table([item], TABLE, Viewpoint(KINECT, 0.8, 0), LIGHT)
    assert 0.8 - image.depth[240, 320] == pytest.approx(top, abs=1e-4)


def test_the_same_seed_gives_the_same_scene():
    (first, labels), (second, same_labels) = random_scene(3), random_scene(3)
    assert labels
    assert labels == same_labels
    assert np.array_equal(first.depth, second.depth, equal_nan=True)
