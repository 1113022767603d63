"""What tells whether a fit will hold, as numbers for the judge. Lengths are metres."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..gripper import Gripper
from .bodies import Body
from .fitting import Fits
from .heightmap import UNSEEN, HeightMap
from .sections import Sections
from .sides import side_cues
from .spots import lattice, points_of, spots_of
from .terrain import HOLED

RIDGE = np.arange(16) * 0.01  # where the object is followed, each way across the closing line
_RIDGES = lattice(np.array([-0.03, 0, 0.03]), np.outer(RIDGE, (1, -1))).transpose(2, 0, 1).copy()


class Cues(NamedTuple):
    values: Array  # (N, cues). Changing them means training the judge again.
    doubtful: Array  # whether a wall, an arm or a sensor's fault could look the same
    wall: Array  # whether it runs on further than most objects do
    covered: Array  # how high something stands on the object
    off_centre: Array  # from the grasp to the middle of the object, sideways
    hidden: Array  # the cosine between the closing line and the line of sight


def read_cues(
    heightmap: HeightMap,
    upright: HeightMap,
    fits: Fits,
    sections: Sections,
    unseen: Array,
    gripper: Gripper,
) -> Cues:
    """Closing must point away from the camera, so that the first finger is the hidden one."""
    terrain, bite, breadth = heightmap.terrain, fits.top - fits.tip, fits.contacts.sum(axis=0)
    slopes, sides = side_cues(fits, sections)
    covered, (shorter, longer), surroundings = _surroundings(heightmap, fits)
    body = _bodies(heightmap, upright, fits)
    to_middle = (body.centre - fits.centre) / fits.closing
    sight = (complex(*heightmap.camera[:2]) - fits.centre) / fits.closing
    sight /= np.hypot(np.abs(sight), heightmap.camera[2] - fits.top)
    height = fits.top - heightmap.floor(fits.anchor)
    shared = [
        np.sqrt(bite.clip(0, 0.06)),
        np.sqrt(height.clip(0, 0.5)),
        (height - bite).clip(0, 0.02),
        breadth,
        np.minimum(gripper.max_opening - breadth, 0.03),
        np.minimum(fits.headroom, 0.03),
        np.minimum(np.abs(slopes[0] + slopes[1]), 2),
        np.minimum(np.abs(slopes[0] - slopes[1]), 2),
        np.minimum(np.abs(to_middle.imag), 0.1),
        np.minimum(np.abs(to_middle.real), 0.1),
        np.minimum(np.sqrt(body.area), 0.25),
        np.minimum(body.length, 0.45),
        (body.top - fits.top).clip(0, 0.06),
        body.area > 0,
        sight.real,
        np.abs(sight.imag),
        *surroundings,
    ]
    fixed = [
        [min(terrain.noise, 0.005)],
        [min(terrain.spacing, 0.006)],
        [math.cos(heightmap.tilt)],
        [min(gripper.tip_reach, 0.035)],
    ]
    parts = [np.array(shared), *sides, np.array(fixed).repeat(len(bite), axis=1), unseen[None]]
    values = np.concatenate(parts, dtype=np.float32).T
    wall = (longer > RIDGE[-1]) & (shorter > 0.05) & (height > 0.035)
    too_large = (body.length > 0.3) | (longer > 0.135) | (height > 0.18)
    riddled = (unseen > HOLED) & (terrain.holes > HOLED / 2)
    too_faint = riddled | (height < 0.006 + 4 * terrain.noise)
    speck = (height > 0.08) & (body.length < 0.02)
    doubtful = too_large | too_faint | speck
    return Cues(values, doubtful, wall, covered, to_middle.imag, np.abs(sight.real))


def _bodies(heightmap: HeightMap, upright: HeightMap, fits: Fits) -> Body:
    """They are told apart from above, since a wall that is seen askew joins whatever is near it."""
    if heightmap is upright:
        return upright.bodies.under(fits.anchor)
    turn = heightmap.axes @ upright.axes.T
    anchors = points_of(fits.anchor, fits.top) @ turn
    body = upright.bodies.under(spots_of(anchors))
    centre = spots_of(points_of(body.centre, anchors[:, 2]) @ turn.T)
    return body._replace(centre=centre, top=body.top + fits.top - anchors[:, 2])


def _surroundings(heightmap: HeightMap, fits: Fits) -> tuple[Array, Array, list[Array]]:
    """The highest step up along the object, how far it runs each way, and more such cues."""
    lines = heightmap.bulk(fits.anchor, fits.closing, _RIDGES)
    ridge, over = lines[1], lines.max(axis=(0, 2)) - fits.top
    runs = np.logical_and.accumulate(ridge > fits.tip)
    lengths = _ordered(runs.sum(axis=0) * 0.01)
    step = ((ridge[1:] - ridge[:-1]) * runs[1:]).max(axis=(0, 1)).clip(0, 0.03)
    highest = np.where(runs, ridge, UNSEEN).max(axis=(0, 1)) - fits.top
    rises = [highest, *(over[:steps].max(axis=0) for steps in (3, 7, len(RIDGE)))]
    cues = [
        *np.sqrt(lengths),
        step,
        *_ordered(ridge[2] - fits.top).clip(-0.03, 0.03),
        *_ordered(ridge[4] - fits.top).clip(-0.05, 0.05),
        *np.array(rises).clip(0, 0.06),
    ]
    return step, lengths, cues


def _ordered(pairs: Array) -> Array:
    return np.array([np.minimum(*pairs), np.maximum(*pairs)])
