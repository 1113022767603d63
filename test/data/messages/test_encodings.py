"""Tests that one scene gives the same frame and top pose however it is sent.

`pytest -s` prints the figures.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from driver_messages import (
    apart,
    color_message,
    depth_message,
    header,
    info_message,
    pinhole,
    render_box,
)
from sensor_msgs.msg import RegionOfInterest

from grasp_perception.data.messages.capture import Capture
from grasp_perception.data.messages.presets import CameraSettings

VGA = pinhole(640, 480)
DISTORTED = replace(VGA, distortion=(0.1, -0.19, 0.001, -0.002, 0.05))
render_box = cache(render_box)


def make_capture(
    camera=VGA, color="rgb8", depth="16UC1", lens=None, info=None, settings=None, **layout
):
    """Return the scene's messages in these encodings. `lens` is the depth's camera, if another."""
    return Capture(
        CameraSettings(**settings or {}),
        color_message(render_box(camera)[0], color, **layout),
        depth_message(render_box(lens or camera)[1], depth, **layout),
        info or info_message(camera),
    )


def with_holes():
    """Return a capture whose float depth has NaN and infinite borders."""
    depth = render_box(VGA)[1].copy()
    depth[:20], depth[:, :20], depth[-20:] = np.inf, np.nan, -np.inf
    return replace(make_capture(), depth=depth_message(depth, "32FC1"))


def cropped():
    """Return a capture that is cropped to its CameraInfo's region of interest."""
    color, depth = (image[60:420, 100:580] for image in render_box(VGA))
    roi = RegionOfInterest(x_offset=100, y_offset=60, width=480, height=360)
    info = info_message(VGA, roi=roi)
    return replace(make_capture(info=info), color=color_message(color), depth=depth_message(depth))


def unregistered(camera, lens):
    """Return a capture whose depth comes from the camera `lens`, 25 mm beside the color camera."""
    depth, info = depth_message(render_box(lens, aside=-0.025)[1]), info_message(lens)
    depth.header = info.header = header(frame="infrared")
    capture = make_capture(camera, settings={"depth_offset": (-0.025, 0, 0)})
    return replace(capture, depth=depth, depth_info=info)


COLORS = "bgr8 rgba8 bgra8 rgb16 mono8 mono16 bayer_grbg8 bayer_rggb8 yuv422 yuyv jpeg png"
DEPTHS = [
    "mono16",
    "32FC1",
    "16UC1; compressedDepth png",
    "16UC1; compressedDepth rvl",
    "32FC1; compressedDepth",
    "16UC1; tiff compressed",
]
SIZES = [(320, 240), (424, 240), (848, 480), (960, 540), (1280, 720), (1920, 1080)]
VARIANTS = {
    **{f"color {name}": lambda name=name: make_capture(color=name) for name in COLORS.split()},
    **{f"depth {name}": lambda name=name: make_capture(depth=name) for name in DEPTHS},
    **{f"{w}x{h}": lambda w=w, h=h: make_capture(pinhole(w, h)) for w, h in SIZES},
    "padded and big-endian": lambda: make_capture(padding=6, big_endian=True),
    "NaN and infinity": with_holes,
    "distorted": lambda: make_capture(DISTORTED),
    "rectified": lambda: make_capture(info=info_message(DISTORTED), settings={"rectified": True}),
    "binned": lambda: make_capture(
        pinhole(320, 240), info=info_message(VGA, binning_x=2, binning_y=2)
    ),
    "cropped": cropped,
    "smaller depth": lambda: make_capture(lens=pinhole(320, 240)),
    "smaller color": lambda: make_capture(pinhole(320, 240), lens=VGA),
    "unregistered": lambda: unregistered(DISTORTED, pinhole(640, 480, 587)),
    "unregistered and wider": lambda: unregistered(pinhole(1280, 720), pinhole(512, 424, 365)),
}


@pytest.fixture(scope="module", autouse=True)
def _clear_image_cache():
    yield
    render_box.cache_clear()


def decoded(name):
    """Return the frame of one variant, which must decode without a warning."""
    frame, warning = VARIANTS[name]().decode(lambda *_: None)
    assert warning is None
    return frame


@pytest.mark.parametrize("name", VARIANTS)
def test_the_frame_shows_the_scene_as_its_camera_would(name):
    frame = decoded(name)
    color, depth = render_box(frame.camera)
    on_box = color[..., 0] > 2.0 * color[..., 1]
    errors = np.abs(frame.depth - depth)
    assert np.nanpercentile(errors, 99) < 0.0025
    assert (errors[on_box] < 0.005).mean() > 0.9  # half a coarse pixel, on its steep sides
    expected = color[on_box].mean(axis=0)
    if "mono" in name and "color" in name:
        expected = expected @ (0.299, 0.587, 0.114)
    assert np.abs(np.median(frame.color[on_box], axis=0) - expected).max() < 15


@pytest.fixture(scope="module")
def gaps(pipeline):
    """The millimeters and degrees between each variant's top pose and that of the first."""
    bests = {name: pipeline.detect(decoded(name))[0] for name in VARIANTS}
    poses = {name: (best.position, best.orientation) for name, best in bests.items()}
    gaps = {name: apart(poses["color bgr8"], pose) for name, pose in poses.items()}
    print("{} variants: {:.1f} mm, {:.1f}°".format(len(gaps), *np.max([*gaps.values()], axis=0)))
    return gaps


@pytest.mark.xfail(reason="the search places a grasp only to about 5 mm, its step in depth")
def test_the_top_pose_is_within_3_mm_and_3_degrees(gaps):
    assert not {name: gap for name, gap in gaps.items() if max(gap) >= 3}


def test_every_variant_has_the_same_top_grasp(gaps):
    assert not {name: gap for name, gap in gaps.items() if gap[0] > 8 or gap[1] > 5}
