"""Where to look: the user's workspace box, a frame's mask, and the robot's own pixels."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..frame import Frame, fitted
from .cloud import subsample


@dataclass(frozen=True, eq=False)
class Limits:
    workspace: Array | None = None  # (2, 3): the box's least and greatest corner
    self_mask: Array | None = None  # (H, W): where the camera sees its own robot
    to_workspace: Array | None = None  # (4, 4): from the camera's frame to the box's, if another

    def hide_from(self, frame: Frame) -> tuple[Frame, Array | None]:
        """The frame with a blank hole in place of the robot, and the pixels of that hole."""
        if self.self_mask is None:
            return frame, None
        size = frame.color.shape[1], frame.color.shape[0]
        hidden = fitted("self_mask", self.self_mask.view(np.uint8), size) > 0
        color = frame.color.copy()
        if (rest := color[::8, ::8][~hidden[::8, ::8]]).size:
            color[hidden] = np.median(rest, axis=0)
        depth = None if frame.depth is None else np.where(hidden, np.nan, frame.depth)
        return Frame(color, depth, frame.camera, frame.mask, name=frame.name), hidden

    def contain(self, points: Array, slack: float = 0.0) -> Array:
        """Whether points (..., 3) in the camera's frame are in the workspace."""
        if self.workspace is None:
            return np.ones(points.shape[:-1], bool)
        if self.to_workspace is not None:
            points = points @ self.to_workspace[:3, :3].T + self.to_workspace[:3, 3]
        low, high = self.workspace
        return np.asarray(((low - slack <= points) & (points <= high + slack)).all(axis=-1))

    def wanted(self, frame: Frame, grid: Array, stride: int) -> Array:
        """Which of the points (3, h, w) at every `stride`-th pixel are in both box and mask."""
        inside = self.contain(grid.transpose(1, 2, 0))
        return inside if frame.mask is None else inside & subsample(frame.mask, stride)


NO_LIMITS = Limits()
