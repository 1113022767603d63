"""An object keeps its id, and an id never passes to another object."""

from dataclasses import replace

import numpy as np
import pytest
from driver_messages import pinhole
from raycast import Box, Raycaster

from grasp_perception import GraspSession
from grasp_perception.session.session import Placement
from grasp_perception.simulation.sensor import noisy_depth

RAYCASTER = Raycaster(0.8, 25, pinhole(320, 240, 420))
RED, TWIN = Box((0.1, 0.04, 0.04), (-0.11, 0), 1.2), Box((0.1, 0.04, 0.04), (0.11, 0), 1.9)
BLUE = Box((0.06, 0.04, 0.04), (0, 0.05), 0.3, (40, 60, 200))


@pytest.fixture
def ids(pipeline):
    """A function that returns the id of each box in the next frame of one stream."""
    session, random = GraspSession(pipeline), np.random.default_rng(0)

    def update(*boxes, aside=0.0, color=True, world=("table", 0.0), instances=None):
        """The camera has moved `aside` along x. `world` is a name, and its origin along x."""
        seen = [replace(box, xy=(box.xy[0] - aside, box.xy[1])) for box in boxes]
        frame, pose = RAYCASTER.frame(*seen), RAYCASTER.pose
        frame = replace(
            frame,
            color=frame.color if color else None,
            depth=noisy_depth(frame.depth, random, 1.0),
            instances=instances and np.array([*instances, 0])[RAYCASTER.trace(seen)[3]],
        )
        pose[0, 3] += aside - world[1]
        found = session.update(frame, placement=Placement(pose, world[0]))
        assert all(grasp.object_id == each.id for each in found.objects for grasp in each.grasps)
        centers = {each.id: RAYCASTER.to_world(each.center) for each in found.objects}
        return [min(centers, key=lambda n: np.linalg.norm(centers[n] - b.center)) for b in seen]

    return update


def test_objects_keep_their_ids_when_they_move_swap_or_hide(ids):
    one, two, three = ids(RED, TWIN, BLUE)
    assert ids(TWIN, BLUE, aside=0.14) == [two, three]
    swapped = replace(RED, xy=BLUE.xy, yaw=1.5), TWIN, replace(BLUE, xy=RED.xy)
    assert ids(*swapped) == [one, two, three]
    assert ids(TWIN, replace(BLUE, xy=RED.xy, color=(40, 180, 60)))[1] > max(one, two, three)


def test_an_object_of_the_same_color_but_other_sides_gets_a_new_id(ids):
    assert ids(RED) != ids(replace(RED, size=(0.085, 0.052, 0.052)))


@pytest.mark.parametrize("color", [True, False])
def test_objects_keep_their_ids_under_a_moving_camera_and_on_a_belt(ids, color):
    first = ids(RED, TWIN, color=color)
    for step in range(1, 6):
        riding = replace(TWIN, xy=(0.11, 0.02 * step))
        assert ids(RED, riding, aside=0.015 * step, color=color) == first


def test_an_object_keeps_its_id_while_a_part_of_it_is_hidden(ids):
    cover = Box((0.06, 0.12, 0.01), (-0.125, -0.06), 1.2, (40, 60, 200), base=0.08)
    (first,) = ids(RED, instances=[1])
    assert ids(RED, cover, instances=[1, 2])[0] == first
    assert ids(RED, instances=[1]) == [first]


@pytest.mark.parametrize("pause", [True, False], ids=["later", "in the next frame"])
@pytest.mark.parametrize(
    "other",
    [
        {"color": (200, 110, 40)},
        {"color": (100, 25, 20)},
        {"size": (0.06, 0.04, 0.04)},
        {"size": (0.1, 0.06, 0.04)},
        {"size": (0.1, 0.04, 0.065)},
    ],
    ids=str,
)
def test_another_object_in_the_same_place_gets_another_id(ids, other, pause):
    first = ids(RED)
    if pause:
        ids()
    assert ids(replace(RED, **other)) != first


def test_without_color_an_id_does_not_jump_or_come_back(ids):
    first = ids(RED, color=False)
    second = ids(TWIN, color=False)
    ids(color=False)
    assert len({*first, *second, *ids(TWIN, color=False)}) == 3


def test_a_change_of_the_fixed_frame_does_not_pass_an_id_to_a_twin(ids):
    twins = RED, replace(RED, xy=TWIN.xy)
    assert ids(*twins) == ids(*twins, world=("base", 0.22))


def test_a_twin_that_was_hidden_or_out_of_view_gets_its_own_id(ids):
    low = Box((0.1, 0.05, 0.025))
    high = replace(low, base=0.025)
    assert ids(high, low, instances=[1, 0])[0] != ids(low)[0]
    (first,) = ids(RED)
    assert ids(replace(RED, xy=(0.38, 0)), aside=0.2) != [first]


def test_an_id_does_not_jump_over_a_row_of_twins_that_moves(ids):
    row = [Box((0.03, 0.1, 0.04), (x, 0), 0) for x in (-0.06, 0, 0.06)]
    first = ids(*row)[0]
    assert ids(*(replace(box, xy=(box.xy[0] + 0.05, 0)) for box in row))[2] != first


def test_two_objects_that_are_taken_for_one_have_neither_id_until_they_part(ids):
    pair = Box((0.08, 0.04, 0.04), (0, -0.02), 0), Box((0.08, 0.04, 0.04), (0, 0.02), 0)
    first = ids(*pair, instances=[1, 2])
    assert not set(first) & set(ids(*pair, instances=[1, 1]))
    assert ids(*pair, instances=[2, 1]) == first


def test_a_hidden_object_outlasts_a_stream_of_others(ids, monkeypatch):
    monkeypatch.setattr("grasp_perception.session.object_tracks.MAX_MISSING", 2)
    first, _ = ids(RED, BLUE)
    colors = (40, 180, 60), (200, 200, 40), (20, 20, 20), (220, 40, 220)
    passing = [ids(replace(BLUE, xy=(0.2, 0.05), color=each), aside=0.3) for each in colors]
    assert ids(replace(BLUE, xy=(0.2, 0.05), color=colors[0]), aside=0.3) not in passing
    assert ids(RED) == [first]
