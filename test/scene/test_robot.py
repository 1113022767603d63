"""The robot's own pixels: from a URDF and the links' poses to a mask, and on through a session."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
from raycast import QVGA, Box, Raycaster
from urdf_text import box, link, urdf

from grasp_perception import GraspError, GraspSession
from grasp_perception.data.robot_description import read_robot_shape
from grasp_perception.geometry.transforms import make_pose, pose_from_xyz_rpy
from grasp_perception.scene.robot import robot_mask

VIEW = Raycaster(0.7, 20, QVGA)
PART, ARM = Box((0.08, 0.04, 0.04), (-0.15, 0), 1.5), Box((0.08, 0.04, 0.04), (0.15, 0), 1.7)
RAYS = QVGA.rays(np.dstack(np.meshgrid(np.arange(320), np.arange(240))))


def mask_of(depth, geometry, pose, padding=0.01, camera=QVGA, origin=""):
    """Return the mask for a robot with one moving link, at a pose in the optical frame."""
    shape = read_robot_shape(urdf(link("arm", geometry, origin=origin)))
    assert not shape.problems
    mask = robot_mask(depth.astype(np.float32), camera, shape.links, {"arm": pose}, padding)
    return np.zeros(depth.shape, bool) if mask is None else mask


def box_mask(frame, arm, view=VIEW, padding=0.01):
    pose = np.linalg.inv(view.pose) @ pose_from_xyz_rpy([*arm.center, 0, 0, arm.yaw])
    return mask_of(frame.depth, box(*arm.size), pose, padding, view.camera)


@pytest.mark.parametrize("distortion", [(), (-0.2, 0.05, 0, 0, 0)])
def test_a_link_is_masked_but_not_what_is_before_or_behind_it(distortion):
    view = replace(VIEW, camera=replace(QVGA, distortion=distortion))
    arm = Box((0.3, 0.06, 0.05), (0.15, 0.05), base=0.1)
    things = arm, Box((0.03, 0.03, 0.02), (0.13, 0.02), base=0.18), Box(xy=(0.15, 0.04), yaw=2)
    owner = view.trace(things)[3]
    assert {0, 1, 2} < set(owner.flat)
    assert np.array_equal(box_mask(view.frame(*things), arm, view), owner == 0)


def test_only_the_holes_that_a_link_covers_are_masked():
    holes = np.full((240, 320), np.nan)
    mask = mask_of(holes, box(0.21, 0.1, 0.1), make_pose((0, 0, 0.55)), padding=0)
    assert np.array_equal(mask, (np.abs(RAYS[..., :2] * 0.5) <= (0.105, 0.05)).all(axis=-1))
    assert not mask_of(holes, box(0.2, 0.1, 0.1), make_pose((0, 0, -0.55))).any()


def test_a_link_that_reaches_behind_the_camera_is_masked_to_the_edge():
    holes = np.full((240, 320), np.nan)
    mask = mask_of(holes, box(0.04, 2, 0.4), make_pose((0.06, 0, 0)), padding=0)
    assert np.array_equal(mask, RAYS[..., 0] * 0.2 >= 0.04)


@pytest.mark.parametrize("ahead", [-0.01, 0.02])
def test_the_cameras_own_housing_hides_nothing(ahead):
    depth = np.where(RAYS[..., 0] > 0, 0.5, np.nan)
    assert not mask_of(depth, box(0.09, 0.025, 0.025), make_pose((0, 0, ahead))).any()


@pytest.mark.parametrize(
    "geometry", ['<sphere radius=".05"/>', '<cylinder radius=".05" length=".3"/>']
)
def test_round_shapes_keep_their_radius_and_origin(geometry):
    origin = f'xyz="0.1 0 0" rpy="{np.pi / 2} 0 0"'
    mask = mask_of(np.full((240, 320), 0.5), geometry, make_pose((0, 0, 0.5)), origin=origin)
    x, y = RAYS[..., 0] * 0.5 - 0.1, RAYS[..., 1] * 0.5
    gap = (
        np.hypot(x, y) - 0.05 if "sphere" in geometry else np.maximum(abs(x) - 0.05, abs(y) - 0.15)
    )
    assert mask[gap < 0.009].all()
    assert not mask[gap > 0.02].any()


def test_the_padding_covers_an_error_of_calibration():
    arm = replace(ARM, base=0.1)
    frame, seen = VIEW.frame(arm), VIEW.trace([arm])[3] == 0
    believed = replace(arm, xy=(0.155, 0.005), base=0.095)
    assert np.array_equal(box_mask(frame, believed), seen)
    assert not box_mask(frame, believed, padding=0.002)[seen].all()


@pytest.mark.parametrize("name", ["package://hand/fork.stl", "file://{}/share/hand/fork.dae"])
def test_a_fork_in_one_scaled_mesh_stays_open(name, tmp_path, monkeypatch):
    bars = [((20, 100, 20), (side * 50, 0, 0)) for side in (-1, 1)] + [((120, 20, 20), (0, 60, 0))]
    fork = trimesh.util.concatenate([trimesh.creation.box(s, make_pose(at)) for s, at in bars])
    (tmp_path / "share/hand").mkdir(parents=True)
    fork.export(tmp_path / "share/hand" / name.rpartition("/")[2])
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    mesh = f'<mesh filename="{name.format(tmp_path)}" scale="0.001 0.001 0.001"/>'
    mask = mask_of(np.full((240, 320), 0.5), mesh, make_pose((0, 0, 0.5)))
    x, y = abs(RAYS[..., 0]) * 0.5, RAYS[..., 1] * 0.5
    assert mask[(abs(x - 0.05) < 0.01) & (abs(y) < 0.05)].all()
    assert mask[(x < 0.06) & (abs(y - 0.06) < 0.01)].all()
    assert not mask[(x < 0.025) & (y < 0.02)].any()


def test_a_flat_shape_is_masked_by_its_padding():
    mask = mask_of(np.full((240, 320), 0.505), box(0.1, 0.1, 0), make_pose((0, 0, 0.5)))
    reach = np.abs(RAYS[..., :2] * 0.505).max(axis=-1)
    assert mask[reach < 0.05].all()
    assert not mask[reach > 0.061].any()


def test_only_links_that_a_joint_moves_count():
    cube = box(1, 1, 1)
    text = urdf(
        link("tool", cube, "arm", "fixed"),
        link("arm", cube, "pedestal"),
        link("pedestal", cube, "table", "fixed"),
        link("table", cube, joint="fixed"),
    )
    assert read_robot_shape(text).links.keys() == {"arm", "tool"}


@pytest.mark.parametrize(
    ("geometry", "words"),
    [
        ('<mesh filename="package://absent/a.stl"/>', "Source the workspace that has absent."),
        (f'<mesh filename="file://{__file__}"/>', "cannot be read as a mesh"),
        ('<box size="1 one 1"/>', "the size of <box>"),
        (box(100, 40, 40), "is 100 m long"),
        ("<capsule/>", "no box, cylinder, sphere or mesh"),
    ],
)
def test_a_bad_shape_is_named_and_the_others_are_kept(geometry, words):
    shape = read_robot_shape(urdf(link("bad", geometry), link("good", box(1, 1, 1))))
    (problem,) = shape.problems
    assert problem.startswith("bad: ")
    assert words in problem
    assert shape.links.keys() == {"good"}


@pytest.mark.parametrize("text", ["", "<sdf/>"])
def test_other_text_is_refused(text):
    with pytest.raises(GraspError, match="Publish a URDF"):
        read_robot_shape(text)


def test_a_session_holds_its_grasps_while_the_robot_moves(pipeline):
    assert len(pipeline.detect(VIEW.frame(PART, ARM)).objects) == 2
    session, answers = GraspSession(pipeline), []
    for step, y in enumerate([0, 0, 0.05, 0.1, 2]):  # it rests, moves, and leaves the view
        arm = replace(ARM, xy=(0.15, y))
        frame = VIEW.frame(PART, arm)
        mask = box_mask(frame, arm)
        answers.append(session.update(frame, time=step / 30, robot=mask if mask.any() else None))
    assert answers[1] is answers[0]
    assert [len(each.objects) for each in answers] == [1] * 5
    assert all(grasp.position[0] < 0 for each in answers for grasp in each)
    assert all(answers[0][0].position in [grasp.position for grasp in each] for each in answers)


def test_a_robot_that_fills_the_view_gets_no_grasp(pipeline):
    grasps = GraspSession(pipeline).update(VIEW.frame(ARM), robot=np.ones((240, 320), bool))
    assert (len(grasps), grasps.rejected) == (0, {"no_support": 1})


def test_the_users_mask_still_applies(pipeline, tmp_path):
    own, robot = np.zeros((120, 160), np.uint8), np.zeros((240, 320), bool)
    own[:10], robot[-20:] = 255, True
    cv2.imwrite(str(tmp_path / "own.png"), own)
    masked = pipeline.with_settings(
        pipeline.settings.model_copy(update={"self_mask": tmp_path / "own.png"})
    )
    scene = masked.perceive(VIEW.frame(PART), robot=robot)
    assert np.array_equal(scene.robot_mask, robot | robot[::-1])
