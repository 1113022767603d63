"""Grasps that keep their id and their pose from frame to frame.

Noise makes the planner choose among near-equal fits that lie centimetres apart, and the mean of
two fits may not fit. So nothing is averaged: a grasp is held exactly as it was planned while the
scene around it is unchanged, and gives way to this frame's plan as soon as it is not.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from .arrays import Array
from .frame import Frame
from .geometry.rigid import rotation_of
from .geometry.suppression import repeats
from .grasp import Grasp
from .stillness import Snapshot

SAME_PLACE = 0.05  # metres that a grasp may move between frames and keep its id
TURN_COST = 0.025  # metres a radian
MOST_MISSES = 3  # frames in a row in which the detector may overlook a held grasp
LEAD = 0.05  # of score, that it takes to displace a held best grasp


class _Hand(NamedTuple):
    position: list[float]
    closing: list[float]


@dataclass(frozen=True, eq=False)
class _Track:
    id: int
    grasp: Grasp  # in the camera's frame
    hand: _Hand  # in the resting frame
    planned_on: Snapshot
    sightings: int = 1
    misses: int = 0


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._ids = count()

    def update(
        self,
        frame: Frame,
        grasps: Sequence[Grasp],
        from_camera: Array,
        most: int,
        hold: bool = True,
    ) -> dict[int, Grasp]:
        """At most `most` grasps by id, best first. Poses come and go in the camera's frame.

        `from_camera` leads to a frame in which the scene rests, so that ids outlast the camera's
        motion. Without `hold`, as after a change of settings, only ids are kept.
        """
        if not grasps:
            self._tracks = []
            return {}
        now = Snapshot(frame, from_camera)
        fresh = {grasp: _hand(grasp, from_camera) for grasp in grasps}
        held, planned = [], []
        for track in self._tracks:
            still = hold and _wanted(track.grasp, frame, now, track.planned_on)
            match = _take_nearest(track.hand, fresh)
            if still and match:
                held.append(replace(track, sightings=track.sightings + 1, misses=0))
            elif still and track.misses < min(MOST_MISSES, track.sightings - 1):
                held.append(replace(track, misses=track.misses + 1))
            elif match:
                planned.append(_Track(track.id, *match, now))
        planned += [_Track(next(self._ids), *new, now) for new in fresh.items()]
        planned = [new for new in planned if not any(repeats(new.grasp, h.grasp) for h in held)]

        leader = held[0] if held and held[0].id == self._tracks[0].id else None
        ranked = sorted(held + planned, key=lambda t: -t.grasp.score - LEAD * (t is leader))
        self._tracks = ranked[:most]
        top = ranked[0].grasp.score  # scores must still fall with rank
        return {t.id: replace(t.grasp, score=min(t.grasp.score, top)) for t in self._tracks}


def _wanted(grasp: Grasp, frame: Frame, now: Snapshot, then: Snapshot) -> bool:
    """Whether an earlier grasp is as good for this frame."""
    row, column = round(grasp.rectangle.y), round(grasp.rectangle.x)
    return now.same_around(grasp, then) and (frame.mask is None or bool(frame.mask[row, column]))


def _hand(grasp: Grasp, from_camera: Array) -> _Hand:
    assert grasp.position and grasp.orientation
    position = from_camera[:3] @ (*grasp.position, 1)
    closing = from_camera[:3, :3] @ rotation_of(grasp.orientation)[:, 1]
    return _Hand(position.tolist(), closing.tolist())


def _take_nearest(hand: _Hand, fresh: dict[Grasp, _Hand]) -> tuple[Grasp, _Hand] | None:
    def distance(other: _Hand) -> float:
        cosine = sum(a * b for a, b in zip(hand.closing, other.closing, strict=True))
        return math.dist(hand.position, other.position) + TURN_COST * math.acos(min(1, abs(cosine)))

    nearest, other = min(fresh.items(), key=lambda item: distance(item[1]), default=(None, hand))
    if nearest is None or distance(other) > SAME_PLACE:
        return None
    return nearest, fresh.pop(nearest)
