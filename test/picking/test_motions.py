"""Postures, the bound on a joint's swing, and a motion's progress."""

import math

import numpy as np
import pytest
from picking.fake_arm import FakeArm, grasp, posture

from grasp_perception.picking.arm import PlanningError, Trajectory
from grasp_perception.picking.execution import MotionProgress


class WindingArm(FakeArm):
    """An arm whose IK, as KDL's on a UR, ends a whole turn away unless its seed is close."""

    limit = math.tau

    def solve(self, pose, seed, situation):
        exact = posture(pose, seed)
        if exact == pytest.approx(seed):  # as KDL, which then does not look at the limits
            return exact
        if exact == pytest.approx(seed, abs=0.02) and abs(exact["wrist"]) <= self.limit:
            return exact
        wrist = math.remainder(exact["wrist"], math.tau)
        other = wrist - math.copysign(math.tau, wrist)
        return exact | {"wrist": other if abs(other) <= self.limit else wrist}


def test_each_joint_takes_its_nearest_turn():
    arm = WindingArm(grasp(yaw=-1))
    result = arm.cycle().run()
    assert (result.status, result.swing) == ("picked", pytest.approx(1))


def test_a_turn_beyond_a_limit_is_not_taken_and_neither_is_the_long_way_round():
    arm = WindingArm(grasp(yaw=2.7))
    arm.limit, arm.at["wrist"] = 2.9, 2.7
    assert "more than max_swing away" in arm.cycle().run().detail
    assert arm.cycle(max_swing=6).run().swing == pytest.approx(5.4)


@pytest.mark.parametrize(("score", "x"), [(0.88, 0.6), (0.7, 0.5)])
def test_a_nearer_grasp_wins_unless_it_is_clearly_worse(score, x):
    arm = FakeArm(grasp(0.5, yaw=3), grasp(0.6)._replace(score=score))
    arm.cycle().run()
    assert arm.actions[1][1] == x


@pytest.mark.parametrize(("detours", "status"), [(2, "picked"), (3, "unreachable")])
def test_a_path_that_swings_far_is_planned_again_and_never_executed(detours, status):
    arm, swings = FakeArm(), [math.radians(475)] * detours
    arm.alter_plan = lambda move, path: (
        path._replace(max_joint_travel=swings.pop()) if swings and not move.straight else path
    )
    cycle = arm.cycle()
    result = cycle.run()
    assert (result.status, result.swing < 1) == (status, True)
    assert ("swing a joint by 475°" in result.detail) == (not arm.actions)


def test_the_users_own_joint_positions_may_be_far_away():
    arm = FakeArm()
    arm.cycle(arm_joints="x y z wrist", drop_joints="0 0.5 0.4 5").run()
    assert arm.at["wrist"] == 5


def test_ik_also_starts_from_the_robots_seed():
    arm, hint = FakeArm(), (0.4, 0.0, 0.3, 0.0)
    good = [arm.at, dict(zip(arm.at, hint, strict=True))]

    def solve(pose, seed, _):  # from where it is, it finds only that posture itself
        found = posture(pose, seed)
        return found if seed == good[1] or found == pytest.approx(good[0]) else None

    arm.solve = solve
    assert arm.cycle().run().status == "unreachable"
    assert arm.cycle(ik_seed=hint).run().status == "picked"


def test_a_posture_is_also_sought_from_the_grasp_outward():
    arm = FakeArm()
    arm.solve = lambda pose, seed, _: None if 0.2 < pose[2, 3] < 0.3 else posture(pose, seed)
    assert arm.cycle().run().status == "picked"
    assert arm.actions[1] == ("to", 0.5, 0, 0.12)


def test_a_pose_with_no_path_to_it_costs_only_two_plans():
    arm = FakeArm()
    arm.solve = lambda pose, seed, _: posture(pose, seed) | {"wrist": seed["wrist"]}
    arm.plan_cartesian = lambda start, *_: Trajectory(None, start, 1.0)

    def no_path(*_):
        raise PlanningError("timed out")

    arm.alter_plan = no_path
    assert (arm.cycle().run().status, len(arm.moves)) == ("unreachable", 2)


def test_a_group_without_ik_is_named_at_once():
    arm = FakeArm()
    arm.solve = lambda *_: None
    result = arm.cycle().run()
    assert (result.status, arm.moves) == ("failed", [])
    assert "kinematics.yaml" in result.detail


def test_progress_counts_motion_but_not_noise_or_endless_shaking():
    def steps(positions):
        progress = MotionProgress(Trajectory(None, {"elbow": 1.0}, 1.0, max_joint_travel=1.0))
        return [progress.update({"elbow": each, "finger": -9 * each}) for each in positions]

    assert np.diff(steps(np.linspace(0, 1, 5000))[::20]).min() > 0
    assert set(steps([0, 0.001] * 100)) == {1}
    assert len(set(steps([0, 0.01] * 1000)[-1000:])) == 1
