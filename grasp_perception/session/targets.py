"""The object that a job is to fetch, followed while others are taken off it.

It shows more of itself each time, and may be jostled, so its id does not last. Its surface does.
"""

import cv2
import numpy as np

from ..geometry.transforms import transform_points
from ..scene.choice import Choice, choose
from ..scene.scene import Scene
from ..scene.visibility import Visibility, depth_noise, look_up
from ..utils.arrays import Array

SAMPLES = 128  # points that stand for a surface
MIN_STAYED_SHARE, MAX_FREE_SHARE = 0.35, 0.3  # of those: seen again, and in space that is now free
SURE_SHARE = 0.95  # of the highest `Choice.sureness`
MAX_JUMP_M = 0.12  # of an object that is jostled
MAX_COLOR_DISTANCE = 0.13  # between alike colors, as `_color_codes`
MIN_LIKENESS, MAX_RIVAL_LIKENESS = 0.6, 0.75  # of a moved object; of its rival, as a share of that


class Target:
    """One chosen object. Points are in the optical frame of the last view that it was given.

    Attributes:
        picked: whether a pick of it was reported. It may turn out to be still there.
        may_be_picked: whether it counts as picked if it has gone in the next view.
        choice: the object in that view, if it was found there.
    """

    choice: Choice | None
    _points: Array
    _to_view: Array

    def __init__(self, choice: Choice) -> None:
        self.picked = self.may_be_picked = False
        self._keep(choice)

    def move(self, motion: Array) -> None:
        """Follow the camera's 4x4 motion, from the last optical frame to the new one."""
        self._points = transform_points(motion, self._points)
        self._to_view = self._to_view @ np.linalg.inv(motion)

    def find(self, scene: Scene) -> None:
        """Set `choice` for a new scene. In doubt it is None, and never another object's."""
        self.choice = None
        pixel = self._stayed(scene)
        if self.may_be_picked and scene.visibility.sees_through(self._points).mean() > 0.5:
            self.picked = True
        self.may_be_picked = False
        if pixel is None and not self.picked and scene.visibility.has_color:
            pixel = self._moved(scene)
        if pixel is not None:
            at = np.ravel(scene.pixels_at(scene.visibility.surface(np.array([pixel])).T))[::-1]
            if (choice := choose(scene, at)).region.any():
                self._keep(choice)

    def _keep(self, choice: Choice) -> None:
        self.choice = choice
        view, sure = choice.scene.visibility, choice.region
        if choice.sureness is not None:  # or the target would creep onto its neighbors
            sure = sure & (choice.sureness >= SURE_SHARE * choice.sureness[sure].max())
        self._points, self._colors = _surface(view, sure)
        self._view, self._to_view = view, np.eye(4)

    def _stayed(self, scene: Scene) -> int | None:
        """Return the flat pixel in the middle of its surface, if that is still in place."""
        view, seen = scene.visibility, scene.visibility.project_points(self._points)
        pixels = view.nearest_pixels(seen)[:, 0]
        same = _agrees(view, self._points, self._colors)
        if (
            same.mean() < MIN_STAYED_SHARE
            or view.sees_through(self._points).mean() > MAX_FREE_SHARE
        ):
            return None
        labels = scene.instances.labels.take(pixels)
        same &= labels == np.bincount(labels[same]).argmax()
        return _innermost(view, pixels[same], scene.logits.border)

    def _moved(self, scene: Scene) -> int | None:
        """Return a flat pixel of the one object nearby that looks like it, and has moved too."""
        view, instances, likeness = scene.visibility, scene.instances, {0: 0.0}
        distances = np.linalg.norm(instances.centers - self._points.mean(axis=0), axis=1)
        for label in np.flatnonzero((distances < MAX_JUMP_M) & (instances.areas > 0)).tolist():
            points, colors = _surface(view, instances.labels == label)
            before = _agrees(self._view, transform_points(self._to_view, points), colors)
            gaps = np.linalg.norm(self._colors[:, None] - colors, axis=2)
            own, other = ((gaps.min(axis) < MAX_COLOR_DISTANCE).mean() for axis in (1, 0))
            likeness[label] = (own * other) ** 0.5 * (1 - before.mean() * (before.mean() > 0.6))
        best, rival = [*sorted(likeness, key=lambda label: -likeness[label]), 0][:2]
        if likeness[best] < MIN_LIKENESS or likeness[rival] > MAX_RIVAL_LIKENESS * likeness[best]:
            return None
        return _innermost(view, np.flatnonzero(instances.labels == best), scene.logits.border)


def targets_of(choice: Choice) -> list[Target]:
    """Return a target for each object that a choice means."""
    return [Target(choice.among([each])) for each in choice.meant]


def _surface(view: Visibility, region: Array) -> tuple[Array, Array]:
    """Return points (N, 3) and their `_color_codes`, away from the outline if there is room."""
    inner = cv2.erode(region.view(np.uint8), np.ones((3, 3), np.uint8))
    pixels = np.flatnonzero(inner if 4 * inner.sum() > region.sum() else region)
    pixels = pixels[:: len(pixels) // SAMPLES + 1]
    return view.surface(pixels).T, _color_codes(view, pixels)


def _color_codes(view: Visibility, pixels: Array) -> Array:
    """Return colors (N, 3) as logarithms, in which brightness counts less than hue."""
    logs = np.log(view.color.reshape(-1, 3)[pixels] + 16.0)
    return np.asarray(logs - 0.8 * logs.mean(axis=1, keepdims=True))


def _agrees(view: Visibility, points: Array, colors: Array) -> Array:
    """Return which points (N, 3) a view shows in their place, and in their color."""
    seen = view.project_points(points)
    near = np.abs(look_up(view.filled, seen, np.inf) - seen[2]) < depth_noise(seen[2])
    there = _color_codes(view, view.nearest_pixels(seen)[:, 0])
    return np.asarray(
        near[:, 0] & (np.linalg.norm(there - colors, axis=1) < 2 * MAX_COLOR_DISTANCE)
    )


def _innermost(view: Visibility, pixels: Array, border: Array) -> int:
    """Return the flat pixel that is near the middle of some, and far from any border."""
    places = np.transpose(np.divmod(pixels, view.camera.width))
    offsets = np.linalg.norm(places - np.median(places, axis=0), axis=1)
    return int(pixels[(offsets / (offsets.mean() + 1) + border.take(pixels).clip(-4)).argmin()])
