"""Tests of labels drawn in labelme."""

import json
import math
from dataclasses import astuple

import cv2
import numpy as np
import pytest

from grasp_perception import GraspError, Rectangle
from grasp_perception.cli.main import main
from grasp_perception.data.dataset import read_bad_labels, read_dataset
from grasp_perception.data.images import read_color, write_png
from grasp_perception.display.overlay import BAD_LABEL_COLOR, GOOD_LABEL_COLOR

HORIZONTAL = [[10.5, 10.5], [70.5, 10.5], [70.5, 30.5], [10.5, 30.5]]
VERTICAL = [[110.5, 20.5], [110.5, 80.5], [130.5, 80.5], [130.5, 20.5]]
ROTATED = [[20.5, 40.5], [60.5, 70.5], [54.5, 78.5], [14.5, 48.5]]


def shape(points, label="good", kind="oriented_rectangle"):
    """Return one shape as labelme stores it."""
    rest = {"group_id": None, "description": "", "flags": {}, "mask": None}
    return {"label": label, "points": points, "shape_type": kind, **rest}


def drawing(*shapes):
    """Return the JSON text of a labelme file with these shapes, for a 160x100 image."""
    image = {"imagePath": "ar.png", "imageData": None, "imageHeight": 100, "imageWidth": 160}
    return json.dumps({"version": "7.9.1", "flags": {}, "shapes": shapes, **image}, indent=2)


@pytest.fixture
def labeled_folder(tmp_path):
    """A function that saves a label file beside a gray image, and returns their folder."""

    def labeled_folder(text, name="ar.json"):
        write_png(tmp_path / "ar.png", np.full((100, 160, 3), 128, np.uint8))
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path

    return labeled_folder


@pytest.mark.parametrize("kind", ["oriented_rectangle", "polygon"])
def test_the_hand_closes_along_the_first_edge(labeled_folder, kind):
    (frame,) = read_dataset(
        [labeled_folder(drawing(shape(ROTATED, kind=kind), shape(VERTICAL, "Bad")))]
    )
    (good,) = frame.rectangles
    assert astuple(good) == pytest.approx((37, 59, math.atan2(3, 4), 50, 10))
    assert read_bad_labels(frame.files).rectangles == [Rectangle(120, 50, -math.pi / 2, 60, 20)]


def test_a_drawing_reads_the_same_however_it_was_saved(labeled_folder):
    text = "\ufeff" + drawing(shape(HORIZONTAL)).replace("\n", "\r\n").replace("  ", "\t")
    assert read_dataset([labeled_folder(text, "ar.JSON")])[0].rectangles == (
        Rectangle(40, 20, 0, 60, 20),
    )


def test_a_drawing_with_no_shapes_is_a_scene_with_nothing_to_grasp(labeled_folder):
    assert read_dataset([labeled_folder(drawing())])[0].rectangles == ()


def test_cpos_overrides_a_labelme_file_with_a_warning(labeled_folder, caplog):
    labeled_folder(drawing(shape(HORIZONTAL)))
    assert read_dataset([labeled_folder("", "acpos.txt")])[0].rectangles == ()
    assert "ar.json is not read" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            drawing(shape(HORIZONTAL), shape(HORIZONTAL[::2], kind="rectangle")),
            "shape 2 is a rectangle",
        ),
        (drawing(shape(HORIZONTAL, "negative")), "shape 1 is labelled 'negative'"),
        (drawing(shape([HORIZONTAL[i] for i in (0, 1, 3, 2)], kind="polygon")), "shape 1 cross"),
        (drawing(shape([HORIZONTAL[i] for i in (0, 2, 1, 3)], kind="polygon")), "shape 1 cross"),
        ('{\n"shapes": [\n}', "line 3"),
        ('{"exposure": 3}', "shapes: Field required"),
    ],
)
def test_a_bad_drawing_names_the_fault(labeled_folder, text, message):
    with pytest.raises(GraspError, match=f"ar.json: .*{message}"):
        read_dataset([labeled_folder(text)])


def test_a_photo_with_an_exif_rotation_is_refused(tmp_path):
    jpeg = cv2.imencode(".jpg", np.zeros((100, 160, 3), np.uint8))[1].tobytes()
    # An APP1 segment with one tag: Orientation is 6, a quarter turn.
    exif = bytes.fromhex("ffe10022 457869660000 4d4d002a00000008 0001 011200030000000100060000")
    (tmp_path / "ar.jpg").write_bytes(jpeg[:2] + exif + bytes(4) + jpeg[2:])
    (tmp_path / "ar.json").write_text(drawing(shape(HORIZONTAL)))
    with pytest.raises(GraspError, match="ar.jpg: .*EXIF"):
        read_dataset([tmp_path])


def test_the_labels_command_draws_thick_jaws_and_goes_on_after_a_bad_file(labeled_folder, capsys):
    folder = labeled_folder(drawing(shape(HORIZONTAL), shape(VERTICAL, "bad")))
    (folder / "0r.png").write_bytes((folder / "ar.png").read_bytes())
    (folder / "0cpos.txt").write_text("1 2\nthree\n")
    assert main(["labels", str(folder), "--output", str(folder / "check")]) == 2
    out, err = capsys.readouterr()
    assert "alabels.png: 1 good, 1 bad, 0 dropped" in out
    assert "0cpos.txt: line 2" in err
    picture = read_color(folder / "check/alabels.png")
    assert (picture[20, 9:12] == GOOD_LABEL_COLOR).all(axis=1).sum() > (
        picture[9:12, 40] == GOOD_LABEL_COLOR
    ).all(1).sum()
    assert tuple(picture[20, 120]) == tuple(picture[80, 120]) == BAD_LABEL_COLOR


def test_a_drawing_of_another_size_of_image_is_refused(labeled_folder):
    with pytest.raises(GraspError, match="160x100, but ar.json was drawn on .* 320x100"):
        read_dataset([labeled_folder(drawing(shape(HORIZONTAL)).replace("160", "320"))])


@pytest.mark.parametrize(("scale", "warned"), [(1, False), (1 / 160, True), (10, True)])
def test_labels_that_are_not_in_the_images_pixels_give_a_warning(
    labeled_folder, caplog, scale, warned
):
    read_dataset(
        [labeled_folder("".join(f"{x * scale} {y * scale}\n" for x, y in HORIZONTAL), "acpos.txt")]
    )
    assert ("pixels of this 160x100 image" in caplog.text) == warned


def test_labels_drawn_on_the_depth_image_give_a_warning(labeled_folder, caplog, capsys):
    labeled_folder(drawing(shape(HORIZONTAL)))
    folder = labeled_folder(drawing(shape(HORIZONTAL)), "bd.json")
    for name in ("br.png", "bd.png"):
        (folder / name).write_bytes((folder / "ar.png").read_bytes())
    assert len(read_dataset([folder])) == 1
    assert main(["labels", str(folder), "--output", str(folder / "check")]) == 0
    assert caplog.text.count("bd.json is not read") == 2
    assert "no labels: b." in capsys.readouterr().err
