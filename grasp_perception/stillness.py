"""Whether the scene around a grasp is as it was, but for the camera's noise."""

import cv2
import numpy as np

from .arrays import Array, quantile
from .frame import Frame
from .grasp import Grasp

FOCAL_LENGTH = 260  # pixels; frames are compared at 3 mm a cell at 0.8 m
REACH = 0.11  # metres around a grasp: half a palm's length
COLOR_CHANGE = 24  # of 255
DEPTH_CHANGE, DEPTH_NOISE = 0.0015, 0.003  # metres, and what is added to that at a depth of 1 m
FEW_CELLS = 12  # so many may change by chance
CALM = 0.0005  # metres that depth wavers, up to which no more may
CAMERA_SHIFT = 0.001  # metres, or radians


class Snapshot:
    """A frame with depth, made small and smooth."""

    def __init__(self, frame: Frame, from_camera: Array) -> None:
        assert frame.camera and frame.depth is not None
        self.camera, self.from_camera = frame.camera, from_camera
        self._scale = min(1, FOCAL_LENGTH / frame.camera.fx)
        size = [max(1, round(side * self._scale)) for side in frame.depth.shape[::-1]]
        self._color = cv2.GaussianBlur(cv2.resize(frame.color, size), (5, 5), 1)
        raw = cv2.patchNaNs(cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST), 0)
        self._depth = cv2.medianBlur(raw, 5)
        grain = np.abs(raw[::4, ::4] - self._depth[::4, ::4])[raw[::4, ::4] > 0]
        self._grain = 1.5 * quantile(grain, 0.5) if grain.size else 0.0

    def same_around(self, grasp: Grasp, earlier: "Snapshot") -> bool:
        assert grasp.position
        moved = np.abs(self.from_camera - earlier.from_camera).max() > CAMERA_SHIFT
        if moved or self.camera != earlier.camera:
            return False
        distance = max(grasp.position[2], REACH)
        reach = REACH * self.camera.fx / distance
        rows, columns = (
            slice(max(0, int((at - reach) * self._scale)), int((at + reach) * self._scale) + 1)
            for at in (grasp.rectangle.y, grasp.rectangle.x)
        )
        noise = DEPTH_CHANGE + DEPTH_NOISE * distance**2
        return _same_color(
            self._color[rows, columns], earlier._color[rows, columns]
        ) and _same_depth(
            self._depth[rows, columns], earlier._depth[rows, columns], noise, self._grain
        )


def _same_color(now: Array, before: Array) -> bool:
    """Color shows a small sideways move best. A change of exposure does not count."""
    means = zip(cv2.mean(before), cv2.mean(now), strict=True)
    gain = [min(max((old + 1) / (new + 1), 0.7), 1.4) for old, new in means]
    difference = cv2.absdiff(cv2.transform(now, np.diag(gain[:3])), before)
    alike = cv2.inRange(difference, (0, 0, 0), (COLOR_CHANGE,) * 3)
    return alike.size - cv2.countNonZero(alike) <= FEW_CELLS


def _same_depth(now: Array, before: Array, noise: float, grain: float) -> bool:
    """Holes come and go and edges flicker by a cell, so neither counts."""
    both = (now > 0) & (before > 0)
    shifts = (now - before)[both]
    if not shifts.size or abs(quantile(shifts, 0.5)) > noise:
        return False
    around, slack = np.ones((3, 3), np.uint8), DEPTH_CHANGE + noise + grain
    nearest, farthest = cv2.erode(before, around), cv2.dilate(before, around)
    changed = (now > 0) & (nearest > 0) & ((now < nearest - slack) | (now > farthest + slack))
    if (count := np.count_nonzero(changed)) <= FEW_CELLS:
        return True
    # A sensor whose surfaces waver also has ragged edges.
    wavering = min(float(np.abs(shifts).clip(max=noise).mean()) / CALM, 3)
    return bool(count <= FEW_CELLS * wavering**2)
