"""The pipeline on other people's cameras, judged as on the results page, with one seed."""

import numpy as np
import pytest

from grasp_perception import read_frames
from results import mesh_check, real
from results.detector import detect


def test_chosen_objects_get_sound_grasps_and_no_confident_one_collides(shared):
    chosen = list(real.chosen_grasps(detect, shared / "real/ycb_video"))
    assert not [each for each in chosen if each.fault == "collides" and each.score >= 0.5]
    for by in ("mask", "pixel"):
        assert np.mean([not each.fault for each in chosen if each.by == by]) > 0.5


def test_most_annotated_objects_are_found(shared):
    found = {name: [*real.objects_found(detect, shared / "real" / name)] for name in real.ANNOTATED}
    assert np.mean(sum(found.values(), [])) >= 0.95
    assert all(found["m2t2"])  # they are not on the robot's own table


def test_an_empty_tote_has_no_objects(shared):
    assert not detect(shared / "real/arc_totes", "empty0").masks


def test_no_confident_grasp_holds_a_shelf(pipeline, shared):
    folder = shared / "real/apc_shelf"
    for frame in read_frames(folder):
        goods = mesh_check.true_instances(folder, frame.name) > 0
        held = [each.mask for each in pipeline.detect(frame).objects if each.grasps]
        assert [mask for mask in held if goods[mask].mean() < 0.5] == []


@pytest.mark.parametrize("name", ["scene080", "scene153"])
def test_no_confident_grasp_meets_a_clear_object(shared, name):
    assert not any(real.meet_glass(detect, shared, name))


def test_nearly_every_cornell_frame_has_a_grasp(pipeline_with, shared):
    pipeline = pipeline_with(min_score=0.1)  # things that show as holes get only doubtful grasps
    assert sum(bool(pipeline.detect(frame)) for frame in read_frames(shared / "cornell-rgbd")) >= 75


def test_no_grasp_holds_false_points_in_the_air_over_a_tote(pipeline, shared):
    for frame in read_frames(shared / "real/rutgers_tote"):
        for each in pipeline.detect(frame).objects:
            assert all(abs(grasp.position[2] - each.center[2]) < 0.1 for grasp in each.grasps)
