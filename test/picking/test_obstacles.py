"""What the cycle puts in the planning scene, and what it does when that touches the robot."""

import numpy as np
import pytest
import yaml
from picking.fake_arm import DOWN, DROP, TABLE, TOTE, VIEW, FakeArm, box, grasp, place

from grasp_perception.geometry.boxes import covers, height_above
from grasp_perception.geometry.transforms import make_pose
from grasp_perception.picking.arm import Situation
from grasp_perception.ros.moveit.settings import RobotSettings, is_own


def test_it_does_not_move_over_an_unknown_table():
    arm = FakeArm()
    arm.support = None
    assert (arm.cycle().run().status, arm.actions) == ("failed", [])
    assert arm.cycle(add_support=False).run().status == "picked"


def floor_height(arm):
    """Return the height of the floor obstacle's top face, in meters."""
    (slab,) = arm.scene["floor"]
    assert min(slab.size[:2]) >= 4
    return slab.pose[2, 3] + slab.size[2] / 2


@pytest.mark.parametrize(
    ("table", "tote", "levels"),
    [(0.1, None, (0, 0)), (-0.2, None, (0, -0.2)), (-0.2, -0.3, (-0.3, -0.3))],
)
def test_a_floor_is_there_before_the_first_plan_and_sinks_to_what_is_seen(table, tote, levels):
    arm, floors = FakeArm(), []
    arm.support = TABLE._replace(pose=make_pose((0, 0, table)) @ TABLE.pose)
    arm.before = lambda call: call == "plan" and floors.append(floor_height(arm))
    arm.cycle(view_pose=VIEW, tote=tote and (0.5, 0, tote, *TOTE[3:])).run()
    assert floors[:2] == pytest.approx(np.subtract(levels, 0.005))


@pytest.mark.parametrize(("degrees", "word"), [(10, "picked"), (45, "failed"), (180, "failed")])
def test_a_table_that_is_not_level_is_taken_for_a_bad_calibration(degrees, word):
    arm, half = FakeArm(), np.radians(degrees) / 2
    arm.support = TABLE._replace(pose=TABLE.pose @ make_pose(0, (np.sin(half), 0, 0, np.cos(half))))
    answer = arm.cycle().run()
    assert answer.status == word
    if word == "failed":
        assert f"slopes by {degrees}°. Check camera_pose" in answer.detail
        assert (arm.actions, "support" in arm.scene) == ([], False)
    else:
        assert floor_height(arm) < -0.5 * np.sin(2 * half)  # under the table's low edge

    arm.gap = 0.08  # the user has taken the object out
    assert arm.cycle(add_support=False).run().status == "picked"
    assert not arm.scene


class CapsulePanda(FakeArm):
    """The Panda of franka_ros2 as move_group sees it, with links larger than the real ones.

    The first reaches 9 cm below the base, and the hand 38 mm past the fingertips.
    """

    def __init__(self, rules):
        super().__init__()
        self.rules = rules

    def _collisions(self, tcp, situation):
        allowed = self.rules.allowed_contacts(self.scene, situation)
        points = [("panda_link1", (0, 0, z)) for z in np.arange(-0.09, 0.3, 0.01)]
        points.append(("panda_hand", np.subtract(tcp, (0, 0, 0.009 + 0.038))))
        return {
            (link, name)
            for link, point in points
            for name, boxes in self.scene.items()
            for each in boxes
            if (link, f"pick_{name}") not in allowed
            and covers(each, np.array(point))
            and -each.size[2] < height_above(each, np.array(point)) < 0
        }

    def contacts(self):
        return sorted(self._collisions(place(self.at), Situation()))

    def plan_cartesian(self, start, goal, situation):
        path = super().plan_cartesian(start, goal, situation)
        return path._replace(fraction=0.8 if self._collisions(place(path.end), situation) else 1)


@pytest.fixture
def panda_rules(root):
    given = yaml.safe_load((root / "config/robots/panda.yaml").read_text())["/**"][
        "ros__parameters"
    ]
    names = RobotSettings.model_fields.keys() & given.keys()
    return RobotSettings(**{name: given[name] for name in names})


@pytest.mark.parametrize(
    "settings", [{}, {"tote": TOTE}, {"fixtures": "box 0.5 0 -0.05 2 2 0.1", "add_support": False}]
)
def test_the_real_panda_takes_a_low_grasp_without_a_sunken_table(panda_rules, settings):
    arm = CapsulePanda(panda_rules)
    assert arm.cycle(**settings).run().status == "picked"
    assert all(height_above(boxes[0], np.zeros(3)) < 0.0051 for boxes in arm.scene.values())
    assert not any(move.situation.surfaces for move in arm.moves if not move.straight)
    assert not any("tote" in move.situation.surfaces for move in arm.moves)

    strict = CapsulePanda(panda_rules.model_copy(update={"oversized_links": ()}))
    assert "80% of the approach" in strict.cycle(**settings).run().detail


def test_a_start_in_collision_is_named_before_any_plan(panda_rules):
    arm = CapsulePanda(panda_rules.model_copy(update={"base_links": ()}))
    result = arm.cycle().run()
    assert (result.status, arm.moves) == ("failed", [])
    assert "panda_link1 touches floor" in result.detail


def test_a_raised_table_is_cut_away_around_the_robot():
    arm = FakeArm()
    arm.support = TABLE._replace(pose=make_pose((-0.1, 0, 0.3)) @ TABLE.pose)
    arm.cycle().run()
    spots = (0, 0), (0.19, -0.19), (0.21, 0), (0, 0.21), (0.89, -0.49), (0.91, 0)
    solid = [any(covers(b, np.array([*xy, 0])) for b in arm.scene["support"]) for xy in spots]
    assert solid == [False, False, True, True, True, False]


def test_a_slab_that_cuts_the_arm_is_reported_and_does_not_stay():
    arm = FakeArm()
    cycle, wrong = arm.cycle(), TABLE._replace(pose=make_pose((0, 0, 0.5)) @ TABLE.pose)
    arm.contacts = lambda: [
        ("elbow", "support") for each in arm.scene.get("support", ())[:1] if each.pose[2, 3] > 0.3
    ]
    arm.support = wrong
    assert "elbow touches support" in cycle.run().detail
    assert "support" not in arm.scene
    arm.support = TABLE
    assert cycle.run().status == "picked"


def test_a_relaunch_replaces_all_that_the_last_run_left_and_nothing_else():
    arm = FakeArm()
    arm.objects = {"object_7": box(0.6, 0, 0.05)}
    arm.cycle(tote=TOTE, fixtures="box 1 1 0 0.1 0.1 0.1").run()
    assert arm.load
    assert all(is_own(f"pick_{name}") for name in (*arm.scene, "tote_contents", "load", "target"))
    assert not any(map(is_own, ("tote", "pick_station", "pick_floor_lamp")))

    first, arm.gap = [], 0.08  # the user has taken the object out
    arm.before = lambda call: call == "contacts" and first.append((set(arm.scene), arm.load))
    arm.cycle().run()
    assert first[0] == ({"floor"}, None)


def test_a_box_that_overlaps_the_robot_is_not_an_object():
    arm = FakeArm()
    arm.objects = {"object_1": box(0.6, 0, 0.05), "object_2": box(0.1, 0, 0.3)}
    arm.contacts = lambda: [("object_2", "elbow")] * ("object_2" in arm.scene)
    assert arm.cycle().run().status == "picked"
    assert arm.scene.keys() & arm.objects.keys() == {"object_1"}


def test_free_paths_miss_the_objects_and_start_above_a_tall_neighbor():
    arm = FakeArm(grasp()._replace(object_name="object_1"))
    arm.objects = {"object_1": box(0.5, 0, 0.04), "object_2": box(0.5, 0.1, 0.3)}
    assert arm.cycle(drop_pose=DROP).run().status == "picked"
    assert [deed[3] for deed in arm.actions if deed[0] == "to"] == [0.35, 0.02, 0.35, 0.4]
    assert all(bool(move.situation.touchable) == move.straight for move in arm.moves)
    assert arm.scene.keys() & arm.objects.keys() == {"object_2"}

    arm.actions.clear()
    arm.cycle(add_objects=False).run()
    assert (arm.actions[1][3], arm.scene.keys() & arm.objects.keys()) == (0.12, set())


def test_the_held_object_is_attached_with_its_box_and_lifted_clear_of_the_rim():
    arm = FakeArm(grasp()._replace(tcp=make_pose((0.5, 0, 0.16), DOWN), object_name="object_1"))
    arm.objects = {"object_1": box(0.53, 0, 0.18, length=0.1)}
    assert arm.cycle(tote=TOTE).run().status == "picked"
    held = arm.pose(arm.at) @ arm.load.pose
    assert arm.load.size == pytest.approx((0.1, 0.04, 0.18))
    assert held == pytest.approx(make_pose((0.53, 0, 0.2 + 0.04 + 0.09)))
