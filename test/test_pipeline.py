"""The shipped detector, end to end."""

import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import torch
from raycast import KINECT, Box, Shot

from grasp_perception import Camera, Frame, GraspError, GraspPipeline, read_frames


def assert_grasps_box(shot, box, grasp):
    place, closing, approach = shot.errors(box, grasp.position, grasp.orientation)
    assert abs(place[0]) < box.size[0] / 2
    assert abs(place[1]) < 0.008
    assert closing < 12
    assert approach < 5
    assert box.size[1] < grasp.width <= 0.08


@pytest.mark.parametrize("seed", range(12))
def test_the_top_grasp_is_across_a_random_box(pipeline, seed):
    between = np.random.default_rng(seed).uniform
    shot = Shot(between(0.6, 1.1), between(0, 40))
    size = between(0.1, 0.18), between(0.02, 0.06), between(0.02, 0.08)
    box = Box(size, tuple(between(-0.12, 0.12, 2)), between(0, np.pi), tuple(between(0, 255, 3)))
    grasps = pipeline.detect(shot.frame(box, wood=seed % 2, noise=0.0015))
    assert_grasps_box(shot, box, grasps[0])
    scores = [grasp.score for grasp in grasps]
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] <= scores[0] <= 1


@pytest.mark.parametrize(
    "camera", [KINECT.resized(320, 240), Camera(1280, 720, 640.0, 640.0, 650.0, 350.0)]
)
def test_another_lens_and_resolution_give_the_grasp_too(pipeline, camera):
    shot = Shot(camera=camera)
    assert_grasps_box(shot, Box(), pipeline.detect(shot.frame(Box()))[0])


@pytest.mark.parametrize("wood", [False, True])
@pytest.mark.parametrize("shot", [Shot(0.6, 0), Shot(1.1, 40)])
def test_an_empty_table_gives_no_grasp(pipeline, shot, wood):
    assert not pipeline.detect(shot.frame(wood=wood, noise=0.002))


def test_a_real_empty_table_gives_no_grasp(pipeline, shared):
    (frame,) = read_frames(shared / "empty-table")
    assert not pipeline.detect(frame)


def test_real_frames_give_poses_on_the_table(pipeline, shared):
    for frame in islice(read_frames(shared / "cornell-rgbd"), 8):
        best = pipeline.detect(frame)[0]
        pixel = frame.camera.project(np.array([best.position]))[0]
        assert pixel == pytest.approx((best.rectangle.x, best.rectangle.y), abs=30)
        assert 0.7 < best.position[2] < 1.4


def test_color_alone_gives_rectangles_without_poses(pipeline, box_frame):
    best = pipeline.detect(Frame(box_frame.color))[0]
    assert best.rectangle.angle_to(Shot().rectangle(Box())) < 0.4
    assert (best.position, best.orientation, best.width) == (None, None, None)


def test_no_state_is_kept_between_frames(pipeline, box_frame):
    first = pipeline.detect(box_frame)
    pipeline.detect(Shot(1.0, 5).frame(Box(yaw=2)))
    assert pipeline.detect(box_frame) == first


@pytest.mark.parametrize("shape", [(32, 32), (33, 901), (479, 641)])
def test_odd_image_sizes_are_answered(pipeline, shape):
    rows, columns = shape
    camera = Camera(columns, rows, 525, 525, columns / 2, rows / 2)
    assert not pipeline.detect(Frame(np.zeros((*shape, 3), np.uint8), np.ones(shape), camera))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gripper": "claw"}, "'panda' or 'none'"),
        ({"min_score": 2}, "min_score"),
        ({"colour": 1}, "colour"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
        ({"device": "cuda:99"}, "CUDA GPUs"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(GraspError, match=message):
        GraspPipeline(**settings)


def test_auto_takes_cuda_when_there_is_one():
    assert GraspPipeline().device == ("cuda" if torch.cuda.is_available() else "cpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_cuda_grasps_the_box(box_frame):
    assert_grasps_box(Shot(), Box(), GraspPipeline(device="cuda").detect(box_frame)[0])


def test_detection_loads_nothing_of_ros_or_training():
    program = "import sys, grasp_perception as g; g.GraspPipeline(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"rclpy", "sklearn", "huggingface_hub", "grasp_perception.training"}
