"""Whether a scene has changed between two frames, by more than a sensor's noise."""

from itertools import product

import cv2
import numpy as np

from ..frame import Frame
from ..grasp import Grasp
from ..utils.arrays import Array, quantile

SNAPSHOT_FOCAL_LENGTH_PX = 260  # frames are compared in cells that span 3 mm at 0.8 m
NEIGHBORHOOD_RADIUS_M = 0.11  # the region around a grasp that must not change: half a palm's length
MAX_COLOR_CHANGE = 24  # of 255
MAX_DEPTH_CHANGE_M = 0.0015
DEPTH_NOISE_M = 0.003  # added to that at a depth of 1 m; it grows with the depth squared
MAX_CHANGED_CELLS = 12  # this many may change by chance
BASE_FLUCTUATION_M = 0.0005  # where depth fluctuates more than this, more cells may change
MAX_CAMERA_SHIFT = 0.001  # meters, or radians
TILE_CELLS = 80  # a whole frame is compared in squares of this side, about one such region each
MAX_HOLE_CHANGE = 0.04  # of a square; more holes than this do not come and go by chance


class SceneSnapshot:
    """A downscaled and smoothed RGB-D frame, kept to detect later changes in the scene.

    `from_camera` is the 4x4 transform from the camera's frame to one in which the scene is at rest.
    """

    def __init__(self, frame: Frame, from_camera: Array) -> None:
        assert frame.camera and frame.depth is not None
        self.camera, self.from_camera = frame.camera, from_camera
        self._given = frame.mask, frame.instances, None if frame.pose is not None else frame.up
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
        if not self._has_same_view(earlier):
            return False
        distance = max(grasp.position[2], NEIGHBORHOOD_RADIUS_M)
        radius = NEIGHBORHOOD_RADIUS_M * self.camera.fx / distance
        rows, columns = (
            slice(max(0, int((at - radius) * self._scale)), int((at + radius) * self._scale) + 1)
            for at in (grasp.rectangle.y, grasp.rectangle.x)
        )
        cells = rows, columns
        return _same_color(self._color[cells], earlier._color[cells]) and _same_depth(
            self._depth[cells], earlier._depth[cells], distance, self._pixel_noise
        )

    def is_unchanged(self, earlier: "SceneSnapshot") -> bool:
        """Return whether the camera, the scene and what came with it are as in `earlier`."""
        same_input = all(map(np.array_equal, self._given, earlier._given))  # type: ignore[arg-type]
        if not (same_input and self._has_same_view(earlier)):
            return False
        for top, left in product(*(range(0, side, TILE_CELLS) for side in self._depth.shape)):
            cells = np.s_[top : top + TILE_CELLS, left : left + TILE_CELLS]
            now, before = self._depth[cells], earlier._depth[cells]
            measured, slack = before[before > 0], MAX_HOLE_CHANGE * now.size
            if abs(cv2.countNonZero(now) - len(measured)) > slack:
                return False
            if not _same_color(self._color[cells], earlier._color[cells]):
                return False
            distance = float(measured.mean()) if len(measured) > slack else None
            if distance and not _same_depth(now, before, distance, self._pixel_noise):
                return False
        return True

    def _has_same_view(self, earlier: "SceneSnapshot") -> bool:
        return is_same_pose(self.from_camera, earlier.from_camera) and self.camera == earlier.camera


def is_same_pose(one: Array | None, other: Array | None) -> bool:
    """Return whether two 4x4 transforms differ by no more than noise, or are both None."""
    if one is None or other is None:
        return one is other
    return bool(np.abs(one - other).max() <= MAX_CAMERA_SHIFT)


def _same_color(now: Array, before: Array) -> bool:
    """Return whether two RGB patches are alike, apart from a change of exposure.

    Color shows a small sideways movement better than depth does.
    """
    means = zip(cv2.mean(before), cv2.mean(now), strict=True)
    gain = [min(max((old + 1) / (new + 1), 0.7), 1.4) for old, new in means]
    difference = cv2.absdiff(cv2.transform(now, np.diag(gain[:3])), before)
    alike = cv2.inRange(difference, (0, 0, 0), (MAX_COLOR_CHANGE,) * 3)
    return alike.size - cv2.countNonZero(alike) <= MAX_CHANGED_CELLS


def _same_depth(now: Array, before: Array, distance: float, pixel_noise: float) -> bool:
    """Return whether two depth patches, in meters with 0 at holes, show the same surfaces.

    Holes come and go and edges flicker by one cell, so neither counts. `distance` is that of the
    surfaces, and `pixel_noise` is the measured noise of single pixels.
    """
    noise = MAX_DEPTH_CHANGE_M + DEPTH_NOISE_M * distance**2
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
