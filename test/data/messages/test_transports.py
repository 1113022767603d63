"""Tests that each codec and encoding of Jazzy's image transports reads like the raw image."""

import cv2
import numpy as np
import pytest
from driver_messages import color_message, depth_message, packed, raw, zstd

from grasp_perception import GraspError
from grasp_perception.data.messages.images import (
    COLOR_ENCODINGS,
    decode_color,
    decode_depth,
    decode_mask,
)

RGB = np.full((16, 24, 3), (200, 120, 40), np.uint8)
METERS = np.linspace(0.5, 1.5, 16 * 24, dtype=np.float32).reshape(16, 24)
COLORS = ["rgb", "bgr", "rgba", "bgra"]
OTHERS = ["mono", "bayer_rggb", "bayer_bggr", "bayer_gbrg", "bayer_grbg"]


def pixels(encoding):
    """Return the pixels (16, 24, channels) of `RGB` in this encoding."""
    image = color_message(RGB, encoding)
    return np.frombuffer(image.data, COLOR_ENCODINGS[encoding][0]).reshape(16, 24, -1)


def compressed(layout, bits, codec):
    """Return the `compressed` transport's message, and the encoding of the pixels in it."""
    target = ""  # no conversion
    if codec == "jpeg":
        target = "bgr8" if layout in COLORS else "mono8"
    elif codec == "png" and layout in COLORS:
        target = f"bgr{layout[3:]}{bits}"
    stored = target or f"{layout}{bits}"
    data = cv2.imencode(f".{codec}", pixels(stored))[1]
    return packed(f"{layout}{bits}; {codec} compressed {target}", data), stored


@pytest.mark.parametrize("codec", ["jpeg", "png", "tiff"])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("layout", COLORS + OTHERS)
def test_compressed_color_keeps_its_channels(layout, bits, codec):
    message, stored = compressed(layout, bits, codec)
    expected = RGB @ (0.299, 0.587, 0.114) if stored.startswith("mono") else RGB
    assert np.abs(decode_color(message) - np.atleast_3d(expected).astype(float)).max() <= 2


@pytest.mark.parametrize(
    ("format", "stored"),
    [
        ("", "bgr8"),
        ("jpeg", "bgr8"),
        ("8UC3; tiff compressed ", "bgr8"),
        ("rgb8; tiff compressed", "rgb8"),
        ("rgb8; tiff compressed bgr8", "bgr8"),
        ("bgr8; png compressed rgb8", "rgb8"),
    ],
)
def test_the_formats_of_other_publishers_keep_their_channels(format, stored):
    data = cv2.imencode(".tiff" if "tiff" in format else ".png", pixels(stored))[1]
    assert (decode_color(packed(format, data)) == RGB).all()


@pytest.mark.parametrize(
    "message",
    [
        *(
            depth_message(METERS, f"{encoding}; compressedDepth {codec}")
            for encoding in ("16UC1", "32FC1")
            for codec in ("png", "rvl")
        ),
        depth_message(METERS, "16UC1; png compressed "),
        depth_message(METERS, "16UC1; tiff compressed "),
        packed("32FC1; tiff compressed ", cv2.imencode(".tiff", METERS)[1]),
        zstd(depth_message(METERS, "16UC1", padding=6, big_endian=True)),
        zstd(depth_message(METERS, "32FC1")),
    ],
    ids=lambda message: message.format,
)
def test_compressed_depth_keeps_its_values(message):
    depth = decode_depth(message)
    assert np.abs(depth * (0.001 if depth.dtype.kind == "u" else 1) - METERS).max() < 0.00051


@pytest.mark.parametrize("encoding", ["rgb8", "bgra8", "rgb16", "bayer_grbg8", "yuyv"])
def test_zstd_color_is_the_raw_image(encoding):
    image = color_message(RGB, encoding, padding=4)
    assert (decode_color(zstd(image)) == decode_color(image)).all()


def test_zstd_holds_planar_color_and_masks():
    planar = raw(np.full((24, 24), 128, np.uint8), "nv12")
    planar.height = 16
    assert (decode_color(zstd(planar)) == decode_color(planar)).all()
    mask = np.eye(4, dtype=np.uint8)
    assert (decode_mask(zstd(raw(mask, "mono8"))) == mask).all()


def test_a_zstd_image_that_is_cut_short_or_too_long_is_refused():
    image = color_message(RGB)
    whole = zstd(image).data
    image.height = 1
    for data in (b"", whole[:10], whole[:30], whole[:-4], zstd(image).data):
        with pytest.raises(GraspError, match="the zstd image is broken"):
            decode_color(packed("zstd", data))
