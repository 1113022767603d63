"""From a point cloud to the images and the camera of a frame."""

from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..camera import MAX_DEPTH_M, MAX_SCENE_DEPTH_M, MIN_SCENE_DEPTH_M, Camera
from ..errors import GraspError
from ..utils.arrays import Array, to_8_bits
from .cloud_camera import CLOUD_SOURCE, IRREGULAR_SOURCE, fit_grid, fit_pinhole, sample_indices
from .clouds import pixel_rays
from .zbuffer import draw_points, fill_colors

MAX_POINTS = 20_000_000
MAX_RAY_TANGENT = 3.7  # 75° from the optical axis
MIN_IN_VIEW_FRACTION = 0.9
MIN_AXIS_COSINE = 0.6  # between +z and the cloud's mean direction
MIN_RANGE_M = 1e-4  # a point this near the origin marks a hole

# Where other conventions put the scene, and the quaternion of the camera's optical frame in each.
_OTHER_FRAMES = {
    (1, 0, 0): ("along +x, as in a ROS link frame", "-0.5 0.5 -0.5 0.5"),
    (0, 0, -1): ("along -z, as OpenGL and the RealSense Viewer have it", "1 0 0 0"),
}


def project_cloud(
    points: ArrayLike, colors: ArrayLike | None, camera: Camera | ArrayLike | None
) -> tuple[Array | None, Array, Camera]:
    """Return the color, the depth and the camera for the arguments of `Frame.from_cloud`."""
    cloud = _validate_points(points)
    rgb = None if colors is None else _validate_colors(np.asarray(colors), cloud.shape[:-1])
    if problem := why_not_optical(cloud):
        raise GraspError(problem)
    known = _validate_camera(camera, cloud.shape[:-1])
    known = known and replace(known, source=CLOUD_SOURCE)

    if grid := fit_grid(cloud, known):
        depth = grid.to_image(np.where(is_measured(cloud), cloud[..., 2], 0))
        color = None if rgb is None else np.ascontiguousarray(grid.to_image(rgb))
        if color is not None and ((holes := color[depth == 0]) == holes[:1]).all():
            color = fill_colors(color, depth != 0)  # the driver gives holes no color
        return color, depth, grid.camera

    flat = cloud.reshape(-1, 3)
    with np.errstate(all="ignore"):
        depths = flat[:, 2].copy()
        rays = np.divide(flat[:, :2].T, depths, order="C")
    seen = (np.abs(rays) < MAX_RAY_TANGENT).all(axis=0)
    seen &= (depths > MIN_RANGE_M) & (depths < MAX_DEPTH_M)
    rays, depths = rays.compress(seen, axis=1), depths.compress(seen)
    rgb = None if rgb is None else rgb.reshape(-1, 3).compress(seen, axis=0)
    pinhole, exact = fit_pinhole(rays)
    color, depth = draw_points(rays, depths, rgb, pinhole, irregular=not exact)
    if known:
        color, depth = _resample(color, depth, pinhole, known)
    source = CLOUD_SOURCE if exact else IRREGULAR_SOURCE
    return color, depth, replace(known or pinhole, source=source)


def check_point_count(count: int) -> None:
    """Raise `GraspError` if a cloud of this many points is empty or too large."""
    if count <= 0:
        raise GraspError("the cloud is empty. Check the camera, and any filter after it.")
    if count > MAX_POINTS:
        raise GraspError(
            f"the cloud is too large: {count:,} points are over the limit of {MAX_POINTS:,}. "
            "Crop it, or use a lower resolution."
        )


def is_measured(points: Array) -> Array:
    """Return which points (..., 3) are measurements. A hole is NaN, infinite or at the origin."""
    with np.errstate(all="ignore"):
        ranges = np.abs(points[..., 0]) + np.abs(points[..., 1]) + np.abs(points[..., 2])
    return np.asarray((ranges > MIN_RANGE_M) & (ranges < np.inf))


def why_not_optical(points: Array) -> str | None:
    """Return why points (..., 3) are not a scene in meters in an optical frame, or None."""
    flat = points.reshape(-1, 3)
    sample = flat[sample_indices(len(flat))].astype(float)
    if not is_measured(sample).any():
        sample = flat[is_measured(flat)].astype(float)
    if not len(sample := sample[is_measured(sample)]):
        return (
            f"all {len(flat):,} points of the cloud are NaN, infinite or zero. "
            "Check the camera's exposure, and that the scene is within its range."
        )
    mean = (sample / np.linalg.norm(sample, axis=1, keepdims=True)).mean(axis=0)
    in_view = np.abs(sample[:, :2]).max(axis=1) < MAX_RAY_TANGENT * sample[:, 2]
    if in_view.mean() < MIN_IN_VIEW_FRACTION or mean[2] < MIN_AXIS_COSINE * np.linalg.norm(mean):
        return _describe_other_frame(mean)
    near, median = np.quantile(sample[:, 2], [0.1, 0.5])
    if median < MIN_SCENE_DEPTH_M or near > MAX_SCENE_DEPTH_M:
        return (
            f"the cloud puts the scene {median:.3g} m away, outside {MIN_SCENE_DEPTH_M:g} to "
            f"{MAX_SCENE_DEPTH_M:g} m. Give points in meters, in the camera's optical frame. "
            "If their unit is the millimeter, set depth_unit (--depth-unit) to 0.001."
        )
    return None


def _describe_other_frame(direction: Array) -> str:
    """Return the message for a cloud whose mean unit vector is `direction` (3,), and not +z."""
    where, viewpoint = "around the origin or beside it, as in a world frame", "X Y Z QX QY QZ QW"
    for axis, (name, quaternion) in _OTHER_FRAMES.items():
        if direction @ axis > 0.8:
            where, viewpoint = name, f"0 0 0 {quaternion}"
    return (
        f"the cloud is not in a camera's optical frame, where the scene lies along +z. It lies "
        f"{where}. Transform it, or say where the camera was: for a file with --viewpoint "
        f"{viewpoint}, and for a topic with optical_frame, the name of the camera's optical frame. "
        "If the cloud is in a robot's or a world frame, the viewpoint is the camera's pose there."
    )


def _validate_points(points: ArrayLike) -> Array:
    """Return points as float32 (N, 3) or (H, W, 3). Raise `GraspError` if they are neither."""
    expected = "Give numbers of shape (N, 3) or (H, W, 3)."
    try:
        cloud = np.asarray(points)
    except ValueError as error:
        raise GraspError(f"the points have rows of different lengths. {expected}") from error
    if cloud.size and (
        cloud.dtype.kind not in "fiu" or cloud.ndim not in (2, 3) or cloud.shape[-1] != 3
    ):
        raise GraspError(f"the points are {cloud.dtype} of shape {cloud.shape}. {expected}")
    check_point_count(cloud.size // 3)
    with np.errstate(all="ignore"):
        return np.ascontiguousarray(cloud, np.float32)


def _validate_colors(colors: Array, shape: tuple[int, ...]) -> Array:
    """Return the colors of points of this `shape` as uint8 RGB (*shape, 3)."""
    if colors.shape not in (shape, (*shape, 3), (*shape, 4)) or colors.dtype.kind not in "fiu":
        raise GraspError(
            f"the colors are {colors.dtype} of shape {colors.shape}. "
            f"Give RGB of shape {(*shape, 3)}, or one brightness for each point."
        )
    channels = colors.reshape(*shape, -1)[..., :3]
    if channels.dtype != np.uint8:
        values = np.nan_to_num(channels, posinf=0).clip(0)
        scale = 255 if values.dtype.kind == "f" and values.max() <= 1 else 1
        channels = to_8_bits(np.rint(values * np.float32(scale)).clip(0, 2**31).astype(np.uint32))
    return np.broadcast_to(channels, (*shape, 3))


def _validate_camera(camera: Camera | ArrayLike | None, shape: tuple[int, ...]) -> Camera | None:
    """Return the user's camera. A matrix is for the cloud's grid, or else for a centered image."""
    if camera is None or isinstance(camera, Camera):
        return camera
    matrix = np.ravel(camera)
    size = shape[::-1]
    if len(shape) == 1 or min(shape) == 1:
        size = 1, 1  # for a matrix that `from_matrix` is about to refuse
        with suppress(IndexError, ValueError, OverflowError):
            size = round(2 * matrix[2] + 1), round(2 * matrix[5] + 1)
    return Camera.from_matrix(matrix, size[0], size[1])


def _resample(
    color: Array | None, depth: Array, pinhole: Camera, camera: Camera
) -> tuple[Array | None, Array]:
    """Return the images of `pinhole` as `camera` sees them from the same place."""
    x, y, _ = pixel_rays(camera, 1)
    pixels = x * pinhole.fx + pinhole.cx, y * pinhole.fy + pinhole.cy
    if color is not None:
        color = cv2.remap(color, *pixels, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    return color, cv2.remap(depth, *pixels, cv2.INTER_NEAREST)
