"""Tests of reading and writing frame folders."""

import logging
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from raycast import KINECT

from grasp_perception import GraspError, read_frames
from grasp_perception.data import folder
from grasp_perception.data.dataset import read_dataset
from grasp_perception.data.folder import write_frame
from grasp_perception.data.intrinsics import encode_camera


def test_a_written_frame_reads_back(tmp_path, box_frame):
    write_frame(tmp_path, box_frame)
    (frame,) = read_frames(str(tmp_path))
    assert (frame.name, frame.camera) == ("box", KINECT)
    assert (frame.color == box_frame.color).all()
    assert np.abs(frame.depth - box_frame.depth).max() < 0.00051
    assert cv2.imread(tmp_path / "boxr.png")[0, 0].tolist() == frame.color[0, 0, ::-1].tolist()


def test_other_files_are_ignored(folder):
    for name in ("._ar.png", "notes.txt", "aobjects.png", "aoverlay.png"):
        (folder / name).write_text("not a frame")
    (folder / "br.png").rename(folder / "br.PNG")
    assert [frame.name for frame in read_frames(folder)] == list("abcdef")


def test_a_frames_own_calibration_overrides_the_folders(folder):
    (folder / "camera_info.yaml").write_bytes(encode_camera(KINECT))
    (folder / "acamera.yaml").unlink()
    first, second, *_ = read_frames(folder)
    assert (first.camera.fx, second.camera.fx) == (525 / 4, 260)


@pytest.mark.parametrize("channels", [1, 4])
def test_gray_and_alpha_images_are_read_as_rgb(tmp_path, channels):
    cv2.imwrite(tmp_path / "ar.png", np.full((40, 40, channels), 200, np.uint8))
    assert next(read_frames(tmp_path)).color[0, 0].tolist() == [200, 200, 200]


@pytest.mark.parametrize("ending", ["png", "jpg"])
def test_a_truncated_image_is_refused(tmp_path, box_frame, ending):
    whole = cv2.imencode(f".{ending}", box_frame.color)[1].tobytes()
    (tmp_path / f"ar.{ending}").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(GraspError, match="broken"):
        next(read_frames(tmp_path))


def test_a_missing_or_empty_folder_is_named_at_once(tmp_path):
    with pytest.raises(GraspError, match="absent: No such file"):
        read_frames(tmp_path / "absent")
    with pytest.raises(GraspError, match="no frames"):
        read_frames(tmp_path)


def test_cornells_nan_labels_are_dropped_and_counted(shared, caplog):
    with caplog.at_level(logging.INFO):
        frames = read_dataset([shared / "cornell-rgbd"])
    assert sum(len(frame.rectangles) for frame in frames) == 371 - 3
    assert "dropped 3 rectangles" in caplog.text


def test_reading_goes_on_after_a_bad_frame(folder):
    (folder / "ar.png").write_text("broken")
    frames = read_frames(folder)
    with pytest.raises(GraspError, match="ar.png"):
        next(frames)
    assert [frame.name for frame in frames] == list("bcdef")


def test_concurrent_saves_to_one_folder_get_different_names(tmp_path, small_frame):
    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(folder.add_frame, [tmp_path / "new"] * 8, [small_frame] * 8))
    assert len(paths) == len(list(read_frames(tmp_path / "new"))) == 8


def test_a_failed_save_leaves_no_half_frame(tmp_path, small_frame, monkeypatch):
    def full(path, content):
        path.write_bytes(content[:9])
        raise GraspError("No space left on device")

    monkeypatch.setattr(folder, "write_to_disk", full)
    with pytest.raises(GraspError, match="No space"):
        folder.add_frame(tmp_path, small_frame)
    assert not list(tmp_path.iterdir())


def test_depth_without_color_is_a_frame_but_a_picture_that_ends_in_d_is_not(folder):
    expected = next(read_frames(folder)).depth
    (folder / "ar.png").rename(folder / "background.png")
    first, *others = read_frames(folder)
    assert [frame.name for frame in others] == list("bcdef")
    assert (first.color == 128).all()
    assert np.array_equal(first.depth, expected)
    assert len(read_dataset([folder])) == 6
    (folder / "ad.png").write_text("broken")
    with pytest.raises(GraspError, match="ad.png: the image is broken"):
        next(read_frames(folder))


def test_a_10_bit_infrared_image_keeps_its_contrast(tmp_path):
    cv2.imwrite(tmp_path / "ar.png", np.full((40, 40), 800, np.uint16))
    assert next(read_frames(tmp_path)).color[0, 0].tolist() == [200, 200, 200]
