"""The input of the pipeline: one RGB-D frame, validated and converted to the package's units."""

import math
import reprlib
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from .camera import (
    MAX_DEPTH_M,
    MAX_SCENE_DEPTH_M,
    MIN_IMAGE_SIDE_PX,
    MIN_SCENE_DEPTH_M,
    Camera,
    same_aspect_ratio,
)
from .errors import GraspError
from .geometry.projection import project_cloud
from .utils.arrays import Array, quantile, to_8_bits

NO_COLOR_GRAY = 128  # the color of a frame that has only depth, here and in training
MAX_MASK_LABELS = 6  # in a mask of 8 bits that covers most of the image
MAX_MASKED_SHARE = 0.99  # of a mask with several values; with more, one of them is its background


@dataclass(frozen=True, eq=False, init=False)
class Frame:
    """A color image, a depth image that is registered to it, or both.

    Args:
        color: (H, W, 3) uint8 RGB, or (H, W) gray or infrared of 8 or 16 bits, or None if there is
            depth. It is kept as uint8 RGB, which for None is a uniform gray.
        depth: (H, W) float meters or uint16 millimeters, where 0, NaN and infinity are holes.
            It is kept as float32 meters, with NaN for a hole.
        camera: the color camera, as a `Camera` or its 3x3 matrix. Required with depth.
        mask: (H, W) where grasps are wanted: true, an integer above 0, or a float from 0.5.
        name: what to call the frame in results.
        up: (3,) the direction against gravity, in the optical frame. It is kept as a unit vector.
            Without it, the pipeline estimates it from the depth.
        pose: (4, 4) from the optical frame to a world whose +z is up. It takes the place of `up`.
        instances: (H, W) integers from a segmenter: one value for each object, and 0 for the
            background. Or its masks (N, H, W), which get the ids 1 to N. It is kept as int32.

    An image may be (H, W, 1) in place of (H, W). Depth, mask, instances and calibration of another
    resolution are scaled to the color image.
    """

    color: Array
    depth: Array | None
    camera: Camera | None
    mask: Array | None
    name: str
    up: Array | None
    pose: Array | None
    instances: Array | None

    def __init__(
        self,
        color: Array | None,
        depth: Array | None = None,
        camera: Camera | Array | None = None,
        mask: Array | None = None,
        *,
        name: str = "",
        up: ArrayLike | None = None,
        pose: ArrayLike | None = None,
        instances: ArrayLike | None = None,
    ) -> None:
        color, depth, mask = map(_without_channel_axis, (color, depth, mask))
        color = _uniform_gray(depth) if color is None else to_color_image(color)
        _check_size("color", color)
        size = color.shape[1], color.shape[0]
        if isinstance(camera, Camera):
            camera = camera.resized(*size)
        elif camera is not None:
            camera = Camera.from_matrix(camera, *size)
        if depth is not None:
            if camera is None:
                raise GraspError("depth came with no calibration. Give the color camera's.")
            depth = resize_to_color("depth", depth_to_meters(depth), size)
        if mask is not None:
            mask = resize_to_color("mask", binarize_mask(mask).view(np.uint8), size).astype(bool)
        if instances is not None:
            instances = resize_to_color("instances", _instance_ids(instances, size), size)
        if up is not None:
            up = validate_up(up)
        if pose is not None:
            pose = validate_pose(pose)
            up = validate_up(pose[2, :3])
        vars(self).update(color=color, depth=depth, camera=camera, mask=mask)
        vars(self).update(name=name, up=up, pose=pose, instances=instances)

    @classmethod
    def from_cloud(
        cls,
        points: ArrayLike,
        colors: ArrayLike | None = None,
        camera: Camera | Array | None = None,
        *,
        name: str = "",
        up: ArrayLike | None = None,
        pose: ArrayLike | None = None,
    ) -> Self:
        """Return the frame that shows a point cloud from the origin.

        Args:
            points: (H, W, 3) on the camera's grid, or (N, 3) in any order, in meters in the optical
                frame. NaN, infinity and (0, 0, 0) are holes.
            colors: RGB, RGBA or one brightness for each point, as integers or floats from 0 to 1.
            camera: the camera that the frame should have. Without it, it is found from the points.
            name: as for `Frame`.
            up: as for `Frame`.
            pose: as for `Frame`.
        """
        return cls(*project_cloud(points, colors, camera), name=name, up=up, pose=pose)


def _without_channel_axis(image: ArrayLike | None) -> Array | None:
    """Return an image as an array, which is (H, W) if it came as (H, W, 1)."""
    if image is None:
        return None
    array = np.asarray(image)
    return array[..., 0] if array.shape[2:] == (1,) else array


def binarize_mask(values: Array) -> Array:
    """Return which of a mask's labels, probabilities or logits are inside it, as booleans."""
    if values.dtype.kind not in "buif":
        raise GraspError(f"mask is {values.dtype}. Give booleans or numbers.")
    inside = np.asarray(values if values.dtype == bool else values >= 0.5)
    nearly_all = np.count_nonzero(inside) > MAX_MASKED_SHARE * inside.size
    if nearly_all and values[inside].min() != values[inside].max():
        raise GraspError(
            "the mask has no background, so it would choose everything. "
            "Make all but the object 0, black or transparent."
        )
    soft = values.dtype == np.uint8 and inside.mean() > 0.5 and values.max() > 127
    if soft and np.count_nonzero(np.bincount(values.ravel())) > MAX_MASK_LABELS:
        return np.asarray(values > 127)  # probabilities in 8 bits, with a noisy background
    return inside


def validate_up(up: ArrayLike) -> Array:
    """Return `up` as a unit vector (3,). Raise `GraspError` if it is no direction."""
    vector = finite_array("up", up, (3,), "x, y and z in the optical frame")
    if not vector.any():
        raise GraspError("up is zero. Give the direction against gravity, in the optical frame.")
    return vector / math.hypot(*vector)


def validate_pose(pose: ArrayLike, what: str = "pose") -> Array:
    """Return a copy of `pose` (4, 4). Raise `GraspError` if it is not a rigid transform."""
    matrix = finite_array(what, pose, (4, 4), "a 4x4 transform")
    rotation = matrix[:3, :3]
    if not np.allclose(matrix[3], (0, 0, 0, 1), atol=1e-6):
        raise GraspError(f"{what} ends in the row {matrix[3].tolist()}, not 0 0 0 1. Transpose it.")
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) or np.linalg.det(rotation) < 0:
        raise GraspError(f"{what} scales or mirrors. Give a rotation and a translation in meters.")
    return matrix


def check_frame(frame: object) -> Frame:
    """Return a user's argument, or raise `GraspError` if it is no `Frame`."""
    if not isinstance(frame, Frame):
        raise GraspError(
            f"the frame is a {type(frame).__name__}. Give one Frame(color, depth, camera)."
        )
    return frame


def finite_array(what: str, value: ArrayLike, shape: tuple[int, ...], expected: str) -> Array:
    """Return `value` as a new float array of that shape, or raise `GraspError`."""
    with suppress(TypeError, ValueError):
        array = np.array(value, float)
        if array.shape == shape and np.isfinite(array).all():
            return array
    raise GraspError(f"{what} is {reprlib.repr(value)}. Give {expected}, as finite numbers.")


def _instance_ids(instances: ArrayLike, size: tuple[int, int]) -> Array:
    """Return a segmenter's output as an int32 image of ids, or raise `GraspError`.

    It is an image of ids, or masks (N, H, W) or (N, 1, H, W). No masks give an image of `size`.
    """
    remedy = (
        "Give one integer image, with 0 for the background and a positive id for each object, "
        "or a stack of masks (N, H, W)."
    )
    try:
        ids = np.asarray(_without_channel_axis(instances))
    except (ValueError, TypeError, RuntimeError) as error:  # as from a tensor on a GPU
        raise GraspError(f"instances is not one array: {error}. {remedy}") from error
    if ids.ndim != 2 and ids.shape[:1] == (0,):
        return np.zeros(size[::-1], np.int32)
    ids = ids[:, 0] if ids.ndim == 4 and ids.shape[1] == 1 else ids
    if ids.dtype.kind in "buif" and ids.ndim == 3 and same_aspect_ratio(ids.shape[:0:-1], size):
        return _stacked_ids(ids >= 0.5)
    if ids.dtype.kind not in "bui" or ids.ndim != 2 or not ids.size:
        raise GraspError(f"instances is {ids.dtype} of shape {ids.shape}. {remedy}")
    if ids.min() < 0 or int(ids.max()) > np.iinfo(np.int32).max:
        raise GraspError(f"instances has ids from {ids.min()} to {ids.max()}. {remedy}")
    return ids.astype(np.int32, order="C")


def _stacked_ids(masks: Array) -> Array:
    """Return the ids 1 to N of boolean masks (N, H, W). The smaller of two is on top."""
    ids = np.zeros(masks.shape[1:], np.int32)
    for index in np.argsort(-np.count_nonzero(masks, axis=(1, 2)), kind="stable"):
        ids[masks[index]] = index + 1
    return ids


def to_color_image(image: Array) -> Array:
    """Return an RGB image, or a gray one of 8 or 16 bits, as contiguous (H, W, 3) uint8 RGB."""
    if image.ndim == 2 and image.dtype.kind == "u" and image.itemsize <= 2 and image.size:
        return cv2.cvtColor(image if image.itemsize == 1 else to_8_bits(image), cv2.COLOR_GRAY2RGB)
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8:
        raise GraspError(
            f"color is {image.dtype} of shape {image.shape}. "
            "Give (H, W, 3) uint8 RGB, or (H, W) gray as uint8 or uint16."
        )
    return np.ascontiguousarray(image)


def _uniform_gray(depth: Array | None) -> Array:
    """Return the color image (H, W, 3) of a frame that has only this depth."""
    if depth is None:
        raise GraspError("the frame has neither color nor depth. Give at least one of them.")
    if np.ndim(depth) != 2:
        raise GraspError(f"depth has shape {np.shape(depth)}. Give a single-channel image.")
    _check_size("depth", np.asarray(depth))
    return np.full((*np.shape(depth), 3), NO_COLOR_GRAY, np.uint8)


def _check_size(what: str, image: Array) -> None:
    if min(image.shape[:2]) < MIN_IMAGE_SIDE_PX:
        raise GraspError(
            f"{what} is only {image.shape[1]}x{image.shape[0]}. "
            f"Give an image of at least {MIN_IMAGE_SIDE_PX} pixels a side."
        )


def depth_to_meters(depth: Array) -> Array:
    """Return (H, W) depth as float32 meters with NaN at holes.

    The input is integer millimeters or float meters. Depth that seems to be in another unit raises
    `GraspError`.
    """
    millimeters = depth.dtype.kind in "ui" and depth.dtype.itemsize > 1
    if not millimeters and depth.dtype.kind != "f":
        raise GraspError(f"depth is {depth.dtype}. Give 16-bit millimeters or float meters.")
    with np.errstate(over="ignore", invalid="ignore"):
        meters = depth.astype(np.float32, order="C")
    if millimeters:
        meters /= 1000
    _check_units(meters)
    meters[~((meters > 0) & (meters <= MAX_DEPTH_M))] = np.nan
    return meters


def _check_units(depth: Array) -> None:
    """Raise `GraspError` if `depth`, read as meters, puts the scene implausibly near or far."""
    sample = np.atleast_2d(depth)[::8, ::8]
    measured = sample[(sample > 0) & (sample < np.inf)]
    if not measured.size:
        return
    near, median = quantile(measured, 0.1), quantile(measured, 0.5)
    if median < MIN_SCENE_DEPTH_M or near > MAX_SCENE_DEPTH_M:
        raise GraspError(
            f"depth puts the scene {median:.3g} m away, "
            f"outside {MIN_SCENE_DEPTH_M:g} to {MAX_SCENE_DEPTH_M:g} m. "
            "Check its units: 16-bit depth must be millimeters, and float depth meters. "
            "Set depth_unit (--depth-unit) only if yours has another unit."
        )


def resize_to_color(what: str, image: Array, size: tuple[int, int]) -> Array:
    """Return a single-channel image at the color image's `size`, which is (width, height).

    It takes the nearest pixel, so that no value is made up at an edge. An image of another aspect
    ratio raises a `GraspError` that calls it `what`.
    """
    if image.ndim != 2 or not image.size:
        raise GraspError(f"{what} has shape {image.shape}. Give a single-channel image.")
    image_size = image.shape[1], image.shape[0]
    if image_size == size:
        return image
    if not same_aspect_ratio(image_size, size) or min(image_size) < MIN_IMAGE_SIDE_PX:
        raise GraspError(
            f"{what} is {image_size[0]}x{image_size[1]} but color is {size[0]}x{size[1]}. "
            f"The {what} must be registered to the color image."
        )
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)
