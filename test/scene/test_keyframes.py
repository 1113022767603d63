"""Between keyframes, the segmenter's output moves with the image, unless the scene has changed."""

from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from driver_messages import pinhole
from raycast import QVGA, Box, Raycaster

from grasp_perception.scene.keyframes import KEYFRAME_PERIOD, KeyframeSegmenter
from grasp_perception.scene.visibility import build_visibility

RAYCASTER, BOX = Raycaster(camera=QVGA), Box()


@pytest.fixture
def network(pipeline):
    return Mock(wraps=pipeline.segmenter)


def view_of(*boxes):
    return build_visibility(RAYCASTER.frame(*boxes, noise=0.001))


def assert_marks(logits, *boxes):
    """Assert that what is loose is the boxes, but for two pixels at their outlines."""
    true, square = (RAYCASTER.trace(boxes)[3] >= 0).view(np.uint8), np.ones((5, 5))
    assert (logits.loose > 0)[cv2.erode(true, square) > 0].all()
    assert not (logits.loose > 0)[cv2.dilate(true, square) == 0].any()


def test_a_box_on_a_belt_is_followed_between_keyframes(network):
    segment = KeyframeSegmenter(network)
    for step in range(2 * KEYFRAME_PERIOD + 1):
        box = replace(BOX, xy=(0.004 * step, 0))
        assert_marks(segment(view_of(box)), box)
    assert network.call_count == 3


@pytest.mark.parametrize(
    "boxes",
    [
        (BOX, Box((0.04, 0.04, 0.03), (0.15, 0), color=(170, 165, 155))),
        (BOX, Box((0.08, 0.05, 0.005), (0.15, 0), color=(20, 30, 90))),
        (replace(BOX, xy=(0.2, 0.1)),),
        (),
    ],
    ids=["the table's color", "flat", "jumped", "gone"],
)
def test_a_change_is_segmented_at_once(network, pipeline, boxes):
    segment, changed = KeyframeSegmenter(network), view_of(*boxes)
    segment(view_of(BOX))
    assert np.array_equal(segment(changed).loose, pipeline.segmenter(changed).loose)


@pytest.mark.parametrize("size", [(40, 32), (64, 64), (320, 70)])
def test_a_small_image_is_segmented(pipeline, size):
    view = build_visibility(Raycaster(camera=pinhole(*size, 260)).frame(BOX))
    segment, expected = KeyframeSegmenter(pipeline.segmenter), pipeline.segmenter(view)
    for _ in range(2):
        assert all(map(np.array_equal, segment(view), expected))
