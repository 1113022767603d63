"""Tracking, so that grasps keep their ids and poses from frame to frame.

Noise makes the planner choose among nearly equal poses that lie centimeters apart, and the mean of
two such poses may not fit the object. So nothing is averaged. A grasp is held exactly as it was
planned while the scene around it is unchanged, and is replaced by the new frame's grasp as soon as
the scene changes.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, count
from typing import NamedTuple

import numpy as np

from ..geometry.transforms import quaternion_to_matrix
from ..grasp import Grasp, is_duplicate
from ..planning.selection import share_out
from ..utils.arrays import Array
from .snapshot import SceneSnapshot

MAX_MATCH_DISTANCE_M = 0.05  # a grasp may move this far between frames and keep its id
MAX_FOLLOWED_DISTANCE_M = 0.015  # the planner adjusts a followed grasp by less in one frame
ROTATION_COST_M_PER_RAD = 0.025  # a rotation counts as this much distance
MAX_MISSES = 3  # frames in a row in which the detector may overlook a held grasp
SCORE_HYSTERESIS = 0.05  # a grasp needs this much more score to displace the best grasp


class _HandPose(NamedTuple):
    """A grasp's position in meters and its closing axis, in the frame where the scene rests."""

    position: list[float]
    closing: list[float]


@dataclass(frozen=True, eq=False)
class _Track:
    """A grasp with its id, the snapshot on which it was planned, and its record of detections."""

    id: int
    grasp: Grasp  # in the camera's frame
    hand: _HandPose  # in the frame where the scene rests
    planned_on: SceneSnapshot
    hits: int = 1
    misses: int = 0


class GraspTracker:
    """Gives grasps ids that last from frame to frame, and holds their poses in a still scene."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._ids = count()

    def update(
        self,
        now: SceneSnapshot,
        grasps: Sequence[Grasp],
        max_grasps: int,
        hold: bool = True,
        shifts: Mapping[int, Array] | None = None,
        invalid: Callable[[Sequence[Grasp]], Array] | None = None,
    ) -> dict[int, Grasp]:
        """Return at most `max_grasps` grasps by id, best first, given a new frame and its grasps.

        All poses are in the camera's frame. The snapshot's transform lets ids survive the camera's
        motion. Without `hold`, as after a change of settings, ids are kept but poses are not. A
        grasp moves with its object, so the objects' ids and `shifts` come from an `ObjectTracker`.
        `invalid` says which grasps no longer pass the checks. Those are never held.
        """
        if not grasps:
            self._tracks = []
            return {}
        unmatched = {grasp: _hand_pose(grasp, now.from_camera) for grasp in grasps}
        held, planned = [], []
        objects = {grasp.object_id for grasp in grasps}
        tracks = [each for each in self._tracks if each.grasp.object_id in objects]
        unchanged = [t for t in tracks if hold and _is_still_valid(t.grasp, now, t.planned_on)]
        if invalid:  # a thin thing may count as noise
            unchanged = list(compress(unchanged, ~invalid([each.grasp for each in unchanged])))
        for track in tracks:
            still = track in unchanged
            shift = None if still else (shifts or {}).get(track.grasp.object_id or 0, np.zeros(3))
            match = _pop_match(track, unmatched, shift)
            if still and match:
                held.append(replace(track, hits=track.hits + 1, misses=0))
            elif still and track.misses < min(MAX_MISSES, track.hits - 1):
                held.append(replace(track, misses=track.misses + 1))
            elif match:
                planned.append(_Track(track.id, *match, now))
        planned += [_Track(next(self._ids), *new, now) for new in unmatched.items()]
        planned = [
            new for new in planned if not any(is_duplicate(new.grasp, h.grasp) for h in held)
        ]

        leader = self._tracks[0].id if self._tracks and hold else None
        ranked = sorted(
            held + planned, key=lambda t: -t.grasp.score - SCORE_HYSTERESIS * (t.id == leader)
        )
        kept = share_out(np.array([each.grasp.object_id or 0 for each in ranked]), max_grasps)
        self._tracks = list(compress(ranked, kept))
        top = ranked[0].grasp.score  # scores must still decrease down the list
        return {t.id: replace(t.grasp, score=min(t.grasp.score, top)) for t in self._tracks}


def _is_still_valid(grasp: Grasp, now: SceneSnapshot, then: SceneSnapshot) -> bool:
    """Return whether an earlier grasp's surroundings are unchanged, and the mask allows it."""
    row, column = round(grasp.rectangle.y), round(grasp.rectangle.x)
    return now.is_unchanged_near(grasp, then) and (now.mask is None or bool(now.mask[row, column]))


def _hand_pose(grasp: Grasp, from_camera: Array) -> _HandPose:
    """Return the grasp's position and closing axis, transformed by the 4x4 `from_camera`."""
    assert grasp.position and grasp.orientation
    position = from_camera[:3] @ (*grasp.position, 1)
    closing = from_camera[:3, :3] @ quaternion_to_matrix(grasp.orientation)[:, 1]
    return _HandPose(position.tolist(), closing.tolist())


def _pop_match(
    track: _Track, unmatched: dict[Grasp, _HandPose], shift: Array | None
) -> tuple[Grasp, _HandPose] | None:
    """Remove and return a grasp of `unmatched` that is near the track and on its object, or None.

    It is the nearest, if the scene is still. Otherwise the object has moved by `shift` (3,), and it
    is the grasp that has moved along, or else the first. The best id so stays on the best grasp.
    """
    hand = track.hand
    if shift is not None:
        hand = hand._replace(position=(hand.position + shift).tolist())

    def distance(other: _HandPose) -> float:
        cosine = sum(a * b for a, b in zip(hand.closing, other.closing, strict=True))
        return math.dist(hand.position, other.position) + ROTATION_COST_M_PER_RAD * math.acos(
            min(1, abs(cosine))
        )

    near = [
        (apart, grasp)
        for grasp, other in unmatched.items()
        if grasp.object_id == track.grasp.object_id
        and (apart := distance(other)) <= MAX_MATCH_DISTANCE_M
    ]
    if not near:
        return None
    apart, grasp = min(near, key=lambda each: each[0])
    if shift is not None and apart > MAX_FOLLOWED_DISTANCE_M:
        _, grasp = near[0]
    return grasp, unmatched.pop(grasp)
