"""Cuts through a height map along closing lines. Lengths are metres.

Axes run over lines side by side, steps of a cell outward, the two fingers, and the starts. The
first finger lies along the closing direction and the second against it.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ..arrays import Array
from ..gripper import Gripper
from .heightmap import CELL, HeightMap
from .spots import lattice

LINES = 7
LEAST_CLEARANCE = 0.002  # between the hand and what is beside it


@dataclass(frozen=True, eq=False)
class Sections:
    heights: Array  # (LINES, K, 2, N)
    profile: Array  # (K, 2, N): the highest of the lines, and no lower than the floor
    lowest_tip: Array  # (K, 2, N): for a finger whose pad is there
    across: Array  # (LINES,): where the lines lie


def cut_sections(heightmap: HeightMap, anchor: Array, closing: Array, gripper: Gripper) -> Sections:
    offsets = _offsets(gripper)
    across, outward = offsets[:, 0, 0].imag, offsets[0, ..., None].real
    heights = heightmap.sample(anchor, closing, offsets)
    slope = (heightmap.slope / closing).astype(np.complex64)
    base = heightmap.floor(anchor).astype(np.float32) + np.abs(slope.imag) * across[-1]
    profile = np.maximum(heights.max(axis=0), outward * slope.real + base)

    flat = profile.reshape(len(profile), -1)
    pad, middle, knuckle = (
        cv2.dilate(flat, footprint, anchor=(0, 0)) - start for footprint, start in _finger(gripper)
    )
    lowest = np.maximum(pad, np.maximum(middle, knuckle))
    return Sections(heights, profile, lowest.reshape(profile.shape), across)


def steps_of(values: Array) -> Array:
    """The indices along the first axis, shaped to broadcast against the values."""
    return np.arange(len(values), dtype=np.int16).reshape(-1, *(1,) * (values.ndim - 1))


def first_step(found: Array) -> Array:
    """The first index along the first axis that is true, or else the last. `argmax` is slower."""
    return len(found) - 1 - (found * steps_of(found)[::-1]).max(axis=0)


def last_step(found: Array) -> Array:
    """The last index along the first axis that is true, or else 0."""
    return (found * steps_of(found)).max(axis=0)


@lru_cache(maxsize=8)
def _offsets(gripper: Gripper) -> Array:
    count = round((gripper.max_opening + gripper.finger_thickness) / CELL)
    across = np.linspace(-1, 1, LINES) * (gripper.finger_width / 2 + LEAST_CLEARANCE)
    return lattice(np.outer(np.arange(count + 1) * CELL, (1, -1)), across)


@lru_cache(maxsize=8)
def _finger(gripper: Gripper) -> list[tuple[Array, float]]:
    """It thickens in steps from its pad to its knuckle. Each has a footprint, and starts higher."""
    pad = 2 * gripper.tip_reach
    thicknesses = np.linspace(gripper.finger_thickness, gripper.knuckle_thickness, 3)
    footprints = (np.ones((round(each / CELL) + 1, 1), np.uint8) for each in thicknesses)
    return list(zip(footprints, (0, pad, (pad + gripper.finger_length) / 2), strict=True))
