"""A frame's depth as an organized point cloud, with the support that its objects rest on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..camera import Camera
from ..frame import Frame
from ..geometry.clouds import pixel_rays, subsample, surface_normals
from ..geometry.planes import plane_tolerance
from ..utils.arrays import Array
from .levels import find_support
from .limits import NO_LIMITS, WorkspaceLimits
from .support import SupportPlane
from .surfaces import MIN_LEVEL_COSINE

POINT_SPACING_M = 0.0033  # the approximate distance between the points of an organized cloud
# A support is kept while this fraction of it is in view, and it has moved less than this fraction
# of the tolerance of its fit.
MIN_KEPT_SUPPORT, MAX_SUPPORT_DRIFT = 0.85, 0.3


@dataclass(frozen=True, eq=False)
class OrganizedCloud:
    """A point cloud on the image grid, at every `stride`-th pixel, with its support plane.

    Values are NaN at holes in the depth. Most of a frame is bare table, so points and normals are
    computed only for the part that a caller asks for.
    """

    camera: Camera
    support: SupportPlane
    stride: int
    depth: Array  # (h, w) in meters

    @property
    def up(self) -> Array:
        """The unit vector (3,) against gravity. It is the support's normal, where one is seen."""
        return np.asarray(self.support.axes[2])

    def points(self, cells: tuple[Any, Any] = np.s_[:, :]) -> Array:
        """Return the points (3, ...) at `cells`, in meters in the support's frame.

        `cells` indexes rows and columns. The third coordinate is the height above the support.
        """
        return self.support.from_camera(self._camera_points(cells))

    def heights(self, window: tuple[slice, slice] = np.s_[:, :]) -> Array:
        """Return the heights (h, w) above the support, in meters, in a window of the grid."""
        rays = pixel_rays(self.camera, self.stride)[(..., *window)]
        return self.support.heights(self.depth[window], rays)

    def normals(self, window: tuple[slice, slice] = np.s_[:, :]) -> Array:
        """Return unit surface normals (3, h, w) in the camera's frame, in a window of the grid."""
        return surface_normals(self._camera_points(window), self.stride / self.camera.fx)

    def has_same_support(self, depth: Array, up: Array | None) -> bool:
        """Return whether a later depth image (H, W) shows most of the support where it was."""
        cells, normal = np.s_[::5, ::5], self.support.axes[2]
        if not self.support.observed or (up is not None and up @ normal < MIN_LEVEL_COSINE):
            return False
        tolerance = plane_tolerance(self.depth[cells])
        before = np.abs(self.heights(cells)) < tolerance
        x, y, height = replace(self, depth=subsample(depth, self.stride)).points(cells)
        both = before & (np.abs(height) < tolerance)
        if np.count_nonzero(both) <= MIN_KEPT_SUPPORT * np.count_nonzero(before):
            return False
        plane = np.column_stack([x[both], y[both], np.ones_like(x[both])])
        drift = plane @ np.linalg.lstsq(plane, height[both])[0]
        return bool(np.abs(drift).max() < MAX_SUPPORT_DRIFT * tolerance[both].mean())

    def _camera_points(self, cells: tuple[Any, Any]) -> Array:
        """Return the points (3, ...) at `cells`, in meters in the camera's frame."""
        return np.asarray(pixel_rays(self.camera, self.stride)[(..., *cells)] * self.depth[cells])

    @cached_property
    def to_grid(self) -> Array:
        """The 2x3 affine map from the frame's pixels (u, v) to this grid's (column, row)."""
        shift = -(self.stride // 2)
        return np.array([[1, 0, shift], [0, 1, shift]]) / self.stride


def find_cloud(
    frame: Frame,
    limits: WorkspaceLimits = NO_LIMITS,
    estimate_up: bool = True,
    earlier: OrganizedCloud | None = None,
    objects: Callable[[], Array] | None = None,
) -> OrganizedCloud | None:
    """Return a frame's cloud, or None if it has no depth or almost only holes.

    If no support is visible, heights are measured from `fallback_plane`.

    Args:
        frame: if it has `up`, only a level plane can be the support.
        limits: the support is sought mainly in the workspace, and in the frame's mask.
        estimate_up: whether a camera that looks level is expected too, when the frame has no `up`.
            If not, the camera is taken to look down, as it does in the detectors' training.
        earlier: an earlier frame's cloud. Its support is kept if it still fits.
        objects: as for `find_support`.
    """
    depth, camera = frame.depth, frame.camera
    if depth is None or camera is None:
        return None
    if earlier and earlier.camera == camera and earlier.has_same_support(depth, frame.up):
        support: SupportPlane | None = earlier.support
    else:
        wanted = partial(limits.allowed_points, frame)
        support = find_support(depth, camera, wanted, frame.up, estimate_up, objects)
    if support is None:
        return None
    ideal_stride = POINT_SPACING_M * camera.fx / support.distance
    stride = max(1, min(int(ideal_stride + 0.75), min(depth.shape) // 16))
    return OrganizedCloud(camera, support, stride, subsample(depth, stride).copy())
