"""The budget of a search goes to many places and objects."""

import numpy as np

from grasp_perception.tools.budget import CELL_M, cells_of, spread_out


def test_each_place_that_is_taken_lowers_the_scores_in_its_cell_and_on_its_object():
    random = np.random.default_rng(0)
    places, objects = random.uniform(0, 0.12, (80, 3)), random.integers(4, size=80, dtype=np.int32)
    scores, cells, expected = random.random(80), places // CELL_M, []
    for _ in range(20):
        in_cell = (cells[:, None] == cells[expected]).all(axis=2).sum(axis=1)
        worth = scores * 0.5**in_cell * 0.9 ** (objects[:, None] == objects[expected]).sum(axis=1)
        worth[expected] = 0
        expected.append(worth.argmax())
    assert spread_out(cells_of(places), objects, scores, 20, (0.5, 0.9)).tolist() == expected


def test_a_place_with_no_score_is_never_taken():
    groups = np.zeros(3, np.int32)
    assert spread_out(groups, groups, np.array([0, 0.2, 0]), 3, (0.5, 0.9)).tolist() == [1]
