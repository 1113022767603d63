"""The pick cycle's order, results and failures, on a fake arm."""

import numpy as np
import pytest
from picking.fake_arm import DROP, HAND, TOTE, VIEW, FakeArm, box, grasp, leaning_grasp

from grasp_perception.picking.arm import AbsentObjectError, CancelledError, PickError, PlanningError
from grasp_perception.picking.cycle import PickCycle
from grasp_perception.picking.mounts import Mounts
from grasp_perception.picking.settings import PickSettings

GRASP_ACTIONS = [("open", 0.06), ("to", 0.5, 0, 0.12), ("to", 0.5, 0, 0.02), ("close",)]
LIFTED, DROPPED = ("to", 0.5, 0, 0.17), [("to", 0, 0.5, 0.4), ("open", 0.08)]


def unreachable_at(*places):
    """Return an `alter_plan` function that rejects paths to these TCP positions."""

    def alter_plan(move, path):
        if move.goal in places:
            raise PlanningError("out of reach")
        return path

    return alter_plan


def test_a_pick_runs_its_steps_in_order():
    arm = FakeArm()
    assert arm.cycle(view_pose=VIEW, drop_pose=DROP).run().status == "picked"
    assert arm.actions == [("to", 0.3, 0, 0.6), *GRASP_ACTIONS, LIFTED, *DROPPED]
    assert arm.scene["support"][0].pose[2, 3] == pytest.approx(-0.03)
    assert arm.load is None


def test_by_default_it_only_plans():
    arm = FakeArm()
    settings = PickSettings(view_pose=VIEW, drop_pose=DROP)
    assert (
        PickCycle(arm, Mounts(HAND), arm.detect, settings, lambda: arm.now).run().status
        == "planned"
    )
    assert (len(arm.moves), arm.actions) == (5, [])


def test_hovering_ends_above_the_grasp():
    arm = FakeArm()
    assert arm.cycle(hover_only=True, drop_pose=DROP).run().status == "hovering"
    assert arm.actions == GRASP_ACTIONS[:2]


def test_joint_positions_stand_in_for_a_pose():
    arm = FakeArm()
    arm.cycle(view_joints="0.5 -1", arm_joints="wrist b").run()
    assert arm.actions[0] == ("to", ("wrist", 0.5), ("b", -1))


def test_no_grasp_is_empty_only_if_nothing_remains():
    arm = FakeArm()
    arm.targets = []
    assert arm.cycle().run().status == "empty"
    arm.objects = {"object_1": box(0.5, 0, 0.04)}
    assert arm.cycle().run().status == "stuck"
    arm.objects, arm.reason = {}, "it is too wide"
    assert str(arm.cycle().run()) == "stuck: it is too wide"
    assert not arm.actions


@pytest.mark.parametrize(
    ("frames", "ending"),
    [
        ("stuck stuck stuck", "stuck: after 0 picks, it is too wide"),
        ("grasp stuck stuck grasp stuck stuck stuck", "stuck: after 2 picks"),
        ("stuck empty empty stuck empty empty stuck", "stuck: after 0 picks"),
        ("stuck empty empty empty", "empty: after 0 picks"),
        ("absent", "absent: after 0 picks"),
        ("grasp absent grasp absent absent absent", "empty: after 2 picks"),
        ("grasp absent stuck stuck stuck", "stuck: after 1 picks"),
    ],
)
def test_clearing_ends_with_what_the_last_frames_show(frames, ending):
    arm, left = FakeArm(), frames.split()

    def show(call):
        if call == "detect":
            if (frame := left.pop(0)) == "absent":
                raise AbsentObjectError("no object is called so.")
            arm.targets = [grasp()] * (frame == "grasp")
            arm.reason = "it is too wide" * (frame == "stuck")

    arm.before = show
    assert str(arm.cycle(drop_pose=DROP).clear()).startswith(ending)
    assert not left


BAD_PLANS = {
    "no path to the pose before": unreachable_at((0.5, 0, 0.12)),
    "97% of the approach": lambda move, path: path._replace(
        fraction=0.975 if move.goal == (0.5, 0, 0.02) else 1
    ),
    "50% of the lift": lambda move, path: path._replace(
        fraction=0.5 if move.goal == (0.5, 0, 0.17) else 1
    ),
    "swing a joint by 172°": lambda move, path: path._replace(
        max_joint_travel=3 * (move.goal[0] == 0.5)
    ),
    "approach has no timing": lambda move, path: path._replace(
        max_joint_travel=0.3, duration=float(move.goal != (0.5, 0, 0.02))
    ),
}


@pytest.mark.parametrize("reason", BAD_PLANS)
def test_a_bad_plan_is_not_executed_and_the_next_grasp_is_tried(reason):
    arm = FakeArm()
    arm.alter_plan = BAD_PLANS[reason]
    answer = arm.cycle().run()
    assert (answer.status, arm.actions) == ("unreachable", [])
    assert reason in answer.detail

    arm.targets.append(grasp(0.6))
    assert arm.cycle().run().status == "picked"
    assert {deed[1] for deed in arm.actions if deed[0] == "to"} == {0.6}


def test_grasps_that_had_no_plan_are_tried_last():
    arm = FakeArm(grasp(0.4), grasp(0.5), grasp(0.6))
    arm.alter_plan = unreachable_at((0.4, 0, 0.12), (0.5, 0, 0.12))
    cycle = arm.cycle(max_attempts=2)
    assert [cycle.run().status for _ in range(2)] == ["unreachable", "picked"]


def test_nothing_is_picked_that_cannot_be_dropped():
    arm = FakeArm()
    arm.alter_plan = unreachable_at((0, 0.5, 0.4))
    assert (arm.cycle(drop_pose=DROP).run().status, arm.actions) == ("unreachable", [])


@pytest.mark.parametrize("gap", [0.0, 0.06], ids=["closed on air", "never closed"])
def test_a_miss_opens_the_hand_and_takes_it_out_of_the_view(gap):
    arm = FakeArm()
    arm.object_width = gap
    assert arm.cycle(drop_pose=DROP).run().status == "missed"
    assert arm.actions == [*GRASP_ACTIONS, LIFTED, ("open", 0.06), DROPPED[0]]


def test_a_missed_grasp_is_avoided_in_both_wrist_orientations_for_a_while():
    arm = FakeArm(grasp(), grasp(yaw=np.pi), grasp(0.6))
    arm.object_width, cycle = 0.0, arm.cycle()
    assert [cycle.run().status for _ in range(3)] == ["missed", "missed", "unreachable"]
    arm.now += 121
    assert cycle.run().status == "missed"
    assert [deed[1] for deed in arm.actions if deed[-1] == 0.02] == [0.5, 0.6, 0.6]  # the nearer


def test_an_object_lost_on_the_way_is_a_miss():
    arm = FakeArm()

    def slip(call):
        if call == "execute" and LIFTED in arm.actions:
            arm.gap = 0.0

    arm.before = slip
    assert str(arm.cycle(drop_pose=DROP).run()) == "missed: it fell on the way to the drop pose"


def test_a_full_hand_is_not_opened_for_another_pick():
    arm = FakeArm()
    cycle = arm.cycle()
    assert [cycle.run().status for _ in range(2)] == ["picked", "failed"]
    assert arm.actions == [*GRASP_ACTIONS, LIFTED]
    arm.gap = 0.04  # the user's program has let go
    assert cycle.run().status == "picked"


@pytest.mark.parametrize("fault", [PickError, CancelledError])
def test_a_fault_in_any_call_halts_the_arm_and_the_next_cycle_recovers(fault):
    whole, calls = FakeArm(), []
    whole.before = calls.append
    whole.cycle(view_pose=VIEW, drop_pose=DROP).run()
    for index in range(len(calls)):
        arm, countdown = FakeArm(grasp(), grasp(0.6)), list(range(index))

        def fail(_, countdown=countdown):
            if not countdown:
                raise fault("no answer.")
            countdown.pop()

        arm.before, cycle = fail, arm.cycle(view_pose=VIEW, drop_pose=DROP)
        assert cycle.run()[:2] == (fault.status, "no answer.")
        done = len(arm.actions)
        assert arm.stopped
        assert arm.actions == whole.actions[:done]

        arm.before = lambda _: None
        assert cycle.run().status == "picked"
        if done in (4, 5):  # among the objects, from where it goes straight up
            first_move = next(deed for deed in arm.actions[done:] if deed != ("close",))
            assert first_move in (GRASP_ACTIONS[1], LIFTED)
        if done in (5, 6, 7):  # with one in the hand
            assert [deed for deed in arm.actions[done:] if deed[0] == "open"] == DROPPED[1:]


def stop_fingers(arm, call, gap, after=0):
    """Stop the first `call` that follows `after` actions, with the fingers `gap` meters apart."""

    def stop(name):
        if name == call and len(arm.actions) >= after:
            arm.gap, arm.before = gap, lambda _: None
            raise CancelledError("it was told to stop.")

    arm.before = stop


@pytest.mark.parametrize(("width", "status"), [(0.0, "missed"), (0.03, "picked")])
@pytest.mark.parametrize("fingers", [("close", 0.045), ("open", 0.033, 1)], ids=["close", "open"])
def test_fingers_that_were_stopped_halfway_are_closed_to_feel_for_an_object(fingers, width, status):
    arm = FakeArm()
    cycle = arm.cycle(drop_pose=DROP)
    stop_fingers(arm, *fingers)
    assert cycle.run().status == "cancelled"
    arm.object_width, done = width, len(arm.actions)
    assert cycle.run().status == status
    assert arm.actions[done] == ("close",)


def test_a_new_run_carries_what_the_hand_holds_to_the_drop_pose_and_nowhere_else():
    arm = FakeArm()
    arm.gap = 0.03
    assert arm.cycle(execute=False).run().status == "planned"
    assert not arm.actions
    assert "still holds" in arm.cycle().run().detail
    assert "still holds" in arm.cycle(drop_pose=DROP, hover_only=True).run().detail
    assert "size is not known" in arm.cycle().run((0.4, -0.3, 0)).detail
    assert arm.actions == [("close",)] * 3
    assert arm.cycle(drop_pose=DROP).run().status == "picked"
    assert arm.actions[4:] == DROPPED
    assert arm.moves[-1].situation.load


def test_a_new_run_lifts_what_the_hand_holds_straight_out_of_a_tote():
    arm = FakeArm()
    arm.gap, arm.at = 0.03, arm.at | {"x": 0.5, "z": 0.02}
    assert arm.cycle(tote=TOTE, drop_pose=DROP).run().status == "picked"
    assert arm.actions == [("close",), ("to", 0.5, 0, 0.29), *DROPPED]


@pytest.mark.parametrize(("gap", "felt"), [(0.0, []), (0.05, [("close",)]), (0.08, [])])
def test_a_new_run_with_an_empty_hand_picks_as_usual(gap, felt):
    arm = FakeArm()
    arm.gap = gap
    arm.before = lambda _: setattr(arm, "object_width", 0.03 * (arm.at["z"] < 0.1))
    assert arm.cycle().run().status == "picked"
    assert arm.actions == [*felt, *GRASP_ACTIONS, LIFTED]


def test_a_held_object_is_not_delivered_for_another_target():
    arm = FakeArm()
    arm.wanted, cycle = "mug", arm.cycle(drop_pose=DROP)
    stop_fingers(arm, "close", 0.045)
    assert cycle.run().status == "cancelled"
    assert "not picked for this target" in arm.cycle(drop_pose=DROP).run().detail  # a new run
    arm.wanted = "prism"
    assert "not picked for this target" in cycle.run().detail
    arm.wanted = "mug"
    assert cycle.run().status == "picked"


def test_a_hand_with_no_way_back_up_is_left_to_the_user():
    arm = FakeArm(grasp(), grasp(0.6))
    arm.object_width, cycle = 0.0, arm.cycle()
    arm.before = lambda call: setattr(arm, "cancelled", arm.cancelled or call == "close")
    assert cycle.run().status == "cancelled"
    arm.before, arm.cancelled = lambda _: None, False
    arm.alter_plan = lambda move, path: path._replace(fraction=0.5 if move.goal[0] == 0.5 else 1)
    assert "Move the arm clear by hand" in cycle.run().detail
    assert arm.actions == GRASP_ACTIONS
    assert cycle.run().status == "missed"


@pytest.mark.parametrize("done", [0, 1, 2, 3, 4, 5])
def test_nothing_starts_to_move_once_cancelled(done):
    arm = FakeArm()
    settings = PickSettings(execute=True, drop_pose=DROP)
    cycle = PickCycle(
        arm, Mounts(HAND), arm.detect, settings, lambda: arm.now, lambda: len(arm.actions) == done
    )
    assert (cycle.run().status, len(arm.actions), arm.stopped) == ("cancelled", done, True)


def test_an_unconfirmed_stop_is_reported():
    arm = FakeArm()
    arm.cancelled, arm.confirms_stop = True, False
    assert "emergency stop" in arm.cycle().run().detail


def test_even_a_bug_halts_the_arm():
    arm = FakeArm()
    arm.alter_plan = lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        arm.cycle().run()
    assert arm.stopped


@pytest.mark.parametrize("lag", [11, -11])
def test_grasps_with_a_distant_stamp_are_refused(lag):
    arm = FakeArm()
    arm.lag = lag
    assert (arm.cycle().run().status, arm.actions) == ("stale", [])


def test_grasps_that_age_while_planning_are_not_approached():
    arm = FakeArm()
    arm.before = lambda call: setattr(arm, "now", arm.now + 4 * (call == "plan"))
    assert (arm.cycle().run().status, arm.actions) == ("stale", [])


def test_a_slow_journey_does_not_age_the_grasps_and_each_phase_is_timed():
    arm, costs = FakeArm(), {"detect": 0.5, "plan": 0.25, "execute": 30, "close": 2}
    arm.before = lambda call: setattr(arm, "now", arm.now + costs.get(call, 0))
    result = arm.cycle().run()
    assert result.status == "picked"
    assert result.seconds == {"detect": 0.5, "plan": 0.75, "move": 90, "grip": 2}


def test_slow_planning_triggers_a_new_detection():
    arm = FakeArm(*(grasp(x / 10) for x in range(1, 8)))
    arm.alter_plan = unreachable_at(*((x / 10, 0, 0.12) for x in range(1, 7)))
    arm.before = lambda call: setattr(arm, "now", arm.now + 0.5 * (call == "plan"))
    assert arm.cycle().run().status == "picked"


def test_a_short_lift_still_takes_the_load_clear_of_the_table():
    arm = FakeArm()
    arm.cycle(lift=0.03, load_radius=0.08, drop_pose=DROP).run()
    assert arm.actions[len(GRASP_ACTIONS)] == ("to", 0.5, 0, 0.115)


def test_a_tote_has_walls_and_is_entered_and_left_in_straight_lines():
    arm = FakeArm()
    assert arm.cycle(tote=TOTE, drop_pose=DROP).run().status == "picked"
    assert [deed[3] for deed in arm.actions if deed[0] == "to"] == [0.25, 0.02, 0.29, 0.4]
    assert all(bool(move.situation.keep_out) != move.straight for move in arm.moves)
    assert [bool(move.situation.load) for move in arm.moves] == [False, False, False, True]
    assert arm.region.size == pytest.approx((0.36, 0.26, 0.3))

    def solid(*point):
        boxes = [*arm.scene["tote"], *arm.scene["tote_floor"]]
        return any((abs(point - box.pose[:3, 3]) < np.divide(box.size, 2)).all() for box in boxes)

    walls = (0.29, 0, 0.19), (0.71, 0, 0.19), (0.5, 0.16, 0.01), (0.71, -0.16, 0.1), (0.5, 0, -0.01)
    assert all(solid(*point) for point in walls)
    assert not any(solid(*point) for point in [(0.699, 0.149, 0), (0.71, 0, 0.201)])


def test_clearing_ends_when_empty_or_after_three_failures():
    arm = FakeArm(*(grasp(x / 10) for x in range(2, 7)))
    assert arm.cycle().clear().status == "failed"

    arm.object_width, answers = 0.0, []
    assert arm.cycle(drop_pose=DROP).clear(answers.append).status == "missed"
    assert len(answers) == 3

    arm.object_width = 0.03
    answer = arm.cycle(drop_pose=DROP).clear(lambda _: arm.targets and arm.targets.pop())
    assert str(answer) == "empty: after 5 picks, there is nothing to pick"


def test_clearing_looks_again_before_it_calls_the_tote_empty():
    arm, frames, answers = FakeArm(), [[], [], [grasp()]], []
    arm.before = lambda call: call == "detect" and setattr(arm, "targets", frames and frames.pop(0))
    assert arm.cycle(drop_pose=DROP).clear(answers.append).detail.startswith("after 1 picks")
    assert [each.status for each in answers] == ["empty", "empty", "picked", *["empty"] * 3]


def test_a_stop_during_the_approach_goes_back_and_does_not_count_against_the_grasp():
    arm = FakeArm()
    cycle = arm.cycle()

    def stop_on_the_way_down(call):
        if call == "execute" and len(arm.actions) == 2:
            raise CancelledError("it was told to stop.")

    arm.before = stop_on_the_way_down
    assert cycle.run().status == "cancelled"
    arm.before = lambda _: None
    assert cycle.run().status == "picked"
    assert arm.actions[2:] == [GRASP_ACTIONS[1], *GRASP_ACTIONS, LIFTED]


@pytest.mark.parametrize("up", [(0, 0, 1), (-1, 0, 0)], ids=["on a support", "with none seen"])
def test_a_grasp_from_the_side_rises_a_little_and_backs_out(up):
    arm = FakeArm(leaning_grasp(90, up))
    assert arm.cycle(drop_pose=DROP).run().status == "picked"
    way_in = [("open", 0.06), ("to", 0.4, 0, 0.1), ("to", 0.5, 0, 0.1), ("close",)]
    assert arm.actions == [*way_in, ("to", 0.5, 0, 0.12), ("to", 0.35, 0, 0.12), *DROPPED]
    assert {move.start for move in arm.moves} == {
        (0.3, 0, 0.6),
        *(deed[1:] for deed in arm.actions[:-2] if deed[0] == "to"),
    }


def test_a_grasp_from_the_side_backs_out_as_far_as_it_came_in():
    arm = FakeArm(leaning_grasp(90))
    arm.cycle(approach=0.3, side_lift=0.01).run()
    assert arm.actions[-1] == ("to", 0.2, 0, 0.11)


def test_a_grasp_that_leans_a_little_lifts_straight_up():
    arm = FakeArm(leaning_grasp(30))
    arm.cycle().run()
    assert arm.actions[-2:] == [("close",), ("to", 0.5, 0, 0.25)]


def test_a_grasp_from_the_side_with_no_way_out_is_not_begun():
    arm = FakeArm(leaning_grasp(90))
    arm.alter_plan = unreachable_at((0.35, 0, 0.12))
    assert (arm.cycle().run().status, arm.actions) == ("unreachable", [])


def test_a_stopped_grasp_from_the_side_backs_out_before_anything_else():
    arm = FakeArm(leaning_grasp(90))
    cycle = arm.cycle(drop_pose=DROP)
    arm.before = lambda call: setattr(arm, "cancelled", arm.cancelled or call == "close")
    assert cycle.run().status == "cancelled"
    arm.before, arm.cancelled = lambda _: None, False
    assert cycle.run().status == "picked"
    assert arm.actions[4:] == [("to", 0.5, 0, 0.12), ("to", 0.35, 0, 0.12), *DROPPED]


def test_a_tote_is_left_above_its_rim_and_never_entered_level():
    assert FakeArm(leaning_grasp(90)).cycle(tote=TOTE).run().status == "stuck"
    arm = FakeArm(leaning_grasp(90), leaning_grasp(55))
    assert arm.cycle(tote=TOTE).run().status == "picked"
    pregrasp, *_, lifted = (deed[1:] for deed in arm.actions if deed[0] == "to")
    assert min(pregrasp[2], lifted[2]) > 0.25
    assert lifted[:2] == (0.5, 0)  # straight up, and not toward a wall
