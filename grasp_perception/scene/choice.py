"""Selectors: a mask, a pixel, a point or an id becomes a `Choice` among a scene's objects.

Nothing after this knows how the choice was made.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..errors import GraspError
from ..frame import finite_array
from ..geometry.transforms import transform_points
from ..utils.arrays import Array, sigmoid
from .embedding import same_object_logits
from .grouping import NO_BORDER_LOGIT, sure_parts
from .instances import MIN_RAISED_M
from .objectness import SMALL_AREA_M2
from .objects import SceneObject, scene_objects
from .scene import Scene

MIN_OBJECT_AREA_M2 = 0.0004  # a smaller patch with no grasp is most likely noise
MIN_SMALL_OBJECT_CHANCE = 0.9  # and so is a small one that is more doubtful
MIN_INSIDE_AREA_M2 = 0.002  # in the workspace, of an object whose center is not
MAX_POINT_DISTANCE_M = 0.02  # a point this near to an object's box still chooses it
MIN_FILLED = 0.2  # a mask that one object fills this much is meant for that object
MAX_CLICK_AREA_M2 = 0.00035  # a mask that is smaller than a finger pad only points at an object
MAX_SLIVER_FILL = 0.5  # of the square around such a mask, if it is an outline after all
MIN_SLIVER_CONTRAST, MIN_SLIVER_OUTLINE = 20, 0.8  # of 255; and the share of it that has as much
MASK_SLACK_M = 0.006  # a mask's outline may be off by this much
MIN_PART_PIXELS = 12  # of an object, on one side of that outline
MAX_CLICK_DISTANCE_M = 0.012  # a pixel on the support this near to an object still chooses it
DOUBTFUL_MERGE_LOGIT = 3.5  # against the same object, beyond a merge that may be wrong
SAME_OBJECT_CHANCES = 0.3, 0.85  # at which a click is sure not to mean a pixel, and to mean it
MAX_CLICK_SHIFT_PX = 3  # a click on an outline means the inner part beside it
MAX_UNSEGMENTED_RADIUS_M = 0.12  # around a click on which the segmenter found no object


@dataclass(frozen=True, eq=False)
class Choice:
    """Where in a scene a tool may take hold: on whole objects, or on parts of them."""

    scene: Scene
    region: Array  # (h, w) bool, in the images of the scene's `visibility`
    mask: Array | None = None  # the same at the frame's size (H, W); None if all is chosen
    sureness: Array | None = None  # (h, w) from 0 to 1: that a pixel belongs with the clicked one
    clicked: Array | None = None  # that pixel (u, v) of the frame
    aside: bool = False  # whether it is only to be set aside, so what lies in it may come along

    @classmethod
    def of_mask(cls, scene: Scene, mask: Array | None = None) -> "Choice":
        """Return the choice of exactly a boolean mask (H, W), or with None of everything."""
        if mask is None:
            return cls(scene, np.ones(scene.instances.labels.shape, bool))
        return cls(scene, scene.visibility.from_frame(mask.view(np.uint8)) > 0, mask)

    @property
    def explicit(self) -> bool:
        """Whether the user has chosen. That may be a basket, or a thing beside the support."""
        return self.mask is not None

    @cached_property
    def shares(self) -> Array:
        """(K + 1,): the share of each label's pixels that is chosen. The background's is 0."""
        labels, count = self.scene.instances.labels, len(self.scene.instances.loose)
        if not self.explicit:
            return np.asarray(1.0 * (self.scene.instances.areas > 0))
        on_objects = labels > 0
        inside = np.bincount(labels[on_objects & self.region], minlength=count)
        return np.asarray(inside / np.bincount(labels[on_objects], minlength=count).clip(1))

    @property
    def distinct(self) -> Array:
        """(K + 1,): which labels are things of their own. A scrap inside the user's mask is not."""
        areas = self.scene.instances.areas
        scraps = self.explicit and (self.shares > 0.5) & (areas < MIN_OBJECT_AREA_M2)
        return np.asarray((areas > 0) & ~np.asarray(scraps))

    @property
    def listed(self) -> Array:
        """(K + 1,): which labels are reported as objects, even if they get no grasp."""
        scene, instances = self.scene, self.scene.instances
        listed = scene.limits.contains(instances.centers)
        if scene.limits.workspace is not None:  # a large thing may fill it from outside
            (points, labels), count = instances.surface, len(listed)
            inside = np.bincount(labels, scene.limits.contains(points), count)
            shares = inside / np.bincount(labels, minlength=count).clip(1)
            listed |= shares * instances.areas > MIN_INSIDE_AREA_M2
        listed &= instances.areas > MIN_OBJECT_AREA_M2
        listed &= (instances.areas > SMALL_AREA_M2) | (instances.loose > MIN_SMALL_OBJECT_CHANCE)
        if scene.limits.workspace is None:
            listed &= scene.over_support(instances.centers)
        if self.explicit:
            listed |= self.shares > 0.5
        listed |= instances.given is not None
        listed[0] = False
        return listed

    @property
    def objects(self) -> list[SceneObject]:
        """The `listed` objects, whether they are chosen or not."""
        return scene_objects(self.scene.instances, np.flatnonzero(self.listed))

    @property
    def meant(self) -> list[int]:
        """The ids of the objects that the user meant. There is none if a whole region was meant.

        A mask means objects if it is their outline, or a box around one of them, or a click. An
        outline means all that it holds, since the segmenter may have cut one thing into several.
        """
        instances = self.scene.instances
        counts = np.bincount(instances.labels[self.region], minlength=len(instances.ids))[1:]
        if not (self.explicit and counts.any()):
            return []
        alone = counts.max() > max(MIN_FILLED * self.region.sum(), 0.7 * counts.sum())
        outlined = counts.sum() > 0.7 * self.region.sum()
        mask = self.scene.frame.mask
        box = mask is not None and mask[np.ix_(mask.any(axis=1), mask.any(axis=0))].all()
        meant = alone & (counts == counts.max())
        meant |= (outlined and not (alone and box)) & (self.shares[1:] > 0.5)
        return list(instances.ids[1:][meant].tolist())

    def contains(self, points: Array) -> Array:
        """Return which points (N, 3) in the optical frame appear on what is chosen."""
        if self.mask is None:
            return np.ones(len(points), bool)
        return np.asarray(self.mask[self.scene.pixels_at(points)])

    def misplaced(self, points: Array) -> dict[str, Array]:
        """Return for some keys of `Grasps.rejected` which points (N, 3) may not hold a grasp."""
        scene, failed = self.scene, {}
        if scene.limits.workspace is not None:
            failed["outside_workspace"] = ~scene.limits.contains(points)
        if self.explicit:
            failed["outside_mask"] = ~self.contains(points)
        said_where = bool(failed)
        if scene.robot_mask is not None:
            failed["on_robot"] = scene.robot_mask[scene.pixels_at(points)]
        if not said_where:
            failed["off_support"] = ~scene.over_support(points)
        return failed

    def sureness_at(self, pixels: Array) -> Array:
        """Return `sureness` at flat pixels (N,). It is 1 if there was no click."""
        return np.ones(len(pixels)) if self.sureness is None else self.sureness.take(pixels)

    def within(self, region: Array) -> "Choice":
        """Return the part of the choice that lies in a boolean region (h, w)."""
        mask = self.scene.visibility.to_frame(region.view(np.uint8)) > 0
        mask = mask if self.mask is None else mask & self.mask
        return replace(self, region=self.region & region, mask=mask)

    def among(self, ids: Collection[int]) -> "Choice":
        """Return the part of the choice that lies on the objects with these ids."""
        instances = self.scene.instances
        return self.within(np.isin(instances.ids, list(ids)).take(instances.labels))


Selector = Callable[[Choice], Choice]  # it raises `GraspError` if nothing fits


class UnsureChoiceError(GraspError):
    """What was asked for may be in view, but it is not clear which object it is."""


def choose(scene: Scene, at: ArrayLike | None = None) -> Choice:
    """Return what the frame's mask chooses, and within that the object at a pixel (u, v).

    A mask shows where objects end, so the choice's own scene may have more of them than `scene`.
    If there is no object at the pixel, the choice is empty.
    """
    mask, view, sureness, pixel = scene.frame.mask, scene.visibility, None, None
    if at is not None:
        clicked, sureness = _object_at(scene, pixel := _validate_pixel(at, scene))
        mask = clicked if mask is None else clicked & mask
    if mask is None or not mask.any():
        return Choice.of_mask(scene, mask)
    rows, columns = mask.nonzero()
    tiny = len(rows) * (view.pixel_size / view.stride) ** 2 < MAX_CLICK_AREA_M2
    if (
        tiny
        and at is None
        and scene.instances.given is None
        and _is_sliver(mask, scene.frame.color)
    ):
        region = Choice.of_mask(scene, mask).region
        return Choice.of_mask(
            replace(scene, instances=scene.instances.with_object(region, 1)), mask
        )
    if tiny:
        pixel = np.array([columns[len(rows) // 2], rows[len(rows) // 2]])
        clicked, sureness = _object_at(scene, pixel)
        mask = mask | clicked
    choice = _fit_objects(scene, mask, scene.frame.mask is not None)
    return replace(choice, sureness=sureness, clicked=pixel)


def choose_region(scene: Scene, region: Array) -> Choice:
    """Return the choice of a boolean region (h, w), at whose edge objects end as at a mask's."""
    mask = scene.visibility.to_frame(region.view(np.uint8)) > 0
    return _fit_objects(scene, mask, True) if mask.any() else Choice.of_mask(scene, mask)


def object_at_point(point: Array, objects: Sequence[SceneObject]) -> int | None:
    """Return the id of the object at a point (3,) in the optical frame, or None.

    The point may be on the object or inside it. Where boxes overlap, the nearest surface decides.
    """
    distances = {}
    for each in objects:
        local = transform_points(np.linalg.inv(each.box.pose), point)
        if (np.abs(local) <= np.array(each.size) / 2 + MAX_POINT_DISTANCE_M).all():
            distances[each.id] = np.linalg.norm(each.points - point, axis=1).min()
    return min(distances, key=distances.__getitem__, default=None)


def _fit_objects(scene: Scene, mask: Array, outlined: bool) -> Choice:
    """Return the choice of a mask (H, W). If the user `outlined` it, objects end at its edge."""
    instances, target = scene.instances, Choice.of_mask(scene, mask).region
    labels, size, raised = instances.labels, len(instances.loose), _raised(scene, target)

    def counts(region: Array) -> Array:
        return np.bincount(labels[region], minlength=size)

    side = 2 * max(1, round(MASK_SLACK_M / instances.view.pixel_size)) + 1
    square, image = np.ones((side, side), np.uint8), target.view(np.uint8)
    near = cv2.dilate(image, square) > 0
    inside, beyond = counts(target), counts(~near)
    chosen = counts(cv2.erode(image, square) > 0) >= MIN_PART_PIXELS
    chosen |= (inside > beyond) | (4 * inside > inside[1:].sum())
    if (grazed := np.flatnonzero(~chosen[1:] & (inside[1:] > 0)) + 1).size:
        rims = np.isin(labels, grazed).view(np.uint8)
        mask = mask & (instances.view.to_frame(rims) == 0)
    if 2 * counts(raised)[0] > np.count_nonzero(raised):
        # A mask may ask for what is no loose object, such as a basket.
        instances = instances.with_object(raised & (labels == 0), 0)
    if outlined and instances.given is None:
        # Between two objects the outline decides. From above, a pixel is much of a stack's height.
        neighbors = cv2.dilate((labels * ~chosen[labels]).astype("f4"), square).astype(np.int32)
        ceded = near & ~target & (labels > 0) & chosen[labels] & (neighbors > 0)
        instances = replace(instances, labels=np.where(ceded, neighbors, instances.labels))
        # It may also part two objects that the segmenter took for one, unless it marks only a spot.
        chosen &= (inside * instances.view.pixel_size**2 > 2 * MAX_CLICK_AREA_M2) | (
            3 * inside > beyond
        )
        for label in np.flatnonzero((chosen & (beyond >= MIN_PART_PIXELS))[1:]) + 1:
            instances = instances.with_object(target & (labels == label), instances.loose[label])
    return Choice.of_mask(replace(scene, instances=instances), mask)


def _is_sliver(mask: Array, color: Array) -> bool:
    """Return whether a tiny mask (H, W) outlines what shows of a covered object, and is no click.

    A dot is round, and a stroke has mostly the color of the object around it.
    """
    image, square = mask.view(np.uint8), np.ones((3, 3), np.uint8)
    if mask.sum() > MAX_SLIVER_FILL * max(cv2.boundingRect(image)[2:]) ** 2:
        return False
    around = cv2.dilate(image, square, iterations=3) > cv2.dilate(image, square)
    contrasts = np.abs(color[around] - np.median(color[mask], axis=0)).max(axis=1)
    return bool(np.mean(contrasts > MIN_SLIVER_CONTRAST) > MIN_SLIVER_OUTLINE)


def _object_at(scene: Scene, pixel: Array) -> tuple[Array, Array | None]:
    """Return the mask (H, W) of the object at a pixel (u, v), and `Choice.sureness`.

    On the bare support it is empty. Where the segmenter found no object, it is the raised surface
    that is joined to the pixel.
    """
    instances, view = scene.instances, scene.instances.view
    seen = view.camera.matrix @ view.source.rays(pixel)
    row, column = divmod(
        view.nearest_pixels(seen.astype("f4")[:, None, None]).item(), view.camera.width
    )
    spot = np.zeros(instances.labels.shape, bool)
    spot[row, column] = True
    # A click on a raised thing that is no object must not pass to its neighbor.
    reach = view.pixel_size if _raised(scene, spot).any() else MAX_CLICK_DISTANCE_M
    if label := instances.label_near(pixel, reach):
        if instances.given is not None:
            return instances.mask(label), None
        return instances.mask(label), _sureness(scene, instances.labels == label, row, column)
    offsets = view.points - view.points[:, row, column, None, None]
    near = ((offsets**2).sum(axis=0) < MAX_UNSEGMENTED_RADIUS_M**2) & (instances.labels == 0)
    _, parts = cv2.connectedComponents(_raised(scene, near).view(np.uint8))
    region = (parts == parts[row, column]) & (parts > 0)
    sureness = _sureness(scene, region, row, column) if region.any() else None
    return view.to_frame(region.view(np.uint8)) > 0, sureness


def _sureness(scene: Scene, region: Array, row: int, column: int) -> Array:
    """Return `Choice.sureness` for a click on an object, which may really be several."""
    rows, columns = region.nonzero()
    distances = np.hypot(rows - row, columns - column)
    near = distances <= distances.min() + MAX_CLICK_SHIFT_PX
    inmost = (scene.logits.border[rows, columns].clip(NO_BORDER_LOGIT) + distances)[near].argmin()
    row, column = rows[near][inmost], columns[near][inmost]
    logits = same_object_logits(scene.logits.embedding, region.shape, row, column)
    parts = sure_parts(scene.visibility, scene.logits, scene.cloud.support, scene.grouping.apart)
    doubtful = (parts > 0) & (parts != parts[row, column]) & (parts[row, column] > 0)
    sureness = np.zeros(region.shape)
    sureness[region] = sigmoid(logits[region] - DOUBTFUL_MERGE_LOGIT * doubtful[region])
    return np.interp(sureness, SAME_OBJECT_CHANCES, (0, 1))


def _raised(scene: Scene, region: Array) -> Array:
    """Return the part of a region (h, w) of `visibility` that is not on a support."""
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
