"""Tests of decoding PointCloud2 messages, alone and from a bag."""

import numpy as np
import pytest
from bags import camera_topics, record, transform
from cloud_samples import cloud_of, shuffled
from driver_messages import cloud_message, header, raw
from scipy.spatial.transform import Rotation

from grasp_perception import GraspError
from grasp_perception.data.bags import BagFrames
from grasp_perception.data.messages.clouds import CloudCapture
from grasp_perception.data.messages.presets import CameraSettings, read_preset


def decode(message, mask=None, **settings):
    return CloudCapture(CameraSettings(**settings), message, mask).decode(lambda *_: None)[0]


def assert_same_frame(frame, expected):
    assert frame.camera == expected.camera
    assert frame.depth == pytest.approx(expected.depth, abs=1e-6)
    assert (frame.color == expected.color).all()


@pytest.mark.parametrize(
    "layout", [{}, {"padding": 12}, {"big_endian": True}, {"color_field": "rgba"}], ids=str
)
@pytest.mark.parametrize("organized", [True, False])
def test_every_layout_gives_the_same_frame(small_frame, layout, organized):
    cloud = cloud_of(small_frame), small_frame.color
    message = cloud_message(*(cloud if organized else shuffled(*cloud)), **layout)
    assert_same_frame(decode(message), small_frame)


def test_a_unit_a_mask_and_a_stale_row_step_are_taken_into_account(small_frame):
    message = cloud_message(*shuffled(1000 * cloud_of(small_frame), small_frame.color))
    message.row_step = 640 * message.point_step
    mask = (small_frame.depth < 0.7).astype(np.uint8)
    frame = decode(message, raw(mask, "mono8"), depth_unit=0.001)
    assert_same_frame(frame, small_frame)
    assert (frame.mask == mask).all()


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        ("width", 0, "is empty"),
        ("width", 2**31, "too large"),
        ("width", 161, "is broken"),
        ("point_step", 0, "is broken"),
        ("point_step", 16, "is broken"),
        ("data", b"", "is broken"),
        ("data", b"\xff" * 32 * 160 * 120, "NaN"),
        ("fields", [], "needs x, y and z"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_message_is_refused(small_frame, field, value, problem):
    message = cloud_message(cloud_of(small_frame), small_frame.color)
    setattr(message, field, value)
    with pytest.raises(GraspError, match=problem):
        decode(message)


def test_a_bags_clouds_are_read_if_asked_for_or_if_it_has_no_images(tmp_path, small_frame):
    cloud = {"/points": cloud_message(cloud_of(small_frame), small_frame.color)}
    alone = record(tmp_path / "alone", [cloud, cloud])
    both = record(tmp_path / "both", [camera_topics(small_frame, 1) | cloud, cloud])
    for stored in (BagFrames(alone, None, {}), BagFrames(both, None, {"cloud_topic": "points"})):
        _, frame = (each.read() for each in stored)
        assert frame.name.endswith("_000001")
        assert_same_frame(frame, small_frame)


def test_tf_takes_a_cloud_to_the_optical_frame(tmp_path, small_frame):
    message = cloud_message(cloud_of(small_frame) + (0.3, 0, 0), small_frame.color)
    message.header = header(1, "base")
    raycaster = {"/tf_static": transform(("base", "eye", 0.3)), "/points": message}
    (stored,) = BagFrames(record(tmp_path / "run", [raycaster]), None, {"optical_frame": "eye"})
    assert stored.capture.frame_id == "eye"
    assert_same_frame(stored.read(), small_frame)
    with pytest.raises(GraspError, match="'base', and TF does not connect.*'eye'"):
        decode(message, optical_frame="eye")


def x_forward(frame, frame_id):
    """Return the frame's cloud in the axes of the camera's body, under this frame's name."""
    message = cloud_message(cloud_of(frame)[..., [2, 0, 1]] * (1, -1, -1), frame.color)
    message.header = header(1, frame_id)
    return message


def test_the_zed_preset_reads_its_drivers_cloud(small_frame):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", (-np.pi / 2, 0, -np.pi / 2)).as_matrix()
    frames = "zed_left_camera_frame", "zed_left_camera_frame_optical"
    capture = CloudCapture(CameraSettings(**read_preset("zed")), x_forward(small_frame, frames[0]))
    assert capture.frame_id == frames[1]
    assert_same_frame(capture.decode(lambda *asked: {frames: pose}[asked])[0], small_frame)


def test_gazebos_cloud_is_turned_only_if_it_names_the_optical_frame(small_frame):
    assert_same_frame(decode(x_forward(small_frame, "camera_optical_frame")), small_frame)
    assert_same_frame(decode(x_forward(small_frame, "eye"), optical_frame="eye"), small_frame)
    with pytest.raises(GraspError, match=r"along \+x.*optical_frame"):
        decode(x_forward(small_frame, "camera_link"))
