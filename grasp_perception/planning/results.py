"""Objects: which one a hand holds, and what is reported of each."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from ..geometry.poses import Poses
from ..geometry.transforms import OrientedBox, matrix_to_quaternion
from ..grasp import Grasp
from ..gripper import Gripper
from ..scene.instances import Instances
from ..scene.scene import Scene
from ..utils.arrays import Array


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
    _up: Array = field(repr=False)

    @property
    def mask(self) -> Array:
        """A boolean image (H, W) of the color image's size, which is true on the object."""
        return self._instances.mask(self._label)

    @property
    def center(self) -> tuple[float, float, float]:
        """The center of its box."""
        x, y, z = self._box.pose[:3, 3].tolist()
        return x, y, z

    @property
    def size(self) -> tuple[float, float, float]:
        """The length, width and height of its box."""
        return self._box.size

    @property
    def orientation(self) -> tuple[float, float, float, float]:
        """The rotation of its box, as a quaternion x, y, z, w."""
        return matrix_to_quaternion(self._box.pose[:3, :3])

    @cached_property
    def _box(self) -> OrientedBox:
        return self._instances.box(self._label, self._up)


def centroid(scene_object: SceneObject) -> Array:
    """Return the centroid (3,) of an object's visible surface, in the optical frame."""
    return scene_object._instances.centers[scene_object._label]


def visible_area(scene_object: SceneObject) -> float:
    """Return the square meters that an object covers, across the line of sight."""
    return float(scene_object._instances.areas[scene_object._label])


def object_pixels(scene_object: SceneObject) -> Array:
    """Return an object's flat pixel indices (N,) in the images of its scene's `visibility`."""
    return np.flatnonzero(scene_object._instances.labels == scene_object._label)


def visible_surface(scene_object: SceneObject) -> tuple[Array, Array]:
    """Return an object's points (N, 3) in the optical frame, and their RGB colors (N, 3)."""
    view, pixels = scene_object._instances.view, object_pixels(scene_object)
    return view.surface(pixels).T, view.color.reshape(-1, 3).take(pixels, axis=0)


def held_pixels(scene: Scene, poses: Poses, gripper: Gripper) -> Array:
    """Return the flat index (N,) of the pixel of `visibility` that shows what each hand holds.

    Of some points between the fingers, it takes a central one that lies just behind an object.
    """
    assert scene.visibility and scene.instances
    view, grid = scene.visibility, _between_fingers(gripper)
    seen = view.project(poses.rotations, poses.positions, grid)
    pixels = view.nearest_pixels(seen)
    gaps = view.filled.take(pixels) - seen[2]
    costs = np.abs(grid[:, 1:2]) + np.maximum(gaps, -0.2 * gaps).clip(max=0.03)
    costs += 0.03 * (scene.instances.labels.take(pixels) == 0)
    return np.asarray(pixels[costs.argmin(axis=0), np.arange(poses.size)])


@lru_cache(maxsize=8)
def _between_fingers(gripper: Gripper) -> Array:
    depths = gripper.tip_reach - gripper.finger_length * np.array([0, 0.15, 0.4])
    return np.array(list(product([0], np.linspace(-0.012, 0.012, 7), depths)))
