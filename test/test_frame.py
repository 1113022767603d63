"""Tests of how `Frame` converts and validates its input."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from raycast import KINECT

from grasp_perception import Frame, GraspError
from grasp_perception.data.images import read_mask

COLOR = np.zeros((480, 640, 3), np.uint8)
METERS = np.full((480, 640), 0.8, np.float32)


@pytest.mark.parametrize(
    ("value", "dtype", "hole"),
    [(800, "<u2", 0), (800, ">u2", 0), (0.8, "f4", np.nan), (0.8, "f8", np.inf), (0.8, "f4", -1)],
)
def test_depth_becomes_meters_with_nan_holes(value, dtype, hole):
    depth = np.full((480, 640), value, dtype)
    depth[0, 0] = hole
    depth.flags.writeable = False
    frame = Frame(COLOR, depth, KINECT)
    assert frame.depth.dtype == np.float32
    assert np.isnan(frame.depth[0, 0])
    assert frame.depth[1, 1] == pytest.approx(0.8)


def test_depth_mask_and_camera_are_resized_to_the_color_image():
    frame = Frame(COLOR, METERS[::2, ::2], KINECT.resized(320, 240), np.ones((120, 160)))
    assert frame.depth.shape == frame.mask.shape == (480, 640)
    assert frame.camera == KINECT


def test_an_intrinsic_matrix_is_accepted_as_the_camera():
    assert Frame(COLOR, METERS, KINECT.matrix).camera == KINECT


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((METERS,), "uint8 RGB"),
        ((COLOR[..., :2],), "uint8 RGB"),
        ((None,), "neither color nor depth"),
        ((None, METERS), "no calibration"),
        ((None, METERS[:4], KINECT), "depth is only 640x4"),
        ((None, COLOR, KINECT), "depth has shape"),
        ((COLOR / 255,), "uint8 RGB"),
        ((COLOR[:4],), "at least 32"),
        ((COLOR, METERS), "no calibration"),
        ((COLOR, METERS, KINECT.matrix.T), "transposed"),
        ((COLOR, METERS * 1000, KINECT), "800 m away.*units"),
        ((COLOR, np.ones((480, 640), np.uint16), KINECT), "0.001 m away.*units"),
        ((COLOR, COLOR[..., 0], KINECT), "depth is uint8"),
        ((COLOR, METERS[:424, :512], KINECT), "512x424 but color is 640x480.*registered"),
        ((COLOR, METERS, KINECT, COLOR), "mask has shape"),
    ],
)
def test_bad_input_raises_an_error_that_names_the_cause(arguments, message):
    with pytest.raises(GraspError, match=message):
        Frame(*arguments)


LEVEL_POSE = np.array([[0, 0, 1, 0.1], [-1, 0, 0, 0.2], [0, -1, 0, 0.3], [0, 0, 0, 1]])


def test_up_becomes_a_unit_vector():
    assert Frame(COLOR, up=[0, -6, -8]).up == pytest.approx([0, -0.6, -0.8])
    assert Frame(COLOR).up is None


def test_a_pose_can_be_replaced():
    frame = replace(Frame(COLOR, pose=np.eye(4)), pose=LEVEL_POSE)
    assert frame.up == pytest.approx(LEVEL_POSE[2, :3])


def test_a_pose_implies_up_and_is_copied():
    pose = LEVEL_POSE.copy()
    frame = Frame(COLOR, pose=pose)
    pose[:] = 0
    assert frame.up == pytest.approx([0, -1, 0])
    assert frame.pose == pytest.approx(LEVEL_POSE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"up": (0, 0, 0)}, "up is zero"),
        ({"up": (0, 1)}, "x, y and z"),
        ({"up": (0, np.nan, 1)}, "finite"),
        ({"up": "z"}, "x, y and z"),
        ({"pose": np.eye(3)}, "4x4"),
        ({"pose": LEVEL_POSE.T}, "Transpose it"),
        ({"pose": np.diag([1, 1, -1, 1])}, "mirrors"),
        ({"pose": np.diag([1000, 1000, 1000, 1])}, "scales"),
    ],
)
def test_a_bad_up_or_pose_is_refused(arguments, message):
    with pytest.raises(GraspError, match=message):
        Frame(COLOR, **arguments)


def test_depth_alone_gets_a_uniform_gray():
    frame = Frame(None, METERS, KINECT)
    assert (frame.color.shape, frame.color.dtype) == ((480, 640, 3), np.uint8)
    assert (frame.color == 128).all()


@pytest.mark.parametrize(("dtype", "gain"), [("u1", 1), ("<u2", 257), (">u2", 257), ("<u2", 4)])
def test_gray_of_8_10_or_16_bits_becomes_the_same_rgb(dtype, gain):
    gray = np.tile(np.arange(640) * 250 // 640, (480, 1))
    gray[0, :8] = 255
    infrared = (gray * gain).astype(dtype)
    infrared[0, :8] = np.iinfo(dtype).max  # a highlight
    assert (Frame(infrared).color == gray[..., None]).all()


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i8", "u8"])
def test_instances_are_resized_without_new_ids(dtype):
    ids = np.zeros((120, 160), dtype)
    ids[10:20, 10:20], ids[10:20, 20:30] = 3, 200
    instances = Frame(COLOR, instances=ids).instances
    assert instances.dtype == np.int32
    assert (instances == ids.repeat(4, axis=0).repeat(4, axis=1)).all()


@pytest.mark.parametrize(
    ("instances", "message"),
    [
        (METERS, "float32"),
        (COLOR, r"shape \(480, 640, 3\)"),
        (np.full((480, 640), -1), "from -1.*0 for the background"),
        (np.full((480, 640), 2**31), "to 2147483648"),
        (np.ones((100, 100), int), "100x100 but color is 640x480"),
    ],
)
def test_bad_instances_are_refused(instances, message):
    with pytest.raises(GraspError, match=message):
        Frame(COLOR, instances=instances)


def test_replace_keeps_every_other_field():
    ids = np.full((480, 640), 70_000)
    frame = Frame(None, METERS, KINECT, METERS > 0, name="a", pose=LEVEL_POSE, instances=ids)
    other = replace(frame, name="b")
    assert (other.name, other.camera) == ("b", KINECT)
    for field in ("color", "depth", "mask", "up", "pose", "instances"):
        assert np.array_equal(getattr(other, field), getattr(frame, field))


@pytest.mark.parametrize("has_color", [True, False])
def test_an_image_may_have_a_channel_axis(has_color):
    ramp = np.tile(np.arange(640, dtype=np.uint16), (480, 1))[..., None]
    frame = Frame(ramp if has_color else None, ramp + 500, KINECT, ramp // 99, instances=ramp)
    assert frame.depth == pytest.approx((ramp[..., 0] + 500) / 1000)
    assert (frame.instances == ramp[..., 0]).all() and (frame.mask == (ramp[..., 0] >= 99)).all()


@pytest.mark.parametrize(("inside", "outside"), [(0.95, 0.02), (5.0, -5.0), (1, -1), (1, np.nan)])
def test_a_mask_may_hold_probabilities_or_logits(inside, outside):
    wanted = np.indices((480, 640))[1] < 100
    assert np.array_equal(Frame(COLOR, mask=np.where(wanted, inside, outside)).mask, wanted)


def test_a_mask_with_no_background_is_refused():
    with pytest.raises(GraspError, match="no background"):
        Frame(COLOR, mask=np.where(np.indices((480, 640))[1] < 100, 250, 3))


def test_a_mask_may_hold_probabilities_in_8_bits():
    wanted = np.indices((480, 640))[1] < 100
    chances = 0.97 * wanted + np.random.default_rng(0).uniform(0, 0.03, wanted.shape)
    assert np.array_equal(Frame(COLOR, mask=(255 * chances).astype(np.uint8)).mask, wanted)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_file_of_probabilities_reads_alike_as_gray_and_as_color(tmp_path, mode):
    wanted = np.indices((480, 640))[1] < 100
    chances = 0.97 * wanted + np.random.default_rng(0).uniform(0, 0.03, wanted.shape)
    Image.fromarray((255 * chances).astype(np.uint8)).convert(mode).save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png"), wanted)


def test_a_gray_photo_is_no_mask():
    with pytest.raises(GraspError, match="no background"):
        Frame(COLOR, mask=np.random.default_rng(0).integers(5, 250, (480, 640), np.uint8))
