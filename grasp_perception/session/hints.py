"""What one frame of a stream hands to the next: its support, its grasps and its rectangles."""

import cv2
import numpy as np

from ..frame import Frame
from ..geometry.poses import Poses
from ..grasp import Grasps
from ..planning.passes import MAX_NEW_FRACTION, Prior
from ..planning.results import centroid
from ..scene.instances import Instances
from ..scene.scene import OrganizedCloud, Scene
from ..tools.hand.features import Proposals
from ..utils.arrays import Array, cross

# Once in so many frames the support is found anew, and in another one the detector runs.
REFRESH_FRAMES = 30
MAX_STEP_M, MAX_AREA_RATIO = 0.035, 1.5  # between two frames, of an object that is followed


class WarmStart:
    """The last result in one stream of frames, for `GraspPipeline.detect_with_scene`.

    It only says where to look. Every pose is scored and checked against the new frame. `used` says
    whether the last result came from a short search that went on from the one before.
    """

    def __init__(self) -> None:
        self._last: tuple[Scene, Grasps, Proposals | None] | None = None
        self._frames, self.used = 0, False

    def remember(self, scene: Scene, grasps: Grasps, proposals: Proposals | None) -> None:
        """Keep a frame's result for the next frame."""
        self._last = scene, grasps, proposals
        self._frames += 1

    def cloud(self, frame: Frame) -> OrganizedCloud | None:
        """Return the last frame's cloud, if its support may serve this frame too."""
        if self._last and self._frames % REFRESH_FRAMES and _continues(frame, self._last[0].frame):
            return self._last[0].cloud
        return None

    def prior(self, scene: Scene) -> Prior | None:
        """Return what the last frame says about a scene with instances, if anything."""
        self.used = False
        if not (self._last and _continues(scene.frame, self._last[0].frame)):
            return None
        last, grasps, proposals = self._last
        if not (scene.instances and last.instances and last.instances.count):
            return None
        shifts, new_fraction = _object_shifts(last.instances, scene.instances)

        def shift_at(points: Array) -> Array:
            assert last.instances
            return shifts[_distances(points, last.instances.centers[1:]).argmin(axis=1)]

        poses = Poses.of([grasp for each in grasps.objects for grasp in each.grasps])
        centers = [centroid(each) for each in grasps.objects for _ in each.grasps]
        positions = poses.positions + shift_at(np.reshape(centers, (-1, 3)))
        tilt = cv2.Rodrigues(cross(last.up, scene.up))[0]  # if the camera has turned
        poses = Poses(positions, tilt @ poses.rotations)
        if new_fraction > MAX_NEW_FRACTION or self._frames % REFRESH_FRAMES == REFRESH_FRAMES // 2:
            proposals = None
        if proposals:
            points = proposals.points + shift_at(proposals.points)
            proposals = Proposals(points, *proposals[1:]).take(~np.isnan(points[:, 0]))
        poses = poses.take(~np.isnan(positions[:, 0]))
        if new_fraction > MAX_NEW_FRACTION and not poses.size:
            return None
        self.used = new_fraction <= MAX_NEW_FRACTION
        best_score = grasps[0].score if grasps else 0
        return Prior(poses, proposals, new_fraction, best_score, self._frames)


def _continues(frame: Frame, last: Frame) -> bool:
    """Return whether a frame has the last one's camera, and a mask on much the same place."""
    if frame.camera != last.camera or frame.mask is None or last.mask is None:
        return frame.camera == last.camera and frame.mask is last.mask
    both, either = map(np.count_nonzero, (frame.mask & last.mask, frame.mask | last.mask))
    return bool(3 * both > either)


def _object_shifts(before: Instances, now: Instances) -> tuple[Array, float]:
    """Return each earlier object's movement (K, 3), and the fraction of `now` that is new.

    The movement is NaN for an object that is gone.
    """
    if not now.count:
        return np.full((before.count, 3), np.nan), 1.0
    distances = _distances(before.centers[1:], now.centers[1:])
    ratios = before.areas[1:, None] / (now.areas[1:] + 1e-12)
    alike = (distances < MAX_STEP_M) & (ratios < MAX_AREA_RATIO) & (ratios > 1 / MAX_AREA_RATIO)
    shifts = now.centers[1:][np.where(alike, distances, np.inf).argmin(axis=1)] - before.centers[1:]
    shifts[~alike.any(axis=1)] = np.nan
    return shifts, float(now.areas[1:] @ ~alike.any(axis=0) / (now.areas[1:].sum() + 1e-12))


def _distances(points: Array, others: Array) -> Array:
    return np.linalg.norm(points[:, None] - others, axis=2)
