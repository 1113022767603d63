"""The pipeline on other people's cameras, judged as on the results page, with one seed."""

from dataclasses import replace

import numpy as np
import pytest

from grasp_perception import Frame, GraspSession, read_frames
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


def frame_named(folder, name):
    return next(frame for frame in read_frames(folder) if frame.name == name)


def ending(session, frame):
    """Return the first action of a job on a still frame that is not to look again."""
    while (action := session.next_action(frame)).kind == "look":
        pass
    return action


@pytest.mark.parametrize("up", [None, (0, -1, 0)])
def test_a_job_neither_picks_nor_pushes_a_shelf(pipeline, shared, up):
    folder = shared / "real/apc_shelf"
    for frame in read_frames(folder):
        session, frame = GraspSession(pipeline), replace(frame, up=up)
        action = ending(session, frame)
        assert action.kind != "done"
        if move := action.grasp or action.push:
            (mask,) = (o.mask for o in session.detect(frame).objects if o.id == move.object_id)
            assert np.mean(mesh_check.true_instances(folder, frame.name)[mask] > 0) > 0.5


def test_a_job_is_done_in_an_empty_tote_but_not_over_soft_things(pipeline, pipeline_with, shared):
    empty, full = (frame_named(shared / "real/arc_totes", name) for name in ("empty0", "full0"))
    assert ending(GraspSession(pipeline), empty).kind == "done"
    socks = pipeline_with(workspace=[-0.14, -0.04, 0.64, -0.06, 0.04, 0.72])
    assert ending(GraspSession(socks), full).kind != "done"


def test_a_chosen_box_gets_no_grasp_while_another_stands_on_it(pipeline, shared):
    grasps = pipeline.detect(frame_named(shared / "real/osd_more", "test16"), at=(283, 240))
    assert not grasps
    assert grasps.rejected["other_object"]


@pytest.mark.parametrize("scale", [0.5, 2])
def test_a_long_lens_with_a_matrix_for_another_size_is_refused(pipeline, shared, scale):
    frame = frame_named(shared / "real/ycb_video", "scene00")
    matrix = frame.camera.matrix * [[scale], [scale], [1]]
    assert pipeline.detect(Frame(frame.color, frame.depth, matrix)).rejected == {"image_size": 1}


def test_lone_things_that_barely_fit_the_hand_are_not_called_blocked(pipeline, shared):
    objects = pipeline.detect(frame_named(shared / "real/osd_more", "test36")).objects
    reasons = [each.reason for each in objects if not each.grasps]
    assert reasons and all("too wide" in each for each in reasons)
