"""The scene: a frame with its point cloud and support plane, and the limits on where to grasp."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..camera import Camera
from ..errors import GraspError
from ..frame import Frame, resize_to_color
from ..geometry.clouds import pixel_rays, subsample
from ..geometry.normals import surface_normals
from ..geometry.planes import plane_tolerance
from ..geometry.transforms import OrientedBox
from ..settings import Obstacle
from ..utils.arrays import Array
from .instances import MAX_HOLES_PER_POINT, MIN_RAISED_M, Instances
from .levels import find_support
from .obstacles import obstacle_boxes
from .support import SupportPlane
from .surfaces import MIN_LEVEL_COSINE
from .visibility import Visibility, build_visibility, contradicts

POINT_SPACING_M = 0.0033  # the approximate distance between the points of an organized cloud
MAX_OVERHANG_M = 0.1  # how far outside a support's outline it still gives a height
MAX_GRASP_OVERHANG_M = 0.02  # how far outside that outline a grasp may lie
MIN_SHELF_TILT_SINE, MIN_SHELF_PITCH_M = 0.8, 0.15
MIN_WALL_DISTANCE_M = 0.008
MAX_GRASP_HEIGHT_M = 0.45  # what is higher above a support does not stand on it
# A support is kept while this fraction of it is in view, and it has moved less than this fraction
# of the tolerance of its fit.
MIN_KEPT_SUPPORT, MAX_SUPPORT_DRIFT = 0.85, 0.3


@dataclass(frozen=True, eq=False)
class WorkspaceLimits:
    """Where grasps are allowed: inside the user's workspace box, and not on the robot itself."""

    workspace: Array | None = None  # (2, 3): the box's minimum and maximum corner, in meters
    self_mask: Array | None = None  # (H, W): where the camera sees its own robot
    to_workspace: Array | None = None  # (4, 4): camera's frame to the box's, if they differ
    obstacles: tuple[Obstacle, ...] = ()  # in the box's frame

    def mask_robot(self, frame: Frame) -> tuple[Frame, Array | None]:
        """Return the frame with the robot's pixels blanked, and the (H, W) mask of those pixels.

        They get the median color of the rest of the image, and no depth. Without a self mask, the
        frame is unchanged and the mask is None.
        """
        if self.self_mask is None:
            return frame, None
        size = frame.color.shape[1], frame.color.shape[0]
        robot_mask = resize_to_color("self_mask", self.self_mask.view(np.uint8), size) > 0
        color = frame.color.copy()
        if (rest := color[::8, ::8][~robot_mask[::8, ::8]]).size:
            color[robot_mask] = np.median(rest, axis=0)
        depth = None if frame.depth is None else np.where(robot_mask, np.nan, frame.depth)
        return replace(frame, color=color, depth=depth), robot_mask

    def contains(self, points: Array, slack: float = 0.0) -> Array:
        """Return whether each point (..., 3) in the camera's frame lies in the workspace box.

        The box is first grown by `slack` meters on every side. Without a box, every point is
        inside.
        """
        if self.workspace is None:
            return np.ones(points.shape[:-1], bool)
        if self.to_workspace is not None:
            points = points @ self.to_workspace[:3, :3].T + self.to_workspace[:3, 3]
        low, high = self.workspace
        return np.asarray(((low - slack <= points) & (points <= high + slack)).all(axis=-1))

    def direction_in_camera(self, vector: ArrayLike) -> Array:
        """Return a direction (3,) in the workspace's frame as a unit vector in the camera's."""
        direction = np.asarray(vector, float)
        if self.to_workspace is not None:
            direction = direction @ self.to_workspace[:3, :3]
        return direction / math.hypot(*direction)

    def allowed_points(self, frame: Frame, grid: Array, stride: int) -> Array:
        """Return an (h, w) mask of the points that are in both the workspace and the frame's mask.

        `grid` is (3, h, w): the points of every `stride`-th pixel, in the camera's frame.
        """
        inside = self.contains(grid.transpose(1, 2, 0))
        return inside if frame.mask is None else inside & subsample(frame.mask, stride)


NO_LIMITS = WorkspaceLimits()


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

    def points(self, cells: tuple[Any, Any] = np.s_[:, :]) -> Array:
        """Return the points (3, ...) at `cells`, in meters in the support's frame.

        `cells` indexes rows and columns. The third coordinate is the height above the support.
        """
        return self.support.from_camera(self._camera_points(cells))

    def heights(self, window: tuple[slice, slice] = np.s_[:, :]) -> Array:
        """Return the heights (h, w) above the support, in meters, in a window of the grid."""
        rays = pixel_rays(self.camera, self.stride)[:, *window]
        up = self.support.axes[2].astype(np.float32)
        return np.einsum("i,ihw->hw", up, rays) * self.depth[window] + self.support.camera_height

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
        return np.asarray(pixel_rays(self.camera, self.stride)[:, *cells] * self.depth[cells])

    @cached_property
    def to_grid(self) -> Array:
        """The 2x3 affine map from the frame's pixels (u, v) to this grid's (column, row)."""
        shift = -(self.stride // 2)
        return np.array([[1, 0, shift], [0, 1, shift]]) / self.stride


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame, with the robot blanked out, and the geometry computed from its depth.

    Points and directions are in the optical frame. Gravity and heights need a `cloud`.
    """

    frame: Frame
    cloud: OrganizedCloud | None  # None without depth, or where it is all holes
    robot_mask: Array | None = None  # (H, W): the pixels that show the robot itself
    obstacles: tuple[OrientedBox, ...] = ()  # the user's, which the hand must miss
    others: tuple[Visibility, ...] = ()  # further views, from `with_views`
    instances: Instances | None = None

    @property
    def up(self) -> Array:
        """The unit vector (3,) against gravity. It is the support's normal, where one is seen."""
        assert self.cloud
        return np.asarray(self.cloud.support.axes[2])

    @cached_property
    def visibility(self) -> Visibility | None:
        """Free, occupied and unseen space. None without depth."""
        frame = self.frame
        if self.cloud is None or frame.depth is None or frame.camera is None:
            return None
        distance = self.cloud.support.distance
        return build_visibility(frame.color, frame.depth, frame.camera, distance, self.up)

    @cached_property
    def target(self) -> Array | None:
        """The frame's mask (h, w) at the size of `visibility`, if it has one."""
        if self.frame.mask is None or self.visibility is None:
            return None
        return self.visibility.from_frame(self.frame.mask.view(np.uint8)) > 0

    @cached_property
    def unseen_floor(self) -> float | None:
        """How far along `up` the support is taken to be, if none is seen. Otherwise None.

        It lies a little above the lowest point, as gravity is then unsure, but leaves a flat top
        some room to be grasped.
        """
        if self.cloud is None or self.visibility is None or self.cloud.support.observed:
            return None
        heights = self.up @ self.visibility.points.reshape(3, -1)
        low, high = np.nanquantile(heights, [0.01, 0.99])
        return float(min(low + 0.022, high - 0.012))

    @cached_property
    def shelf_opening(self) -> tuple[Array, float] | None:
        """The level unit vector (3,) into a shelf, and how far along it the shelf begins.

        It is None unless the camera looks sideways at a support with two walls, or with another
        board near it.
        """
        assert self.cloud
        support, inward = self.cloud.support, np.array([0, 0, 1]) - self.up[2] * self.up
        if not support.observed or np.linalg.norm(inward) < MIN_SHELF_TILT_SINE:
            return None
        normals = np.reshape([wall.normal for wall in support.walls], (-1, 3))
        gaps = (abs(level.camera_height - support.camera_height) for level in support.levels)
        boards = any(MIN_SHELF_PITCH_M < gap < MAX_GRASP_HEIGHT_M for gap in gaps)
        if not (boards or (normals @ normals.T < 0.5).any()):
            return None
        inward /= np.linalg.norm(inward)
        return inward, float((support.corners() @ inward).min())

    @cached_property
    def unmeasured(self) -> Array:
        """Which labels (K + 1,) are of things that leave holes but hardly rise in depth."""
        assert self.instances and self.cloud
        view, labels = self.instances.view, self.instances.labels
        pixels = np.flatnonzero(labels > 0)[::2]
        holes = np.isnan(view.measured.take(pixels))
        raised = ~holes & (self.cloud.support.from_camera(view.surface(pixels))[2] > MIN_RAISED_M)
        balance = holes - MAX_HOLES_PER_POINT * raised
        return np.bincount(labels.take(pixels), balance, len(self.instances.loose)) > 0

    def with_views(self, frames: Sequence[Frame]) -> "Scene":
        """Return the scene with further views of it. Every frame needs depth and a pose.

        A view is left out if it contradicts the scene's own, since things have then moved.
        """
        for index, frame in enumerate([self.frame, *frames] if frames else []):
            name = f"others[{index - 1}]" if index else "the frame"
            if not isinstance(frame, Frame) or frame.pose is None or frame.depth is None:
                raise GraspError(
                    f"{name} is no Frame with depth and a pose, which every one of several views "
                    "needs. Give Frame(..., pose=...), from its optical frame to one world."
                )
        if not frames or self.visibility is None:
            return self
        assert self.frame.pose is not None and self.cloud
        views = []
        for frame in frames:
            assert frame.pose is not None and frame.depth is not None and frame.camera
            pose = np.linalg.inv(frame.pose) @ self.frame.pose
            up, distance = pose[:3, :3] @ self.up, self.cloud.support.distance
            if view := build_visibility(frame.color, frame.depth, frame.camera, distance, up):
                views.append(replace(view, pose=pose))
        agreeing = tuple(view for view in views if not contradicts(self.visibility, view))
        return self._with(others=agreeing)

    def with_instances(self, instances: Instances) -> "Scene":
        """Return the scene with its objects."""
        return self._with("unmeasured", instances=instances)

    def with_mask(self, mask: Array) -> "Scene":
        """Return the scene with another boolean mask (H, W) of where grasps are wanted."""
        return self._with("target", frame=replace(self.frame, mask=mask))

    def _with(self, outdated: str = "", **changes: Any) -> "Scene":
        """Return a changed copy that keeps what has been computed, but for one property."""
        scene = copy(self)
        vars(scene).update(changes)
        vars(scene).pop(outdated, None)
        return scene

    def height_above_support(self, points: Array) -> Array:
        """Return the heights (N,) of points (N, 3) above the nearest support under them, or NaN."""
        assert self.cloud
        return self.cloud.support.heights_above_levels(points, -MAX_OVERHANG_M)

    def over_support(self, points: Array) -> Array:
        """Return which points (N, 3) are over a support and clear of walls. With none, all are."""
        assert self.cloud
        support = self.cloud.support
        if not support.observed:
            return np.ones(len(points), bool)
        over = support.heights_above_levels(points, -MAX_GRASP_OVERHANG_M) < MAX_GRASP_HEIGHT_M
        for wall in support.walls:
            distances = np.einsum("ni,i->n", points, wall.normal) + wall.offset
            over &= np.abs(distances) > MIN_WALL_DISTANCE_M
        return over


def build_scene(
    frame: Frame,
    limits: WorkspaceLimits = NO_LIMITS,
    estimate_up: bool = True,
    earlier: OrganizedCloud | None = None,
) -> Scene:
    """Return the scene of a frame: blank the robot, find the support and subsample the depth.

    If no support is visible, heights are measured from `fallback_plane`.

    Args:
        frame: if it has `up`, only a level plane can be the support.
        limits: the user's workspace, obstacles and mask of the robot.
        estimate_up: whether a camera that looks level is expected too, when the frame has no `up`.
            If not, the camera is taken to look down, as it does in the detectors' training.
        earlier: an earlier cloud from the same camera. Its support is kept if it still fits.
    """
    frame, robot_mask = limits.mask_robot(frame)
    depth, camera = frame.depth, frame.camera
    if depth is None or camera is None:
        return Scene(frame, None, robot_mask)
    wanted = partial(limits.allowed_points, frame)
    if earlier and earlier.has_same_support(depth, frame.up):
        support: SupportPlane | None = earlier.support
    else:
        support = find_support(depth, camera, wanted, frame.up, estimate_up)
    if support is None:
        return Scene(frame, None, robot_mask)
    ideal_stride = POINT_SPACING_M * camera.fx / support.distance
    stride = max(1, min(int(ideal_stride + 0.75), min(depth.shape) // 16))
    cloud = OrganizedCloud(camera, support, stride, subsample(depth, stride).copy())
    boxes = (
        box
        for obstacle in limits.obstacles
        for box in obstacle_boxes(obstacle, support.axes[2], limits.to_workspace)
    )
    return Scene(frame, cloud, robot_mask, tuple(boxes))
