"""The object that a job is to fetch, followed while others are taken off it.

It shows more of itself each time, and may be jostled, so its id does not last. Its surface does,
and above all the point that was clicked: the outline of a sliver is often a neighbor's.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.transforms import transform_points
from ..scene.choice import Choice, choose, choose_region
from ..scene.scene import Scene
from ..scene.visibility import Visibility, depth_noise, look_up
from ..utils.arrays import Array

SAMPLES = 128  # points that stand for a surface
MIN_STAYED_SHARE, MAX_FREE_SHARE = 0.35, 0.3  # of those: seen again, and in space that is now free
MAX_SLID_SHARE = 0.02  # of those, in free space; the rest of a plain thing matches after a slide
PATCH_RADIUS, MIN_PATCH_SHARE = 2, 0.5  # pixels around a click; and of those, seen again
MIN_HIDDEN_SHARE = 0.6  # of the surface of an object that is lost
SURE_SHARE = 0.95  # of the highest `Choice.sureness`
MAX_COLOR_DISTANCE = 0.26  # between alike colors, as `_color_codes`
MAX_JUMP_M = 0.2  # of an object that is jostled
MIN_MOVED_LOGIT, MIN_LEAD_LOGIT = 1.0, 1.2  # that an object is the target; and over the next
SURE_MOVED_LOGIT = 2.5  # the same, if the target may instead have gone with another
MIN_SHIFTED_SHARE, MAX_LOOK_ALIKE_SHARE = 0.6, 0.4  # of a surface, after the best of `_SHIFTS`

_SHIFTS = 0.004 * np.mgrid[-6:7, -6:7, -4:5:2].reshape(3, -1).T  # meters by which a pile settles


class _Surface(NamedTuple):
    """Points (N, 3) and their `_color_codes`."""

    points: Array
    colors: Array

    @classmethod
    def of(cls, view: Visibility, region: Array) -> "_Surface":
        """Return samples of a region (h, w), away from its outline if there is room."""
        inner = cv2.erode(region.view(np.uint8), np.ones((3, 3), np.uint8))
        pixels = np.flatnonzero(inner if 4 * inner.sum() > region.sum() else region)
        pixels = pixels[:: len(pixels) // SAMPLES + 1]
        return cls(view.surface(pixels).T, _color_codes(view, pixels))

    def transformed(self, motion: Array) -> "_Surface":
        return self._replace(points=transform_points(motion, self.points))

    def match(self, view: Visibility) -> tuple[Array, Array]:
        """Return each point's flat pixel (N,) in a view, and whether it is there in its color."""
        seen = view.project_points(self.points)
        pixels = view.nearest_pixels(seen)[:, 0]
        near = np.abs(look_up(view.filled, seen, np.inf) - seen[2]) < depth_noise(seen[2])
        offsets = _color_codes(view, pixels) - self.colors
        return pixels, near[:, 0] & (np.linalg.norm(offsets, axis=1) < MAX_COLOR_DISTANCE)

    def registered(self, view: Visibility) -> "_Surface":
        """Return the surface after the short shift at which most of it matches a view."""
        shifted = self.points + _SHIFTS[:, None]
        tiled = _Surface(shifted.reshape(-1, 3), np.tile(self.colors, (len(_SHIFTS), 1)))
        shares = tiled.match(view)[1].reshape(len(_SHIFTS), -1).mean(axis=1)
        costs = np.linalg.norm(_SHIFTS, axis=1)  # of equal matches, the nearest
        return self._replace(points=shifted[(shares - costs).argmax()])

    def seen_in(self, view: Visibility) -> Array:
        """Return the flat pixels at which a view shows points in their place and their color."""
        pixels, there = self.match(view)
        return np.asarray(pixels[there])


class _Outline(NamedTuple):
    """What the user's mask said in one view. That holds for every surface until it moves."""

    view: Visibility
    inside: Array  # (h, w) bool
    outside: Array
    to_view: Array  # (4, 4) from the newest optical frame

    @classmethod
    def of(cls, choice: Choice) -> "_Outline | None":
        """Return the outline of a choice, or None if no mask has drawn it."""
        view, mask = choice.scene.visibility, choice.scene.frame.mask
        if mask is None or choice.clicked is not None:
            return None
        near = cv2.dilate(view.from_frame(mask.view(np.uint8)), np.ones((3, 3), np.uint8))
        return cls(view, choice.region, near == 0, np.eye(4))

    def correct(self, found: Choice) -> Choice:
        """Return a later click's choice, without what was outside and with what was inside."""
        view, region = found.scene.visibility, found.region
        pixels = np.flatnonzero(region | (found.scene.instances.labels > 0))
        seen = _Surface(view.surface(pixels).T, _color_codes(view, pixels)).transformed(
            self.to_view
        )
        before, stayed = seen.match(self.view)
        inside, outside = np.zeros((2, *region.shape), np.uint8)
        inside.put(pixels, stayed & self.inside.take(before))
        in_place = inside.sum() >= MIN_STAYED_SHARE * self.inside.sum() and not self._has_slid(view)
        arrived = in_place & self.view.sees_through(seen.points)  # so it is another thing
        outside.put(pixels, stayed & self.outside.take(before) | arrived)
        outside = cv2.morphologyEx(outside & region, cv2.MORPH_OPEN, np.ones((3, 3)))
        if in_place:  # what has come into view goes with the nearer of the two
            near, far = (cv2.distanceTransform(1 - x, cv2.DIST_L2, 3) for x in (inside, outside))
            region = (inside > 0) | region & (near < far)
        else:
            region = region & (outside == 0) & (2 * outside.sum() < region.sum())
        sureness = None if found.sureness is None else np.maximum(found.sureness, in_place * inside)
        return replace(choose_region(found.scene, region), sureness=sureness)

    def _has_slid(self, view: Visibility) -> bool:
        own = _Surface.of(self.view, self.inside).transformed(np.linalg.inv(self.to_view))
        return bool(view.sees_through(own.points).mean() > MAX_SLID_SHARE)


class Target:
    """One chosen object. Points are in the optical frame of the last view that it was given.

    Attributes:
        picked: whether a pick of it was reported, and it has not been seen since.
        may_be_picked: whether it counts as picked if it has gone in the next view.
        choice: the object in that view, if it was found there.
    """

    choice: Choice | None
    _surface: _Surface
    _to_view: Array

    def __init__(self, choice: Choice) -> None:
        self.picked = self.may_be_picked = False
        self._keep(choice)
        self._patch, self._outline = _patch_around_click(choice), _Outline.of(choice)

    def move(self, motion: Array) -> None:
        """Follow the camera's 4x4 motion, from the last optical frame to the new one."""
        self._surface = self._surface.transformed(motion)
        self._patch = self._patch and self._patch.transformed(motion)
        self._to_view = self._to_view @ np.linalg.inv(motion)
        if outline := self._outline:
            self._outline = outline._replace(to_view=outline.to_view @ np.linalg.inv(motion))

    def find(self, scene: Scene) -> None:
        """Set `choice` for a new scene. In doubt it is None, and never another object's."""
        self.choice, view = None, scene.visibility
        pixel = _stayed(self._patch, scene, MIN_PATCH_SHARE) if self._patch else None
        if pixel is None:
            pixel = _stayed(self._surface, scene, MIN_STAYED_SHARE)
        gone = self.may_be_picked and view.sees_through(self._surface.points).mean() > 0.5
        if pixel is None and not self.picked and view.has_color:
            pixel = self._moved(scene, SURE_MOVED_LOGIT if gone else MIN_MOVED_LOGIT)
            if pixel is None and not gone:
                pixel = self._shifted(scene)
        self.picked, self.may_be_picked = self.picked or bool(gone), False
        if pixel is not None:
            at = np.ravel(scene.pixels_at(view.surface(np.array([pixel])).T))[::-1]
            choice = choose(scene, at)
            if self._outline and choice.region.any():
                choice = self._outline.correct(choice)
            if choice.region.any():
                self.picked = False
                self._keep(choice)

    def hidden_by(self, scene: Scene) -> list[int]:
        """Return the labels of the objects that now hide it, with the one that hides most first."""
        if self.choice or self.picked:
            return []
        view, seen = scene.visibility, scene.visibility.project_points(self._surface.points)
        hidden = look_up(view.filled, seen, np.inf) < seen[2] - depth_noise(seen[2])
        if hidden.mean() < MIN_HIDDEN_SHARE:
            return []
        counts = Counter(scene.instances.labels.take(view.nearest_pixels(seen)[hidden]).tolist())
        return [label for label, _ in counts.most_common() if label]

    def _keep(self, choice: Choice) -> None:
        self.choice = choice
        view, sure = choice.scene.visibility, choice.region
        if choice.sureness is not None:  # or the target would creep onto its neighbors
            sure = sure & (choice.sureness >= SURE_SHARE * choice.sureness[sure].max())
        self._surface, self._region = _Surface.of(view, sure), choice.region
        self._view, self._to_view = view, np.eye(4)

    def _shifted(self, scene: Scene) -> int | None:
        """Return a flat pixel of its surface close by, unless a look-alike was there before."""
        surface = self._surface.registered(scene.visibility)
        pixels, there = surface.transformed(self._to_view).match(self._view)
        if np.mean(there & ~self._region.take(pixels)) > MAX_LOOK_ALIKE_SHARE:
            return None
        return _stayed(surface, scene, MIN_SHIFTED_SHARE)

    def _moved(self, scene: Scene, least: float) -> int | None:
        """Return a flat pixel of the one object nearby that looks like it, and has moved too."""
        view, instances, logits = scene.visibility, scene.instances, {0: -np.inf}
        distances = np.linalg.norm(instances.centers - self._surface.points.mean(axis=0), axis=1)
        for label in np.flatnonzero((distances < MAX_JUMP_M) & (instances.areas > 0)).tolist():
            other = _Surface.of(view, region := instances.labels == label)
            was_there = len(other.transformed(self._to_view).seen_in(self._view)) / len(
                other.points
            )
            gaps = np.linalg.norm(self._surface.colors[:, None] - other.colors, axis=2)
            gap = (gaps.min(axis=0).mean() + gaps.min(axis=1).mean()) / 2
            growth = np.log(region.sum() / self._region.sum())
            # A logistic regression, on objects of the training shapes that picks had moved.
            features = 1, np.log(max(gap, 0.05)), was_there, distances[label], growth**2
            logits[label] = np.dot(features, (-2.5, -2.44, -3.38, -26.3, -0.14))
        best, rival = [*sorted(logits, key=lambda label: -logits[label]), 0][:2]
        if logits[best] < max(least, logits[rival] + MIN_LEAD_LOGIT):
            return None
        return _innermost(view, np.flatnonzero(instances.labels == best), scene.logits.border)


def choice_of(targets: Sequence[Target], scene: Scene) -> Choice:
    """Return the choice of all the targets that were found in a scene."""
    found = [each.choice for each in targets if each.choice]
    if len(found) == 1:
        return found[0]
    nothing = np.zeros(scene.instances.labels.shape, bool)
    choice = choose_region(scene, np.any([nothing, *(each.region for each in found)], axis=0))
    sureness = (each.region if each.sureness is None else each.sureness for each in found)
    return replace(choice, sureness=np.max([0.0 * nothing, *sureness], axis=0))


def targets_of(choice: Choice) -> list[Target]:
    """Return a target for each object that a choice means, but for scraps, which soon stray."""
    meant, distinct = choice.meant, choice.scene.instances.ids[choice.distinct]
    return [Target(choice.among([each])) for each in [n for n in meant if n in distinct] or meant]


def _patch_around_click(choice: Choice) -> _Surface | None:
    """Return the surface around a click that has the clicked color, whatever its label is."""
    if choice.clicked is None:
        return None
    view = choice.scene.visibility
    center = (view.camera.matrix @ view.source.rays(choice.clicked))[:2]
    offsets = np.mgrid[-PATCH_RADIUS : PATCH_RADIUS + 1, -PATCH_RADIUS : PATCH_RADIUS + 1]
    columns, rows = np.rint(center)[:, None].astype(int) + offsets.reshape(2, -1)
    pixels = np.ravel_multi_index((rows, columns), view.filled.shape, "clip")
    colors = _color_codes(view, pixels)
    alike = np.linalg.norm(colors - colors[len(colors) // 2], axis=1) < MAX_COLOR_DISTANCE
    return _Surface(view.surface(pixels[alike]).T, colors[alike])


def _stayed(surface: _Surface, scene: Scene, least: float) -> int | None:
    """Return the flat pixel in the middle of a surface, if this share of it is still in place."""
    view, pixels = scene.visibility, surface.seen_in(scene.visibility)
    if len(pixels) < least * len(surface.points):
        return None
    if view.sees_through(surface.points).mean() > MAX_FREE_SHARE:
        return None
    labels = scene.instances.labels.take(pixels)
    return _innermost(view, pixels[labels == np.bincount(labels).argmax()], scene.logits.border)


def _color_codes(view: Visibility, pixels: Array) -> Array:
    """Return colors (N, 3) as logarithms, in which brightness counts less than hue."""
    logs = np.log(view.color.reshape(-1, 3)[pixels] + 16.0)
    return np.asarray(logs - 0.8 * logs.mean(axis=1, keepdims=True))


def _innermost(view: Visibility, pixels: Array, border: Array) -> int:
    """Return the flat pixel that is near the middle of some, and far from any border."""
    places = np.transpose(np.divmod(pixels, view.camera.width))
    offsets = np.linalg.norm(places - np.median(places, axis=0), axis=1)
    return int(pixels[(offsets / (offsets.mean() + 1) + border.take(pixels).clip(-4)).argmin()])
