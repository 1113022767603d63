"""Depth, masks and color in NPY files."""

import json

import cv2
import numpy as np
import pytest

from grasp_perception import GraspError, read_frames
from grasp_perception.cli.main import main
from grasp_perception.data.folder import depth_to_millimeters, write_frame
from grasp_perception.data.images import read_color, read_depth, read_mask

FORMS = {
    "meters": lambda depth: depth,
    "one channel": lambda depth: depth[..., None],
    "a batch of one": lambda depth: depth[None, None].astype(float),
    "millimeters": lambda depth: depth_to_millimeters(depth)[..., None],
    "wide integers": lambda depth: depth_to_millimeters(depth).astype(int),
    "big-endian columns": lambda depth: np.asfortranarray(depth.astype(">f4")),
}


@pytest.fixture
def depth_file(tmp_path, small_frame):
    """The path for the NPY depth of a frame that has its color and calibration."""
    write_frame(tmp_path, small_frame)
    (tmp_path / "boxd.png").unlink()
    return tmp_path / "boxd.npy"


@pytest.mark.parametrize("form", FORMS)
def test_npy_depth_reads_as_meters(depth_file, small_frame, form):
    np.save(depth_file, FORMS[form](small_frame.depth))
    (frame,) = read_frames(depth_file.parent)
    np.testing.assert_allclose(frame.depth, small_frame.depth, atol=0.00051)


def test_float_millimeters_need_their_unit(depth_file, small_frame):
    np.save(depth_file, small_frame.depth * 1000)
    with pytest.raises(GraspError, match="boxd.npy.*--depth-unit"):
        next(read_frames(depth_file.parent))
    (frame,) = read_frames(depth_file.parent, depth_unit=0.001)
    np.testing.assert_allclose(frame.depth, small_frame.depth, atol=1e-6)


def test_masks_and_color_may_be_npy_files_too(tmp_path, small_frame):
    np.save(tmp_path / "mask.npy", (small_frame.depth < 0.7)[..., None])
    np.save(tmp_path / "color.npy", small_frame.color)
    assert np.array_equal(read_mask(tmp_path / "mask.npy"), small_frame.depth < 0.7)
    assert np.array_equal(read_color(tmp_path / "color.npy"), small_frame.color)


@pytest.mark.parametrize(
    ("content", "length", "cause"),
    [
        (np.ones((40, 40)), 0, "not a whole NPY file"),
        (np.ones((40, 40)), 500, "not a whole NPY file"),
        (np.array({"depth": 1}), None, "plain numbers"),
        (np.ones((5, 40, 40)), None, r"shape \(5, 40, 40\)"),
        (np.ones(40), None, r"shape \(40,\)"),
    ],
)
def test_a_bad_npy_file_is_named_with_its_cause(depth_file, content, length, cause):
    np.save(depth_file, content)
    depth_file.write_bytes(depth_file.read_bytes()[:length])
    with pytest.raises(GraspError, match=f"boxd.npy.*{cause}"):
        read_depth(depth_file)


def test_a_users_npy_depth_gives_its_grasp(shared, capsys):
    names = {"color": "frame0r.png", "depth": "depth.npy", "camera": "camera_info.yaml"}
    flags = [f"--{flag}={shared / 'bad-input/npy-depth' / name}" for flag, name in names.items()]
    assert main(["detect", "--json", *flags]) == 0
    best = json.loads(capsys.readouterr().out)["grasps"][0]
    assert best["position"] == pytest.approx((0, -0.01, 0.58), abs=0.02)


@pytest.mark.parametrize("background", [(255, 255, 255), (84, 1, 68)], ids=["white", "viridis"])
def test_a_mask_on_a_colored_background_is_refused(tmp_path, background):
    image = np.full((48, 64, 3), background, np.uint8)
    image[10:20, 10:20] = 37, 231, 253
    cv2.imwrite(str(tmp_path / "mask.png"), image)
    with pytest.raises(GraspError, match="no background"):
        read_mask(tmp_path / "mask.png")
