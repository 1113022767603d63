"""Property tests: any message gives either a `GraspError` or finite poses."""

import array
import struct
import zlib
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from driver_messages import (
    color_message,
    depth_message,
    header,
    info_message,
    packed,
    pinhole,
    raw,
    zstd,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from raycast import Box, Raycaster

from grasp_perception import GraspError, GraspSession
from grasp_perception.data.messages.capture import Capture
from grasp_perception.data.messages.images import (
    COLOR_ENCODINGS,
    MASK_ENCODINGS,
    decode_color,
    decode_depth,
    decode_mask,
)
from grasp_perception.data.messages.presets import CameraSettings

FRAME = Raycaster(0.6, 20, pinhole(64, 48, 160)).frame(Box())
GOOD = Capture(
    CameraSettings(depth_offset=(0.02, 0, 0)),
    color_message(FRAME.color),
    depth_message(FRAME.depth),
    info_message(FRAME.camera),
)
COMPRESSED = [
    color_message(FRAME.color, "jpeg"),
    color_message(FRAME.color, "png"),
    depth_message(FRAME.depth, "32FC1; compressedDepth png"),
    depth_message(FRAME.depth, "16UC1; compressedDepth rvl"),
    depth_message(FRAME.depth, "16UC1; tiff compressed"),
    zstd(color_message(FRAME.color)),
    zstd(depth_message(FRAME.depth)),
]
sizes = st.sampled_from([0, 1, 2, 3, 24, 32, 47, 48, 64, 96, 128, 192, 256, 8192, 2**32 - 1])
numbers = st.floats() | st.floats(-3, 3) | st.floats(1, 2000)


def assert_refused_or_finite(pipeline, capture):
    """Assert that the capture raises `GraspError`, or that its tracked grasps are all finite."""
    try:
        frame, _ = capture.decode(lambda *_: None)
    except GraspError:
        return
    session = GraspSession(pipeline)
    for _ in range(2):
        for grasp in session.detect(frame):
            assert np.isfinite([*grasp.position, grasp.width, grasp.score]).all()
            assert np.linalg.norm(grasp.orientation) == pytest.approx(1)


@st.composite
def images(draw):
    """Draw a raw Image. Most have a consistent length, so that they pass the first check."""
    encoding = draw(st.sampled_from([*COLOR_ENCODINGS, *MASK_ENCODINGS, "", "rgb"]))
    pixels = np.random.default_rng(draw(st.integers(0, 9))).integers(0, 256, (72, 512), np.uint8)
    image = raw(pixels[: draw(st.sampled_from([48, 48, 48, 72, 1, 2, 3]))], encoding)
    image.width, image.height = 64, min(image.height, 48)
    image.is_bigendian = draw(st.integers(0, 2))
    for name in draw(st.sets(st.sampled_from(["width", "height", "step"]), max_size=2)):
        setattr(image, name, draw(sizes))
    return image


@st.composite
def damaged(draw):
    """Draw a CompressedImage with changed bytes, another format or missing data."""
    message = deepcopy(draw(st.sampled_from(COMPRESSED)))
    message.format = draw(
        st.sampled_from([message.format] * 9 + [m.format for m in COMPRESSED] + [""])
    )
    for at, byte in draw(
        st.lists(st.tuples(st.integers(-200, 200), st.integers(0, 255)), max_size=4)
    ):
        message.data[at] = byte
    message.data = message.data[: draw(st.none() | st.integers(0, 300))]
    return message


@st.composite
def calibrations(draw):
    """Draw a CameraInfo with a few arbitrary values."""
    info = info_message(FRAME.camera, d=[0.0] * draw(st.sampled_from([0, 1, 4, 5, 5, 8, 14])))
    info.distortion_model = draw(st.sampled_from(["plumb_bob", "equidistant", "", "other"]))
    for name in draw(st.lists(st.sampled_from("kpd"), max_size=3)):
        if len(values := getattr(info, name)):
            values[draw(st.integers(0, len(values) - 1))] = draw(numbers)
    for name in draw(
        st.sets(st.sampled_from(["width", "height", "binning_x", "binning_y"]), max_size=2)
    ):
        setattr(info, name, draw(sizes))
    if draw(st.integers(0, 3)) == 3:
        roi = info.roi
        roi.x_offset, roi.y_offset, roi.width, roi.height = (draw(sizes) for _ in range(4))
    return info


@settings(max_examples=150)
@given(images() | damaged())
def test_any_image_decodes_or_is_refused(message):
    for decode in (decode_color, decode_depth, decode_mask):
        with suppress(GraspError):
            assert decode(message).size


@given(st.sampled_from(["color", "depth", "mask"]), images() | damaged())
def test_any_image_gives_finite_poses_or_is_refused(pipeline, part, message):
    assert_refused_or_finite(pipeline, replace(GOOD, **{part: message}))


@settings(max_examples=20)
@given(st.floats(width=32), st.floats(0, 1), st.integers(0, 9))
def test_any_depth_values_give_finite_poses_or_are_refused(pipeline, value, fraction, seed):
    chosen = np.random.default_rng(seed).random(FRAME.depth.shape) <= fraction
    depth = raw(np.where(chosen, np.float32(value), FRAME.depth), "32FC1")
    assert_refused_or_finite(pipeline, replace(GOOD, depth=depth))


@settings(max_examples=80)
@given(calibrations(), st.booleans(), st.booleans())
def test_any_calibration_gives_finite_poses_or_is_refused(pipeline, info, of_depth, rectified):
    capture = replace(GOOD, settings=GOOD.settings.model_copy(update={"rectified": rectified}))
    if of_depth:
        depth = deepcopy(GOOD.depth)
        depth.header = info.header = header(frame="infrared")
        assert_refused_or_finite(pipeline, replace(capture, depth=depth, depth_info=info))
    else:
        assert_refused_or_finite(pipeline, replace(capture, info=info))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [7000, 10_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(side):
    png = bytearray(COMPRESSED[1].data)
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    rvl = packed("16UC1; compressedDepth rvl", bytes(12) + struct.pack("<III", side, side, 0))
    plain = raw(np.zeros((1, 1), np.uint16), "16UC1")
    plain.width, plain.height, plain.data = side, side, array.array("B")
    for message in (packed("png", png), rvl, plain, zstd(plain)):
        with pytest.raises(GraspError, match="too large.*8192"):
            decode_depth(message)


def test_a_depth_unit_reads_tenths_of_a_millimeter():
    capture = replace(GOOD, depth=depth_message(FRAME.depth * 10))
    with pytest.raises(GraspError, match="units"):
        capture.decode(lambda *_: None)
    frame, _ = replace(capture, settings=CameraSettings(depth_unit=1e-4)).decode(lambda *_: None)
    assert np.abs(frame.depth - FRAME.depth).max() < 1e-4
