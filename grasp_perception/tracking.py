"""Tracking, so that objects keep their ids, and grasps their ids and poses, from frame to frame.

Noise makes the planner choose among nearly equal poses that lie centimetres apart, and the mean of
two such poses may not fit the object. So nothing is averaged. A grasp is held exactly as it was
planned while the scene around it is unchanged, and is replaced by the new frame's grasp as soon as
the scene changes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, count, cycle
from typing import NamedTuple

import cv2
import numpy as np

from .frame import Frame
from .grasp import Grasp, Grasps, is_duplicate
from .grasping.objects import SceneObject, visible_surface
from .grasping.selection import share_out
from .scene.transforms import quaternion_to_matrix
from .utils.arrays import Array, quantile

SNAPSHOT_FOCAL_LENGTH_PX = 260  # frames are compared in cells that span 3 mm at 0.8 m
NEIGHBORHOOD_RADIUS_M = 0.11  # the region around a grasp that must not change: half a palm's length
MAX_COLOR_CHANGE = 24  # of 255
MAX_DEPTH_CHANGE_M = 0.0015
DEPTH_NOISE_M = 0.003  # added to that at a depth of 1 m; it grows with the depth squared
MAX_CHANGED_CELLS = 12  # this many may change by chance
BASE_FLUCTUATION_M = 0.0005  # where depth fluctuates more than this, more cells may change
MAX_CAMERA_SHIFT = 0.001  # metres, or radians

MAX_MATCH_DISTANCE_M = 0.05  # a grasp may move this far between frames and keep its id
ROTATION_COST_M_PER_RAD = 0.025  # a rotation counts as this much distance
MAX_MISSES = 3  # frames in a row in which the detector may overlook a held grasp
SCORE_HYSTERESIS = 0.05  # a grasp needs this much more score to displace a held best grasp

MAX_OBJECT_ID = 2**16 - 1  # ids fit a 16-bit image, and then start again at 1
MAX_OBJECT_MISSES = 300  # frames for which a hidden object's id is kept
# Two objects look alike if the logarithms of these differ by less: the three color channels against
# their mean, that mean, and the size. Brightness changes with the exposure and the side in view.
LOOK_TOLERANCES = np.array([0.12, 0.12, 0.12, 0.5, 0.25])
MAX_LOOK_CHANGE_IN_PLACE = 3  # tolerances; an object that stays may become partly hidden
LOOK_COST_M = 0.02  # one tolerance, or having been out of view, counts as this much distance


class _Sighting(NamedTuple):
    """Where an object was last seen, in the frame where the scene rests, and how it looked."""

    center: Array
    radius: float
    look: Array  # in units of `LOOK_TOLERANCES`
    misses: int = 0

    @classmethod
    def of(cls, scene_object: SceneObject, from_camera: Array) -> "_Sighting":
        points, colors = visible_surface(scene_object)
        center, color = points.mean(axis=0), np.log(colors.mean(axis=0) + 16)
        radius = float(np.linalg.norm(points - center, axis=1).mean()) + 0.002
        look = np.r_[color - color.mean(), color.mean(), math.log(radius)] / LOOK_TOLERANCES
        return cls(from_camera[:3] @ (*center, 1), radius, look)


class ObjectTracker:
    """Gives objects ids that last from frame to frame.

    An object keeps its id if it stays in its place. One that appears takes the id of the nearest
    missing object that looked like it, so that an id survives a move of any length.
    """

    def __init__(self) -> None:
        self._known: dict[int, _Sighting] = {}
        self._ids = cycle(range(1, MAX_OBJECT_ID + 1))

    def update(self, found: Grasps, from_camera: Array) -> Grasps:
        """Return a frame's grasps and objects with lasting ids.

        `from_camera` is the 4x4 transform to a frame in which the scene is at rest.
        """
        seen = {each.id: _Sighting.of(each, from_camera) for each in found.objects}
        ids = self._match(seen)
        for new in sorted(seen.keys() - ids.keys()):
            ids[new] = next(each for each in self._ids if each not in self._known)
        self._known = {
            known: last._replace(misses=last.misses + 1)
            for known, last in self._known.items()
            if last.misses < MAX_OBJECT_MISSES
        } | {ids[new]: sighting for new, sighting in seen.items()}

        def renumbered(grasps: Sequence[Grasp]) -> tuple[Grasp, ...]:
            return tuple(replace(each, object_id=ids.get(each.object_id or 0)) for each in grasps)

        objects = [replace(o, id=ids[o.id], grasps=renumbered(o.grasps)) for o in found.objects]
        objects.sort(key=lambda each: each.id)
        return replace(found, _grasps=renumbered(found), objects=tuple(objects))

    def _match(self, seen: dict[int, _Sighting]) -> dict[int, int]:
        """Return the lasting id for each of a frame's ids that belongs to a known object."""
        if not (seen and self._known):
            return {}
        centers, _, looks, _ = map(np.array, zip(*seen.values(), strict=True))
        places, radii, old_looks, misses = map(np.array, zip(*self._known.values(), strict=True))
        distances = np.linalg.norm(centers[:, None] - places, axis=2)
        changes = np.abs(looks[:, None] - old_looks).max(axis=2)
        in_place = distances < radii + LOOK_COST_M
        possible = changes < np.where(in_place, MAX_LOOK_CHANGE_IN_PLACE, 1)
        costs = distances + LOOK_COST_M * (changes + (misses > 0))
        new_ids, known_ids = list(seen), list(self._known)
        ids: dict[int, int] = {}
        for row, column in np.argwhere(possible)[np.argsort(costs[possible], kind="stable")]:
            if new_ids[row] not in ids and known_ids[column] not in ids.values():
                ids[new_ids[row]] = known_ids[column]
        return ids


class SceneSnapshot:
    """A downscaled and smoothed RGB-D frame, kept to detect later changes in the scene.

    `from_camera` is the 4x4 transform from the camera's frame to one in which the scene is at rest.
    """

    def __init__(self, frame: Frame, from_camera: Array) -> None:
        assert frame.camera and frame.depth is not None
        self.camera, self.from_camera = frame.camera, from_camera
        self._scale = min(1, SNAPSHOT_FOCAL_LENGTH_PX / frame.camera.fx)
        size = [max(1, round(side * self._scale)) for side in frame.depth.shape[::-1]]
        self._color = cv2.GaussianBlur(cv2.resize(frame.color, size), (5, 5), 1)
        raw = cv2.patchNaNs(cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST), 0)
        self._depth = cv2.medianBlur(raw, 5)
        pixel_noise = np.abs(raw[::4, ::4] - self._depth[::4, ::4])[raw[::4, ::4] > 0]
        self._pixel_noise = 1.5 * quantile(pixel_noise, 0.5) if pixel_noise.size else 0.0

    def is_unchanged_near(self, grasp: Grasp, earlier: "SceneSnapshot") -> bool:
        """Return whether the camera and the scene around the grasp are as in `earlier`.

        Differences as small as the sensor's noise do not count.
        """
        assert grasp.position
        moved = np.abs(self.from_camera - earlier.from_camera).max() > MAX_CAMERA_SHIFT
        if moved or self.camera != earlier.camera:
            return False
        distance = max(grasp.position[2], NEIGHBORHOOD_RADIUS_M)
        radius = NEIGHBORHOOD_RADIUS_M * self.camera.fx / distance
        rows, columns = (
            slice(max(0, int((at - radius) * self._scale)), int((at + radius) * self._scale) + 1)
            for at in (grasp.rectangle.y, grasp.rectangle.x)
        )
        noise = MAX_DEPTH_CHANGE_M + DEPTH_NOISE_M * distance**2
        return _same_color(
            self._color[rows, columns], earlier._color[rows, columns]
        ) and _same_depth(
            self._depth[rows, columns], earlier._depth[rows, columns], noise, self._pixel_noise
        )


def _same_color(now: Array, before: Array) -> bool:
    """Return whether two RGB patches are alike, apart from a change of exposure.

    Color shows a small sideways movement better than depth does.
    """
    means = zip(cv2.mean(before), cv2.mean(now), strict=True)
    gain = [min(max((old + 1) / (new + 1), 0.7), 1.4) for old, new in means]
    difference = cv2.absdiff(cv2.transform(now, np.diag(gain[:3])), before)
    alike = cv2.inRange(difference, (0, 0, 0), (MAX_COLOR_CHANGE,) * 3)
    return alike.size - cv2.countNonZero(alike) <= MAX_CHANGED_CELLS


def _same_depth(now: Array, before: Array, noise: float, pixel_noise: float) -> bool:
    """Return whether two depth patches, in metres with 0 at holes, show the same surfaces.

    Holes come and go and edges flicker by one cell, so neither counts. `noise` is the change to
    expect at this distance, and `pixel_noise` is the measured noise of single pixels.
    """
    both = (now > 0) & (before > 0)
    shifts = (now - before)[both]
    if not shifts.size or abs(quantile(shifts, 0.5)) > noise:
        return False
    kernel, slack = np.ones((3, 3), np.uint8), MAX_DEPTH_CHANGE_M + noise + pixel_noise
    nearest, farthest = cv2.erode(before, kernel), cv2.dilate(before, kernel)
    changed = (now > 0) & (nearest > 0) & ((now < nearest - slack) | (now > farthest + slack))
    if (count := np.count_nonzero(changed)) <= MAX_CHANGED_CELLS:
        return True
    # A sensor whose depth fluctuates on surfaces also has ragged edges.
    fluctuation = min(float(np.abs(shifts).clip(max=noise).mean()) / BASE_FLUCTUATION_M, 3)
    return bool(count <= MAX_CHANGED_CELLS * fluctuation**2)


class _HandPose(NamedTuple):
    """A grasp's position in metres and its closing axis, in the frame where the scene rests."""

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
        frame: Frame,
        grasps: Sequence[Grasp],
        from_camera: Array,
        max_grasps: int,
        hold: bool = True,
    ) -> dict[int, Grasp]:
        """Return at most `max_grasps` grasps by id, best first, given a new frame and its grasps.

        All poses are in the camera's frame. `from_camera` is the 4x4 transform to a frame in which
        the scene is at rest, so that ids survive the camera's motion. Without `hold`, as after a
        change of settings, ids are kept but poses are not. A grasp stays with its object, so the
        objects' ids must come from an `ObjectTracker`.
        """
        if not grasps:
            self._tracks = []
            return {}
        now = SceneSnapshot(frame, from_camera)
        unmatched = {grasp: _hand_pose(grasp, from_camera) for grasp in grasps}
        held, planned = [], []
        objects = {grasp.object_id for grasp in grasps}
        for track in (each for each in self._tracks if each.grasp.object_id in objects):
            still = hold and _is_still_valid(track.grasp, frame, now, track.planned_on)
            match = _pop_match(track, unmatched, nearest=still)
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

        leader = held[0] if held and held[0].id == self._tracks[0].id else None
        ranked = sorted(
            held + planned, key=lambda t: -t.grasp.score - SCORE_HYSTERESIS * (t is leader)
        )
        kept = share_out(np.array([each.grasp.object_id or 0 for each in ranked]), max_grasps)
        self._tracks = list(compress(ranked, kept))
        top = ranked[0].grasp.score  # scores must still decrease down the list
        return {t.id: replace(t.grasp, score=min(t.grasp.score, top)) for t in self._tracks}


def _is_still_valid(grasp: Grasp, frame: Frame, now: SceneSnapshot, then: SceneSnapshot) -> bool:
    """Return whether an earlier grasp's surroundings are unchanged, and the mask allows it."""
    row, column = round(grasp.rectangle.y), round(grasp.rectangle.x)
    return now.is_unchanged_near(grasp, then) and (
        frame.mask is None or bool(frame.mask[row, column])
    )


def _hand_pose(grasp: Grasp, from_camera: Array) -> _HandPose:
    """Return the grasp's position and closing axis, transformed by the 4x4 `from_camera`."""
    assert grasp.position and grasp.orientation
    position = from_camera[:3] @ (*grasp.position, 1)
    closing = from_camera[:3, :3] @ quaternion_to_matrix(grasp.orientation)[:, 1]
    return _HandPose(position.tolist(), closing.tolist())


def _pop_match(
    track: _Track, unmatched: dict[Grasp, _HandPose], nearest: bool
) -> tuple[Grasp, _HandPose] | None:
    """Remove and return a grasp of `unmatched` that is near the track and on its object, or None.

    It is the `nearest`, or else the first. After a change, the best id so stays on the best grasp.
    """
    hand = track.hand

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
    _, grasp = min(near, key=lambda each: each[0]) if nearest else near[0]
    return grasp, unmatched.pop(grasp)
