"""One object of a scene, as users see it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..geometry.transforms import OrientedBox, matrix_to_quaternion
from ..grasp import Grasp
from ..utils.arrays import Array
from .instances import Instances


@dataclass(frozen=True, eq=False)
class SceneObject:
    """One thing in a frame, with its grasps from any side, best first, or the reason for none.

    Its box is upright, in meters in the optical frame, and covers what the camera saw of it. The
    box's z axis is up, and x is along its longer level side.
    """

    id: int
    grasps: tuple[Grasp, ...]
    reason: str | None
    _instances: Instances = field(repr=False)
    _label: int = field(repr=False)

    @property
    def mask(self) -> Array:
        """A boolean image (H, W) of the color image's size, which is true on the object."""
        return self._instances.mask(self._label)

    @property
    def center(self) -> tuple[float, float, float]:
        """The center of its box."""
        x, y, z = self.box.pose[:3, 3].tolist()
        return x, y, z

    @property
    def size(self) -> tuple[float, float, float]:
        """The length, width and height of its box."""
        return self.box.size

    @property
    def orientation(self) -> tuple[float, float, float, float]:
        """The rotation of its box, as a quaternion x, y, z, w."""
        return matrix_to_quaternion(self.box.pose[:3, :3])

    @cached_property
    def box(self) -> OrientedBox:
        """Its box, with a 4x4 pose."""
        return self._instances.box(self._label)

    @cached_property
    def pixels(self) -> Array:
        """Its flat pixel indices (N,) in the images of its scene's `visibility`."""
        return np.flatnonzero(self._instances.labels == self._label)

    @property
    def points(self) -> Array:
        """Its visible surface (N, 3) in the optical frame, with one point for each of `pixels`."""
        return self._instances.view.surface(self.pixels).T

    @property
    def colors(self) -> Array:
        """The RGB colors (N, 3) of `points`."""
        return self._instances.view.color.reshape(-1, 3).take(self.pixels, axis=0)

    @property
    def area(self) -> float:
        """The square meters that it covers, across the line of sight."""
        return float(self._instances.areas[self._label])


def scene_objects(instances: Instances, labels: Array) -> list[SceneObject]:
    """Return the objects with these labels (N,), as yet with no grasps."""
    return [SceneObject(int(instances.ids[n]), (), None, instances, n) for n in labels.tolist()]
