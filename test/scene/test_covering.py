"""Which objects lie on which, for boxes whose geometry is exact."""

from dataclasses import replace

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
