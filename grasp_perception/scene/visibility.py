"""Free, occupied and unseen space, as one depth image shows them."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from ..camera import Camera
from ..frame import Frame
from ..geometry.clouds import pixel_rays
from ..geometry.pinhole import (
    Projection,
    is_in_image,
    nearest_cell,
    pose_projection,
    project_grid,
    project_point,
    scene_projection,
)
from ..geometry.poses import Poses, pose_at
from ..geometry.vectors import Vector, as_vector, vector_at
from ..utils.arrays import Array, quantile
from ..utils.kernels import also_in_kernels, as_float32, inlined, kernel
from .holes import HOLE, MEASURED, OUT_OF_VIEW, THING, classify_holes, fill_holes, nearest_depths

WIDTH = 320  # pixels; images are reduced to about this, so that every frame costs the same
MAX_PIXEL_M = 0.005  # but not so far that a pixel spans more than this
MAX_SPECK_PIXELS, SPECK_STEP_MM = 10, 20  # a patch this small, this far from all else, is noise
COARSE_RADIUS_M = 0.008  # half the distance between the points that stand for the palm
HOLE_HEIGHT_M = 0.012  # where a thing with no depth is first tried; the model knows its doubt
MAX_REMAP_SIDE = 32766  # OpenCV's

_ORIGIN = Poses(np.zeros((1, 3)), np.eye(3)[None].copy())


@dataclass(frozen=True, eq=False)
class Visibility:
    """What a camera knows of the space before it. Images are (h, w) float32, and depth is meters.

    A point is free if it is nearer than `nearest` along its line of sight, and occupied if it lies
    at `measured`. Everything else is unseen: behind a surface, in a hole, or out of view.
    """

    camera: Camera  # an ideal pinhole, for these images
    measured: Array  # NaN at holes and where a speck was removed
    filled: Array  # each hole takes the depth of the nearest measured pixel
    unseen: Array  # why there is no depth, as one of the values in `holes`
    color: Array  # (h, w, 3) uint8
    source: Camera  # the frame's own camera
    stride: int  # between the frame's pixels that these images keep
    hole_radii: Array  # how many pixels each pixel is from a measured one
    up: Array | None = None  # (3,) against gravity, in this view's frame, once that is known
    pose: Array = field(default_factory=lambda: np.eye(4))  # from the scene's frame to this view's

    @cached_property
    def points(self) -> Array:
        """(3, h, w): `measured` as points in the optical frame, NaN at holes."""
        return np.asarray(pixel_rays(self.camera, 1) * self.measured)

    @cached_property
    def nearest(self) -> Array:
        """The least depth that a thing standing in each hole could have. It needs `up`."""
        assert self.up is not None
        images = self.measured, self.filled, self.unseen, self.hole_radii
        rays, focal = pixel_rays(self.camera, 1), float(self.camera.fx)
        return nearest_depths(*images, rays, as_vector(self.up), focal)

    @cached_property
    def pixel_size(self) -> float:
        """The meters that a pixel spans in the middle of the image."""
        rows, columns = self.filled.shape
        middle = self.filled[rows // 4 : -rows // 4 : 4, columns // 4 : -columns // 4 : 4]
        return quantile(middle.ravel(), 0.5) / self.camera.fx

    @cached_property
    def noise(self) -> tuple[float, float]:
        """The typical roughness of depth in meters: over a few pixels, and over some twenty."""

        def roughness(step: int) -> float:
            sparse = self.filled[::6, ::step]
            bends = np.abs(sparse[:, 2:] - 2 * sparse[:, 1:-1] + sparse[:, :-2]).ravel()
            return float(np.sort(bends)[: 2 * len(bends) // 3].mean()) if len(bends) > 1 else 0.0

        return roughness(3), roughness(10)

    @cached_property
    def has_color(self) -> bool:
        """Whether the color image shows anything. That of a frame with depth alone is uniform."""
        return _has_color(self.color)

    @cached_property
    def appearance(self) -> Array:
        """(h, w, 4) uint8: the color, and as a fourth channel the strength of its edges."""
        smooth = cv2.blur(self.color, (3, 3))
        steps = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        return cv2.merge([smooth, _brightest(steps)])

    @cached_property
    def coarse(self) -> tuple[Array, Array]:
        """`nearest` and `unseen` for points that lie far apart, so that no thin thing is missed."""
        side = 2 * min(round(COARSE_RADIUS_M / self.pixel_size), 8) + 1
        square = np.ones((side, side), np.uint8)
        return cv2.erode(self.nearest, square), cv2.blur(self.unseen, (side, side))

    @cached_property
    def with_bumps(self) -> Array:
        """`filled`, in which each hole that may be a thing is a low bump."""
        above = cv2.max(self.unseen - np.float32(HOLE), 0)
        return cv2.scaleAdd(above, -HOLE_HEIGHT_M / (THING - HOLE), self.filled)

    def prepare(self) -> None:
        """Compute now the images that every tool reads. It needs `up`."""
        _ = self.nearest_around, self.coarse, self.appearance, self.noise, self.has_color

    def with_holes(self, things: Array) -> "Visibility":
        """Return the view with a mask (h, w) as holes in which something surely stands."""
        if not things.any():
            return self
        measured = np.where(things, np.float32(np.nan), self.measured)
        radii = cv2.distanceTransform(np.isnan(measured).view(np.uint8), cv2.DIST_L2, 3)
        unseen = np.where(things, np.float32(THING), self.unseen)
        return replace(self, measured=measured, unseen=unseen, hole_radii=radii)

    def scaled(self, factor: float) -> "Visibility":
        """Return the view with its depth multiplied by a factor."""
        return replace(self, measured=self.measured * factor, filled=self.filled * factor)

    def surface(self, pixels: Array) -> Array:
        """Return the points (3, N) of `filled` at flat pixel indices (N,), in the optical frame."""
        rays = pixel_rays(self.camera, 1).reshape(3, -1)
        return np.asarray(rays.take(pixels, axis=1) * self.filled.take(pixels))

    def nearest_pixels(self, seen: Array) -> Array:
        """Return the flat index (M, N) of the pixel at each point from `project`."""
        return look_up(_pixel_indices(*self.filled.shape), seen)

    def from_frame(self, image: Array) -> Array:
        """Return an image (H, W) of the frame at the size (h, w) of these images."""
        return cv2.remap(image, _reduced(self.source, self.stride)[1], None, cv2.INTER_NEAREST)

    def to_frame(self, image: Array) -> Array:
        """Return an image (h, w) at the size (H, W) of the frame."""
        pixels = _enlarged(self.source, self.stride)
        return cv2.remap(image, pixels, None, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)

    def project(self, poses: Poses, grid: Array) -> Array:
        """Return column, row and depth (3, N, M) of points (M, 3) that are fixed to N poses."""
        return _project(self.to_image, poses, as_float32(grid.T))

    def project_points(self, points: Array) -> Array:
        """Return column, row and depth (3, N, M) of the scene's points (N, M, 3) or (N, 3)."""
        seen = self.project(_ORIGIN, points.reshape(-1, 3))
        return seen.reshape(3, *points.shape[:-1], *[1] * (3 - points.ndim))

    def sees_through(self, points: Array, coarse: bool = False) -> Array:
        """Return which of the scene's points (N, M, 3) or (N, 3) lie in space that is surely free.

        If a surface was there at another time, it has gone. `coarse` allows for an error of pose.
        """
        nearest = self.coarse[0] if coarse else self.nearest_around
        flat = np.ascontiguousarray(points.reshape(-1, 3), float)
        free = _seen_free(nearest, self.unseen, self.to_image, flat, coarse)
        return free.reshape(points.shape[:-1])

    @cached_property
    def nearest_around(self) -> Array:
        """`nearest` among each pixel's neighbors, so that a ragged edge is no free space."""
        return cv2.erode(self.nearest, np.ones((3, 3), np.uint8))

    @cached_property
    def to_image(self) -> Array:
        """(3, 4): from the scene's frame to homogeneous pixels."""
        return np.asarray(self.camera.matrix @ self.pose[:3], np.float32)


@also_in_kernels
def depth_noise(depths: Any) -> Any:
    """Return by how many meters two measurements of a surface at these depths may differ."""
    return 0.006 + 0.004 * depths**2


@inlined
def is_seen_free(
    nearest: Array, unseen: Array, projection: Projection, point: Vector, coarse: bool
) -> bool:
    """Return `Visibility.sees_through` of one point."""
    u, v, z = project_point(projection, point)
    cell = nearest_cell(u, v, nearest.shape)
    why = unseen[cell] if is_in_image(u, v, nearest.shape) and z > 0 else OUT_OF_VIEW
    known = why == MEASURED if coarse else why != OUT_OF_VIEW
    return bool(known & (nearest[cell] > z + (1 + coarse) * depth_noise(z)))


@kernel
def _seen_free(
    nearest: Array, unseen: Array, to_image: Array, points: Array, coarse: bool
) -> Array:
    free, projection = np.empty(len(points), np.bool_), scene_projection(to_image)
    for n in range(len(points)):
        free[n] = is_seen_free(nearest, unseen, projection, vector_at(points, n), coarse)
    return free


@kernel
def _project(to_image: Array, poses: Poses, grid: Array) -> Array:
    seen, own = np.empty((3, len(poses.positions), grid.shape[1]), np.float32), np.empty_like(grid)
    for n in range(seen.shape[1]):
        project_grid(pose_projection(to_image, pose_at(poses, n)), grid, own)
        for k in range(3):
            for m in range(grid.shape[1]):
                seen[k, n, m] = own[k, m]
    return seen


def look_up(image: Array, seen: Array, outside: float | None = None) -> Array:
    """Return an image's values (M, N) at projected points. Its edge goes on, or else `outside`."""
    if max(seen.shape) > MAX_REMAP_SIDE:
        axis = int(np.argmax(seen.shape))
        halves = np.array_split(seen, 2, axis)
        return np.concatenate([look_up(image, each, outside) for each in halves], axis - 1)
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    return cv2.remap(image, seen[0], seen[1], cv2.INTER_NEAREST, None, border, (outside or 0,))


def build_visibility(frame: Frame, up: Array | None = None) -> Visibility | None:
    """Return the visibility of a frame, or None if it has no depth or only holes."""
    color, depth, camera = frame.color, frame.depth, frame.camera
    if depth is None or camera is None:
        return None
    finest = int(MAX_PIXEL_M * camera.fx / _working_distance(depth))
    stride = max(1, min(round(camera.width / WIDTH), finest))
    pinhole, pixels = _reduced(camera, stride)
    # Averaging keeps lines that are thinner than the stride, such as the seam between two boxes.
    whole = color[: stride * pinhole.height, : stride * pinhole.width]
    color = cv2.resize(whole, (pinhole.width, pinhole.height), interpolation=cv2.INTER_AREA)
    if camera.distortion:
        color = cv2.remap(color, pixels // stride, None, cv2.INTER_NEAREST)
    measured, millimeters = _sampled(np.require(depth, requirements=["C", "W"]), pixels)
    cv2.filterSpeckles(millimeters, 0, MAX_SPECK_PIXELS, SPECK_STEP_MM)
    holes = np.flatnonzero(millimeters == 0)
    if len(holes) == measured.size:
        return None
    measured.put(holes, np.nan)
    filled, radii, sources = fill_holes(measured)
    unseen = classify_holes(color, holes, sources, _has_color(color))
    return Visibility(pinhole, measured, filled, unseen, color, camera, stride, radii, up)


@kernel
def _sampled(depth: Array, pixels: Array) -> tuple[Array, Array]:
    """Return depth at pixels (h, w, 2): in meters with NaN at holes, and in millimeters with 0."""
    shape = pixels.shape[:2]
    meters, millimeters = np.empty(shape, np.float32), np.empty(shape, np.int16)
    for i in range(shape[0]):
        for j in range(shape[1]):
            u, v = np.uint16(pixels[i, j, 0]), np.uint16(pixels[i, j, 1])
            meters[i, j] = depth[v, u] if v < depth.shape[0] and u < depth.shape[1] else np.nan
        for j in range(shape[1]):
            z = min(meters[i, j], np.float32(30)) if meters[i, j] > 0 else np.float32(0)
            millimeters[i, j] = np.int16(z * np.float32(1000))
    return meters, millimeters


def _working_distance(depth: Array) -> float:
    """Return the depth of the nearer things in the middle of an image (H, W), or else a meter."""
    rows, columns = depth.shape
    middle = depth[rows // 4 : -rows // 8 : 8, columns // 4 : -columns // 4 : 8]
    measured = middle[~np.isnan(middle)]
    return quantile(measured, 0.25) if len(measured) else 1.0


@lru_cache(maxsize=4)
def _pixel_indices(rows: int, columns: int) -> Array:
    return np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)


@lru_cache(maxsize=4)
def _reduced(camera: Camera, stride: int) -> tuple[Camera, Array]:
    """Return a pinhole with every `stride`-th pixel, and each one's source pixel (h, w, 2)."""
    size, first = (camera.width // stride, camera.height // stride), stride // 2
    centre = (camera.cx - first) / stride, (camera.cy - first) / stride
    pinhole = Camera(*size, camera.fx / stride, camera.fy / stride, *centre)
    pixels, _ = cv2.initUndistortRectifyMap(
        camera.matrix, np.array(camera.distortion), np.eye(3), pinhole.matrix, size, cv2.CV_32FC2
    )
    return pinhole, np.rint(pixels).astype(np.int16)


@lru_cache(maxsize=4)
def _enlarged(camera: Camera, stride: int) -> Array:
    """Return the pixel of the `_reduced` pinhole for each pixel of the camera (H, W, 2)."""
    pinhole, size = _reduced(camera, stride)[0], (camera.width, camera.height)
    pixels, _ = cv2.initInverseRectificationMap(
        camera.matrix, np.array(camera.distortion), np.eye(3), pinhole.matrix, size, cv2.CV_32FC2
    )
    return np.floor(pixels + 0.501).astype(np.int16)


def _has_color(color: Array) -> bool:
    rows = color[::4].reshape(-1, color[0].size)
    return bool((rows[:, 3:] != rows[:, :-3]).any() or (rows[:, :3] != rows[0, :3]).any())


def _brightest(image: Array) -> Array:
    """Return the greatest of an image's three channels (h, w)."""
    red, green, blue = cv2.split(image)
    return cv2.max(cv2.max(red, green), blue)
