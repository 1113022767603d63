"""Taking an object from a shelf, and setting an object down."""

import math

import numpy as np
import pytest
from picking.fake_arm import HAND, FakeArm, box, grasp, leaning_grasp, place, posture

from grasp_perception.geometry.boxes import clear_distance, moved
from grasp_perception.geometry.transforms import make_pose, yaw_rotation

SHELF = "box 0.45 0 -0.01 0.5 0.8 0.02; box 0.45 0 0.31 0.5 0.8 0.02"  # its front is at x = 0.2
PLACE = 0.0, 0.5, 0.2


class CarryingArm(FakeArm):
    """An arm that moves its one object rigidly, and leaves it at `let_go`."""

    def __init__(self, target, solid):
        super().__init__(target._replace(object_name="object_1"))
        self.objects, self.let_go, self._hand = {"object_1": solid}, None, None
        self.others = [box(*PLACE, length=0.2, width=0.2)]  # a stand
        self.at["wrist"] = posture(HAND.link_pose(target.tcp), self.at)["wrist"]

    def _frame(self):
        return make_pose([self.at[axis] for axis in "xyz"]) @ yaw_rotation(self.at["wrist"])

    def close(self):
        super().close()
        self._hand = self._frame()

    def open(self, width):
        super().open(width)
        if self._hand is not None:
            self.let_go = self._frame() @ np.linalg.inv(self._hand) @ self.objects["object_1"].pose

    def stops(self):
        return np.array([deed[1:] for deed in self.actions if deed[0] == "to"])


@pytest.mark.parametrize("target", [grasp(), leaning_grasp(90)], ids=["above", "side"])
@pytest.mark.parametrize("yaw", [(), (0.3,)])
def test_an_object_is_set_down_gently_with_its_foot_on_the_place(target, yaw):
    arm = CarryingArm(target, box(0.52, 0, 0.14, length=0.08))
    assert arm.cycle().run((*PLACE, *yaw)).status == "placed"
    turn = yaw_rotation(yaw[0] if yaw else math.pi / 2)
    assert arm.let_go == pytest.approx(make_pose((0, 0.5, 0.2 + 0.07 + 0.002)) @ turn, abs=1e-6)
    assert arm.scene["object_placed"][0].pose == pytest.approx(arm.let_go, abs=1e-6)
    assert arm.load is None

    (descent,) = (move for move in arm.moves if move.situation.pace < 1)
    assert descent.start[:2] == descent.goal[:2]
    assert descent.situation.load and not descent.situation.touchable
    assert arm.actions[-3:-1] == [("to", *descent.goal), ("open", 0.06)]
    away, turned = arm.stops()[-1] - descent.goal, turn[:3, :3] @ target.tcp[:3, 2]
    assert away @ turned == pytest.approx(-np.linalg.norm(away), abs=1e-3)


@pytest.mark.parametrize("foot", [-0.3, 0.015, 0.045])
def test_a_badly_measured_foot_is_taken_to_be_on_the_table(foot):
    arm = CarryingArm(grasp(), box(0.5, 0, 0.1 - foot, foot=foot))
    arm.cycle().run(PLACE)
    assert arm.stops()[-2] == pytest.approx((0, 0.5, 0.222))


def test_another_yaw_is_tried_and_nothing_is_picked_that_cannot_be_placed():
    arm = CarryingArm(grasp(), box(0.5, 0, 0.04))
    arm.alter_plan = lambda move, path: path._replace(fraction=1 - (move.situation.pace < 1) / 2)
    assert "50% of the descent" in arm.cycle().run(PLACE).detail
    assert not arm.actions

    arm.alter_plan = lambda move, path: path._replace(fraction=float(path.end["wrist"] < 1.2))
    assert arm.cycle().run(PLACE).status == "placed"
    assert arm.at["wrist"] == pytest.approx(math.radians(60))

    assert "size is not known" in FakeArm().cycle().run(PLACE).detail


@pytest.mark.parametrize(
    ("where", "settings", "status"),
    [
        ((0.4, -0.3, 0), {}, "placed"),
        ((0.4, -0.3, 0.4), {}, "failed"),
        ((0.4, -0.3, 0.03), {}, "failed"),
        ((0.4, -0.3, 0.4), {"fixtures": "box 0.4 -0.3 0.2 0.2 0.2 0.4"}, "placed"),
        ((0.4, 0.3, 0.4), {"fixtures": "box 0.4 -0.3 0.2 0.2 0.2 0.4"}, "failed"),
        ((0.5, 0, 0.04), {}, "failed"),  # on top of itself
    ],
)
def test_an_object_is_let_go_only_on_a_known_surface(where, settings, status):
    arm = CarryingArm(grasp(), box(0.5, 0, 0.04))
    result = arm.cycle(**settings).run(where)
    assert result.status == status
    assert status == "placed" or ("would fall" in result.detail and not arm.actions)


def test_what_the_hand_has_kept_is_placed_by_the_next_call():
    arm = CarryingArm(grasp(), box(0.5, 0, 0.04))
    cycle = arm.cycle()
    results = cycle.run(), cycle.run((0.4, -0.3, 0.4)), cycle.run(PLACE)
    assert [result.status for result in results] == ["picked", "failed", "placed"]
    assert arm.let_go[:3, 3] == pytest.approx((0, 0.5, 0.222))


@pytest.mark.parametrize("lean", [90, 60])
def test_the_hand_and_its_load_start_and_end_outside_a_shelf(lean):
    arm = CarryingArm(leaning_grasp(lean), box(0.53, 0, 0.15, length=0.1))
    assert arm.cycle(fixtures=SHELF).run().status == "picked"
    before, _, risen, after = arm.stops()
    assert risen == pytest.approx((0.5, 0, 0.12))
    assert 0.05 < before[0] < 0.2 - 0.04
    assert after[0] + 0.08 <= 0.2 - 0.04 + 1e-6  # the load's far side
    assert "support" not in arm.scene  # the lower board stands for it


def test_boxes_clear_each_other_at_the_analytic_distance():
    cube, along = box(0, 0, 1, 1, 1), np.array([1.0, 0, 0])
    diamond = moved(make_pose((1, 0, 0)) @ yaw_rotation(math.pi / 4), cube)
    assert clear_distance([cube], along, [diamond], 0.1) == pytest.approx(1.5 + math.sqrt(0.5))
    assert clear_distance([cube], along, [box(3, 0, 1), box(0, 0.6, 1)], 0.1) == 0.1
    assert clear_distance([cube], along, [box(1, 0, 1), box(0.3, 0, 1)], 0) == pytest.approx(1.52)


class HeldBackArm(CarryingArm):
    """An arm that stays 2 cm above the goal of its move number `blocked`, and reports success."""

    blocked = None

    def execute(self, path):
        assert path.motion.start == pytest.approx(place(self.at), abs=0.01)  # as MoveIt insists
        super().execute(path)
        if len(self.stops()) == self.blocked:
            self.at = self.at | {"z": self.at["z"] + 0.02}


@pytest.mark.parametrize(("blocked", "status"), [(2, "missed"), (5, "placed")])
def test_an_arm_that_is_held_back_leaves_from_where_it_is(blocked, status):
    arm = HeldBackArm(grasp(), box(0.5, 0, 0.04))
    arm.blocked = blocked
    assert arm.cycle().run(PLACE).status == status
    assert (("close",) in arm.actions) == (status == "placed")
    stop, way_out = arm.stops()[blocked - 1 :]
    assert way_out[2] > stop[2] + 0.09
