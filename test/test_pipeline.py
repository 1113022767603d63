"""Tests of the pipeline as a whole: its settings, its device and real frames."""

import cv2
import numpy as np
import pytest
import torch
from raycast import Box, Raycaster

from grasp_perception import Frame, GraspError, GraspPipeline, GraspSession, read_frames
from grasp_perception.data.images import read_mask


def test_color_alone_gives_rectangles_without_poses(pipeline, box_frame):
    best = pipeline.detect(Frame(box_frame.color))[0]
    assert best.rectangle.angle_to(Raycaster().rectangle(Box())) < 0.4
    assert (best.position, best.orientation, best.width) == (None, None, None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gripper": "claw"}, "'claw'. Give panda, .* or a YAML file"),
        ({"min_score": 2}, "min_score"),
        ({"workspace": []}, "six numbers"),
        ({"colour": 1}, "colour"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
        ({"device": "cuda:99"}, "CUDA GPUs"),
    ],
)
def test_the_error_for_a_bad_setting_names_it(settings, message):
    with pytest.raises(GraspError, match=message):
        GraspPipeline(**settings)


def test_auto_takes_cuda_when_there_is_one():
    assert GraspPipeline().device == ("cuda" if torch.cuda.is_available() else "cpu")


def test_every_grasp_is_on_an_object_under_another_camera_with_arms_in_view(pipeline, shared):
    for frame in read_frames(shared / "primesense"):
        rectangles = [grasp.rectangle for grasp in pipeline.detect(frame)]
        objects = read_mask(shared / f"primesense/{frame.name}objects.png")
        assert rectangles
        assert objects[round(rectangles[0].y), round(rectangles[0].x)]
        near = cv2.dilate(objects.view(np.uint8), np.ones((5, 5), np.uint8))  # masks are not exact
        assert all(near[round(each.y), round(each.x)] for each in rectangles)


@pytest.mark.parametrize("frame", [None, np.zeros((48, 64)), []])
def test_what_is_no_frame_is_named(pipeline, frame):
    session = GraspSession(pipeline)
    for call in (pipeline.detect, session.detect, session.next_action):
        with pytest.raises(GraspError, match=f"is a {type(frame).__name__}. Give one Frame"):
            call(frame)
