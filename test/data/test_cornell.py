"""Tests of reading the Cornell download: its folders, point clouds, range tiffs and z.txt."""

import shutil

import cv2
import numpy as np
import pytest
from raycast import KINECT, Box, Raycaster
from scipy.spatial.transform import Rotation

from grasp_perception import GraspError, read_frames
from grasp_perception.data.cornell import (
    RANGE_CONSTANT,
    RANGE_LINEAR,
    RANGE_QUADRATIC,
    read_cornell_cloud,
    read_cornell_objects,
    read_cornell_range,
)
from grasp_perception.data.dataset import read_dataset
from grasp_perception.data.folder import list_frames
from grasp_perception.data.images import read_depth, write_png
from grasp_perception.data.intrinsics import encode_camera
from grasp_perception.data.object_ids import split_groups
from grasp_perception.training.provenance import describe_training
from grasp_perception.training.recipe import read_recipe

HEADER = (
    "# .PCD v.7 - Point Cloud Data file format\nFIELDS x y z rgb index\nSIZE 4 4 4 4 4\n"
    "TYPE F F F F U\nCOUNT 1 1 1 1 1\nWIDTH {0}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\n"
    "POINTS {0}\nDATA ascii\n"
)
NO_ROTATION = np.eye(3)


def thinned(millimeters, step=97):
    """Return the depth image with only every `step`-th pixel kept, and 0 elsewhere."""
    kept = np.zeros_like(millimeters)
    kept.flat[::step] = millimeters.flat[::step]
    return kept


def base_points(millimeters, rotation, translation):
    """Return the measured pixels as points (N, 3) in the robot's base frame, in millimeters."""
    v, u = np.nonzero(millimeters)
    rays = np.column_stack([(u - 319.5) / 525, (v - 239.5) / 525, np.ones(len(u))])
    return rays * millimeters[v, u, None] @ rotation.T + translation


def cloud_text(millimeters, rotation=NO_ROTATION, translation=(300, -40, 700)):
    """Return the text of Cornell's PCD file for a depth image and a camera pose."""
    rows = zip(
        base_points(millimeters, rotation, translation), np.flatnonzero(millimeters), strict=True
    )
    lines = [f"{x:.7g} {y:.7g} {z:.7g} 0 {index}\n" for (x, y, z), index in rows]
    return HEADER.format(len(lines)) + "".join(lines)


def cornell_pose():
    """Return the stretched rotation and the translation (mm) that the range formula implies."""
    rotation = np.linalg.cholesky((RANGE_QUADRATIC + RANGE_QUADRATIC.T) / 2).T
    return rotation, 1000 * np.linalg.solve(rotation.T, RANGE_LINEAR / 2)


@pytest.fixture(scope="module")
def depth(box_frame):
    return thinned(np.rint(box_frame.depth * 1000))


@pytest.fixture
def read(tmp_path):
    """A function that saves text as a Cornell cloud and returns its depth image."""

    def read(text):
        (tmp_path / "pcd0100.txt").write_bytes(text.encode())
        return read_cornell_cloud(tmp_path / "pcd0100.txt")

    return read


@pytest.fixture
def download(tmp_path, depth):
    """A small copy of the download's layout: three scenes in two parts, and a background."""
    root, blank = tmp_path / "cornell", np.zeros((480, 640, 3), np.uint8)
    for part, name in (("01", "pcd0100"), ("01", "pcd0101"), ("10", "pcd1000")):
        write_png(root / part / f"{name}r.png", blank)
        (root / part / f"{name}.txt").write_text(cloud_text(depth))
        (root / part / f"{name}cpos.txt").write_text("10 10 \n70 10 \n70 30 \n10 30 \n")
    write_png(root / "backgrounds/pcdb0002r.png", blank)
    return root


@pytest.mark.parametrize(
    ("raycaster", "boxes"),
    [
        (Raycaster(), [Box()]),
        (Raycaster(1.4, 45), [Box()]),
        (Raycaster(0.7, 0), [Box()]),
        (Raycaster(0.9, 0), []),
    ],
)
def test_a_cloud_gives_camera_depth_wherever_the_camera_stood(read, raycaster, boxes):
    exact = thinned(1000 * raycaster.trace(boxes)[0])
    random = np.random.default_rng(0)
    for truth in (exact, np.rint(exact)):
        rotation, translation = (
            Rotation.random(1, random).as_matrix()[0],
            random.uniform(-2000, 2000, 3),
        )
        assert np.abs(read(cloud_text(truth, rotation, translation)) - truth).max() < 0.51


def test_the_range_formula_is_a_stretched_pose():
    rotation, translation = cornell_pose()
    assert translation @ translation / 1e6 == pytest.approx(RANGE_CONSTANT, abs=1e-5)
    assert np.linalg.svd(rotation)[1].min() < 0.985


def test_a_cloud_in_cornells_stretched_frame_gives_the_true_depth(read, shared):
    truth = thinned(read_depth(shared / "cornell-rgbd/pcd0100d.png"), 7)
    rotation, translation = cornell_pose()
    moved = Rotation.from_rotvec([0.4, -2, 1]).as_matrix()
    assert (read(cloud_text(truth, moved @ rotation, translation)) == truth).all()


def test_a_cloud_reads_the_same_however_it_was_saved(read, depth):
    text = "\ufeff" + cloud_text(depth).replace(" ", "\t").replace("\n", " \r\n\r\n")
    assert (read(text + "nan nan nan 0 1\n") == depth).all()


@pytest.mark.parametrize("line", ["1 2 3", "1 2 x 0 5", "1 2 3 0 307200", "1 2 3 0 -1"])
def test_a_clouds_bad_line_is_named(read, depth, line):
    lines = cloud_text(depth).splitlines()
    lines[20:22] = "", line
    with pytest.raises(GraspError, match=f"pcd0100.txt: line 22 is '{line}'"):
        read("\n".join(lines))


def test_a_cloud_that_cannot_be_used_is_explained(read, depth):
    lines = cloud_text(depth).splitlines(keepends=True)
    pixels = np.random.default_rng(0).permutation(np.flatnonzero(depth))
    mixed = [f"{it.rsplit(' ', 1)[0]} {at}\n" for it, at in zip(lines[10:], pixels, strict=True)]
    for text, message in (
        ("", "not an ASCII PCD"),
        (HEADER.format(0), "no points"),
        ("".join(lines[:500]), "ends after 490"),
        (HEADER.format(3) + "".join(lines[10:13]), "too few"),
        ("".join(lines[:10] + mixed), "no camera pose"),
        (HEADER.format(60) + "0 0 0 0 5\n" * 60, "no camera pose"),
    ):
        with pytest.raises(GraspError, match=message):
            read(text)


def test_the_range_tiff_gives_camera_depth_and_its_holes(shared, tmp_path):
    shutil.copy(shared / "cornell-rgbd/pcd0100r.png", tmp_path)
    shutil.copy(shared / "range-tiff/pcd0100d.tiff", tmp_path / "pcd0100d.TIFF")
    (frame,) = read_frames(tmp_path)
    truth = read_depth(shared / "cornell-rgbd/pcd0100d.png")
    assert frame.camera == KINECT
    assert (np.rint(np.nan_to_num(frame.depth) * 1000) == truth).all()


def test_a_range_tiff_from_a_moved_camera_is_refused(tmp_path, box_frame):
    truth, path = np.rint(box_frame.depth * 1000), tmp_path / "pcd0300d.tiff"
    rotation, translation = cornell_pose()
    ranges = np.linalg.norm(base_points(truth, rotation, translation + (0, 30, 0)), axis=1) / 1000
    cv2.imwrite(path, ranges.reshape(480, 640).astype(np.float32))
    with pytest.raises(GraspError, match="camera stood elsewhere.*pcd0300.txt"):
        read_cornell_range(path)


def test_the_download_reads_as_one_folder_without_its_backgrounds(download, depth):
    (download / "01/pcd0100d.tiff").write_text("the cloud is read in its place")
    shutil.copy(download / "backgrounds/pcdb0002r.png", download)
    for folder in (download, download.parent):
        frames = list(read_frames(folder))
        assert [frame.name for frame in frames] == ["pcd0100", "pcd0101", "pcd1000"]
    assert frames[0].camera == KINECT
    assert (np.rint(np.nan_to_num(frames[0].depth) * 1000) == depth).all()


def test_clouds_are_hashed_but_not_parsed_until_a_frame_is_read(download):
    before = describe_training(read_recipe("resnet"), read_dataset([download]))
    (download / "10/pcd1000.txt").write_text("broken")
    assert describe_training(read_recipe("resnet"), read_dataset([download])) != before


def test_a_calibration_beside_the_numbered_folders_applies_to_them(download):
    (download / "camera_info.yaml").write_bytes(encode_camera(KINECT))
    assert {files.camera for files in list_frames(download)} == {download / "camera_info.yaml"}


def test_a_scene_in_two_parts_is_refused(download):
    shutil.copytree(download / "01", download / "again/01")
    with pytest.raises(GraspError, match="same scene"):
        list_frames(download)


def test_an_ordinary_folder_ignores_what_looks_like_cornells(folder, download):
    shutil.copytree(download / "01", folder / "01")
    (folder / "ad.png").rename(folder / "ad.tiff")
    (folder / "a.txt").write_text("notes")
    frames = list_frames(folder)
    assert [files.name for files in frames] == list("abcdef")
    assert frames[0].depth is None


def test_z_txt_groups_the_scenes_by_object(download):
    with pytest.raises(GraspError, match="objects.csv.*z.txt.*--split image"):
        split_groups(read_dataset([download]), "object")
    text = "\ufeff100 0 red cup 2\r\n100 0 red cup 2\r\n\r\n0101\t0\tred cup\t2\r\n1000 7 pen 3"
    (download / "z.TXT").write_bytes(text.encode())
    for folders in ([download], [download / "01", download / "10"], [download.parent]):
        assert split_groups(read_dataset(folders), "object") == ["0", "0", "7"]
    (download / "objects.csv").write_text("pcd0100,a\npcd0101,b\npcd1000,b\n")
    assert split_groups(read_dataset([download]), "object") == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("100 0 cup 2\n\n101 cup", "z.txt: line 3 is '101 cup'"), ("100 0\n100 1", "line 2 gives")],
)
def test_a_bad_line_of_z_txt_is_named(tmp_path, text, message):
    (tmp_path / "z.txt").write_text(text)
    with pytest.raises(GraspError, match=message):
        read_cornell_objects(tmp_path / "z.txt")
