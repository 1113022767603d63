"""Tests that a faulty frame is refused with its cause, and that no correct frame is."""

import json
from dataclasses import replace

import numpy as np
import pytest
from cloud_samples import cloud_of
from driver_messages import info_message
from perceived import perceive
from raycast import KINECT, Box, Raycaster
from scipy.spatial.transform import Rotation

from grasp_perception import Camera, Frame, GraspError, read_frames
from grasp_perception.cli.main import main
from grasp_perception.data.folder import write_frame
from grasp_perception.data.intrinsics import read_camera
from grasp_perception.data.messages.capture import decode_camera_info
from grasp_perception.scene import sanity
from grasp_perception.scene.support import plane_axes
from grasp_perception.settings import Settings
from grasp_perception.simulation.scenes import random_scene

CAMERA = KINECT.resized(320, 240)
RAYCASTER = Raycaster(0.7, 25, CAMERA)
BOXES = Box(), Box((0.08, 0.05, 0.06), (0.2, 0.1), 2), Box((0.1, 0.03, 0.05), (-0.15, -0.1), 1)
FRAME = RAYCASTER.frame(*BOXES, noise=0.001)
WALL = Box((2, 0.02, 1), (0, 0.25), 0)


def check_of(frame):
    """Return the name of the check that refuses the frame, or None."""
    scene = perceive(frame)
    return scene and scene.fault and scene.fault.check


def turned(pose, axes, *degrees):
    """Return a pose in a world that is turned about its origin."""
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler(axes, np.squeeze(degrees), degrees=True).as_matrix()
    return turn @ pose


def of_the_body(pose):
    """Return the pose of the camera's body frame, with x forward, y left and z up."""
    return pose[:, [2, 0, 1, 3]] * (1, -1, -1, 1)


def along_the_ray(frame):
    """Return the frame with its depth replaced by the length of each pixel's ray."""
    c = frame.camera
    v, u = np.mgrid[: c.height, : c.width]
    stretch = np.sqrt(1 + ((u - c.cx) / c.fx) ** 2 + ((v - c.cy) / c.fy) ** 2)
    return Frame(frame.color, frame.depth * stretch, c)


def cropped(frame, left, top, width, height):
    window = np.s_[top : top + height, left : left + width]
    matrix = frame.camera.matrix - [[0, 0, left], [0, 0, top], [0, 0, 0]]
    return Frame(frame.color[window], frame.depth[window], matrix)


def unregistered(zoom=1.0, baseline=0.025):
    lens = replace(CAMERA, fx=CAMERA.fx * zoom, fy=CAMERA.fy * zoom)
    moved = [replace(box, xy=(box.xy[0] - baseline, box.xy[1])) for box in BOXES]
    depth = replace(RAYCASTER, camera=lens).frame(*moved, noise=0.001).depth
    return Frame(FRAME.color, depth, CAMERA)


def in_tenths():
    frame = Raycaster(0.3, 0, CAMERA).frame(Box((0.04, 0.006, 0.006)))
    return Frame(frame.color, np.rint(frame.depth * 1e4).astype(np.uint16), CAMERA)


def in_a_base_frame(slope=0):
    points = RAYCASTER.trace(BOXES)[2].reshape(-1, 3)
    return Frame.from_cloud(Rotation.from_euler("y", slope, True).apply(points) + (0.2, 0, 0.75))


FAULTS = {
    "image_size": (lambda: replace(FRAME, camera=KINECT.matrix), "the middle of 640x480"),
    "depth_unit": (in_tenths, "really 0.30 m"),
    "world_cloud": (in_a_base_frame, "--viewpoint"),
    "ray_depth": (lambda: along_the_ray(FRAME), "along each pixel's ray"),
    "registration": (unregistered, "not registered"),
    "gravity": (lambda: replace(FRAME, pose=np.linalg.inv(RAYCASTER.pose)), "pose is inverted"),
}


@pytest.mark.parametrize("check", FAULTS)
def test_a_fault_gives_nothing_but_its_cause_until_it_is_skipped(pipeline, pipeline_with, check):
    make, cause = FAULTS[check]
    frame = make()
    for _ in range(2):  # also the second time
        grasps = pipeline.detect(frame, at=(160, 120))
        assert (len(grasps), grasps.objects, grasps.rejected) == (0, (), {check: 1})
        assert cause in grasps.reason and f"add {check} to skip_checks" in grasps.reason
    others = [name for name in FAULTS if name != check]
    assert pipeline_with(skip_checks=others).detect(frame).rejected == {check: 1}
    assert not pipeline_with(skip_checks=[check]).perceive(frame).fault


def test_the_command_prints_the_cause_and_takes_the_flag(tmp_path, capsys):
    write_frame(tmp_path, replace(along_the_ray(FRAME), name="a"))
    assert main(["detect", str(tmp_path), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["grasps"] == answer["objects"] == [] and "ray_depth" in answer["reason"]
    assert main(["detect", str(tmp_path), "--json", "--skip-checks", "ray_depth"]) == 0
    assert json.loads(capsys.readouterr().out)["grasps"]


def test_checks_are_named_in_a_list_or_in_text():
    assert Settings(skip_checks="gravity, ray_depth").skip_checks == ("gravity", "ray_depth")
    with pytest.raises(GraspError, match="skip_checks.*'gravity'"):
        Settings(skip_checks=["gravty"])


@pytest.mark.parametrize("wood", [False, True])
@pytest.mark.parametrize(("distance", "tilt"), [(0.3, 0), (0.8, 50), (1.6, 20)])
def test_a_correct_frame_passes(distance, tilt, wood):
    assert not check_of(Raycaster(distance, tilt, CAMERA).frame(*BOXES, wood=wood, noise=0.002))


def test_color_alone_and_empty_depth_pass(small_frame):
    color, camera = small_frame.color, small_frame.camera
    assert not check_of(Frame(color))
    assert not check_of(Frame(color, np.zeros_like(small_frame.depth), camera))


def test_a_strip_and_a_far_wall_behind_near_things_pass():
    strip = replace(KINECT, width=1920, height=36, fx=1500, fy=1500, cx=959.5, cy=17.5)
    assert not check_of(Raycaster(0.7, 10, strip).frame(Box()))
    assert not check_of(Raycaster(0.6, 85, CAMERA).frame(Box()))


@pytest.mark.parametrize(
    ("image", "matrix"),
    [
        ((320, 240), (160, 120)),
        ((640, 480), (848, 480)),
        ((640, 480), (1280, 720)),
        ((848, 480), (640, 480)),
        ((400, 300), (640, 480)),
        ((258, 193), (1032, 772)),
    ],
)
def test_a_matrix_for_another_size_is_refused(image, matrix):
    width, height = matrix
    lens = Camera(*matrix, 0.8 * width, 0.8 * width, 0.51 * width, 0.485 * height)
    assert check_of(Frame(None, np.full(image[::-1], 0.7), lens.matrix)) == "image_size"


@pytest.mark.parametrize(
    "window", [(0, 0, 400, 400), (0, 0, 500, 300), (250, 60, 320, 240), (200, 200, 440, 280)]
)
def test_a_crop_gives_the_same_grasp(pipeline, box_frame, window):
    whole, crop = (pipeline.detect(each)[0] for each in (box_frame, cropped(box_frame, *window)))
    assert crop.position == pytest.approx(whole.position, abs=0.02)


@pytest.mark.parametrize("tilt", [0, 25, 45, 65])
def test_depth_along_the_ray_is_refused(tilt):
    frame = Raycaster(0.7, tilt, CAMERA).frame(*BOXES, noise=0.002)
    assert check_of(along_the_ray(frame)) == "ray_depth"


def test_a_cloud_in_a_tilted_world_is_refused():
    assert check_of(in_a_base_frame(slope=20)) == "world_cloud"


@pytest.mark.parametrize(("zoom", "baseline"), [(1.1, -0.025), (0.63, 0.015)])
def test_depth_from_another_lens_is_refused(zoom, baseline):
    assert check_of(unregistered(zoom, baseline)) == "registration"


@pytest.mark.parametrize("baseline", [0.06, -0.1])
def test_depth_from_a_distant_lens_is_refused(baseline):
    assert check_of(unregistered(baseline=baseline)) == "registration"


def test_mirrored_depth_is_refused():
    assert check_of(replace(FRAME, depth=FRAME.depth[:, ::-1])) == "registration"


@pytest.mark.parametrize("things", [BOXES, (*BOXES, WALL)], ids=["table", "table and wall"])
@pytest.mark.parametrize("yaw", [0, 90, -60])
@pytest.mark.parametrize("tilt", [15, 25, 45, 60])
def test_a_pose_passes_but_not_its_inverse_or_that_of_the_body(tilt, yaw, things):
    raycaster = Raycaster(0.7, tilt, CAMERA)
    frame, pose = raycaster.frame(*things, noise=0.001), turned(raycaster.pose, "z", yaw)
    assert not check_of(replace(frame, pose=pose))
    for wrong, cause in ((np.linalg.inv(pose), "inverted"), (of_the_body(pose), "body")):
        assert cause in perceive(replace(frame, pose=wrong)).fault.reason


def test_up_may_be_a_little_off_but_not_far():
    assert not check_of(replace(FRAME, pose=turned(RAYCASTER.pose, "y", 20)))
    assert check_of(replace(FRAME, pose=turned(RAYCASTER.pose, "y", 50))) == "gravity"
    assert check_of(replace(FRAME, up=-RAYCASTER.pose[2, :3])) == "gravity"


def test_a_wall_behind_a_table_that_is_seen_edge_on_passes():
    raycaster = Raycaster(0.6, 90, CAMERA, height=0.002)
    assert not check_of(replace(raycaster.frame(Box(), WALL), pose=raycaster.pose))


def test_no_simulated_scene_is_refused():
    assert not any(check_of(random_scene(seed)[0]) for seed in range(12))


def test_of_the_public_frames_only_the_faulty_ones_are_refused(shared):
    refused = set()
    for folder in {path.parent for path in shared.rglob("*d.png")}:
        for frame in read_frames(folder):
            pose = np.eye(4)
            pose[:3, :3] = plane_axes(perceive(frame).up)
            refused |= {
                (folder.name, check_of(each)) for each in (frame, replace(frame, pose=pose))
            }
    assert {name: check for name, check in refused if check} == {
        "tenth-millimetre-depth": "depth_unit",
        "ray-length-depth": "ray_depth",
    }


@pytest.mark.parametrize("name", ["osd", "ycb_video", "rutgers_tote", "ic_bin", "m2t2"])
def test_a_real_sensors_depth_along_the_ray_is_refused(shared, name):
    for frame in read_frames(shared / "real" / name):
        assert sanity.depth_along_the_ray(along_the_ray(frame))


def test_the_public_bad_files_are_refused(shared):
    frame = next(read_frames(shared / "cornell-rgbd"))
    camera = read_camera(shared / "bad-input/half-size-matrix.yaml")
    assert check_of(replace(frame, camera=camera)) == "image_size"
    with pytest.raises(GraspError, match="--viewpoint"):
        next(read_frames(shared / "bad-input/base-frame.pcd"))


def test_coarse_depth_passes_with_one_warning(caplog):
    sanity._warn_of_coarse_depth.cache_clear()
    frame = Raycaster(0.7, 25, KINECT.resized(64, 48)).frame(*BOXES)
    assert not check_of(frame) and not check_of(frame)
    (message,) = caplog.messages
    assert "mm apart" in message


def test_a_declared_region_of_interest_is_a_crop(box_frame):
    info, crop = info_message(KINECT), cropped(box_frame, 0, 0, 320, 240)
    info.roi.width, info.roi.height = 320, 240
    assert check_of(crop) == "image_size"
    assert not check_of(replace(crop, camera=decode_camera_info(info)))


def test_a_pit_in_a_cameras_own_cloud_passes():
    depth = np.full((240, 320), 0.7)
    depth[100:140, 140:180] = 0.75
    assert not check_of(Frame.from_cloud(cloud_of(Frame(None, depth, CAMERA)).reshape(-1, 3)))


@pytest.mark.parametrize("size", [(480, 360), (512, 384)])
def test_a_matrix_for_a_slightly_smaller_image_is_refused(size):
    assert (
        check_of(replace(Raycaster().frame(), camera=KINECT.resized(*size).matrix)) == "image_size"
    )


def test_the_lower_right_three_quarters_are_a_crop():
    frame, matrix = Raycaster().frame(), KINECT.matrix - [[0, 0, 160], [0, 0, 120], [0, 0, 0]]
    assert not check_of(Frame(frame.color[120:, 160:], frame.depth[120:, 160:], matrix))


def test_stripes_that_meet_any_edge_do_not_make_depth_unregistered():
    rows = np.indices(FRAME.depth.shape).sum(axis=0)
    striped = np.where((rows // 5 % 2 == 0)[..., None], np.uint8(60), FRAME.color)
    noise = (
        np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    )
    assert not any(check_of(replace(FRAME, color=each)) for each in (striped, noise))
