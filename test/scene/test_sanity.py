"""Tests that faulty frames get a warning that names the fault, and that correct frames get none."""

from dataclasses import replace

import numpy as np
import pytest
from raycast import KINECT, Box, Raycaster

from grasp_perception import Frame, GraspPipeline, read_frames
from grasp_perception.scene.sanity import SanityChecks
from grasp_perception.scene.scene import build_scene

CAMERA = KINECT.resized(320, 240)
RAYCASTER = Raycaster(0.7, 25, CAMERA)
BOXES = Box(), Box((0.08, 0.05, 0.06), (0.2, 0.1), 2), Box((0.1, 0.03, 0.05), (-0.15, -0.1), 1)


@pytest.fixture
def warnings(caplog):
    """A function that checks frames in turn and returns the warnings that were logged."""

    def warnings(*frames):
        caplog.clear()
        check = SanityChecks()
        for frame in frames:
            check(build_scene(frame))
        return caplog.messages

    return warnings


def along_the_ray(frame):
    """Return the frame with its depth replaced by the length of each pixel's ray."""
    c = frame.camera
    v, u = np.mgrid[: c.height, : c.width]
    stretch = np.sqrt(1 + ((u - c.cx) / c.fx) ** 2 + ((v - c.cy) / c.fy) ** 2)
    return Frame(frame.color, frame.depth * stretch, c)


@pytest.mark.parametrize("wood", [False, True])
@pytest.mark.parametrize(("distance", "tilt"), [(0.3, 0), (0.8, 50), (1.6, 20)])
def test_a_correct_frame_gets_no_warning(warnings, distance, tilt, wood):
    assert not warnings(Raycaster(distance, tilt, CAMERA).frame(*BOXES, wood=wood, noise=0.002))


def test_color_alone_and_empty_depth_get_no_warning(warnings, small_frame):
    color, camera = small_frame.color, small_frame.camera
    assert not warnings(Frame(color), Frame(color, np.zeros_like(small_frame.depth), camera))


def test_a_strip_and_a_far_wall_behind_near_things_get_no_warning(warnings):
    strip = replace(KINECT, width=1920, height=36, fx=1500, fy=1500, cx=959.5, cy=17.5)
    assert not warnings(Raycaster(0.7, 10, strip).frame(Box()))
    assert not warnings(Raycaster(0.6, 85, CAMERA).frame(Box()))


def test_a_matrix_for_another_size_warns_once(warnings):
    frame = RAYCASTER.frame(*BOXES)
    wrong = Frame(frame.color, frame.depth, CAMERA.resized(160, 120).matrix)
    (message,) = warnings(frame, wrong, wrong)
    assert "another image size" in message


def test_depth_in_tenths_of_a_millimetre_warns_once(warnings):
    frame = Raycaster(0.3, 0, CAMERA).frame(Box((0.04, 0.006, 0.006)))
    wrong = Frame(frame.color, np.rint(frame.depth * 1e4).astype(np.uint16), CAMERA, name="pin")
    (message,) = warnings(wrong, wrong)
    assert message.startswith("pin: ")
    assert "really 0.30 m" in message
    assert "0.0001" in message


@pytest.mark.parametrize("tilt", [0, 25, 45])
def test_depth_along_the_ray_warns_once(warnings, tilt):
    wrong = along_the_ray(Raycaster(0.7, tilt, CAMERA).frame(*BOXES, noise=0.001))
    (message,) = warnings(wrong, wrong)
    assert "along each pixel's ray" in message


@pytest.mark.parametrize(
    ("zoom", "baseline"),
    [(1, 0.025), (1.1, -0.025), (0.63, 0.015)],
    ids=["shift", "narrow", "wide"],
)
def test_unregistered_depth_warns_once(warnings, zoom, baseline):
    lens = replace(CAMERA, fx=CAMERA.fx * zoom, fy=CAMERA.fy * zoom)
    moved = [replace(box, xy=(box.xy[0] - baseline, box.xy[1])) for box in BOXES]
    depth = replace(RAYCASTER, camera=lens).frame(*moved, noise=0.001).depth
    wrong = Frame(RAYCASTER.frame(*BOXES).color, depth, CAMERA)
    (message,) = warnings(wrong, wrong)
    assert "not registered" in message


def test_a_pipeline_warns_once_and_gives_the_same_grasps(caplog):
    pipeline, wrong = GraspPipeline(device="cpu"), along_the_ray(RAYCASTER.frame(*BOXES))
    warned = pipeline.detect(wrong)
    assert warned
    assert pipeline.detect(wrong) == warned
    assert len(caplog.messages) == 1


def test_of_the_public_frames_only_the_faulty_ones_get_a_warning(warnings, shared):
    folders = sorted({path.parent for path in shared.rglob("*d.png")})
    found = {
        folder.name: "".join(message for f in read_frames(folder) for message in warnings(f))
        for folder in folders
    }
    assert "tenth of a millimetre" in found.pop("tenth-millimetre-depth")
    assert "curved" in found.pop("ray-length-depth")
    assert not {name: text for name, text in found.items() if text}


def test_a_cloud_of_few_points_gets_a_warning(warnings):
    frame = Raycaster(0.7, 25, KINECT.resized(64, 48)).frame(*BOXES)
    rays = frame.camera.rays(np.argwhere(frame.depth > 0)[:, ::-1])
    (message,) = warnings(Frame.from_cloud(rays * frame.depth[frame.depth > 0][:, None]))
    assert "mm apart" in message
