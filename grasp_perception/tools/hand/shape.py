"""A gripper's shape as kernels read it."""

from functools import lru_cache
from typing import NamedTuple

from ...gripper import Gripper
from ...utils.arrays import Array


class HandShape(NamedTuple):
    """The fields of a `Gripper` that have these names, in meters."""

    max_opening: float
    finger_length: float
    finger_width: float
    finger_thickness: float
    tip_reach: float
    palm_distance: float
    palm_width: float
    palm_length: float
    half_open_advance: float
    body_corners: Array


@lru_cache(maxsize=8)
def hand_shape(gripper: Gripper) -> HandShape:
    """Return a gripper's shape."""
    sizes = [getattr(gripper, name) for name in HandShape._fields[:-2]]
    sizes.append(gripper.advance(gripper.max_opening / 2))
    return HandShape._make([*map(float, sizes), gripper.body_corners])
