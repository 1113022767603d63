"""Free, occupied and unseen space, as one depth image shows them."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from ..camera import Camera
from ..frame import Frame
from ..geometry.clouds import pixel_rays
from ..geometry.poses import Poses
from ..utils.arrays import Array, quantile
from ..utils.kernels import as_float32, kernel

WIDTH = 320  # pixels; images are reduced to about this, so that every frame costs the same
MAX_PIXEL_M = 0.005  # but not so far that a pixel spans more than this
MAX_SPECK_PIXELS, SPECK_STEP_MM = 10, 20  # a patch this small, this far from all else, is noise
FULL_CONTRAST = 50  # of 255: a hole whose color differs this much from its surroundings is a thing
MIN_GLARE = 240  # of 255, in every channel
MAX_HEIGHT_PER_RADIUS = 8  # a thing that is much taller than wide does not stay upright
MAX_HOLE_DOUBT_M = 0.6  # along the line of sight
COLORLESS_CONTRAST = 35  # of a hole in a frame with no color, where it may well be a thing
COARSE_RADIUS_M = 0.008  # half the distance between the points that stand for the palm
MIN_DEPTH_M = 0.001  # what is nearer, or behind the camera, is projected as if it were this far
HOLE_HEIGHT_M = 0.012  # where a thing with no depth is first tried; the model knows its doubt

# The values of `Visibility.unseen`. A hole rises from HOLE to THING with its contrast in color.
MEASURED, HOLE, THING, GLARE, OUT_OF_VIEW = 0.0, 0.4, 1.0, -0.4, -1.0

MAX_REMAP_SIDE = 32766  # OpenCV's
MAX_FOOT_PIXELS = 85  # how far a hole is followed down

Row = tuple[Any, Any, Any, Any]


@dataclass(frozen=True, eq=False)
class Visibility:
    """What a camera knows of the space before it. Images are (h, w) float32, and depth is meters.

    A point is free if it is nearer than `nearest` along its line of sight, and occupied if it lies
    at `measured`. Everything else is unseen: behind a surface, in a hole, or out of view.
    """

    camera: Camera  # an ideal pinhole, for these images
    measured: Array  # NaN at holes and where a speck was removed
    filled: Array  # each hole takes the depth of the nearest measured pixel
    unseen: Array  # why there is no depth, as one of the values above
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
        radii = cv2.dilate(self.hole_radii, np.ones((21, 21), np.uint8)) * self.filled
        heights = MAX_HEIGHT_PER_RADIUS / self.camera.fx * radii * self.unseen
        heights = np.minimum(heights, MAX_HOLE_DOUBT_M)
        return _bound_holes(
            self.measured, self.filled, self.hole_radii, heights, self.camera, self.up
        )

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
        return np.asarray(self.filled - HOLE_HEIGHT_M * ((self.unseen - HOLE) / (1 - HOLE)).clip(0))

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

    def project(self, rotations: Array, positions: Array, grid: Array) -> Array:
        """Return column, row and depth (3, M, N) of points (M, 3) that are fixed to N poses."""
        arrays = map(as_float32, (positions, rotations, grid.T))
        return _project(self.to_image, *arrays).transpose(1, 2, 0).copy()

    def depths_behind(self, depth: Array, poses: Poses, grid: Array) -> Array:
        """Return how far (N, M) points (M, 3), fixed to N poses, lie behind an image (h, w)."""
        return _depths_behind(depth, self.to_image, *poses.for_kernels(), as_float32(grid.T))

    def project_points(self, points: Array) -> Array:
        """Return column, row and depth (3, N, M) of the scene's points (N, M, 3) or (N, 3)."""
        seen = self.project(np.eye(3)[None], np.zeros((1, 3)), points.reshape(-1, 3))
        return seen.reshape(3, *points.shape[:-1], *[1] * (3 - points.ndim))

    def sees_through(self, points: Array, coarse: bool = False) -> Array:
        """Return which of the scene's points (N, M, 3) or (N, 3) lie in space that is surely free.

        If a surface was there at another time, it has gone. `coarse` allows for an error of pose.
        """
        if not len(points):
            return np.zeros(0, bool)
        seen = self.project_points(points)
        slack = (1 + coarse) * depth_noise(seen[2])
        free = look_up(self.coarse[0] if coarse else self._nearest_around, seen) > seen[2] + slack
        unseen = look_up(self.unseen, seen, OUT_OF_VIEW)
        known = unseen == MEASURED if coarse else unseen != OUT_OF_VIEW
        return np.asarray(free & known & (seen[2] > 0)).reshape(points.shape[:-1])

    @cached_property
    def _nearest_around(self) -> Array:
        """`nearest` among each pixel's neighbors, so that a ragged edge is no free space."""
        return cv2.erode(self.nearest, np.ones((3, 3), np.uint8))

    @cached_property
    def to_image(self) -> Array:
        """(3, 4): from the scene's frame to homogeneous pixels."""
        return np.asarray(self.camera.matrix @ self.pose[:3], np.float32)


@kernel
def image_row(to_image: Array, k: int, position: Array, r: Array) -> Row:
    """Return row k of the map from one pose's own axes to homogeneous pixels."""
    a, b, c = to_image[k, 0], to_image[k, 1], to_image[k, 2]
    x, y = a * r[0, 0] + b * r[1, 0] + c * r[2, 0], a * r[0, 1] + b * r[1, 1] + c * r[2, 1]
    z = a * r[0, 2] + b * r[1, 2] + c * r[2, 2]
    return x, y, z, a * position[0] + b * position[1] + c * position[2] + to_image[k, 3]


@kernel
def image_map(to_image: Array, position: Array, r: Array) -> tuple[Row, Row, Row]:
    """Return all of that map, for `project_point`."""
    first, second = image_row(to_image, 0, position, r), image_row(to_image, 1, position, r)
    return first, second, image_row(to_image, 2, position, r)


@kernel
def project_point(rows: tuple[Row, Row, Row], x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    """Return the column, row and depth of a point in the axes of an `image_map`'s pose."""
    a, b, c = rows
    depth = c[0] * x + c[1] * y + c[2] * z + c[3]
    scale = np.float32(1) / max(depth, np.float32(MIN_DEPTH_M))
    column, row = a[0] * x + a[1] * y + a[2] * z + a[3], b[0] * x + b[1] * y + b[2] * z + b[3]
    return column * scale, row * scale, depth


@kernel
def project_grid(to_image: Array, position: Array, r: Array, grid: Array, seen: Array) -> None:
    """Write column, row and depth (3, M) of points (3, M) that are fixed to one pose."""
    rows = image_map(to_image, position, r)
    for m in range(grid.shape[1]):
        seen[0, m], seen[1, m], seen[2, m] = project_point(rows, grid[0, m], grid[1, m], grid[2, m])


@kernel
def _depths_behind(
    image: Array, to_image: Array, positions: Array, rotations: Array, grid: Array
) -> Array:
    (rows, columns), depths = image.shape, image.ravel()
    behind = np.empty((len(positions), grid.shape[1]), np.float32)
    for n in range(len(positions)):
        own = image_map(to_image, positions[n], rotations[n])
        for m in range(grid.shape[1]):
            u, v, z = project_point(own, grid[0, m], grid[1, m], grid[2, m])
            behind[n, m] = z - depths[nearest_pixel(u, v, columns, rows)]
    return behind


@kernel
def _project(to_image: Array, positions: Array, rotations: Array, grid: Array) -> Array:
    seen = np.empty((len(positions), 3, grid.shape[1]), np.float32)
    for n in range(len(positions)):
        project_grid(to_image, positions[n], rotations[n], grid, seen[n])
    return seen


@kernel
def nearest_pixel(column: Any, row: Any, columns: int, rows: int) -> np.uint32:
    """Return the flat index of the image's pixel that is nearest to a place."""
    u = min(max(column, np.float32(0)), np.float32(columns - 1)) + np.float32(0.5)
    v = min(max(row, np.float32(0)), np.float32(rows - 1)) + np.float32(0.5)
    return np.uint32(np.int32(v) * np.int32(columns) + np.int32(u))


def depth_noise(depths: Array) -> Array:
    """Return by how many meters two measurements of a surface at these depths may differ."""
    return 0.006 + 0.004 * depths**2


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
    measured = cv2.remap(depth, pixels, None, cv2.INTER_NEAREST, borderValue=(np.nan,))
    millimeters = (cv2.patchNaNs(measured.copy(), 0).clip(0, 30) * 1000).astype(np.int16)
    holes = cv2.filterSpeckles(millimeters, 0, MAX_SPECK_PIXELS, SPECK_STEP_MM)[0] == 0
    if holes.all():
        return None
    measured[holes] = np.nan
    radii, labels = cv2.distanceTransformWithLabels(
        holes.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    sources = np.flatnonzero(~holes)
    filled = _filled(measured, sources, labels)
    unseen = _classify_holes(color, holes, sources.take(labels[::4, ::4] - 1))
    return Visibility(pinhole, measured, filled, unseen, color, camera, stride, radii, up)


@kernel
def _filled(measured: Array, sources: Array, labels: Array) -> Array:
    filled = measured.copy()
    depths, own = filled.ravel(), labels.ravel()
    for pixel in range(len(depths)):
        if np.isnan(depths[pixel]):
            depths[pixel] = depths[sources[own[pixel] - 1]]
    return filled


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


def _classify_holes(color: Array, holes: Array, sources: Array) -> Array:
    """Return `Visibility.unseen`. `sources` is the measured pixel nearest to each fourth one."""
    around = cv2.medianBlur(color.reshape(-1, 3).take(sources, axis=0), 5)
    around = cv2.resize(around, holes.shape[::-1], interpolation=cv2.INTER_NEAREST)
    contrast = np.minimum(_brightest(cv2.absdiff(color, around)), FULL_CONTRAST)
    if not _has_color(color):
        contrast[:] = COLORLESS_CONTRAST
    unseen = (HOLE + np.float32((1 - HOLE) / FULL_CONTRAST) * contrast) * holes
    # A highlight's rim is not saturated, but it is no thing either.
    bright: Array = cv2.inRange(color, (MIN_GLARE,) * 3, (255,) * 3)
    glare = bright & (holes.view(np.uint8) * 255)
    unseen[holes & (cv2.dilate(glare, np.ones((7, 7), np.uint8)) > 0)] = GLARE
    return np.asarray(unseen, np.float32)


def _has_color(color: Array) -> bool:
    return bool((color[::4] != np.tile(color[0, 0], (color.shape[1], 1))).any())


def _brightest(image: Array) -> Array:
    """Return the greatest of an image's three channels (h, w)."""
    red, green, blue = cv2.split(image)
    return cv2.max(cv2.max(red, green), blue)


def _bound_holes(
    measured: Array, filled: Array, radii: Array, heights: Array, camera: Camera, up: Array
) -> Array:
    """Return `Visibility.nearest`. A thing in a hole is at most `heights` nearer than `filled`.

    A thing stands on something. So each hole is followed in the direction of gravity to the first
    measured point, and the thing is no nearer than a wall that rises from that point.
    """
    walls: Array = np.full(filled.shape, np.inf, np.float32)
    _find_walls(measured, radii, heights, pixel_rays(camera, 1), as_float32(up), walls)
    walls = cv2.erode(walls, np.ones((3, 3), np.uint8))  # from every second pixel to all
    return np.minimum(np.maximum(walls, filled - heights), filled)


@kernel
def _find_walls(
    measured: Array, radii: Array, heights: Array, rays: Array, up: Array, walls: Array
) -> None:
    rows, columns = measured.shape
    for i in range(0, rows, 2):
        for j in range(0, columns, 2):
            if not heights[i, j] > 0.01:
                continue
            x, y = rays[0, i, j], rays[1, i, j]
            across, down = x * up[2] - up[0], y * up[2] - up[1]
            scale, walls[i, j] = 1 / np.sqrt(across * across + down * down + 1e-18), 0
            step = max(1.5, radii[i, j] - 1)  # nothing is measured any nearer
            while step < MAX_FOOT_PIXELS:
                u = int(min(max(j + 0.5 + step * across * scale, 0), columns - 1))
                v = int(min(max(i + 0.5 + step * down * scale, 0), rows - 1))
                step += 0.5 + 0.08 * step
                if measured[v, u] > 0:
                    rise = x * up[0] + y * up[1] + up[2]
                    a, b, c = x - rise * up[0], y - rise * up[1], 1 - rise * up[2]  # made level
                    along = rays[0, v, u] * a + rays[1, v, u] * b + c
                    walls[i, j] = measured[v, u] * along / (a * a + b * b + c * c + 1e-9)
                    break
