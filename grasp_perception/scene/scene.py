"""The scene: all that is perceived in one frame, before any tool or choice is considered."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Protocol

import cv2
import numpy as np

from ..camera import Camera
from ..frame import Frame
from ..geometry.clouds import pixel_rays
from ..geometry.transforms import OrientedBox
from ..geometry.vectors import as_vector
from ..settings import CheckName
from ..utils.arrays import Array, quantile
from ..utils.kernels import kernel
from ..utils.threads import in_background
from .cloud import OrganizedCloud, find_cloud
from .depth_scale import DepthScale, measure_scale
from .false_depth import without_false_depth
from .grouping import Grouping, Logits, group_pixels
from .instances import MAX_HOLES_PER_POINT, MIN_RAISED_M, Instances
from .limits import NO_LIMITS, WorkspaceLimits, obstacle_boxes
from .occlusion import join_pieces
from .other_views import check_views, other_views
from .sanity import Checks, Fault
from .space import MAX_GRASP_HEIGHT_M, MAX_OVERHANG_M, SceneArrays, over_support
from .visibility import Visibility, build_visibility

MIN_SHELF_TILT_SINE, MIN_SHELF_PITCH_M, MAX_BOARD_DEPTH_M = 0.8, 0.15, 1.2
MIN_TABLE_DEPTH_M = 0.5
MIN_HOLE_SHARE = 0.25  # of a thing with no usable depth; with fewer holes it is merely flat
MAX_OPAQUE_LOGIT = -2.3  # of being clear: one chance in ten
MIN_OPAQUE_CONTRAST, MAX_GLASS_RAISED_SHARE = 50, 0.5  # of 255; and of its pixels
CONTRAST_PER_LOGIT = 8  # so much less contrast counts as much as one more logit of being clear
MAX_RANGE_M = 1.5  # or farther, where the support is


class Segment(Protocol):
    """A segmenter."""

    grouping: Grouping

    def __call__(self, view: Visibility) -> Logits:
        """Return what it makes of each pixel."""


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame's gravity, support, objects and free space, in its optical frame."""

    frame: Frame  # with the robot blanked out, and true to scale
    cloud: OrganizedCloud
    visibility: Visibility
    instances: Instances
    others: tuple[Visibility, ...]  # further views, without the parts that have changed since
    limits: WorkspaceLimits
    robot_mask: Array | None  # (H, W): the pixels that show the robot itself
    fault: Fault | None  # why poses from this frame would be wrong
    scale: DepthScale | None  # how far depth was off, if the limits tell. It has been corrected.
    logits: Logits  # the segmenter's
    grouping: Grouping

    @property
    def camera(self) -> Camera:
        """The frame's camera."""
        return self.cloud.camera

    @property
    def up(self) -> Array:
        """The unit vector (3,) against gravity."""
        return self.cloud.up

    @cached_property
    def arrays(self) -> SceneArrays:
        """The scene as kernels read it."""
        view, support, floor = self.visibility, self.cloud.support, self.unseen_floor
        return SceneArrays(
            *(view.to_image, view.filled, view.with_bumps, view.unseen, view.nearest_around),
            self.instances.labels,
            support.all_levels,
            as_vector(self.up),
            float(support.camera_height),
            np.nan if floor is None else floor,
            max(MAX_RANGE_M, support.distance + MAX_GRASP_HEIGHT_M),
        )

    @cached_property
    def obstacles(self) -> list[OrientedBox]:
        """The user's obstacles, which a tool must miss."""
        obstacles, pose = self.limits.obstacles, self.limits.to_workspace
        return [box for each in obstacles for box in obstacle_boxes(each, self.up, pose)]

    @cached_property
    def unseen_floor(self) -> float | None:
        """How far along `up` the support is taken to be, if none is seen. Otherwise None.

        It lies a little above the lowest point, as gravity is then unsure, but leaves a flat top
        some room to be grasped.
        """
        if self.cloud.support.observed:
            return None
        heights = self.up @ self.visibility.points.reshape(3, -1)
        if np.isnan(heights).all():  # all that was measured is glass
            heights = self.up @ self.visibility.surface(np.arange(len(heights)))
        low, high = np.nanquantile(heights, [0.01, 0.99])
        return float(min(low + 0.022, high - 0.012))

    @cached_property
    def shelf_opening(self) -> tuple[Array, float] | None:
        """The level unit vector (3,) into a shelf, and how far along it the shelf begins.

        It is None unless the camera looks sideways at a support with two walls, with another
        board near it, or with one wall and too little depth for a table.
        """
        support, inward = self.cloud.support, np.array([0, 0, 1]) - self.up[2] * self.up
        if not support.observed or np.linalg.norm(inward) < MIN_SHELF_TILT_SINE:
            return None
        normals = np.reshape([wall.normal for wall in support.walls], (-1, 3))
        # The floor under a low table is as near as a board would be, but far wider.
        depths = {each: np.ptp(each.outline, axis=0).min() for each in support.levels}
        narrow = (each for each in depths if depths[each] < MAX_BOARD_DEPTH_M)
        gaps = (abs(each.camera_height - support.camera_height) for each in narrow)
        boards = any(MIN_SHELF_PITCH_M < gap < MAX_GRASP_HEIGHT_M for gap in gaps)
        inward /= np.linalg.norm(inward)
        corners = support.corners() @ inward
        ledge = support.walls and np.ptp(corners) < MIN_TABLE_DEPTH_M
        if not (boards or ledge or (normals @ normals.T < 0.5).any()):
            return None
        return inward, float(corners.min())

    @cached_property
    def _depth_shares(self) -> Array:
        """(2, K + 1): the shares of each label's pixels that are holes, and that rise in depth."""
        view, instances = self.instances.view, self.instances
        heights = self.cloud.support.heights(view.measured, pixel_rays(view.camera, 1))
        return _hole_and_raised_shares(instances.labels, len(instances.loose), heights)

    @cached_property
    def unmeasured(self) -> Array:
        """Which labels (K + 1,) are of things that leave holes but hardly rise in depth."""
        holes, raised = self._depth_shares
        return np.asarray(holes > np.maximum(MAX_HOLES_PER_POINT * raised, MIN_HOLE_SHARE))

    @cached_property
    def maybe_glass(self) -> Array:
        """Which labels (K + 1,) are mostly holes or read as the table, and are not clearly opaque.

        Glass has the color of what is behind it, which counts on top of the segmenter's opinion.
        """
        (holes, raised), view, labels = self._depth_shares, self.visibility, self.instances.labels
        if not view.has_color:
            return self.unmeasured
        glass = (holes > MIN_HOLE_SHARE) & (raised < MAX_GLASS_RAISED_SHARE)
        for label in np.flatnonzero(glass):
            own = labels == label
            around = (cv2.dilate(own.view(np.uint8), np.ones((9, 9))) > 0) & (labels == 0)
            offsets = view.color[own] - np.array(cv2.mean(view.color, around.view(np.uint8))[:3])
            faintness = max(0, MIN_OPAQUE_CONTRAST - quantile(np.abs(offsets).max(axis=1), 0.75))
            clear = self.logits.clear[own].mean() + faintness / CONTRAST_PER_LOGIT
            glass[label] = clear > MAX_OPAQUE_LOGIT and (faintness > 0 or self.unmeasured[label])
        return glass

    def pixels_at(self, points: Array) -> tuple[Array, Array]:
        """Return the frame's nearest rows and columns (N,) to points (N, 3)."""
        last = self.camera.width - 1, self.camera.height - 1
        columns, rows = np.rint(self.camera.project(points)).clip(0, last).astype(int).T
        return rows, columns

    def height_above_support(self, points: Array) -> Array:
        """Return the heights (N,) of points (N, 3) above the nearest support under them, or NaN."""
        return self.cloud.support.heights_above_levels(points, -MAX_OVERHANG_M)

    def over_support(self, points: Array) -> Array:
        """Return which points (N, 3) are over a table, a board or a stand, which may be hidden.

        That leaves out what hovers, what lies on the room's floor, and what is too far away.
        """
        return over_support(self.arrays, np.ascontiguousarray(points, float))

    def seen_again(self, frame: Frame) -> "Scene | None":
        """Return the same support and objects with a later frame's depth, if it has as much."""
        frame = _corrected(self.limits.mask_robot(frame)[0], self.scale)
        view = build_visibility(frame, self.up)
        if view is None or view.filled.shape != self.logits.loose.shape:
            return None
        view = without_false_depth(view, self.logits, self.cloud.support)
        instances = replace(self.instances, view=view)
        return replace(self, frame=frame, visibility=view, instances=instances)


@kernel
def _hole_and_raised_shares(labels: Array, count: int, heights: Array) -> Array:
    sums = np.zeros((3, count))
    for i in range(len(labels)):
        for j in range(i % 2, labels.shape[1], 2):
            label = labels[i, j]
            if label:
                sums[0, label] += np.isnan(heights[i, j])
                sums[1, label] += heights[i, j] > MIN_RAISED_M
                sums[2, label] += 1
    for label in range(count):
        for k in range(2):
            sums[k, label] /= max(sums[2, label], 1)
    return sums[:2]


def build_scene(
    frame: Frame,
    segment: Segment,
    others: Sequence[Frame] = (),
    limits: WorkspaceLimits = NO_LIMITS,
    checks: Collection[CheckName] = (),
    estimate_up: bool = True,
    earlier: OrganizedCloud | None = None,
    places: Array | None = None,
) -> Scene | None:
    """Return the scene of a frame, or None if no surface shows in its depth.

    Args:
        frame: its own `instances` take the place of the segmenter's.
        segment: the segmenter.
        others: further views. All frames then need depth and a pose.
        limits: the user's workspace, obstacles and mask of the robot.
        checks: those that may find a `fault`.
        estimate_up: as for `find_cloud`.
        earlier: as for `find_cloud`.
        places: points (N, 3) where objects have been. A doubtful thing near one is an object.
    """
    check_views(frame, others)
    frame, robot_mask = limits.mask_robot(frame)
    if (view := build_visibility(frame)) is None:
        return None
    # While the segmenter runs, this thread checks the frame and finds its planes.
    segmented = cache(in_background(partial(_segmented, segment, view, robot_mask)))
    checked, given = Checks(frame, checks, earlier), frame.instances
    marked = None if given is None else view.from_frame(given) != 0

    def objects() -> Array:
        return segmented().loose > 0 if marked is None else marked

    def cloud_of(frame: Frame) -> OrganizedCloud | None:
        return find_cloud(frame, limits, estimate_up, earlier, objects)

    def up() -> Array:
        if frame.up is not None:
            return frame.up
        return cloud.up if (cloud := cloud_of(frame)) else np.array([0.0, 0, -1])

    floors = limits.known_floors(frame, cache(up))
    scale = measure_scale(view, objects(), floors) if floors else None
    if scale and scale.is_plausible:
        frame, view = _corrected(frame, scale), view.scaled(1 / scale.ratio)
    if (cloud := cloud_of(frame)) is None:
        return None
    logits = segmented()
    view = without_false_depth(replace(view, up=cloud.up), logits, cloud.support)
    in_background(view.prepare)  # while this thread finds the objects
    if frame.instances is None:
        groups = group_pixels(view, logits, cloud.support, segment.grouping, places)
        labels, chances = join_pieces(view, *groups)
        instances = Instances(view, cloud.up, labels, chances, np.arange(len(chances)))
    else:
        instances = Instances.from_image(view, cloud.up, frame.instances)

    def true_to_scale(other: Visibility) -> Visibility:
        seen = [OrientedBox(other.pose @ pose, size) for pose, size in floors]
        own = measure_scale(other, segment(other).loose > 0, seen) if seen else None
        return other.scaled(1 / own.ratio) if own and own.is_plausible else other

    views = other_views(frame, view, others, true_to_scale)
    fault = checked.fault(frame, cloud, scale)
    found = fault, scale, logits, segment.grouping
    return Scene(frame, cloud, view, instances, views, limits, robot_mask, *found)


def _segmented(segment: Segment, view: Visibility, robot_mask: Array | None) -> Logits:
    logits = segment(view)
    if robot_mask is None:
        return logits
    blanked = view.from_frame(robot_mask.view(np.uint8)) > 0  # that may look like a thing
    return logits._replace(loose=np.where(blanked, np.float32(-np.inf), logits.loose))


def _corrected(frame: Frame, scale: DepthScale | None) -> Frame:
    """Return the frame with its depth true to scale, if the error is known and plausible."""
    if not (scale and scale.is_plausible) or frame.depth is None:
        return frame
    return replace(frame, depth=frame.depth / scale.ratio)
