"""Pushes, against the exact geometry of a box at a wall."""

from dataclasses import replace

import numpy as np
import pytest
from hand_check import assert_clear
from raycast import QVGA, Box, Raycaster

from grasp_perception import Grasp, GraspSession
from grasp_perception.scene.height_map import HeightMap

CAMERA = Raycaster(0.75, 0, QVGA)
WALLS = [Box((0.01, 0.4, 0.12), (x, 0), 0, (90, 90, 90)) for x in (-0.25, 0.105)]
WALLS += [Box((0.37, 0.01, 0.12), (-0.072, y), 0, (90, 90, 90)) for y in (-0.2, 0.2)]
HIGH_WALLS = [replace(wall, size=(*wall.size[:2], 0.17)) for wall in WALLS]
AT_WALL = Box((0.03, 0.11, 0.02), (0.075, 0), 0)


def pushes_of(pipeline, *boxes):
    frame = replace(CAMERA.frame(*boxes, noise=0.0005), pose=CAMERA.pose)
    scene = pipeline.perceive(frame)
    return pipeline.plan_pushes(pipeline.choose(scene, CAMERA.pixel(boxes[0].center)))


def test_a_box_is_pushed_off_a_wall_by_a_hand_that_touches_nothing_else(pipeline):
    pushes = pushes_of(pipeline, AT_WALL, *WALLS)
    assert pushes
    for push in pushes:
        start, end = CAMERA.to_world([push.position, push.end])
        assert end[0] < start[0] - 0.005
        assert end[2] == pytest.approx(start[2], abs=0.001)
        for share in np.linspace(0, 1, 6):
            at = np.add(push.position, share * np.subtract(push.end, push.position))
            boxes = WALLS if share else [AT_WALL, *WALLS]
            assert_clear(CAMERA, boxes, Grasp(1, None, at, push.orientation, 0))


def test_a_box_in_the_open_or_too_wide_for_any_grasp_is_not_pushed(pipeline):
    assert not pushes_of(pipeline, replace(AT_WALL, xy=(-0.07, 0)), *WALLS)
    assert not pushes_of(pipeline, Box((0.12, 0.12, 0.03), (0.03, 0), 0), *WALLS)


@pytest.mark.parametrize(("height", "pushed"), [(0.11, True), (0.13, False)])
def test_a_box_is_pushed_only_if_it_cannot_fall_far(pipeline, height, pushed):
    box = Box((0.03, 0.11, height), (0.07, 0), 0)
    assert bool(pushes_of(pipeline, box, *HIGH_WALLS)) == pushed


@pytest.mark.parametrize(("load_height", "pushed"), [(0.02, True), (0.07, False)])
def test_a_box_is_pushed_only_if_its_load_cannot_fall_far(pipeline, load_height, pushed):
    box = Box((0.04, 0.12, 0.09), (0.068, 0), 0)
    load = Box((0.03, 0.03, load_height), (0.068, 0.04), 0, (40, 160, 60), base=0.09)
    assert bool(pushes_of(pipeline, box, load, *HIGH_WALLS)) == pushed


def test_a_push_keeps_the_users_cone(pipeline_with):
    assert not pushes_of(
        pipeline_with(approach_from="side", obstacles=["box 0 0 0.6 0.5 0.5 0.01"]), AT_WALL, *WALLS
    )


@pytest.mark.parametrize("pushes", [True, False])
def test_a_job_pushes_only_if_it_may_and_never_the_same_way_twice(pipeline, pushes):
    session, made = GraspSession(pipeline, pushes=pushes), []
    frame = replace(CAMERA.frame(AT_WALL, *WALLS, noise=0.0005), pose=CAMERA.pose)
    while (action := session.next_action(frame)).kind not in ("done", "stuck"):
        made += [action.push] if action.kind == "push" else []
        session.report(False)
    assert (action.kind, bool(made)) == ("stuck", pushes)
    assert len(set(made)) == len(made)


def test_an_object_that_has_stopped_a_push_is_not_pushed_again(pipeline):
    session, made = GraspSession(pipeline), []
    frame = replace(CAMERA.frame(AT_WALL, *WALLS, noise=0.0005), pose=CAMERA.pose)
    while (action := session.next_action(frame)).kind not in ("done", "stuck"):
        made += [action.push.object_id] if action.kind == "push" else []
        session.report(False)
    assert len(made) == 1


@pytest.mark.parametrize(("column", "on_wall"), [(0.075, False), (0.105, True)])
def test_a_piece_of_a_rim_is_told_from_a_box_beside_it(pipeline, column, on_wall):
    frame = replace(CAMERA.frame(AT_WALL, *WALLS, noise=0.0005), pose=CAMERA.pose)
    x, y, z = np.moveaxis(
        CAMERA.to_world(
            frame.camera.rays(np.dstack(np.indices(frame.depth.shape)[::-1]))
            * frame.depth[..., None]
        ),
        2,
        0,
    )
    piece = (abs(x - column) < 0.016) & (abs(y) < 0.056) & (z > 0.015)
    scene = pipeline.perceive(replace(frame, instances=piece * 1))
    assert HeightMap.around(scene, 1).is_on_wall == on_wall
    assert bool(pipeline.plan_pushes(pipeline.choose(scene))) != on_wall
