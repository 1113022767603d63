"""Fits the hand to the points around a placement: how deep, where, which way and how wide."""

import math
from dataclasses import replace

import cv2
import numpy as np

from ..arrays import Array
from ..grasp import Rejected
from ..gripper import Gripper
from .placement import Placement
from .scene import Relief

# All lengths are metres.
TABLE_CLEARANCE = 0.004  # under the fingertips
PALM_CLEARANCE = 0.012  # over the object's top
SIDE_CLEARANCE = 0.01  # between each open finger and the object, where there is room
LEAST_CLEARANCE = 0.002
LEAST_RELIEF = 0.003  # a bump lower than this is the table
STRIP_MARGIN = 0.004  # checked on each side of the fingers' own width
END_MARGIN = 0.025  # wanted between the grasp and the object's end
BIN = 0.001
TURNS = np.radians(np.arange(-28, 29, 4))
TURN_COST = 0.01  # the width that a turn must save, for each radian


def fit_hand(placement: Placement, score: float, relief: Relief, gripper: Gripper) -> Placement:
    """Centre the open fingers on the object, square to its sides and clear of the table."""
    points = _points_around(placement, relief, gripper.max_opening + 0.02)
    level, roughness = _table_level(points[2])
    raised = points[:, points[2] > level + max(LEAST_RELIEF, 3 * roughness)]
    lowest = max(level, 0) + TABLE_CLEARANCE + gripper.tip_reach
    half_strip = gripper.finger_width / 2 + STRIP_MARGIN

    along, across = _hand_coordinates(raised, placement)
    between = (np.abs(across) < half_strip) & (np.abs(along) < max(placement.width / 3, 0.012))
    if between.sum() < 4:
        return _fit_unseen(replace(placement, height=lowest), score, raised, gripper)
    top = float(np.partition(raised[2, between], -3)[-3])
    height = max(lowest, top / 2, top - gripper.palm_distance + PALM_CLEARANCE)
    # Whatever stands above the fingertips is in their way, or is what they will hold.
    standing = raised[:, raised[2] > min(height - gripper.tip_reach, (level + top) / 2)]
    nearest = along[between][np.abs(along[between]).argmin()]
    start = replace(placement, spot=placement.spot + nearest * placement.closing, height=height)

    fitted = _straddle(_away_from_ends(start, standing), standing, gripper)
    along, across = _hand_coordinates(standing, fitted)
    under_palm = (np.abs(across) < half_strip) & (np.abs(along) < fitted.width / 2)
    if (standing[2, under_palm] > height + gripper.palm_distance).sum() > 2:
        raise Rejected("blocked")
    return fitted


def _points_around(placement: Placement, relief: Relief, radius: float) -> Array:
    """(3, N): the measured points within a square column."""
    x, y = placement.spot.tolist()
    points = relief.points.reshape(3, -1)
    band = np.flatnonzero(np.abs(points[0] - x) < radius)
    return np.asarray(points[:, band[np.abs(points[1, band] - y) < radius]])


def _table_level(heights: Array) -> tuple[float, float]:
    """The table's own height here and its noise: sensors bend a plane by millimetres."""
    low = heights[::3][np.abs(heights[::3]) < 0.01]
    if low.size < 20:
        return 0.0, 0.001
    # The lower half is free of thin objects. For normal noise these are one deviation apart.
    below, level = np.sort(low)[[int(0.16 * low.size), low.size // 2]].tolist()
    return level, level - below


def _hand_coordinates(points: Array, placement: Placement) -> tuple[Array, Array]:
    """Distances from the placement along its closing line, and across it."""
    (cos, sin), (x, y) = placement.closing, points[:2] - placement.spot[:, None]
    return x * cos + y * sin, y * cos - x * sin


def _away_from_ends(placement: Placement, standing: Array) -> Placement:
    """Slide along the object until the pads are well on it.

    A tilted camera sees an object's near end as a face, and a rectangle there is at the very end.
    """
    along, across = _hand_coordinates(standing, placement)
    body = across[(np.abs(along) < placement.width / 3) & (np.abs(across) < END_MARGIN)]
    slide = (body.min() + body.max()) / 2 if body.size else 0.0
    cos, sin = placement.closing
    return replace(placement, spot=placement.spot + slide * np.array([-sin, cos]))


def _straddle(placement: Placement, standing: Array, gripper: Gripper) -> Placement:
    """Put a finger in the first gap on each side, at the turn that needs the least opening."""
    reach = round((gripper.max_opening + gripper.finger_thickness) / BIN)
    occupied = _occupancy(placement, standing, gripper.finger_width / 2 + STRIP_MARGIN, reach)
    slot = round((gripper.finger_thickness + LEAST_CLEARANCE) / BIN) | 1
    solid = cv2.morphologyEx(occupied, cv2.MORPH_CLOSE, np.ones((1, slot), np.uint8)) > 0
    # Both run outward from the centre, with a gap of no length to stop at if there is no other.
    sides = np.pad(
        np.stack([solid[:, reach:], solid[:, reach - 1 :: -1]]), ((0, 0), (0, 0), (0, 1))
    )
    sides[..., :3] = True
    ends = sides.argmin(axis=2)
    spans = ends.sum(axis=0) * BIN
    touching = occupied[:, reach - slot // 2 : reach + slot // 2 + 1].max(axis=1)
    best = int(np.where(touching, spans + TURN_COST * np.abs(TURNS), np.inf).argmin())
    if not touching[best]:
        raise Rejected("flat")
    if spans[best] + 2 * LEAST_CLEARANCE > gripper.max_opening:
        raise Rejected("too_wide")

    beyond = [
        np.append(side[end:-1], True)
        for side, end in zip(sides[:, best], ends[:, best], strict=True)
    ]
    room = min(gap.argmax() for gap in beyond) * BIN - gripper.finger_thickness
    if room < LEAST_CLEARANCE:
        raise Rejected("blocked")
    width = min(spans[best] + 2 * min(SIDE_CLEARANCE, room / 2), gripper.max_opening)
    turned = replace(placement, yaw=placement.yaw + TURNS[best], width=float(width))
    offset = (ends[0, best] - ends[1, best]) * BIN / 2
    return replace(turned, spot=turned.spot + offset * turned.closing)


def _occupancy(placement: Placement, points: Array, half_strip: float, reach: int) -> Array:
    """(turns, 2 * reach): which bins along each turned closing line hold a point."""
    along, across = _hand_coordinates(points, placement)
    near = np.abs(across) < half_strip * 1.2 + np.abs(along) * math.tan(TURNS[-1])
    along, across = along[near], across[near]
    cos, sin = np.cos(TURNS)[:, None], np.sin(TURNS)[:, None]
    turn, point = np.nonzero(np.abs(across * cos - along * sin) < half_strip)
    bins = np.floor((along[point] * cos[turn, 0] + across[point] * sin[turn, 0]) / BIN).astype(int)
    within = (-reach <= bins) & (bins < reach)
    occupied = np.zeros((len(TURNS), 2 * reach), np.uint8)
    occupied[turn[within], bins[within] + reach] = 1
    return occupied


def _fit_unseen(placement: Placement, score: float, raised: Array, gripper: Gripper) -> Placement:
    """Black and clear things leave a hole in depth. Trust the rectangle and go deep.

    Glasses leave only a trace of one, which will do if the detector is sure. Print leaves none.
    """
    if placement.unseen < (0.01 if score > 0.5 else 0.15):
        raise Rejected("flat")
    if placement.width > gripper.max_opening:
        raise Rejected("too_wide")
    along, across = _hand_coordinates(raised, placement)
    reaches = np.abs(along[np.abs(across) < gripper.finger_width / 2])
    least = min(placement.width + SIDE_CLEARANCE, gripper.max_opening)
    # The parts that depth does show may need a wider hand.
    for width in np.linspace(least, gripper.max_opening, 8).tolist():
        if ((reaches > width / 2) & (reaches < width / 2 + gripper.finger_thickness)).sum() <= 2:
            return replace(placement, width=width)
    raise Rejected("blocked")
