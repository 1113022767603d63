"""The pick cycle with a cup, with pushes, and with a session that decides."""

import numpy as np
import pytest
from picking.fake_arm import DROP, HAND, FakeArm, grasp

from grasp_perception import GraspError
from grasp_perception.geometry.transforms import make_pose
from grasp_perception.picking.hands import HandSettings
from grasp_perception.picking.mounts import CupMount, Mounts, load_mounts

CUP = CupMount(HAND.link, HAND.tcp_pose(np.eye(4)) @ make_pose((0, 0, 0.1)))  # past the pads
SUCTION, PUSH = (
    grasp()._replace(suction=True),
    grasp()._replace(push=np.array([0.05, 0, 0]), width=0),
)


def arm_with_cup(*targets):
    arm = FakeArm(*targets)
    arm.mounts = Mounts(HAND, CUP)
    return arm


def test_the_cup_is_switched_at_the_object_and_lets_go_where_the_hand_would():
    arm = arm_with_cup(SUCTION)
    assert arm.cycle(drop_pose=DROP).run().status == "picked"
    on = arm.actions.index(("vacuum", True))
    assert arm.actions[on - 1] == ("to", 0.5, 0, 0.12)
    assert arm.actions[-2:] == [("to", 0, 0.5, 0.5), ("vacuum", False)]
    assert not {"open", "close"} & {action[0] for action in arm.actions}
    assert arm.moves[-1].situation.pace < 1


def test_a_cup_that_leaks_has_missed_and_is_switched_off():
    arm = arm_with_cup(SUCTION)
    arm.seals = False
    assert str(arm.cycle().run()).startswith("missed: the cup holds nothing")
    assert arm.actions[-1] == ("vacuum", False)


def test_what_an_earlier_run_left_on_the_cup_is_delivered():
    arm = arm_with_cup(SUCTION)
    arm.sealed = True
    assert arm.cycle(drop_pose=DROP).run().status == "picked"
    assert [action for action in arm.actions if action[0] == "vacuum"] == [("vacuum", False)]


def test_a_push_goes_in_closed_moves_slowly_and_backs_out():
    arm = FakeArm(PUSH)
    assert arm.cycle().run().status == "pushed"
    ends = [(0.5, 0, 0.12), (0.5, 0, 0.02), (0.55, 0, 0.02), (0.55, 0, 0.12)]
    assert arm.actions[:5] == [("open", 0), *(("to", *end) for end in ends)]
    assert [move.situation.pace for move in arm.moves if move.goal == ends[2]] == [0.1]


def test_one_call_pushes_and_sets_aside_until_it_picks():
    arm, results = FakeArm(), []
    steps = iter([PUSH, grasp()._replace(set_aside=True), grasp()])
    arm.before = lambda call: call == "detect" and setattr(arm, "targets", [next(steps)])
    cycle = arm.cycle(drop_pose=DROP, aside_pose=(0, -0.5, *DROP[2:]))
    results.append(cycle.pick(report=results.append))
    assert [each.status for each in results] == ["pushed", "set_aside", "picked"]
    assert [each[2] for each in arm.actions if each[:2] == ("to", 0)][-2:] == [-0.5, 0.5]


def test_nothing_is_set_aside_at_the_drop_pose():
    arm = FakeArm(grasp()._replace(set_aside=True))
    assert "aside_pose" in arm.cycle(drop_pose=DROP).run().detail
    assert not arm.actions


def test_mounts_say_what_they_lack():
    alone = load_mounts("cup_20", HandSettings(hand_link="tool0"))
    assert alone.first.tcp_pose(np.eye(4)) == pytest.approx(make_pose((0, 0, 0.25)))
    both = load_mounts("panda+cup_20", HandSettings(cup_origin="0.1 0 0.2 0 0 0"))
    assert (both.cup.link, both.cup.lip[0, 3]) == ("panda_link8", 0.1)
    for gripper, cause in (
        ("cup_20", "hand_link"),
        ("panda+cup_20", "cup_origin"),
        ("cup_20+cup_40", "one of each"),
    ):
        with pytest.raises(GraspError, match=cause):
            load_mounts(gripper, HandSettings())
