"""The budget of a search goes to many places and objects."""

import numpy as np

from grasp_perception.tools.budget import CELL_M, spread_out


def test_each_better_place_in_a_cell_or_on_an_object_lowers_a_score():
    random = np.random.default_rng(0)
    places, objects = random.uniform(0, 0.12, (80, 3)), random.integers(4, size=80)
    scores = expected = random.random(80)
    for groups, decay in ((places // CELL_M, 0.5), (objects[:, None], 0.9)):
        rivals = (groups[:, None] == groups).all(axis=2) & (expected[:, None] < expected)
        expected = expected * decay ** rivals.sum(axis=1)
    chosen = spread_out(places, objects, scores, 20, (0.5, 0.9))
    assert chosen.tolist() == np.argsort(-expected)[:20].tolist()
