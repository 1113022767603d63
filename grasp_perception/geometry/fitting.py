"""Fits the hand around what a height map shows: how deep, where, and how wide.

Each start gives a few fits at different depths. Arrays with a leading axis of 2 hold one value a
finger, measured outward from the anchor. All lengths are metres.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ..arrays import Array
from ..gripper import WRIST_RADIUS, WRIST_SETBACK, Gripper
from .heightmap import CELL, SPREAD, UNSEEN, HeightMap
from .placement import Rows

TIP_CLEARANCE = 0.003
PALM_CLEARANCE = 0.007
SIDE_CLEARANCE = 0.009  # between an open finger and the object, where there is room
LEAST_CLEARANCE = 0.002
LEAST_BITE = 0.002  # from the object's top down to the fingertips
SHADOW_SHARE = 0.12  # of the unseen stretch behind an object, which is added to the clearance
DEPTHS = np.array([0, 0.35, 0.7])  # as shares of the way up from the deepest
LINES = 7  # along which the map is read, side by side

FITS, FLAT, TOO_WIDE, BLOCKED = range(4)


@dataclass(frozen=True, eq=False)
class Fits(Rows):
    """In the height map's coordinates. An axis of 2 runs along `closing`, then against it."""

    start: Array  # the index of the start that each came from
    anchor: Array  # (N, 2): the top of the object, near the start
    closing: Array  # (N, 2)
    top: Array  # the height at the anchor
    tip: Array  # the height of the fingertips
    contacts: Array  # (N, 2): from the anchor out to the object's sides
    fingers: Array  # (N, 2): from the anchor out to the open pads
    room: Array  # (N, 2): from the anchor out to where a pad would meet the next thing
    headroom: Array  # under the palm

    @property
    def width(self) -> Array:
        return self.fingers.sum(axis=1)

    @property
    def centre(self) -> Array:
        return self.anchor + self.closing * (self.fingers[:, :1] - self.fingers[:, 1:]) / 2


@dataclass(frozen=True, eq=False)
class Sections:
    """What the map shows about each start, outward from its anchor in steps of a cell."""

    heights: Array  # (N, 2, LINES, K)
    profile: Array  # (N, 2, K): the highest of the lines, and no lower than the floor
    lowest_tip: Array  # (N, 2, K): for a finger whose pad is there
    across: Array  # (LINES,): where the lines lie


def fit_hands(
    heightmap: HeightMap, spots: Array, closing: Array, ceilings: Array, gripper: Gripper
) -> tuple[Fits, Sections, Array]:
    """The fits that touch nothing, and for each start either FITS or why it has none.

    What rises above a start's ceiling is in its way, and is not what it came for.
    """
    anchor, top = _anchors(heightmap, spots, closing, ceilings)
    sections = _sections(heightmap, anchor, closing, gripper)
    rise = top - heightmap.floor(anchor)
    tips = _tip_heights(sections, top, rise, gripper)
    contacts, fingers, room, fits = _straddle(sections, tips, gripper)
    flat = (rise < TIP_CLEARANCE + LEAST_BITE) | ~heightmap.bodies.stand_at(anchor)
    start, depth = np.nonzero(fits & (tips <= top[:, None] - LEAST_BITE) & ~flat[:, None])

    contacts, fingers, room = (each[start, depth] for each in (contacts, fingers, room))
    centre = anchor[start] + closing[start] * (fingers[:, :1] - fingers[:, 1:]) / 2
    under_palm = _under_palm(heightmap, centre, closing[start], gripper) - gripper.finger_length
    tip = np.maximum(tips[start, depth], under_palm + PALM_CLEARANCE)
    found = Fits(
        start,
        anchor[start],
        closing[start],
        top[start],
        tip,
        contacts,
        fingers,
        room,
        tip - under_palm,
    )[tip <= top[start] - LEAST_BITE]

    breadth = (sections.profile < top[:, None, None] - 2 * TIP_CLEARANCE).cumsum(axis=2) == 0
    wide = breadth.sum(axis=(1, 2)) * CELL > gripper.max_opening - 2 * LEAST_CLEARANCE
    verdicts = np.select([flat, wide], [FLAT, TOO_WIDE], BLOCKED)
    verdicts[found.start] = FITS
    return found, sections, verdicts


def _anchors(
    heightmap: HeightMap, spots: Array, closing: Array, ceilings: Array
) -> tuple[Array, Array]:
    """The highest place on each closing line that is not far from its start."""
    along = np.arange(-10, 11) * CELL
    core = heightmap.sample(spots, closing, along, np.array([-0.004, 0, 0.004])).max(axis=1)
    core[core > ceilings[:, None]] = UNSEEN
    best = (core - 40 * along**2).argmax(axis=1)
    return spots + closing * along[best, None], core[np.arange(len(core)), best]


def _sections(heightmap: HeightMap, anchor: Array, closing: Array, gripper: Gripper) -> Sections:
    count = round((gripper.max_opening + gripper.finger_thickness) / CELL)
    along = np.arange(-count, count + 1) * CELL
    across = np.linspace(-1, 1, LINES) * (gripper.finger_width / 2 + LEAST_CLEARANCE)
    lines = heightmap.sample(anchor, closing, along, across)
    heights = np.stack([lines[..., count:], lines[..., count::-1]], axis=1)

    base = heightmap.floor(anchor)
    slope, camber = (heightmap.floor(anchor + way) - base for way in (closing, sideways(closing)))
    outward = np.multiply.outer(slope, np.outer([1, -1], along[count:]))
    floor = (base + np.abs(camber) * across[-1])[:, None, None] + outward
    profile = np.maximum(heights.max(axis=2), floor.astype(np.float32))

    # The finger thickens in steps from its pad to its knuckle, each of which starts higher.
    flat, pad = profile.reshape(-1, count + 1), 2 * gripper.tip_reach
    thicknesses = np.linspace(gripper.finger_thickness, gripper.knuckle_thickness, 3)
    lowest = np.full_like(flat, UNSEEN)
    for thickness, start in zip(
        thicknesses, (0, pad, (pad + gripper.finger_length) / 2), strict=True
    ):
        footprint = np.ones((1, round(thickness / CELL) + 1), np.uint8)
        lowest = np.maximum(lowest, cv2.dilate(flat, footprint, anchor=(0, 0)) - np.float32(start))
    return Sections(heights, profile, lowest.reshape(profile.shape), across)


def _tip_heights(sections: Sections, top: Array, rise: Array, gripper: Gripper) -> Array:
    """(N, DEPTHS). The deepest is as far as the palm, the neighbours and the object's middle."""
    steps = int(gripper.max_opening / CELL)
    within = np.minimum.accumulate(sections.lowest_tip[..., :steps], axis=2)
    gap = np.maximum(within[:, 0], within[:, 1, ::-1]).min(axis=1) + TIP_CLEARANCE
    palm = gripper.finger_length - PALM_CLEARANCE - 0.002
    deepest = np.maximum(gap, top - np.minimum(palm, 0.58 * rise + gripper.tip_reach))
    return deepest[:, None] + (top - 0.006 - deepest).clip(0)[:, None] * DEPTHS


def _straddle(sections: Sections, tips: Array, gripper: Gripper) -> tuple[Array, ...]:
    """Contacts, fingers and room (N, DEPTHS, 2), and whether the hand opens that far."""
    level = (tips - TIP_CLEARANCE / 2).astype(np.float32)[..., None, None]
    free = sections.lowest_tip[:, None] < level
    steps = np.arange(free.shape[-1], dtype=np.int16)
    first = free.argmax(axis=3)[..., None].astype(np.int16)
    ends = ~free & (steps > first)
    ends[..., -1] = True
    last = ends.argmax(axis=3) - 1
    body = (sections.profile[:, None] >= level) & (steps < first)
    edge, first = (body * steps).max(axis=3), first[..., 0]

    # Behind an object is a shadow, and the object may go on into it.
    seen = sections.heights[:, None, :, LINES // 2] > UNSEEN
    shadow = ((seen & (steps > edge[..., None] + 1)) | (steps == steps[-1])).argmax(axis=3) - edge
    wanted = SIDE_CLEARANCE + SHADOW_SHARE * CELL * (shadow.max(axis=2, keepdims=True) - 2)
    contacts, nearest, room = (edge + 0.5) * CELL, first * CELL, last * CELL
    extra = (contacts + wanted - nearest).clip(0, (room - nearest) / 2)
    spare = gripper.max_opening - nearest.sum(axis=2, keepdims=True)
    extra *= (spare / (extra.sum(axis=2, keepdims=True) + 1e-9)).clip(0, 1)
    fits = first.all(axis=2) & (spare[..., 0] >= LEAST_CLEARANCE)  # first is 0 where none is free
    return contacts, nearest + extra, room, fits


def _under_palm(heightmap: HeightMap, centres: Array, closing: Array, gripper: Gripper) -> Array:
    """The height that the palm must stay above, so that neither it nor the wrist touches."""
    if not len(centres):
        return np.zeros(0)

    def highest(length: float, width: float) -> Array:
        halves = (max(side / 2 - SPREAD + LEAST_CLEARANCE, 0) for side in (length, width))
        grid = [np.linspace(-half, half, int(half / SPREAD) + 2) for half in halves]
        return heightmap.bulk(centres, closing, *grid).max(axis=(1, 2))

    wrist = highest(2 * WRIST_RADIUS, 2 * WRIST_RADIUS) - WRIST_SETBACK
    ends = centres + np.multiply.outer([-1, 1], closing) * gripper.palm_length / 2
    floor = heightmap.floor(ends).max(axis=0) + 0.01
    return np.max([highest(gripper.palm_length, gripper.palm_width), wrist, floor], axis=0)


def heading(yaws: Array) -> Array:
    return np.column_stack([np.cos(yaws), np.sin(yaws)])


def sideways(closing: Array) -> Array:
    return closing[:, ::-1] * (-1, 1)
