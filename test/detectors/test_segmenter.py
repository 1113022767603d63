"""The segmenter's inputs, its grouping of pixels, and what the shipped model finds."""

from dataclasses import replace

import numpy as np
import pytest
from perceived import SEGMENTER, perceive
from raycast import QVGA, Box, Raycaster

from grasp_perception import Frame
from grasp_perception.detectors.segmenter import segmenter_inputs
from grasp_perception.scene.grouping import Logits, group_pixels
from grasp_perception.scene.support import SupportPlane, plane_axes
from grasp_perception.scene.visibility import build_visibility


@pytest.mark.parametrize("tilt", [0, 30, 55])
def test_the_relief_is_zero_on_any_plane(tilt):
    inputs = segmenter_inputs(build_visibility(Raycaster(0.7, tilt, QVGA).frame()))
    assert np.abs(inputs[60:180, 60:260, 9:] - 128.0).max() < 0.02 * 127
    assert (inputs[240:] == 128).all()


def logits():
    loose, border = np.full((2, 40, 60), -6, np.float32)
    loose[5:35, 10:50] = 6
    return loose, border


def grouped(loose, border, halves=False):
    """Group the logits of a block, 4 cm high, that is seen from straight above.

    With `halves`, the embedding tells its left from its right.
    """
    depth = np.where(loose > 0, 0.56, 0.6)
    view = build_visibility(Frame(None, depth, [[250, 0, 30], [0, 250, 20], [0, 0, 1]]))
    outline = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], np.float32)
    table = SupportPlane(plane_axes(np.array([0.0, 0, -1])), 0.6, outline, 0.6)
    clear, embedding = np.full_like(loose, -6), np.zeros((20, 30, 8), np.float32)
    embedding[:, 15:, 0] = 5 * halves
    return group_pixels(view, Logits(loose, border, clear, embedding), table, SEGMENTER.grouping)


def test_a_faint_border_parts_two_things_at_a_narrow_neck_but_not_across_one_thing():
    loose, border = logits()
    border[:, 29:31] = 1.5
    assert len(grouped(loose, border)[1]) == 2
    loose[:, 29:31], loose[19:22, 29:31] = -6, 1
    assert len(grouped(loose, border, halves=True)[1]) == 3


def test_a_border_with_a_gap_still_parts_two_objects():
    loose, border = logits()
    border[:17, 29:31] = border[21:, 29:31] = 4
    border[17:21, 29:31] = -2
    labels, chances = grouped(loose, border, halves=True)
    assert len(chances) == 3
    assert (labels[5:35, 10:29] == labels[20, 10]).all()
    assert (labels[5:35, 31:50] == 3 - labels[20, 10]).all()
    assert np.array_equal(labels > 0, loose > 0)


def test_a_stray_piece_of_border_parts_nothing():
    loose, border = logits()
    border[:, 29:31], border[:9, 29:31] = -2.5, 4
    assert np.array_equal(grouped(loose, border)[0], loose > 0)


def test_specks_and_doubtful_patches_are_no_objects():
    loose, border = logits()
    loose[loose > 0], loose[:2, :2] = 0.2, 6
    labels, chances = grouped(loose, border)
    assert not labels.any()
    assert chances.tolist() == [0]


def assert_found(raycaster, boxes, scene):
    """Check that each box is one listed object."""
    owner = scene.visibility.from_frame(raycaster.trace(boxes)[3].astype(np.float32))
    for index in range(len(boxes)):
        own = owner == index
        label = np.bincount(scene.instances.labels[own]).argmax()
        found = scene.instances.labels == label
        assert 2 * (own & found).sum() / (own.sum() + found.sum()) > 0.75, index


def test_each_box_of_a_stack_is_an_object_and_the_table_is_the_support():
    raycaster = Raycaster(0.7, 40, QVGA)
    boxes = [
        Box((0.3, 0.22, 0.06), color=(200, 170, 110)),
        Box((0.12, 0.09, 0.05), yaw=1, base=0.06),
        Box((0.06, 0.04, 0.04), yaw=0, color=(40, 90, 200), base=0.11),
    ]
    scene = perceive(raycaster.frame(*boxes, noise=0.001))
    assert_found(raycaster, boxes, scene)
    assert scene.cloud.support.camera_height == pytest.approx(raycaster.position[2], abs=0.003)


def test_a_box_that_the_image_cuts_is_an_object():
    raycaster, boxes = Raycaster(0.6, 30, QVGA), [Box((0.25, 0.16, 0.08), (0.3, 0), yaw=0.2)]
    assert_found(raycaster, boxes, perceive(raycaster.frame(*boxes, noise=0.001)))


def test_objects_on_two_tables_get_grasps(pipeline):
    raycaster = Raycaster(0.8, 35, QVGA)
    table = Box((1.5, 2, 0.12), (0.78, 0.3), yaw=0, color=(120, 125, 130))
    low, high = Box(xy=(-0.2, 0)), Box(xy=(0.2, 0), color=(40, 90, 200), base=0.12)
    grasps = pipeline.detect(raycaster.frame(table, low, high, noise=0.001))
    heights = sorted(raycaster.to_world(each.grasps[0].position)[2] for each in grasps.objects)
    assert heights == pytest.approx([0.025, 0.145], abs=0.015)


def test_an_upside_down_camera_finds_the_same_grasp(pipeline):
    raycaster, box = Raycaster(0.7, 50, QVGA), Box()
    frame = raycaster.frame(box, noise=0.001)
    turned = replace(frame, color=frame.color[::-1, ::-1], depth=frame.depth[::-1, ::-1])
    position = np.multiply(pipeline.detect(turned)[0].position, (-1, -1, 1))
    assert raycaster.to_world(position) == pytest.approx((0, 0, 0.025), abs=0.02)
