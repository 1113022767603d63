"""The variants of a hand's pose, which the quality model scores together."""

from itertools import product

import numpy as np

from ...utils.arrays import Array

# Each pose stands for several: deeper or shallower, shifted along the closing axis, and opened.
DEPTHS_M = np.array([-0.01, -0.005, 0, 0.005, 0.01])
SHIFTS_M = np.array([-0.005, 0, 0.005])
OPENINGS = np.array([0.3, 0.45, 0.6, 0.8, 1])  # fractions of the widest
VARIANTS = np.array(list(product(DEPTHS_M, SHIFTS_M, OPENINGS)))


def nearest_variants(openings: Array) -> Array:
    """Return the index (N,) of the unmoved variant that is nearest to each of `openings` (N,)."""
    return np.abs(VARIANTS - np.outer(openings, (0, 0, 1))[:, None]).sum(axis=2).argmin(axis=1)
