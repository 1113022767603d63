"""Which pixels of a bare table's depth are distrusted, for what the segmenter sees there."""

import numpy as np
import pytest
from perceived import perceive
from raycast import QVGA, Box, Raycaster

from grasp_perception.scene.false_depth import without_false_depth
from grasp_perception.scene.holes import THING as SURE_THING
from grasp_perception.scene.visibility import build_visibility

THING = np.s_[110:130, 140:180]


def assert_distrusted(before, after, mask):
    np.testing.assert_array_equal(after.measured, np.where(mask, np.nan, before.measured))
    np.testing.assert_array_equal(after.unseen, np.where(mask, SURE_THING, before.unseen))


@pytest.mark.parametrize(
    ("gray", "holes", "height", "clear", "distrusted"),
    [
        pytest.param(20, True, 0, -6, True, id="a dark frame"),
        pytest.param(20, True, 0.003, -6, True, id="a dark wire"),
        pytest.param(150, False, 0, 2, True, id="glass"),
        pytest.param(20, False, 0, -6, False, id="a card"),
        pytest.param(255, True, 0, -6, False, id="glare"),
        pytest.param(20, True, 0.03, -6, False, id="a dark block"),
    ],
)
def test_depth_is_false_on_glass_and_on_a_dark_thing_that_reads_as_the_table(
    gray, holes, height, clear, distrusted
):
    raycaster = Raycaster(0.6, 0, QVGA)
    scene, frame = perceive(raycaster.frame(Box(xy=(0.2, 0)))), raycaster.frame()
    frame.color[THING], frame.depth[THING] = gray, frame.depth[THING] - height
    if holes:
        frame.depth[110:114, 140:180] = np.nan
    logits = scene.logits
    logits.loose[:] = logits.clear[:] = -6
    logits.loose[THING], logits.clear[THING] = 3, clear
    before = build_visibility(frame)
    after = without_false_depth(before, logits, scene.cloud.support)
    assert_distrusted(before, after, (logits.loose > 0) & distrusted)
    if height:  # it is no clear face, so it cannot hide a tall thing
        np.testing.assert_array_equal(after.hole_radii, before.hole_radii)


@pytest.mark.parametrize(("height", "distrusted"), [(0, True), (0.004, False)])
def test_a_pale_face_with_a_rim_of_holes_is_glass_unless_it_has_a_thickness(height, distrusted):
    raycaster = Raycaster(0.6, 0, QVGA)
    scene, frame = perceive(raycaster.frame(Box(xy=(0.2, 0)))), raycaster.frame()
    inner = frame.depth[THING] - height
    frame.depth[109:131, 139:181] = np.nan
    frame.depth[THING] = inner
    logits = scene.logits
    logits.loose[:] = logits.clear[:] = -6
    logits.loose[THING] = -1
    before = build_visibility(frame)
    after = without_false_depth(before, logits, scene.cloud.support)
    assert_distrusted(before, after, (logits.loose > -2) & distrusted)
