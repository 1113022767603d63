"""Tests of reading and writing camera calibration files."""

import cv2
import numpy as np
import pytest

from grasp_perception import Camera, GraspError
from grasp_perception.data.intrinsics import encode_camera, read_camera

CAMERA = Camera(640, 480, 526.5, 525.0, 318.0, 241.0, (0.1, -0.2, 0.001, 0.00002, 0))
TEXT = """image_width: 640
image_height: 480
camera_name: rgb
camera_matrix:
  rows: 3
  cols: 3
  data: [526.5,   0.  , 318.  ,
           0.  , 525. , 241.  ,
           0.  ,   0.  ,   1.  ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.1, -0.2, 0.001, 2e-05, 0]
"""


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n  ", "\n\t"),
        TEXT.replace("distortion_model: plumb_bob\n", ""),
    ],
)
def test_a_calibration_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "camera.yaml").write_bytes(text.encode())
    assert read_camera(tmp_path / "camera.yaml") == CAMERA


def test_a_written_calibration_reads_back(tmp_path):
    (tmp_path / "camera.yaml").write_bytes(encode_camera(CAMERA))
    assert read_camera(tmp_path / "camera.yaml") == CAMERA


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no keys"), ("a: [", "not valid YAML"), ("image_width: 640", "camera_matrix")],
)
def test_a_bad_calibration_names_the_file_and_the_fault(tmp_path, text, message):
    (tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(GraspError, match=f"camera.yaml: .*{message}"):
        read_camera(tmp_path / "camera.yaml")


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("image_height: 480", "image_height: tall", "line 2: image_height.*'tall'"),
        ("525. ", "5x5", "line 8: camera_matrix.data.4.*'5x5'"),
        ("241. ", ".nan", "line 8: camera_matrix.data.5.*finite"),
        ("526.5", "0", "line 7: no calibration"),
        ("plumb_bob", "fov", "line 10: the distortion model 'fov'"),
        (", 0.001, 2e-05, 0]", "]", "line 14: the calibration has 2 distortion"),
    ],
)
def test_the_error_for_a_bad_value_gives_its_line(tmp_path, good, bad, message):
    (tmp_path / "camera.yaml").write_text(TEXT.replace(good, bad))
    with pytest.raises(GraspError, match=f"camera.yaml: {message}"):
        read_camera(tmp_path / "camera.yaml")


@pytest.mark.parametrize(
    ("model", "lens"), [("plumb_bob", CAMERA.distortion), ("equidistant", (0.05, -0.02, 0.01, 0))]
)
def test_a_calibration_that_opencv_wrote_is_read(tmp_path, model, lens):
    file = cv2.FileStorage(str(tmp_path / "camera.yaml"), cv2.FILE_STORAGE_WRITE)
    file.write("image_width", 640)
    file.write("image_height", 480)
    file.write("fisheye_model", int(model == "equidistant"))
    file.write("camera_matrix", CAMERA.matrix)
    file.write("distortion_coefficients", np.array(lens)[:, None])
    file.release()
    expected = Camera.from_matrix(CAMERA.matrix, 640, 480, lens, model)
    assert read_camera(tmp_path / "camera.yaml") == expected
