"""Tests of the region of interest on which the detector runs."""

from dataclasses import replace

import numpy as np
import pytest
from perceived import perceive
from raycast import Box, Raycaster

from grasp_perception import Frame
from grasp_perception.detectors.proposals import MAX_ROI_PIXELS, find_roi
from grasp_perception.scene.choice import Choice
from grasp_perception.scene.views import Roi, make_view, view_size

PIXEL_SIZE_M = 0.0033
FAR_APART = Box((0.06, 0.03, 0.03), (-0.4, -0.3)), Box((0.06, 0.03, 0.03), (0.4, 0.3))


def scene_of(raycaster, boxes):
    """Return the choice of everything in a scene with true instances, and their image (H, W)."""
    ids = raycaster.trace(boxes)[3].clip(-1) + 1
    return Choice.of_mask(perceive(replace(raycaster.frame(*boxes), instances=ids))), ids


def roi_mask(choice):
    """Return an (H, W) mask of the frame's pixels that are in the region of interest."""
    scene, (pixel_size, (left, top, right, bottom)) = choice.scene, find_roi(choice, PIXEL_SIZE_M)
    seen = np.zeros(view_size(scene.frame, scene.cloud, pixel_size)[::-1], bool)
    seen[top:bottom, left:right] = True
    return Frame(scene.frame.color, mask=seen).mask


@pytest.mark.parametrize("seed", range(6))
def test_every_box_is_wholly_in_the_roi(seed):
    uniform = np.random.default_rng(seed).uniform
    boxes = [
        Box(tuple(uniform((0.02, 0.008, 0.008), (0.15, 0.04, 0.1))), tuple(uniform(-0.2, 0.2, 2)))
        for _ in range(1 + 2 * seed)
    ]
    scene, ids = scene_of(Raycaster(uniform(0.6, 1.1), uniform(0, 50)), boxes)
    assert roi_mask(scene)[ids > 0].all()


def test_a_bare_table_has_no_roi():
    assert find_roi(scene_of(Raycaster(), [])[0], PIXEL_SIZE_M) is None


def test_boxes_far_apart_are_seen_more_coarsely_unless_effort_allows_more():
    scene, _ = scene_of(Raycaster(0.9, 0), FAR_APART)
    pixel_size, (left, top, right, bottom) = find_roi(scene, PIXEL_SIZE_M)
    assert pixel_size > PIXEL_SIZE_M
    assert (right - left) * (bottom - top) < 2 * MAX_ROI_PIXELS
    assert find_roi(scene, PIXEL_SIZE_M, effort=18)[0] == PIXEL_SIZE_M


def test_a_mask_leaves_the_other_box_out():
    scene, ids = scene_of(Raycaster(0.9, 0), FAR_APART)
    seen = roi_mask(scene.among([1]))
    assert seen[ids == 1].all()
    assert not seen[ids == 2].any()


@pytest.mark.parametrize("distance", [0.4, 0.83, 2.0])
def test_the_view_of_a_roi_matches_that_part_of_the_whole_view(distance):
    scene = perceive(Raycaster(distance, 20).frame(Box(), wood=True))
    x, y = (side // 2 for side in view_size(scene.frame, scene.cloud, PIXEL_SIZE_M))
    whole, part = (
        make_view(scene.frame, scene.cloud, PIXEL_SIZE_M),
        make_view(
            scene.frame, scene.cloud, PIXEL_SIZE_M, None, Roi(x - 32, y - 32, x + 32, y + 16)
        ),
    )
    same = np.s_[y - 32 : y + 16, x - 32 : x + 32]
    assert part.to_frame @ (32, 32, 1) == pytest.approx(whole.to_frame @ (x, y, 1), abs=0.5)
    assert np.abs(part.color - whole.color[same].astype(int)).mean() < 3
    assert (np.abs(part.geometry - whole.geometry[same]) < 0.005).mean() > 0.95
