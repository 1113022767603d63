"""The pipeline on other people's cameras, judged as on the results page, with one seed."""

import numpy as np

from grasp_perception import read_frames
from results import real
from results.detector import detect


def test_chosen_objects_get_sound_grasps_and_no_confident_one_collides(shared):
    chosen = list(real.chosen_grasps(detect, shared / "real/ycb_video"))
    assert not [each for each in chosen if each.fault == "collides" and each.score >= 0.5]
    for by in ("mask", "pixel"):
        assert np.mean([not each.fault for each in chosen if each.by == by]) > 0.5


def test_most_annotated_objects_in_piles_are_found(shared):
    assert np.mean(list(real.objects_found(detect, shared / "real/osd"))) >= 0.7


def test_no_confident_grasp_meets_a_clear_object(shared):
    assert not any(real.meet_glass(detect, shared, "scene080"))


def test_nearly_every_cornell_frame_has_a_grasp(pipeline_with, shared):
    pipeline = pipeline_with(min_score=0.1)  # things that show as holes get only doubtful grasps
    assert sum(bool(pipeline.detect(frame)) for frame in read_frames(shared / "cornell-rgbd")) >= 75
