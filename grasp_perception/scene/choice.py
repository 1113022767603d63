"""Which object the user chose, by a pixel or by a mask."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..errors import GraspError
from ..frame import finite_array
from ..utils.arrays import Array
from .instances import MIN_RAISED_M
from .scene import Scene
from .visibility import Visibility

MAX_CLICK_AREA_M2 = 0.00035  # a mask that is smaller than a finger pad only points at an object
MASK_SLACK_M = 0.006  # a mask's outline may be off by this much
MIN_PART_PIXELS = 12  # of an object, on one side of that outline
MIN_STEP_M = 0.015  # between neighboring pixels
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
    return _fit_objects(scene)


def _fit_objects(scene: Scene) -> Scene:
    """Return the scene in which each object is chosen by the mask, or lies outside it."""
    instances, target, mask = scene.instances, scene.target, scene.frame.mask
    assert instances and target is not None and mask is not None
    labels, size, raised = instances.labels, len(instances.loose), _raised(scene, target)

    def counts(region: Array) -> Array:
        return np.bincount(labels[region], minlength=size)

    side = 2 * max(1, round(MASK_SLACK_M / instances.view.pixel_size)) + 1
    square, image = np.ones((side, side), np.uint8), target.view(np.uint8)
    inside, beyond = counts(target), counts(cv2.dilate(image, square) == 0)
    chosen = counts(cv2.erode(image, square) > 0) >= MIN_PART_PIXELS
    chosen |= (inside > beyond) | (4 * inside > inside[1:].sum())
    if (grazed := np.flatnonzero(~chosen[1:] & (inside[1:] > 0)) + 1).size:
        rims = np.isin(labels, grazed).view(np.uint8)
        scene = scene.with_mask(mask & (instances.view.to_frame(rims) == 0))
    if 2 * counts(raised)[0] > np.count_nonzero(raised):
        # A mask may ask for what is no loose object, such as a basket.
        instances = instances.with_object(raised & (labels == 0), 0)
    if instances.given is None:
        # It may also part two objects that the segmenter took for one, unless it marks only a spot.
        chosen &= (inside * instances.view.pixel_size**2 > 2 * MAX_CLICK_AREA_M2) | (
            3 * inside > beyond
        )
        for label in np.flatnonzero((chosen & (beyond >= MIN_PART_PIXELS))[1:]) + 1:
            instances = instances.with_object(target & (labels == label), instances.loose[label])
    return scene.with_instances(instances)


def _object_at(scene: Scene, pixel: Array) -> Array:
    """Return the mask (H, W) of the object at a pixel (u, v). On the bare support it is empty.

    Where the segmenter found no object, it is the raised surface that is joined to the pixel.
    """
    assert scene.instances
    instances, view = scene.instances, scene.instances.view
    seen = view.camera.matrix @ view.source.rays(pixel)
    row, column = divmod(
        view.nearest_pixels(seen.astype("f4")[:, None, None]).item(), view.camera.width
    )
    if label := instances.label_near(pixel):
        if instances.given is not None:
            return instances.mask(label)
        return view.to_frame(_side_of_step(view, instances.labels == label, row, column)) > 0
    offsets = view.points - view.points[:, row, column, None, None]
    near = ((offsets**2).sum(axis=0) < MAX_UNSEGMENTED_RADIUS_M**2) & (instances.labels == 0)
    _, parts = cv2.connectedComponents(_raised(scene, near).view(np.uint8))
    return view.to_frame(((parts == parts[row, column]) & (parts > 0)).view(np.uint8)) > 0


def _side_of_step(view: Visibility, region: Array, row: int, column: int) -> Array:
    """Return the part (h, w) of a region, as uint8, that no step in depth cuts off from a pixel.

    The segmenter may take two objects for one where one hides the other.
    """
    steps = cv2.dilate(view.filled, np.ones((3, 3), np.uint8)) - view.filled
    smooth = region & (steps < MIN_STEP_M)
    parts = cv2.connectedComponents(smooth.view(np.uint8), connectivity=4)[1].astype(np.intp)
    smooth &= np.bincount(parts.ravel())[parts] >= MIN_PART_PIXELS
    if smooth.any():  # each other pixel joins the nearest part
        _, nearest = cv2.distanceTransformWithLabels(
            (~smooth).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        parts = parts[smooth].take(np.asarray(nearest, int) - 1)
        region = region & (parts == parts[row, column])
    return region.view(np.uint8)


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
