"""Tracking, so that grasps keep their ids and poses from frame to frame.

Noise makes the planner choose among nearly equal poses that lie centimeters apart, and the mean of
two such poses may not fit the object. So nothing is averaged. A grasp is held exactly as it was
planned while the scene around it is unchanged, and is replaced by the new frame's grasp as soon as
the scene changes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, count

import numpy as np

from ..geometry.poses import Poses
from ..grasp import Grasp
from ..planning.selection import HYSTERESIS, share_out
from ..utils.arrays import Array
from .snapshot import SceneSnapshot

MAX_MATCH_SEPARATION = 2.8  # 5 cm; a grasp may move so far between frames and keep its id
MAX_MISSES = 3  # frames in a row in which the search may overlook a held grasp


@dataclass(frozen=True, eq=False)
class _Track:
    """A grasp with its id, the snapshot on which it was planned, and its record of detections."""

    id: int
    grasp: Grasp
    planned_on: SceneSnapshot
    hits: int = 1
    misses: int = 0


class GraspTracks:
    """Gives grasps ids that last from frame to frame, and holds their poses in a still scene."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._ids = count()

    def forget(self) -> None:
        """Hold no grasp of an earlier frame."""
        self._tracks = []

    def update(
        self,
        now: SceneSnapshot,
        grasps: Sequence[Grasp],
        max_grasps: int,
        motion: Array,
        shifts: Mapping[int, Array],
        still_valid: Callable[[Sequence[Grasp]], Array] | None,
    ) -> dict[int, Grasp]:
        """Return at most `max_grasps` grasps by id, best first, given a new frame and its grasps.

        A grasp moves with the camera's `motion` and its object's `shifts`, as for `ObjectTracks`.
        It is held only if it is `still_valid`. Without that function, only the ids are kept.
        """
        if not grasps:
            self._tracks = []
            return {}
        objects = [grasp.object_id for grasp in grasps]
        tracks = [each for each in self._tracks if each.grasp.object_id in objects]
        still = [t for t in tracks if still_valid and now.is_unchanged_near(t.grasp, t.planned_on)]
        if still_valid:  # a thin thing may count as noise
            still = list(compress(still, still_valid([each.grasp for each in still])))
        moves = [shifts.get(t.grasp.object_id or 0, np.zeros(3)) * (t not in still) for t in tracks]
        poses, earlier = Poses.of(grasps), Poses.of([t.grasp for t in tracks]).transformed(motion)
        earlier = Poses(earlier.positions + np.reshape(moves, (-1, 3)), earlier.rotations)
        separations = earlier.separations(poses)

        held, planned, free = [], {}, np.ones(len(grasps), bool)
        repeated = np.zeros(len(grasps), bool)
        for track, apart in zip(tracks, separations, strict=True):
            own = np.equal(objects, track.grasp.object_id)  # type: ignore[arg-type]
            (near,) = np.nonzero(free & own & (apart <= MAX_MATCH_SEPARATION))
            if len(near):
                # Unless it is the same grasp, take the first. The best id so stays on the best.
                match = near[apart[near].argmin()]
                match = match if track in still or apart[match] < 1 else near[0]
                free[match] = False
            if track in still and (len(near) or track.misses < min(MAX_MISSES, track.hits - 1)):
                misses = 0 if len(near) else track.misses + 1
                held.append(replace(track, hits=track.hits + (not misses), misses=misses))
                repeated |= own & (apart < 1)
            elif len(near):
                planned[match] = track.id
        planned |= {index: next(self._ids) for index in np.flatnonzero(free)}
        new = [_Track(n, grasps[index], now) for index, n in planned.items() if not repeated[index]]

        leader = self._tracks[0].id if self._tracks and still_valid else None
        ranked = sorted(held + new, key=lambda t: -t.grasp.score - HYSTERESIS * (t.id == leader))
        kept = share_out(np.array([each.grasp.object_id or 0 for each in ranked]), max_grasps)
        self._tracks = list(compress(ranked, kept))
        top = ranked[0].grasp.score  # scores must still decrease down the list
        return {t.id: replace(t.grasp, score=min(t.grasp.score, top)) for t in self._tracks}
