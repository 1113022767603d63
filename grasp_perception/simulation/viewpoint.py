"""Where a simulated camera stands."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..camera import Camera
from ..utils.arrays import Array


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A camera that looks at the world's origin from `distance` meters.

    `tilt` is its angle from straight down, toward +y, and `roll` is about its optical axis. Both
    are in radians.
    """

    camera: Camera
    distance: float
    tilt: float
    roll: float = 0.0

    @property
    def rotation(self) -> Array:
        """The rotation (3, 3) from the optical frame to the world."""
        pitch = cv2.Rodrigues(np.array([math.pi + self.tilt, 0, 0]))[0]
        return np.asarray(pitch @ cv2.Rodrigues(np.array([0, 0, self.roll], float))[0])

    @property
    def position(self) -> Array:
        """The camera's position (3,) in the world."""
        return -self.distance * self.rotation[:, 2]

    def project(self, points: Array) -> Array:
        """Return the pixels (N, 2) of points (N, 3) in the world."""
        return self.camera.project((points - self.position) @ self.rotation)
