"""The table and the floor that the cycle puts in the planning scene."""

import numpy as np
import pytest
from picking.fake_arm import TABLE, TOTE, VIEW, FakeArm

from grasp_perception.scene.transforms import make_pose


def test_it_does_not_move_over_an_unknown_table():
    arm = FakeArm()
    arm.support = None
    assert (arm.cycle().run().status, arm.actions) == ("failed", [])
    assert arm.cycle(add_support=False).run().status == "picked"


def floor_height(arm):
    """Return the height of the floor obstacle's top face, in metres."""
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

    assert arm.cycle(add_support=False).run().status == "picked"
    assert not arm.scene
