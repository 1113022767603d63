"""Whether a place is on a loose object, and not on an arm, a wall or a sensor's fault.

Places are (N, 3), in metres over the support. Scores are the detector's own.
"""

import numpy as np

from ..arrays import Array
from ..geometry.support import Support
from ..geometry.terrain import SURE, Terrain

FAINT, PLAUSIBLE = 0.03, 0.2
CROWDS = (0.08, 1.2), (0.25, 3.0)  # a distance, and a sum of scores within it
LOW, HIGH, TALL = 0.04, 0.07, 0.1
EDGE = 0.07  # inside the outline of the support, or of the part of it in view
UNDER, BESIDE = 0.02, 0.08


def vouched(places: Array, scores: Array) -> Array:
    """Whether each is near one that the detector is sure of, or in a crowd, as in a pile."""
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    sure = ((distances < CROWDS[0][0]) & (scores >= SURE)).any(axis=1)
    crowded = [(scores * (distances < reach)).sum(axis=1) >= least for reach, least in CROWDS]
    return np.any([sure, *crowded], axis=0)


def intrudes(places: Array, scores: Array, support: Support) -> Array:
    """Whether each may reach in from outside: raised at the edge, or tall and barely noticed."""
    heights = places[:, 2]
    at_edge = (support.margin(places[:, :2]) < EDGE) & (heights > LOW) & support.real
    return at_edge | ((heights > TALL) & (scores < PLAUSIBLE))


def floats(terrain: Terrain, places: Array) -> Array:
    """Whether the support shows under each, and nothing near it reaches down."""
    found = np.zeros(len(places), bool)
    high = np.flatnonzero(places[:, 2] > HIGH)
    if high.size:
        low = terrain.points[2] < LOW
        (x, y, z), raised = terrain.points[:, low], terrain.raised[low]
        for index in high:
            squares = (x - places[index, 0]) ** 2 + (y - places[index, 1]) ** 2
            bare = ((squares < UNDER**2) & ~raised).sum() * terrain.spacing**2 > UNDER**2
            found[index] = bare and not ((squares < BESIDE**2) & raised & (z > 0.01)).any()
    return found
