"""Tests of the overlay, the picture of normals and the explanation."""

import cv2
import numpy as np
import pytest
from raycast import QVGA, Box, Raycaster

from grasp_perception import Frame, Grasp, Rectangle
from grasp_perception.display.explanation import PANEL_PX, draw_explanation
from grasp_perception.display.overlay import draw_normals, draw_objects, draw_overlay


def test_the_overlay_colors_jaws_by_score_on_a_copy():
    color = np.zeros((200, 300, 3), np.uint8)
    grasps = [Grasp(1, Rectangle(80, 100, 0, 60, 30)), Grasp(0, Rectangle(220, 100, 0, 60, 30))]
    picture = draw_overlay(color, grasps)
    assert picture[100, 50].tolist() == [0, 255, 0]
    assert picture[100, 250].tolist() == [255, 0, 0]
    assert not color.any()


def test_a_surface_that_faces_the_camera_is_blue_and_a_hole_is_black():
    frame = Raycaster(tilt=0).frame()
    frame.depth[:40, :40] = np.nan
    picture = draw_normals(frame)
    assert picture[240, 320] == pytest.approx([127, 127, 255], abs=1)
    assert not picture[10, 10].any()


def test_objects_are_outlined_in_place(pipeline, small_frame):
    (box,) = pipeline.detect(small_frame).objects
    picture = np.zeros_like(small_frame.color)
    draw_objects(picture, [box])
    inner = cv2.erode(box.mask.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    assert picture[box.mask & ~inner].any(axis=1).mean() > 0.9
    assert picture[inner].any(axis=1).mean() < 0.3


def test_the_explanation_tints_the_support_and_holes_and_marks_what_is_too_wide(pipeline):
    raycaster = Raycaster(0.7, 20, QVGA)
    frame = raycaster.frame(Box((0.2, 0.16, 0.05)), noise=0.001)
    frame.depth[10:40, 10:40] = np.nan
    before = frame.color.copy()
    picture = draw_explanation(frame, pipeline.detect(frame)).astype(int)
    assert picture.shape == (480, 640 + PANEL_PX, 3)
    red, green, blue = picture.transpose(2, 0, 1)
    assert ((red < green) & (green < blue))[400:, :640].mean() > 0.7
    assert ((green < red) & (red < blue))[20:80, 20:80].mean() > 0.5
    orange = (red > green + 50) & (green > blue + 70)
    assert orange[140:340, 200:440].sum() > 100
    assert orange[:, 640:].any()  # the key
    assert np.array_equal(frame.color, before)


@pytest.mark.parametrize("kind", ["color alone", "depth alone", "all holes", "no gripper"])
def test_every_kind_of_frame_has_an_explanation(pipeline_with, small_frame, kind):
    color, depth, camera = small_frame.color, small_frame.depth, small_frame.camera
    frame = {
        "color alone": Frame(color),
        "depth alone": Frame(None, depth, camera),
        "all holes": Frame(color, 0 * depth, camera),
    }.get(kind, small_frame)
    pipeline = pipeline_with(gripper="none" if kind == "no gripper" else "panda")
    picture = draw_explanation(frame, pipeline.detect(frame))
    assert picture.dtype == np.uint8
    assert np.ptp(picture[:, :640]) > 50
    assert (picture[:, 640:] > 128).any()  # the text
