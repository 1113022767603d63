"""Jobs: `next_action` and `report`, on boxes that a make-believe robot takes away."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hand_check import is_on
from raycast import QVGA, Box, Raycaster

from grasp_perception import Frame, GraspError, GraspSession
from grasp_perception.geometry.poses import Poses

CAMERA = Raycaster(0.7, 25, QVGA)
RED, GREEN = (
    Box((0.1, 0.04, 0.04), (-0.12, 0), 1.2),
    Box((0.08, 0.04, 0.05), (0.12, 0), 2, (40, 160, 60)),
)
WIDE = Box((0.16, 0.13, 0.05), (0, 0.15), 0.2, (200, 180, 40))
LOW = Box((0.12, 0.05, 0.03), RED.xy, RED.yaw, (40, 60, 200))
ON_TOP = replace(RED, base=0.03)


@pytest.fixture
def session(pipeline):
    return GraspSession(pipeline)


def frame_of(*boxes, **fields):
    return replace(CAMERA.frame(*boxes, noise=0.001), pose=CAMERA.pose, **fields)


def run(session, boxes, lifts=True, says=None, at=None, **fields):
    """Return a job's actions, and the boxes that are left."""
    boxes, actions = list(boxes), []
    while not actions or actions[-1].kind not in ("done", "stuck"):
        assert len(actions) < 40
        actions.append(action := session.next_action(frame_of(*boxes, **fields), at=at))
        assert action.reason.endswith(".")
        if action.kind == "pick" and lifts:
            boxes.remove(
                max((b for b in boxes if is_on(CAMERA, b, action.grasp)), key=lambda b: b.base)
            )
        session.report(lifts if says is None else says)
    return actions, boxes


def kinds(actions):
    return [action.kind for action in actions]


def test_a_table_is_emptied(session):
    actions, left = run(session, [RED, GREEN])
    assert (kinds(actions), left) == (["pick", "pick", "done"], [])


def test_an_object_with_no_grasp_makes_the_job_look_and_then_stuck(session):
    actions, left = run(session, [RED, WIDE])
    assert (kinds(actions), left) == (["pick", *["look"] * 5, "stuck"], [WIDE])
    assert "opens wider" in actions[-1].reason
    view = actions[1].view
    assert np.linalg.norm(view[:2, 3] - CAMERA.position[:2]) > 0.3
    assert view[2] == pytest.approx(CAMERA.pose[2])


@pytest.mark.parametrize("says", [False, True], ids=["it misses", "it wrongly reports success"])
def test_no_grasp_is_tried_twice_and_each_object_gets_a_turn(session, says):
    actions, _ = run(session, [RED, GREEN], lifts=False, says=says)
    grasps = [action.grasp for action in actions if action.grasp]
    assert actions[-1].kind == "stuck"
    assert grasps[0].object_id != grasps[1].object_id
    assert all(Poses.of([a]).separations(Poses.of([b])) >= 1 for a, b in combinations(grasps, 2))


def test_a_failed_grasp_comes_back_only_when_its_object_has_gone_and_returned(session):
    first = session.detect(frame_of(RED))[0]
    session.report(False)

    def offered(*boxes):
        return (Poses.of(session.detect(frame_of(*boxes))).separations(Poses.of([first])) < 1).any()

    assert not offered(RED)
    assert not offered(RED, GREEN)
    assert not offered(GREEN)
    assert offered(RED)


@pytest.mark.parametrize("how", ["pixel", "mask"])
def test_the_chosen_object_is_fetched_and_not_the_one_under_it(session, how):
    boxes = [ON_TOP, LOW, GREEN]
    choice = {"at": CAMERA.pixel(ON_TOP.center + (0, 0, 0.02))}
    if how == "mask":
        choice = {"mask": CAMERA.trace(boxes)[3] == 0}
    actions, left = run(session, boxes, **choice)
    assert (kinds(actions), left) == (["pick", "done"], [LOW, GREEN])


def test_a_region_is_emptied_and_the_rest_stays(session):
    far = replace(GREEN, xy=(-0.22, 0.12))
    actions, left = run(session, [RED, far, GREEN], mask=np.indices((240, 320))[1] < 160)
    assert (actions[-1].kind, left) == ("done", [GREEN])


def test_a_chosen_object_that_someone_else_takes_is_not_done(session):
    at = CAMERA.pixel(RED.center)
    assert session.next_action(frame_of(RED, GREEN), at=at).kind == "pick"
    session.report(False)
    actions, _ = run(session, [replace(GREEN, xy=RED.xy, size=(0.06, 0.06, 0.08))], at=at)
    assert kinds(actions) == ["look"] * 5 + ["stuck"]
    assert "is not found" in actions[-1].reason


def test_a_chosen_object_that_is_still_there_under_another_id_is_not_done(session):
    owners = CAMERA.trace([RED])[3] == 0
    halves = owners * (1 + (np.indices(owners.shape)[0] > CAMERA.pixel(RED.center)[1]))
    at = CAMERA.pixel(RED.center + 0.03 * np.array([np.cos(RED.yaw), np.sin(RED.yaw), 0.6]))
    assert session.next_action(frame_of(RED, instances=halves), at=at).kind == "pick"
    session.report(True)
    assert session.next_action(frame_of(RED, instances=owners * 1), at=at).kind == "pick"


def test_a_twin_that_turns_up_after_the_pick_is_not_fetched(session):
    at = CAMERA.pixel(RED.center)
    assert session.next_action(frame_of(RED), at=at).kind == "pick"
    session.report(True)
    assert session.next_action(frame_of(replace(RED, xy=(0.1, 0))), at=at).kind == "done"


@pytest.mark.parametrize("size", [(0.015, 0.015, 0.015), (0.35, 0.3, 0.15)], ids=str)
def test_a_tiny_or_huge_object_that_stays_is_not_done(session, size):
    camera = Raycaster(0.7, 15)
    frame = camera.frame(Box(size), noise=0.0005)
    while (action := session.next_action(frame)).kind not in ("done", "stuck"):
        session.report(False)
    assert action.kind == "stuck"


def test_a_pixel_on_the_bare_table_is_stuck(session):
    assert run(session, [RED], at=(300, 20))[0][-1].kind == "stuck"


@pytest.mark.parametrize(("scale", "cause"), [(np.nan, "holes"), (4, "skip_checks")])
def test_a_frame_that_shows_nothing_is_never_done(session, scale, cause):
    frame = CAMERA.frame()
    actions = [session.next_action(replace(frame, depth=frame.depth * scale)) for _ in range(6)]
    assert kinds(actions) == ["look"] * 5 + ["stuck"]
    assert cause in actions[-1].reason


def test_an_object_that_has_left_the_view_is_not_forgotten(session):
    session.detect(frame_of(RED))
    away = CAMERA.pose
    away[0, 3] += 0.6
    actions = [session.next_action(replace(CAMERA.frame(), pose=away)) for _ in range(6)]
    assert kinds(actions) == ["look"] * 5 + ["stuck"]


def test_mistakes_are_named(session, pipeline_with, small_frame):
    with pytest.raises(GraspError, match="no action to report on"):
        session.report(True)
    session.next_action(small_frame)
    with pytest.raises(GraspError, match="True or False"):
        session.report("missed")
    with pytest.raises(GraspError, match="needs depth and a gripper"):
        session.next_action(Frame(small_frame.color))
    with pytest.raises(GraspError, match="recent_views"):
        GraspSession(pipeline_with(), recent_views=-1)


def test_a_cup_takes_what_the_hand_cannot(pipeline_with):
    actions, left = run(GraspSession(pipeline_with(gripper="panda+cup_20")), [RED, WIDE])
    assert (kinds(actions), left) == (["pick", "pick", "done"], [])
    assert "cup_20" in {action.grasp.tool for action in actions[:2]}


def tools_tried(session, count):
    tools = []
    for _ in range(count):
        tools.append(session.next_action(frame_of(GREEN)).grasp.tool)
        session.report(False)
    return tools


def test_the_tool_changes_after_a_miss_unless_that_costs_too_much(pipeline_with):
    pipeline = pipeline_with(gripper="panda+cup_20")
    assert set(tools_tried(GraspSession(pipeline), 2)) == {"panda", "cup_20"}
    assert len(set(tools_tried(GraspSession(pipeline, tool_change_cost=1), 2))) == 1


def test_failures_can_be_forgotten(session):
    first = session.next_action(frame_of(RED)).grasp
    session.report(False)
    assert session.next_action(frame_of(RED)).grasp.position != first.position
    assert session.next_action(frame_of(RED)).grasp.position != first.position  # and it is held
    session.forget_failures()
    again = session.next_action(frame_of(RED)).grasp
    assert Poses.of([again]).separations(Poses.of([first])) < 1


@pytest.mark.parametrize("how", ["pixel", "mask"])
def test_what_covers_the_chosen_object_is_set_aside_and_no_more(session, how):
    long = replace(LOW, size=(0.16, 0.05, 0.03))
    across = replace(ON_TOP, yaw=LOW.yaw + 1.5)
    boxes = [long, across, GREEN]
    choice = {"at": CAMERA.pixel(long.center + long.axes @ (-0.06, 0, 0.015))}
    if how == "mask":
        choice = {"mask": CAMERA.trace(boxes)[3] == 0}
    actions, left = run(session, boxes, **choice)
    assert (kinds(actions), left) == (["pick", "pick", "done"], [GREEN])
    assert [action.set_aside for action in actions] == [True, False, False]


def test_a_chosen_object_that_a_miss_has_moved_is_found_again(session):
    at = CAMERA.pixel(RED.center)
    session.next_action(frame_of(RED, GREEN), at=at)
    session.report(False)
    actions, left = run(session, [replace(RED, xy=(-0.06, 0.03), yaw=0.3), GREEN], at=at)
    assert (kinds(actions), left) == (["pick", "done"], [GREEN])


def test_what_falls_on_the_chosen_object_and_hides_it_is_set_aside(session):
    long = replace(LOW, size=(0.12, 0.03, 0.02))
    across = replace(ON_TOP, yaw=LOW.yaw + 1.5, base=0.02)
    at = CAMERA.pixel(long.center + long.axes @ (-0.045, 0, 0.01))
    assert session.next_action(frame_of(long, across, GREEN), at=at).set_aside
    session.report(True)
    lid = Box((0.16, 0.06, 0.02), LOW.xy, LOW.yaw, base=0.02)
    actions, left = run(session, [long, lid, GREEN], at=at)
    assert [action.set_aside for action in actions] == [True, False, False]
    assert (actions[-1].kind, left) == ("done", [GREEN])


def test_a_job_stays_on_the_clicked_point_when_its_object_proves_to_be_two(session):
    small = Box((0.04, 0.03, 0.03), (-0.045, 0), 0, (40, 60, 200))
    large = Box((0.1, 0.04, 0.04), (0.04, 0), 0)
    as_one, at = CAMERA.trace([small, large])[3] >= 0, CAMERA.pixel(small.center)
    session.next_action(frame_of(small, large, instances=as_one.astype(int)), at=at)
    session.report(False)
    actions, left = run(session, [small, large], at=at)
    assert (kinds(actions), left) == (["pick", "done"], [large])


def test_an_object_that_was_seen_after_its_pick_does_not_count_as_picked(session):
    at = CAMERA.pixel(RED.center)
    for says in (True, False):
        assert session.next_action(frame_of(RED, GREEN), at=at).kind == "pick"
        session.report(says)
    actions, left = run(session, [replace(RED, xy=(-0.1, 0.25), yaw=0.3), GREEN], at=at)
    assert actions[-1].kind == "stuck" or left == [GREEN]


def test_a_part_of_the_outlined_object_is_not_set_aside_as_its_cover(session):
    knob = Box((0.03, 0.03, 0.03), RED.xy, RED.yaw, (240, 240, 240), base=0.04)
    owners = CAMERA.trace([RED, knob])[3] + 1
    action = session.next_action(frame_of(RED, knob, mask=owners > 0, instances=owners))
    assert (action.kind, action.set_aside) == ("pick", False)
    rows, columns = owners.nonzero()
    box = np.zeros(owners.shape, bool)
    box[rows.min() : rows.max(), columns.min() : columns.max()] = True
    boxed = frame_of(RED, knob, mask=box, instances=owners)
    assert GraspSession(session.pipeline).next_action(boxed).set_aside


def test_a_mask_that_first_fits_no_object_still_fetches_its_own(session):
    owners = CAMERA.trace([LOW, ON_TOP])[3] + 1
    stripes = 1 + np.indices(owners.shape)[0] // 4 % 2
    frame = frame_of(LOW, ON_TOP, mask=owners == 1)
    assert not session.next_action(replace(frame, instances=stripes)).set_aside
    assert session.next_action(replace(frame, instances=owners)).set_aside


@pytest.mark.parametrize("shift", [0, 0.04])
def test_an_old_mask_keeps_out_a_neighbor_that_now_looks_like_a_part(session, shift):
    small = Box((0.05, 0.03, 0.03), (-0.06, 0), 0, (40, 60, 200))
    large = Box((0.1, 0.04, 0.04), (0.04, 0), 0)
    owners = CAMERA.trace([small, large])[3] + 1
    session.next_action(frame_of(small, large, mask=owners == 1, instances=owners))
    session.report(False)
    large = replace(large, xy=(0.04, shift))
    as_one = (CAMERA.trace([small, large])[3] >= 0).astype(int)
    action = session.next_action(frame_of(small, large, mask=owners == 1, instances=as_one))
    assert (action.kind, action.set_aside) == ("pick", False)
    assert all(is_on(CAMERA, small, each) for each in action.options)


def test_an_old_mask_keeps_a_part_that_now_looks_like_a_cover(session):
    knob = Box((0.03, 0.03, 0.03), RED.xy, RED.yaw, (240, 240, 240), base=0.04)
    owners = CAMERA.trace([RED, knob])[3] + 1
    session.next_action(frame_of(RED, knob, mask=owners > 0, instances=owners.clip(max=1)))
    session.report(False)
    action = session.next_action(frame_of(RED, knob, mask=owners > 0, instances=owners))
    assert (action.kind, action.set_aside) == ("pick", False)


@pytest.mark.parametrize("slide", [-0.04, -0.02, 0.015, 0.03])
def test_an_outlined_object_that_slides_along_its_length_stays_whole(session, slide):
    long = Box((0.14, 0.05, 0.04), (0, 0), 0)
    across = Box((0.12, 0.03, 0.03), (0, 0), 1.5, (40, 60, 200), base=0.04)
    mask = CAMERA.trace([long, across])[3] == 0
    assert session.next_action(frame_of(long, across, mask=mask)).set_aside
    session.report(True)
    actions, left = run(session, [replace(long, xy=(slide, 0))], mask=mask)
    assert (kinds(actions), left) == (["pick", "done"], [])
    assert not actions[0].set_aside


def test_a_second_chosen_object_that_the_first_pick_has_moved_is_fetched_too(session):
    mask = CAMERA.trace([RED, GREEN])[3] >= 0
    first = session.next_action(frame_of(RED, GREEN, mask=mask)).grasp
    session.report(True)
    other = GREEN if is_on(CAMERA, RED, first) else RED
    actions, left = run(session, [replace(other, xy=np.add(other.xy, (0.04, 0)))], mask=mask)
    assert (kinds(actions), left) == (["pick", "done"], [])


def test_a_sliver_that_has_settled_while_it_was_uncovered_is_found_again(session):
    long = replace(LOW, size=(0.2, 0.02, 0.02), xy=(0, 0), yaw=0)
    cover = Box((0.17, 0.06, 0.02), (0.02, 0), 0, base=0.02)
    at = CAMERA.pixel((-0.085, 0, 0.02))
    assert session.next_action(frame_of(long, cover), at=at).set_aside
    session.report(True)
    actions, left = run(session, [replace(long, xy=(0, 0.018))], at=at)
    assert (kinds(actions), left) == (["pick", "done"], [])


def test_a_twin_beside_a_chosen_object_that_has_gone_is_not_delivered(session):
    own, twin = (Box((0.1, 0.02, 0.03), (0, y), 0) for y in (0, 0.025))
    mask = CAMERA.trace([own, twin])[3] == 0
    session.next_action(frame_of(own, twin, mask=mask))
    session.report(False)
    actions, left = run(session, [twin], mask=mask)
    assert (actions[-1].kind, left) == ("stuck", [twin])


def test_the_cover_of_a_tiny_mask_is_not_delivered(session):
    low = Box((0.04, 0.04, 0.03), (0, 0), 0, (40, 60, 200))
    cover = Box((0.04, 0.12, 0.008), (0.005, 0), 0, base=0.03)
    mask = CAMERA.trace([low, cover])[3] == 0
    action = session.next_action(frame_of(low, cover, mask=mask))
    assert (action.kind, action.set_aside) == ("pick", True)


def test_a_ring_around_the_chosen_object_is_set_aside(session):
    bar = Box((0.22, 0.03, 0.02), (0, 0), 0, (40, 60, 200))
    hump = replace(bar, size=(0.04, 0.03, 0.035))
    ring = [Box((0.015, 0.1, 0.025), (x, 0), 0, base=0.02) for x in (-0.045, 0.045)]
    ring += [Box((0.105, 0.015, 0.025), (0, y), 0, base=0.02) for y in (-0.045, 0.045)]
    owners = np.array([0, 1, 3, 2, 2, 2, 2])[CAMERA.trace([bar, hump, *ring])[3] + 1]
    frame = frame_of(bar, hump, *ring, mask=owners % 2 == 1, instances=owners)
    action = session.next_action(frame)
    assert (action.grasp.object_id, action.set_aside) == (2, True)


def test_a_job_is_not_done_while_an_object_that_the_segmenter_lost_still_stands(session):
    frame = frame_of(RED)
    found = session.detect(frame).objects[0].mask
    blind = replace(frame, instances=np.zeros(found.shape, int))
    actions = [session.next_action(blind) for _ in range(6)]
    assert [each.kind for each in actions] == ["look"] * 5 + ["stuck"]
    assert "still stands" in actions[-1].reason
    assert session.next_action(frame_of()).kind == "done"
