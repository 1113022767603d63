"""The z-buffer, which draws a point cloud, or another camera's depth, as a camera's images.

Surfaces are joined in inverse depth, in which a plane is linear and an empty pixel is 0.
"""

from functools import lru_cache

import cv2
import numpy as np

from ..camera import MIN_IMAGE_SIDE_PX, Camera
from ..utils.arrays import Array
from .clouds import back_project

GAP_KERNELS = 3, 5, 9  # pixels; the first closes gaps at any depth, the others only nearby
# The largest kernel at the median depth, over a gap that shows something and over an empty one.
MAX_COVERING_KERNEL, MAX_FILLING_KERNEL = 4, 6
MAX_SURFACE_SLOPE = 3.0  # a neighbor that is more pixel widths behind is on another surface

MAX_SURFACE_STEP = 0.02  # two neighbors this close, relative to their depth, are one surface
MAX_RAY_TANGENT, TABLE_SIZE = 3.0, 512  # the reach of the distortion table, and its samples a side
# Read as one integer, the greatest of these is the nearest point, and it brings its color along.
# Its `nearness` is its depth with all bits flipped, which loses nothing, and makes 0 a NaN.
_FRAGMENT = np.dtype([("color", "u1", 3), ("unused", "u1"), ("nearness", "<u4")])


def draw_points(
    rays: Array, depths: Array, colors: Array | None, camera: Camera, irregular: bool
) -> tuple[Array | None, Array]:
    """Return the color (H, W, 3) and the depth (H, W) of the nearest surface in each pixel.

    Args:
        rays: (2, N) the x and y of each point, divided by its depth.
        depths: (N,) float32 meters, above zero. The result has NaN at holes.
        colors: (N, 3) uint8, or None for no color image.
        camera: a pinhole without distortion.
        irregular: whether the points are not one to a pixel, and must be joined into surfaces.
    """
    fragments = np.zeros(len(depths), _FRAGMENT)
    fragments["nearness"], fragments["color"] = ~depths.view("u4"), 0 if colors is None else colors
    greatest, pixels = _draw_greatest(rays, fragments.view("<u8"), camera)
    drawn, nearest = greatest.view(_FRAGMENT)[1:-1, 1:-1], ~greatest.view(_FRAGMENT)["nearness"]
    depth, shown = nearest.view("f4")[1:-1, 1:-1].copy(), drawn["nearness"] > 0
    if irregular:
        # A pixel's nearest point is too near on a slope or in noise, so its surface is averaged.
        on_surface = nearest.view("f4").take(pixels) > depths * (1 - MAX_SURFACE_SLOPE / camera.fx)
        inverse = 1 / depths
        sums, counts = (np.bincount(pixels, on_surface * x, nearest.size) for x in (inverse, 1))
        image = (sums / counts.clip(1)).reshape(nearest.shape)[1:-1, 1:-1].astype("f4")
        image, shown = _close_gaps(image, float(np.median(inverse[::17])), camera.fx)
        depth = 1 / np.where(image > 0, image, np.float32(np.nan))
    return None if colors is None else fill_colors(drawn["color"], shown), depth


def register_depth(depth: Array, lens: Camera, color: Camera, to_color: Array) -> Array:
    """Return the depth image that the `color` camera would have measured.

    `depth` comes from the camera `lens`, and `to_color` is the 4x4 transform from that camera's
    frame to the color camera's. Input and output are in meters, with NaN at holes.

    The result is no finer than the input, so that its points leave no gaps; it may be smaller than
    the color image. What only the color camera sees is a hole.
    """
    min_scale = MIN_IMAGE_SIDE_PX * 4 / min(color.width, color.height)
    scale = min(1, max(lens.fx / color.fx, min_scale))
    target = color.resized(round(color.width * scale), round(color.height * scale))
    transform = to_color.astype(np.float32)
    with np.errstate(all="ignore"):
        points = np.einsum("ij,jhw->ihw", transform[:3, :3], back_project(depth, lens))
        points += transform[:3, 3, None, None]
        inverse = _draw_greatest(points[:2] / points[2], 1 / points[2], target)[0][1:-1, 1:-1]
        drawn = 1 / inverse
        for image in (drawn, drawn.T):
            _close_cracks(image)
    return np.where(np.isinf(drawn), np.nan, drawn)


def _draw_greatest(rays: Array, values: Array, camera: Camera) -> tuple[Array, Array]:
    """Return the greatest of the values (...) in each pixel or 0, and each ray's flat index there.

    The image (H + 2, W + 2) has a border, which takes the rays (2, ...) that miss it or are NaN.
    """
    image = np.zeros((camera.height + 2, camera.width + 2), values.dtype)
    columns, rows = (
        np.fmax(at + 1.5, 0).clip(max=side - 1).astype(np.int32).ravel()
        for at, side in zip(_project_rays(rays, camera), image.shape[::-1], strict=True)
    )
    pixels = (rows * image.shape[1] + columns).astype(np.intp)
    np.maximum.at(image.ravel(), pixels, values.ravel())
    return image, pixels


def _project_rays(rays: Array, camera: Camera) -> tuple[Array, Array]:
    """Return the columns and rows at which float32 rays (2, ...) meet the plane of the image.

    `Camera.project` is too slow for a whole image, so distortion is looked up in a table.
    """
    if not camera.distortion:
        return rays[0] * camera.fx + camera.cx, rays[1] * camera.fy + camera.cy
    grid, table = _distortion_table(camera)
    x, y = (
        cv2.patchNaNs(rays[i] * grid[i, i] + grid[i, 2], -9).clip(-9, TABLE_SIZE) for i in (0, 1)
    )
    pixels = cv2.remap(table, x, y, cv2.INTER_LINEAR, borderValue=(np.nan,) * 2)
    return pixels[..., 0], pixels[..., 1]


@lru_cache(maxsize=2)
def _distortion_table(camera: Camera) -> tuple[Array, Array]:
    """Return a 3x3 matrix from rays to table cells, and the table of their distorted pixels.

    The table spans only the camera's view, because beyond it the distortion polynomial folds back
    into the image.
    """
    steps = np.linspace(-0.01, 1.01, 9)
    rays = camera.rays(np.dstack(np.meshgrid(steps * camera.width, steps * camera.height)))
    rays = np.nan_to_num(rays[..., :2]).reshape(-1, 2).clip(-MAX_RAY_TANGENT, MAX_RAY_TANGENT)
    fx, fy = (TABLE_SIZE - 1) / np.ptp(rays, axis=0).clip(1e-3)
    left, top = rays.min(axis=0)
    grid = np.array([[fx, 0, -left * fx], [0, fy, -top * fy], [0, 0, 1]], np.float32)
    lens, size = np.array(camera.distortion), (TABLE_SIZE, TABLE_SIZE)
    table, _ = cv2.initUndistortRectifyMap(camera.matrix, lens, np.eye(3), grid, size, cv2.CV_32FC2)
    return grid, table


def _close_cracks(depth: Array) -> None:
    """Fill one-pixel gaps along each row, in place, with the mean of their two neighbors.

    Where reprojection stretches a surface, a pixel between two of its points shows what is behind.
    Unlike `_close_gaps`, this leaves the shadow beside a thing empty.
    """
    left, middle, right = depth[:, :-2], depth[:, 1:-1], depth[:, 2:]
    mean = (left + right) / 2
    step = MAX_SURFACE_STEP * mean
    crack = (np.abs(left - right) < step) & (middle - mean > step)
    middle[crack] = mean[crack]


def _close_gaps(inverse: Array, median: float, focal: float) -> tuple[Array, Array]:
    """Return inverse depth (H, W) with narrow gaps closed, and which pixels kept their own value.

    A gap is empty, or shows what lies behind the surface. Closing leaves planes and outlines as
    they are. Points that are evenly spaced in meters, as after a voxel filter, are more pixels
    apart where they are nearer than the `median` inverse depth.
    """
    closed = np.zeros_like(inverse)
    for side in GAP_KERNELS:
        wider = cv2.morphologyEx(inverse, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
        limit = np.where(closed > 0, np.float32(MAX_COVERING_KERNEL), MAX_FILLING_KERNEL)
        closed = np.where(
            (wider * limit >= median * side) | (side == GAP_KERNELS[0]), wider, closed
        )
    tolerance = closed * (MAX_SURFACE_SLOPE / focal)
    shown = closed - inverse < tolerance
    # Closing leaves steps on a slope, which the mean of the neighbors does not.
    weights = shown.astype(np.float32)
    mean = cv2.blur(inverse * weights, (3, 3)) / (cv2.blur(weights, (3, 3)) + 1e-9)
    filled = np.where(np.abs(mean - closed) < tolerance, mean, closed)
    return np.where(shown, inverse, filled), shown


def fill_colors(color: Array, known: Array) -> Array:
    """Return the image (H, W, 3) with the nearest `known` pixel's color in every other pixel.

    A hole whose color stands out would be taken for an object that depth misses, such as a glass.
    """
    color, unknown = color.copy(), np.ascontiguousarray(~known)
    if unknown.any() and known.any():
        _, labels = cv2.distanceTransformWithLabels(
            unknown.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        flat, sources = color.reshape(-1, 3), np.flatnonzero(known).take(labels[unknown] - 1)
        flat[np.flatnonzero(unknown)] = flat.take(sources, axis=0)
    return color
