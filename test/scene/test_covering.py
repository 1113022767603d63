"""Which objects lie on which, for boxes whose geometry is exact."""

from dataclasses import replace

import numpy as np
import pytest
from perceived import perceive
from raycast import QVGA, Box, Raycaster

from grasp_perception.scene.covering import objects_on


@pytest.mark.parametrize("tilt", [0, 30])
def test_a_bar_across_a_box_lies_on_it_and_a_tall_neighbor_does_not(tilt):
    camera = Raycaster(0.7, tilt, QVGA)
    boxes = (
        Box((0.16, 0.1, 0.03), (0, 0), 0),
        Box((0.04, 0.16, 0.02), (0.02, 0), 0, (40, 60, 200), base=0.03),
        Box((0.04, 0.06, 0.09), (-0.125, 0), 0, (40, 160, 60)),
    )
    frame = replace(camera.frame(*boxes), instances=camera.trace(boxes)[3] + 1)
    instances = perceive(frame).instances
    assert [objects_on(instances, label) for label in (1, 2, 3)] == [[2], [], []]


def test_a_leaning_thing_lies_on_the_pieces_that_it_parts():
    camera = Raycaster(0.7, 0, QVGA)
    boxes = (
        Box((0.2, 0.03, 0.03), (0, 0), 0),
        Box((0.03, 0.06, 0.02), (0, 0), 0, (40, 60, 200), base=0.03),
        Box((0.03, 0.03, 0.015), (0, 0.035), 0, (40, 60, 200)),  # its low end
    )
    owners = np.array([0, 1, 2, 2])[camera.trace(boxes)[3] + 1]
    owners[:, 160:][owners[:, 160:] == 1] = 3
    instances = perceive(replace(camera.frame(*boxes), instances=owners)).instances
    assert objects_on(instances, 1, 3) == [2]
