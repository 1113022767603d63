"""When two grasps are as good as the same."""

import math

import numpy as np

from ..arrays import Array
from ..grasp import Grasp

SAME_ANGLE = math.radians(30)
SAME_AREA = 0.3  # Jaccard index
SAME_PLACE = 0.012  # metres


def distinct(points: Array, closing: Array) -> Array:
    """The indices of the places (N, 3) that no earlier kept one nearly shares, with its turn."""
    near = np.linalg.norm(points[:, None] - points, axis=2) < SAME_PLACE
    alike = near & (np.abs(np.einsum("ik,jk->ij", closing, closing)) > math.cos(SAME_ANGLE))
    kept = np.ones(len(points), bool)
    for index in range(len(points)):
        if kept[index]:
            kept[index + 1 :] &= ~alike[index, index + 1 :]
    return np.flatnonzero(kept)


def repeats(grasp: Grasp, other: Grasp) -> bool:
    """Their rectangles nearly coincide, or the fit has brought their poses together."""
    one, two = grasp.rectangle, other.rectangle
    near = math.hypot(one.x - two.x, one.y - two.y) < max(one.opening, one.jaw)
    if near and one.angle_to(two) < SAME_ANGLE and one.jaccard(two) > SAME_AREA:
        return True
    if not (grasp.position and other.position and grasp.orientation and other.orientation):
        return False
    if math.dist(grasp.position, other.position) > SAME_PLACE:
        return False
    cosine = abs(sum(a * b for a, b in zip(grasp.orientation, other.orientation, strict=True)))
    turn = 2 * math.acos(min(cosine, 1))
    return min(turn, math.pi - turn) < SAME_ANGLE
