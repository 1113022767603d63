"""A RealSense as a source, through the library's software device, recorder and playback."""

import json
import time

import numpy as np
import pytest
from raycast import QVGA, Box, Raycaster

from grasp_perception import GraspError, read_frames
from grasp_perception.cli.main import main
from grasp_perception.data.realsense import _camera

rs = pytest.importorskip("pyrealsense2")

COLOR = Raycaster(0.4, 0, QVGA)
BASELINE_M, UNIT_M, FRAMES = 0.03, 0.0001, 4  # that unit is a D405's
BOX = Box((0.09, 0.04, 0.04), color=(200, 50, 20))


def lens(model=rs.distortion.none, coefficients=(0,) * 5):
    made = rs.intrinsics()
    made.width, made.height, made.fx, made.fy = QVGA.width, QVGA.height, QVGA.fx, QVGA.fy
    made.ppx, made.ppy, made.model, made.coeffs = QVGA.cx, QVGA.cy, model, list(coefficients)
    return made


def software_camera():
    """Return a device, and a function that sends a frame. Its two cameras are apart."""
    device, parts = rs.software_device(), []
    beside = COLOR.frame(Box(BOX.size, (-BASELINE_M, 0))).depth
    images = np.rint(beside / UNIT_M).astype(np.uint16), COLOR.frame(BOX).color[..., ::-1].copy()
    kinds = (rs.stream.depth, rs.format.z16, 2), (rs.stream.color, rs.format.bgr8, 3)
    for uid, (image, (kind, layout, size)) in enumerate(zip(images, kinds, strict=True)):
        sensor, stream = device.add_sensor(kind.name), rs.video_stream()
        stream.type, stream.fmt, stream.bpp, stream.uid, stream.index = kind, layout, size, uid, 0
        stream.width, stream.height, stream.fps, stream.intrinsics = 320, 240, 30, lens()
        parts.append((sensor, sensor.add_video_stream(stream, True), image, size))
    parts[0][0].add_read_only_option(rs.option.depth_units, UNIT_M)
    offset = rs.extrinsics()
    offset.rotation, offset.translation = np.eye(3).ravel().tolist(), [BASELINE_M, 0, 0]
    parts[0][1].register_extrinsics_to(parts[1][1], offset)
    device.create_matcher(rs.matchers.default)

    def send(number):
        for sensor, profile, image, size in parts:
            frame = rs.software_video_frame()
            frame.pixels, frame.bpp, frame.stride = image, size, 320 * size
            frame.timestamp, frame.frame_number = 1000 + number * 1000 / 30, number
            frame.domain, frame.depth_units = rs.timestamp_domain.hardware_clock, UNIT_M
            frame.profile = profile.as_video_stream_profile()
            sensor.on_video_frame(frame)

    return device, parts, send


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path, (device, parts, send) = tmp_path_factory.mktemp("camera") / "box.db3", software_camera()
    recorder = rs.recorder(str(path), device)
    for sensor, profile, *_ in parts:
        sensor.open(profile)
        sensor.start(lambda _: None)
    for number in range(FRAMES + 1):  # the library may drop a recording's first frame
        send(number)
        time.sleep(0.04)
    for sensor, *_ in parts:
        sensor.stop()
        sensor.close()
    del recorder
    return f"realsense:{path}"


def test_a_recording_gives_each_frame_in_rgb_with_registered_depth_in_meters(recording):
    frames, truth = list(read_frames(recording)), COLOR.frame(BOX)
    assert len(frames) in (FRAMES, FRAMES + 1) and frames[1].name == "box_000001"
    assert (frames[0].color == truth.color).all() and frames[0].camera == QVGA
    top = truth.depth < 0.361
    assert np.mean(np.abs(frames[0].depth - truth.depth)[top] < 0.0005) > 0.95


def test_a_slow_start_loses_no_frame(recording, monkeypatch):
    start = rs.pipeline.start
    monkeypatch.setattr(rs.pipeline, "start", lambda *given: (start(*given), time.sleep(0.3))[0])
    assert len(list(read_frames(recording))) in (FRAMES, FRAMES + 1)


def test_detect_reads_it(recording, capsys):
    assert main(["detect", recording, "--json"]) == 0
    answers = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert len(answers) in (FRAMES, FRAMES + 1)
    assert COLOR.to_world(answers[0]["grasps"][0]["position"]) == pytest.approx(
        BOX.center, abs=0.02
    )


@pytest.mark.parametrize(
    "model", ["brown_conrady", "inverse_brown_conrady", "modified_brown_conrady"]
)
def test_a_distorted_lens_projects_as_in_the_library(model):
    made = lens(
        getattr(rs.distortion, model), (-0.055, 0.065, -0.0008, 0.0006, -0.021)
    )  # a D455's size
    point = [0.25, -0.18, 0.5]
    expected = rs.rs2_project_point_to_pixel(made, point)
    assert _camera(made).project(np.array([point]))[0] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("0000", "connected cameras are"),
        ("{}/none.db3", "No such file"),
        ("{}/bad.db3", "Check it"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, cause):
    (tmp_path / "bad.db3").write_text("not a recording")
    with pytest.raises(GraspError, match=cause):
        next(read_frames(f"realsense:{name.format(tmp_path)}"))
