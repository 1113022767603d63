"""What tells whether a fit will hold, as numbers for the judge. Lengths are metres."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..gripper import Gripper
from .fitting import Fits, Sections, sideways
from .heightmap import UNSEEN, HeightMap
from .sides import side_cues
from .terrain import HOLED

RIDGE = np.arange(-15, 16) * 0.01  # where the object is followed, across the closing line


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
    bite, left = fits.top - fits.tip, sideways(fits.closing)
    slopes, sides = side_cues(fits, sections)
    covered, runs, surroundings = _surroundings(heightmap, fits)
    body = _bodies(heightmap, upright, fits)
    to_middle = body[:, :2] - fits.centre
    off_centre = (to_middle * left).sum(axis=1)
    to_camera = heightmap.axes @ heightmap.terrain.camera - np.column_stack([fits.centre, fits.top])
    to_camera /= np.linalg.norm(to_camera, axis=1, keepdims=True)
    along_sight = (to_camera[:, :2] * fits.closing).sum(axis=1)
    height = fits.top - heightmap.floor(fits.anchor)
    shared = [
        np.sqrt(bite.clip(0, 0.06)),
        np.sqrt(height.clip(0, 0.5)),
        (height - bite).clip(0, 0.02),
        fits.contacts.sum(axis=1),
        (gripper.max_opening - fits.contacts.sum(axis=1)).clip(max=0.03),
        fits.headroom.clip(max=0.03),
        np.abs(slopes[:, 0] + slopes[:, 1]).clip(max=2),
        np.abs(slopes[:, 0] - slopes[:, 1]).clip(max=2),
        np.abs(off_centre).clip(max=0.1),
        np.abs((to_middle * fits.closing).sum(axis=1)).clip(max=0.1),
        np.sqrt(body[:, 2]).clip(max=0.25),
        body[:, 3].clip(max=0.45),
        (body[:, 4] - fits.top).clip(0, 0.06),
        body[:, 5],
        along_sight,
        np.abs((to_camera[:, :2] * left).sum(axis=1)),
        *surroundings,
    ]
    fixed = [
        min(heightmap.terrain.noise, 0.005),
        min(heightmap.terrain.spacing, 0.006),
        math.cos(heightmap.tilt),
        min(gripper.tip_reach, 0.035),
    ]
    values = np.column_stack([*shared, *sides, np.tile(fixed, (len(bite), 1)), unseen])
    wall = (runs.max(axis=1) > RIDGE[-1]) & (runs.min(axis=1) > 0.05) & (height > 0.035)
    too_large = (body[:, 3] > 0.3) | (runs.max(axis=1) > 0.135) | (height > 0.18)
    riddled = (unseen > HOLED) & (heightmap.terrain.holes > HOLED / 2)
    too_faint = riddled | (height < 0.006 + 4 * heightmap.terrain.noise)
    speck = (height > 0.08) & (body[:, 3] < 0.02)
    doubtful = too_large | too_faint | speck
    return Cues(values.astype(np.float32), doubtful, wall, covered, off_centre, np.abs(along_sight))


def _bodies(heightmap: HeightMap, upright: HeightMap, fits: Fits) -> Array:
    """They are told apart from above, since a wall that is seen askew joins whatever is near it."""
    turn = heightmap.axes @ upright.axes.T
    anchors = np.column_stack([fits.anchor, fits.top]) @ turn
    body = upright.bodies.under(anchors[:, :2])
    body[:, :2] = (np.column_stack([body[:, :2], anchors[:, 2]]) @ turn.T)[:, :2]
    body[:, 4] += fits.top - anchors[:, 2]
    return body


def _surroundings(heightmap: HeightMap, fits: Fits) -> tuple[Array, Array, list[Array]]:
    """The highest step up along the object, how far it runs each way, and more such cues."""
    lines = heightmap.bulk(fits.anchor, fits.closing, np.array([-0.03, 0, 0.03]), RIDGE)
    ridge, middle = lines[..., 1], len(RIDGE) // 2
    halves = np.stack([ridge[:, middle:], ridge[:, middle::-1]], axis=1)
    runs = np.logical_and.accumulate(halves > fits.tip[:, None, None], axis=2)
    lengths = runs.sum(axis=2) * 0.01
    over = lines.max(axis=2) - fits.top[:, None]
    step = (np.diff(halves, axis=2) * runs[..., 1:]).max(axis=(1, 2)).clip(0, 0.03)
    cues = [
        np.sqrt(lengths.min(axis=1)),
        np.sqrt(lengths.max(axis=1)),
        step,
        *np.sort(halves[..., 2] - fits.top[:, None]).clip(-0.03, 0.03).T,
        *np.sort(halves[..., 4] - fits.top[:, None]).clip(-0.05, 0.05).T,
        (np.where(runs, halves, UNSEEN).max(axis=(1, 2)) - fits.top).clip(0, 0.06),
        *(over[:, np.abs(RIDGE) < reach].max(axis=1).clip(0, 0.06) for reach in (0.025, 0.065, 1)),
    ]
    return step, lengths, cues
