import pytest
import torch
from raycast import Box, Shot

from grasp_perception import Frame, GraspError, GraspPipeline


def test_color_alone_gives_rectangles_without_poses(pipeline, box_frame):
    best = pipeline.detect(Frame(box_frame.color))[0]
    assert best.rectangle.angle_to(Shot().rectangle(Box())) < 0.4
    assert (best.position, best.orientation, best.width) == (None, None, None)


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
