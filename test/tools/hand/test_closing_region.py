"""A grasp closes on its own object and on no other, judged by the scene's true boxes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hand_check import assert_sound, block_points
from raycast import QVGA, Box, Raycaster
from scipy.spatial.transform import Rotation

from grasp_perception.gripper import PANDA

GREEN, BLUE = (40, 160, 60), (40, 60, 200)


def between_the_pads(raycaster, grasp, boxes):
    """Return the indices of the boxes that reach over 2 mm into the room between the fingers."""
    half = np.array([-0.5, 0.5])
    spans = PANDA.finger_width * half, grasp.width * half, (-PANDA.palm_distance, PANDA.tip_reach)
    room = Rotation.from_quat(grasp.orientation).apply(block_points(*spans)) + grasp.position
    points = raycaster.to_world(room)
    depths = (np.array(b.size) / 2 - np.abs((points - b.center) @ b.axes) for b in boxes)
    return {index for index, depth in enumerate(depths) if depth.min(axis=1).max() > 0.002}


def chosen(pipeline, raycaster, boxes, index, how):
    """Return the grasps on one box, which is asked for by its mask or with the true instances."""
    owners = raycaster.trace(boxes)[3]
    instances = owners + 1 if how == "instances" else None
    frame = raycaster.frame(*boxes, noise=0.001)
    return pipeline.detect(replace(frame, mask=owners == index, instances=instances))


@pytest.mark.parametrize("how", ["mask", "instances"])
@pytest.mark.parametrize("tilt", [22, 26, 30, 50])
def test_the_top_of_a_stack_is_taken_without_the_block_below(pipeline, tilt, how):
    raycaster, size = Raycaster(0.6, tilt, QVGA), (0.07, 0.04, 0.022)
    boxes = [Box(size, color=GREEN), Box(size, color=BLUE, base=0.022), Box(size, base=0.044)]
    grasps = chosen(pipeline, raycaster, boxes, 2, how)
    assert grasps
    assert all(between_the_pads(raycaster, grasp, boxes) == {2} for grasp in grasps)


@pytest.mark.parametrize("how", ["mask", "instances"])
@pytest.mark.parametrize("gap", [0.004, 0.02])
def test_a_low_thing_is_not_taken_through_a_tall_one_that_hides_it(pipeline, gap, how):
    raycaster = Raycaster(0.6, 25, QVGA)
    low = Box((0.13, 0.03, 0.03), (0, 0.035 + gap), 0, GREEN)
    boxes = [low, Box((0.05, 0.04, 0.11), (0, 0), 0)]
    grasps = chosen(pipeline, raycaster, boxes, 0, how)
    assert grasps or grasps.reason
    assert all(between_the_pads(raycaster, grasp, boxes) == {0} for grasp in grasps)


def test_a_tray_is_not_delivered_with_a_block_in_it(pipeline):
    raycaster = Raycaster(0.6, 15, QVGA)
    walls = [Box((0.14, 0.01, 0.05), (0, side * 0.065), 0) for side in (-1, 1)]
    walls += [Box((0.01, 0.14, 0.05), (side * 0.065, 0), 0) for side in (-1, 1)]
    tray = [Box((0.14, 0.14, 0.006), yaw=0), *walls]

    def detect(*contents):
        owners = raycaster.trace([*tray, *contents])[3]
        instances = (owners >= 0) * 1 + (owners == len(tray))
        frame = raycaster.frame(*tray, *contents, noise=0.001)
        return pipeline.detect(replace(frame, instances=instances, mask=instances == 1))

    assert detect()
    filled = detect(Box((0.04, 0.03, 0.03), color=GREEN, base=0.006))
    assert not filled
    assert filled.rejected["other_object"]


def test_a_pedestal_is_not_pulled_from_under_its_load(pipeline):
    raycaster = Raycaster(0.6, 50, QVGA)
    boxes = [Box((0.07, 0.04, 0.14)), Box((0.14, 0.11, 0.04), color=GREEN, base=0.14)]
    assert pipeline.detect(raycaster.frame(boxes[0], noise=0.001))
    frame = replace(raycaster.frame(*boxes, noise=0.001), instances=raycaster.trace(boxes)[3] + 1)
    grasps = pipeline.detect(frame)
    assert grasps.rejected["other_object"]
    assert all(grasp.object_id == 2 for grasp in grasps)


def test_a_click_stays_on_its_side_of_a_step(pipeline):
    raycaster = Raycaster(0.6, 20, QVGA)
    boxes = [Box((0.1, 0.035, 0.08), (0, -0.02), 0), Box((0.035, 0.14, 0.025), (0, 0.07), 0)]
    frame = raycaster.frame(*boxes, noise=0.001)
    for index, point in enumerate([(0, -0.02, 0.08), (0, 0.11, 0.025)]):
        grasps = pipeline.detect(frame, at=raycaster.pixel(point))
        assert grasps
        assert all(between_the_pads(raycaster, grasp, boxes) == {index} for grasp in grasps)


def test_a_hand_that_cannot_close_fully_takes_nothing_thinner(pipeline_with, tmp_path):
    raycaster = Raycaster(0.6, 20, QVGA)
    (path := tmp_path / "hand.yaml").write_text(
        json.dumps(PANDA.dimensions | {"min_opening": 0.03})
    )
    pipeline = pipeline_with(gripper=path)
    thick, thin = Box((0.12, 0.045, 0.04)), Box((0.12, 0.024, 0.04))
    assert_sound(raycaster, [thick], pipeline.detect(raycaster.frame(thick, noise=0.001))[0])
    grasps = pipeline.detect(raycaster.frame(thin, noise=0.001))
    assert not grasps
    assert grasps.rejected["too_thin"]
