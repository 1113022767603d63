"""Tests of grasp tracking. `pytest -s` prints the figures of the still scenes."""

from dataclasses import replace
from functools import cache
from itertools import combinations, count

import numpy as np
import pytest
from driver_messages import apart, pinhole
from hand_check import assert_clear
from raycast import Box, Raycaster

from grasp_perception import Frame, GraspSession
from grasp_perception.session.session import Placement
from grasp_perception.session.snapshot import SceneSnapshot
from grasp_perception.simulation.sensor import noisy_depth

RAYCASTER = Raycaster(0.8, 25, pinhole(320, 240, 525))
TWO_BOXES = Box((0.1, 0.04, 0.04), (-0.12, 0), 1.2), Box((0.1, 0.04, 0.04), (0.12, 0), 1.9)


@pytest.fixture
def track(pipeline_with):
    """A function that returns a frame's grasps by id, from a session that searches each frame."""
    pipelines = cache(lambda count: pipeline_with(max_grasps=count))
    session, times = GraspSession(pipelines(20)), count()

    def update(frame, max_grasps=20, warm=False):
        session.pipeline = pipelines(max_grasps)
        grasps = session.update(frame, time=next(times) / 30, afresh=not warm)
        assert all(
            g in each.grasps for each in grasps.objects for g in grasps if g.object_id == each.id
        )
        return dict(zip(session.grasp_ids, grasps, strict=True))

    return update


def invalid(pipeline, grasps, frame):
    """Return which grasps fail the checks in a later frame of the same objects."""
    choice = replace(grasps.choice, scene=grasps.scene.seen_again(frame))
    return ~pipeline.still_valid(choice, grasps, {})


def without_object_ids(grasps):
    """The pipeline numbers each frame's objects afresh, and the tracker does not."""
    return [replace(grasp, object_id=None) for grasp in grasps]


def gaussian_noise(frame, random):
    return frame.depth + random.normal(0, 0.002, frame.depth.shape)


def kinect_noise(frame, random):
    return noisy_depth(frame.depth, random, 1.0)


@pytest.mark.parametrize("noise", [gaussian_noise, kinect_noise])
def test_the_best_grasp_keeps_its_id_and_pose_in_a_still_noisy_scene(track, noise):
    clean, random, bests = RAYCASTER.frame(*TWO_BOXES), np.random.default_rng(0), []
    for _ in range(20):
        color = (clean.color + random.normal(0, 4, clean.color.shape)).clip(0, 255)
        grasps = track(Frame(color.astype(np.uint8), noise(clean, random), clean.camera))
        scores = [grasp.score for grasp in grasps.values()]
        assert scores == sorted(scores, reverse=True)
        bests.append(next(iter(grasps.items())))
    ids = [id for id, _ in bests]
    usual = max(ids, key=ids.count)
    poses = [(grasp.position, grasp.orientation) for id, grasp in bests if id == usual]
    millimeters, degrees = np.max([apart(poses[0], pose) for pose in poses], axis=0)
    print(f"{noise.__name__}: {len(poses)} of {len(ids)}, {millimeters:.1f} mm, {degrees:.1f}°")
    assert len(poses) >= 0.95 * len(ids)
    assert millimeters < 2
    assert degrees < 2


@pytest.mark.parametrize("color", [(200, 50, 40), (170, 165, 155)], ids=["red", "table's color"])
@pytest.mark.parametrize("change", [{"xy": (0, 0.006)}, {"xy": (0.03, 0)}, {"yaw": 0.7}])
def test_a_moved_object_is_followed_at_once_under_its_id(track, pipeline, color, change):
    box = Box(color=color)
    first = next(iter(track(RAYCASTER.frame(box))))
    moved = RAYCASTER.frame(replace(box, **change))
    assert track(moved)[first] == pipeline.detect(moved)[0]


@pytest.mark.parametrize(("rate", "yaw"), [(30, 0.1), (30, 1.3), (10, 0.7)])
def test_a_grasp_rides_on_a_conveyor_under_one_id(track, rate, yaw):
    """The belt runs at 10 cm/s, and carries a long box on which many grasps are equally good."""
    random, places = np.random.default_rng(0), []
    for step in range(round(1.2 * rate)):
        box = Box((0.16, 0.04, 0.04), (-0.06 + 0.1 * step / rate, 0), yaw)
        clean = RAYCASTER.frame(box)
        grasps = track(replace(clean, depth=kinect_noise(clean, random)), warm=True)
        if not step:
            followed = next(iter(grasps))
        grasp = grasps[followed]
        place, closing, _ = RAYCASTER.errors(box, grasp.position, grasp.orientation)
        assert abs(place[1]) < 0.007 and closing < 12 and grasp.score > 0.8
        places.append(place)
    jump, drift = np.abs(np.diff(places, axis=0)).max(), np.ptp(places, axis=0).max()
    print(f"at {rate} Hz: jumps of up to {1000 * jump:.1f} mm, {1000 * drift:.1f} mm in all")
    assert jump < 0.012 and drift < 0.02


def test_a_removed_object_is_dropped_at_once_and_the_other_stays(track):
    both = RAYCASTER.frame(*TWO_BOXES)
    track(both)
    before, after = track(both), track(RAYCASTER.frame(TWO_BOXES[1]))
    right = {id: grasp.position for id, grasp in before.items() if grasp.position[0] > 0}
    assert 0 < len(right) < len(before)
    assert all(grasp.position[0] > 0 for grasp in after.values())
    assert right.items() <= {id: grasp.position for id, grasp in after.items()}.items()
    assert track(RAYCASTER.frame()) == {}


@pytest.mark.parametrize("moved", [replace(RAYCASTER, distance=0.795), replace(RAYCASTER, tilt=28)])
def test_a_camera_that_moves_without_tf_leaves_no_stale_pose(track, pipeline, moved):
    track(RAYCASTER.frame(Box()))
    frame = moved.frame(Box())
    assert list(track(frame).values()) == list(pipeline.detect(frame))


def test_held_grasps_leave_room_for_each_object(track):
    for _ in range(3):
        (first,) = {grasp.object_id for grasp in track(RAYCASTER.frame(TWO_BOXES[1]), 2).values()}
    grasps = sorted(track(RAYCASTER.frame(*TWO_BOXES), 2).values(), key=lambda g: g.position[0])
    assert [grasp.object_id == first for grasp in grasps] == [False, True]


def test_a_new_obstacle_replaces_the_held_grasps(track, pipeline):
    track(RAYCASTER.frame(Box(yaw=0)))
    crowded = RAYCASTER.frame(Box(yaw=0), Box((0.03, 0.02, 0.09), (0, 0.036), 0, (170, 165, 155)))
    assert without_object_ids(track(crowded).values()) == without_object_ids(
        pipeline.detect(crowded)
    )


@pytest.mark.parametrize(
    ("size", "noise"),
    [((0.02, 0.02, 0.04), 0.003), ((0.008, 0.008, 0.06), 0.001), ((0.012, 0.012, 0.04), 0)],
)
def test_an_obstacle_that_counts_as_noise_still_ends_a_held_grasp(track, pipeline, size, noise):
    boxes, random = (
        [Box(yaw=0), Box(size, (0, 0.036), 0, (170, 165, 155))],
        np.random.default_rng(0),
    )

    def noisy(frame):
        return replace(frame, depth=frame.depth + random.normal(0, noise, frame.depth.shape))

    before, after = noisy(RAYCASTER.frame(boxes[0])), noisy(RAYCASTER.frame(*boxes))
    grasps = pipeline.detect(before)
    assert not invalid(pipeline, grasps, noisy(RAYCASTER.frame(boxes[0]))).any()
    assert invalid(pipeline, grasps, after)[0]
    track(before)
    assert_clear(RAYCASTER, boxes, next(iter(track(after).values())))


@pytest.mark.parametrize(("color", "step"), [((200, 50, 40), 0.002), ((170, 165, 155), 0.006)])
def test_a_small_move_counts_as_a_change_but_ragged_edges_do_not(pipeline, color, step):
    random, box = np.random.default_rng(0), Box(color=color)
    still = RAYCASTER.frame(box)
    moved = RAYCASTER.frame(replace(box, xy=tuple(box.axes[:2, 1] * step)))
    grasp = pipeline.detect(still)[0]

    def snapshot(frame):
        return SceneSnapshot(
            Frame(frame.color, kinect_noise(frame, random), frame.camera), np.eye(4)
        )

    stills = [snapshot(still) for _ in range(12)]
    assert all(one.is_unchanged_near(grasp, other) for one, other in combinations(stills, 2))
    assert not any(snapshot(moved).is_unchanged_near(grasp, earlier) for earlier in stills[:4])


def test_a_whole_frame_is_unchanged_by_noise_and_changed_by_anything_else():
    random, clean = np.random.default_rng(0), RAYCASTER.frame(*TWO_BOXES)

    def snapshot(frame, blank=np.s_[:0], **changes):
        depth = gaussian_noise(frame, random)
        depth[blank] = np.nan
        return SceneSnapshot(replace(frame, depth=depth, **changes), np.eye(4))

    first, table_colored = snapshot(clean), Box((0.03,) * 3, (0, 0.12), 0, (170, 165, 155))
    assert snapshot(clean).is_unchanged(first)
    for other in (
        snapshot(RAYCASTER.frame(*TWO_BOXES, table_colored)),
        snapshot(RAYCASTER.frame(TWO_BOXES[0])),
        snapshot(clean, blank=np.s_[:40, :60]),
        snapshot(clean, mask=np.ones(clean.depth.shape)),
    ):
        assert not other.is_unchanged(first)


@pytest.mark.parametrize("noise", [0, 0.001, 0.003])
def test_a_removed_small_cube_loses_its_grasp_at_once(pipeline, noise):
    cube = Box((0.02, 0.02, 0.02), color=(170, 165, 155))
    grasps = pipeline.detect(RAYCASTER.frame(cube, noise=noise))
    assert grasps
    assert not invalid(pipeline, grasps, RAYCASTER.frame(cube, noise=noise)).any()
    assert invalid(pipeline, grasps, RAYCASTER.frame(noise=noise)).all()


@pytest.mark.parametrize(
    ("limit", "aside"),
    [
        ({"obstacles": ["box 0.3 0 0.1 0.2 0.2 0.2"]}, 0.3),
        ({"workspace": [-0.1, -0.1, 0, 0.1, 0.1, 0.3]}, 0.2),
    ],
)
def test_a_held_grasp_ends_when_the_limits_move_over_it(pipeline_with, limit, aside):
    frame, moved = RAYCASTER.frame(Box()), RAYCASTER.pose
    moved[0, 3] += aside
    session = GraspSession(pipeline_with(**limit))
    placements = (
        Placement(np.eye(4), "", each) for each in (RAYCASTER.pose, RAYCASTER.pose, moved)
    )
    first, second, third = (session.update(frame, placement=each, time=0) for each in placements)
    assert first and second is first
    assert not third
