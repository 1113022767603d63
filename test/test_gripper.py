"""Tests of gripper files."""

import pytest
import yaml

from grasp_perception import GraspError, GraspPipeline
from grasp_perception.gripper import PANDA, ROBOTIQ_2F85, load_gripper

TEXT = yaml.safe_dump(PANDA.model_dump(), default_flow_style=None)


@pytest.mark.parametrize(
    "text", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n\r\n"), "# mine\n" + TEXT.replace(" ", "\t")]
)
def test_a_file_with_a_bom_crlf_or_tabs_reads_like_the_preset(tmp_path, text):
    (tmp_path / "hand.YML").write_bytes(text.encode())
    assert load_gripper(str(tmp_path / "hand.YML")) == PANDA


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("0.08", "80"), "max_opening.*given: 80.*in meters"),
        (TEXT.replace("palm_width", "palm_breadth"), "palm_width: Field required"),
        (TEXT.replace("0.026", ".nan"), "knuckle_thickness"),
        (TEXT.replace("boxes: []", "boxes: [{center: [0, 0, 0], size: [90, 25, 25]}]"), "size"),
        (TEXT + "hand_lnk: palm", "hand_lnk.*optional keys.*hand_link"),
        (TEXT.replace("min_opening: 0.0", "min_opening: 0.08"), "less than max_opening"),
        ("", "no keys"),
    ],
)
def test_the_error_for_a_bad_file_names_the_file_and_the_key(tmp_path, text, cause):
    (tmp_path / "hand.yaml").write_text(text)
    with pytest.raises(GraspError, match=f"hand.yaml: .*{cause}"):
        GraspPipeline(gripper=tmp_path / "hand.yaml")


def test_a_narrower_opening_leaves_the_advance_of_the_pads_as_it_was():
    narrow = load_gripper("robotiq_2f85", max_width=0.06)
    assert narrow.advance(0.05) == pytest.approx(ROBOTIQ_2F85.advance(0.05))


def test_a_least_opening_is_read_and_max_width_must_exceed_it(tmp_path):
    (path := tmp_path / "hand.yaml").write_text(yaml.dump(PANDA.dimensions | {"min_opening": 0.04}))
    assert (PANDA.min_opening, load_gripper(str(path), max_width=0.06).min_opening) == (0, 0.04)
    with pytest.raises(GraspError, match="stop 0.04 m apart"):
        load_gripper(str(path), max_width=0.04)
