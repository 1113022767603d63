"""Choice by words, with the real model."""

import json
from dataclasses import replace

import numpy as np
import pytest
from raycast import QVGA, Box, Raycaster

from grasp_perception import GraspError, GraspPipeline, GraspSession
from grasp_perception.cli.main import main
from grasp_perception.data.folder import write_frame
from grasp_perception.words.matching import bare_name, object_picture
from results.words import ask_every_name

CAMERA = Raycaster(0.6, 35, QVGA)
RED = Box((0.06, 0.045, 0.05), (-0.1, 0), 0.6, (210, 30, 25))
BLUE = Box((0.06, 0.045, 0.05), (0.1, 0), 0.9, (30, 60, 210))


def sides(grasps):
    return {np.sign(each.position[0]) for each in grasps}


@pytest.mark.parametrize(
    "text", ["red mug", "The red mug.", " Pick up  the RED mug!", "a red mug", "red_mug"]
)
def test_only_the_name_counts(text):
    assert bare_name(text) == "red mug"


@pytest.mark.parametrize("text", ["", "  ", "?!", 3, b"mug"])
def test_no_words_are_an_error_before_any_model_loads(pipeline, small_frame, text):
    with pytest.raises(GraspError, match="Give words that name an object"):
        pipeline.detect(small_frame, text=text)


def test_a_picture_is_centered_on_the_object_and_fades_the_rest():
    color, mask = np.zeros((200, 300, 3), np.uint8), np.zeros((200, 300), bool)
    mask[120:200, 0:40] = True  # in a corner
    picture = object_picture(color, mask, 92)
    assert picture.shape == (92, 92, 3)
    assert (picture[46, 46] == 0).all() and (picture[46, 85] > 170).all()


@pytest.mark.usefixtures("text_model")
class TestWithTheModel:
    def test_only_the_named_object_gets_grasps(self, pipeline):
        frame = CAMERA.frame(RED, BLUE)
        assert sides(pipeline.detect(frame, text="the red box")) == {-1}
        blue = pipeline.detect(frame, text="blue box")
        assert sides(blue) == {1}
        assert sorted(bool(each.grasps) for each in blue.objects) == [False, True]

    @pytest.mark.parametrize("text", ["banana", "scissors", "green box", "red shoe"])
    def test_an_absent_name_gets_no_grasp(self, pipeline, text):
        grasps = pipeline.detect(CAMERA.frame(RED, BLUE), text=text)
        assert not grasps and f"No object fits {text!r}" in grasps.reason
        assert [each.grasps for each in grasps.objects] == [(), ()]

    def test_it_says_when_several_fit_and_a_mask_tells_them_apart(self, pipeline):
        frame = CAMERA.frame(RED, replace(RED, xy=(0.1, 0), yaw=-0.6))
        grasps = pipeline.detect(frame, text="red box")
        assert not grasps and "Several objects fit 'red box'" in grasps.reason
        right = np.indices(frame.depth.shape)[1] > 160
        assert sides(pipeline.detect(replace(frame, mask=right), text="red box")) == {1}

    def test_words_need_color_and_depth_and_must_be_few(self, pipeline):
        frame = CAMERA.frame(RED)
        assert (
            "need a color image" in pipeline.detect(replace(frame, color=None), text="box").reason
        )
        with pytest.raises(GraspError, match="`text` needs depth"):
            pipeline.detect(replace(frame, depth=None), text="box")
        with pytest.raises(GraspError, match="too long"):
            pipeline.detect(frame, text="box " * 100)

    def test_a_session_embeds_each_object_once(self, pipeline, text_model, monkeypatch):
        pictures, embed = [], text_model.embed_picture
        model = pipeline.make_matcher().load()
        monkeypatch.setattr(model, "embed_picture", lambda it: pictures.append(it) or embed(it))
        session = GraspSession(pipeline)
        for step, (text, side) in enumerate([("red box", -1), ("blue box", 1)] * 2):
            frame = CAMERA.frame(replace(RED, xy=(-0.1, 0.005 * step)), BLUE)
            assert sides(session.detect(frame, text=text)) == {side}
        assert len(pictures) == 2

    def test_a_job_fetches_the_named_object_and_no_other(self, pipeline):
        session = GraspSession(pipeline)
        action = session.next_action(CAMERA.frame(RED, BLUE), text="red box")
        assert action.kind == "pick" and sides([action.grasp]) == {-1}
        session.report(True)
        kinds = [session.next_action(CAMERA.frame(BLUE), text="red box").kind for _ in range(3)]
        assert "done" in kinds and "pick" not in kinds

    def test_a_job_for_an_absent_name_is_stuck(self, pipeline):
        session = GraspSession(pipeline)
        actions = [session.next_action(CAMERA.frame(BLUE), text="banana") for _ in range(6)]
        assert [each.kind for each in actions] == ["look"] * 5 + ["stuck"]
        assert "No object fits" in actions[-1].reason

    def test_the_command_line_takes_words(self, tmp_path, capsys):
        write_frame(tmp_path, replace(CAMERA.frame(RED, BLUE), name="a"))
        assert main(["detect", str(tmp_path), "--json", "--text", "the blue box"]) == 0
        grasps = json.loads(capsys.readouterr().out)["grasps"]
        assert {np.sign(each["position"][0]) for each in grasps} == {1}

    def test_real_objects_are_found_by_their_plain_names(self, pipeline, shared):
        cases = ask_every_name(pipeline, shared / "real/ycb_video")
        assert np.mean(cases["right"]) >= 0.9 and np.mean(cases["refused"]) >= 0.9
        assert not any(cases["wrong"])

    def test_a_folder_with_no_model_is_refused_at_the_start(self, tmp_path):
        with pytest.raises(GraspError, match="cannot be loaded.*set text_model"):
            GraspPipeline(text_model=tmp_path, device="cpu")
