"""Which object the user chose, by a pixel or by a mask."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..errors import GraspError
from ..frame import finite_array
from ..utils.arrays import Array
from .instances import MIN_RAISED_M
from .scene import Scene

MAX_CLICK_AREA_M2 = 0.00035  # a mask that is smaller than a finger pad only points at an object
MAX_UNSEGMENTED_RADIUS_M = 0.12  # around a click on which the segmenter found no object


def with_choice(scene: Scene, at: ArrayLike | None) -> Scene:
    """Return the scene whose mask is on what the user chose, by a pixel (u, v) or by a mask.

    The scene needs instances. If there is no object at the pixel, the mask is empty.
    """
    instances, mask = scene.instances, scene.frame.mask
    assert instances
    view = instances.view
    if at is not None:
        chosen = _object_at(scene, _validate_pixel(at, scene))
        return with_choice(scene.with_mask(chosen if mask is None else chosen & mask), None)
    if mask is None or scene.target is None or not mask.any():
        return scene
    rows, columns = mask.nonzero()
    if len(rows) * (view.pixel_size / view.stride) ** 2 < MAX_CLICK_AREA_M2:
        middle = np.array([columns[len(rows) // 2], rows[len(rows) // 2]])
        scene = scene.with_mask(mask | _object_at(scene, middle))
    assert scene.target is not None
    raised = _raised(scene, scene.target)
    if np.count_nonzero(instances.labels[raised]) < np.count_nonzero(raised) / 2:
        # A mask may ask for what is no loose object, such as a basket.
        instances = instances.with_object(raised & (instances.labels == 0), 0)
    elif instances.given is None:
        # It may also part two objects that the segmenter took for one.
        sizes = np.bincount(instances.labels.ravel(), minlength=len(instances.loose))
        inside = np.bincount(instances.labels[scene.target], minlength=len(sizes))
        for label in np.flatnonzero(np.minimum(inside, sizes - inside)[1:] > sizes[1:] / 4) + 1:
            part = scene.target & (instances.labels == label)
            instances = instances.with_object(part, instances.loose[label])
    return scene.with_instances(instances)


def _object_at(scene: Scene, pixel: Array) -> Array:
    """Return the mask (H, W) of the object at a pixel (u, v). On the bare support it is empty.

    Where the segmenter found no object, it is the raised surface that is joined to the pixel.
    """
    assert scene.instances
    instances, view = scene.instances, scene.instances.view
    if label := instances.label_near(pixel):
        return instances.mask(label)
    seen = view.camera.matrix @ view.source.rays(pixel)
    row, column = divmod(
        view.nearest_pixels(seen.astype("f4")[:, None, None]).item(), view.camera.width
    )
    offsets = view.points - view.points[:, row, column, None, None]
    near = ((offsets**2).sum(axis=0) < MAX_UNSEGMENTED_RADIUS_M**2) & (instances.labels == 0)
    _, parts = cv2.connectedComponents(_raised(scene, near).view(np.uint8))
    return view.to_frame(((parts == parts[row, column]) & (parts > 0)).view(np.uint8)) > 0


def _raised(scene: Scene, region: Array) -> Array:
    """Return the part of a region (h, w) of `visibility` that is not on a support."""
    assert scene.visibility
    heights = scene.height_above_support(scene.visibility.surface(np.flatnonzero(region)).T)
    raised = region.copy()
    raised[region] = ~(heights < MIN_RAISED_M)
    return raised


def _validate_pixel(at: ArrayLike, scene: Scene) -> Array:
    pixel = finite_array("at", at, (2,), "a pixel's column u and row v")
    rows, columns = scene.frame.color.shape[:2]
    if not (0 <= round(pixel[0]) < columns and 0 <= round(pixel[1]) < rows):
        raise GraspError(
            f"at is ({pixel[0]:g}, {pixel[1]:g}), outside the {columns}x{rows} image. "
            "Give a pixel's column u and row v."
        )
    return pixel
