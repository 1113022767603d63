"""The setting `gripper`: cups, their files, and several tools."""

import pytest

from grasp_perception import GraspError
from grasp_perception.cup import CUP_20, CUP_PRESETS
from grasp_perception.gripper import PANDA
from grasp_perception.toolset import load_tools

CUP_FILE = "diameter: 0.02\nvacuum: 60000\ncompliance: 0.003\nbody: [[0.016, 0.25]]\n"


def test_cup_20_is_what_the_interface_says():
    assert CUP_20.force == pytest.approx(18.85, abs=0.01)
    assert CUP_20.cylinders[0] == (0.008, -0.25, -0.008)
    assert CUP_PRESETS["robotiq_epick"].length == pytest.approx(0.1173)


@pytest.mark.parametrize("text", ["panda+cup_20", " panda + cup_20 "])
def test_tools_keep_their_order(text):
    assert list(load_tools(text).items()) == [("panda", PANDA), ("cup_20", CUP_20)]


def test_a_file_is_named_by_its_stem_and_its_path_may_hold_a_plus(tmp_path):
    (folder := tmp_path / "c++").mkdir()
    (path := folder / "mine.yaml").write_text("\ufeff" + CUP_FILE.replace("\n", "\r\n"))
    assert load_tools(f"{path}+panda") == {"mine": CUP_20, "panda": PANDA}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("panda+", "lacks a tool"),
        ("panda+cup", "cup_20"),
        ("panda+none", "none"),
        ("cup_20+cup_20", "two tools"),
    ],
)
def test_a_bad_list_is_named(text, cause):
    with pytest.raises(GraspError, match=cause):
        load_tools(text)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("60000", "60", "pascals"),
        ("60000", "-60000", "pascals"),
        ("0.02\n", "20\n", "diameter"),
        ("body", "tube", "body"),
        ("[[0.016, 0.25]]", "[[16, 250]]", "cylinders in meters"),
        ("[[0.016, 0.25]]", "[0.016, 0.25]", "cylinders in meters"),
        ("[[0.016, 0.25]]", "[]", "cylinders in meters"),
    ],
)
def test_a_bad_file_is_named(tmp_path, right, wrong, cause):
    (path := tmp_path / "mine.yaml").write_text(CUP_FILE.replace(right, wrong))
    with pytest.raises(GraspError, match=f"(?s)mine.yaml.*{cause}"):
        load_tools(str(path))
