"""Object ids that last from frame to frame. In doubt an object gets a new id, never another's.

An object has stayed if two frames agree on its surface. It has moved if its old place is now empty,
its new place was empty before, and it looks the same. So a twin that comes into view, or that lay
under it, does not take its id.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, cycle, product
from typing import NamedTuple

import numpy as np

from ..geometry.transforms import transform_points
from ..scene.choice import MIN_OBJECT_AREA_M2
from ..scene.instances import Instances
from ..scene.objects import SceneObject, scene_objects
from ..scene.visibility import Visibility, depth_noise, look_up
from ..utils.arrays import Array

MAX_OBJECT_ID = 2**16 - 1  # ids fit a 16-bit image, and then start again at 1
MAX_MISSES = 300  # frames for which the id of an object that is not in view is kept
MAX_MISSING = 150  # such objects are kept, or a busy scene would take ever longer
SAMPLES = 96  # points that stand for an object's surface
MAX_FREE_SHARE = 0.15  # of those; if more lie in free space, the object is not there
MIN_KNOWN_SHARE = 0.6  # of an object that has stayed; with less, it has merged with another
MAX_STEP_M = 0.035  # between two frames. A longer move needs color, and no rival.
# Two colors are alike if the logarithms of these differ by less: each channel against their mean,
# and that mean, which changes with the exposure and the side in view.
COLOR_TOLERANCES = np.array([0.12, 0.12, 0.12, 0.4])
SIZE_TOLERANCE_M, SIZE_TOLERANCE_SHARE = 0.006, 0.08  # of each side of a box; the two add up

_SAMPLED = np.random.default_rng(0).random(SAMPLES)


class _Evidence(NamedTuple):
    """What one view shows of an object that was seen in another."""

    absent: bool  # whether it shows free space, or another color, in the object's place
    pixels: Array  # the flat indices at which it shows the object's surface
    hidden: float  # the share of that surface which it cannot see


class MissingObject(NamedTuple):
    """An object that is not found in the last frame, but was not seen to go."""

    center: Array  # (3,) in that frame's optical frame
    area: float  # in square meters
    hidden: bool  # if not, the frame still shows its surface


@dataclass(eq=False)
class _Sighting:
    """How an object was last seen. Points are in the optical frame of the tracker's last frame."""

    source: SceneObject | None  # dropped once the object is missed, since it holds whole images
    points: Array  # (SAMPLES, 3)
    colors: Array  # (SAMPLES, 3)
    center: Array
    area: float  # in square meters, across the line of sight
    may_jump: bool  # not if the image's edge hid a part of it, or if it was picked
    listed: bool = True  # whether it was reported as an object
    misses: int = 0
    hidden: bool = False  # whether the last frame could not see its place
    gone: bool = False  # whether its place has been seen without it since

    @classmethod
    def of(cls, source: SceneObject, view: Visibility, center: Array) -> "_Sighting":
        pixels, (height, width) = source.pixels, view.filled.shape
        rows, columns = np.divmod(pixels, width)
        margin = min(rows[0], columns.min(), height - 1 - rows[-1], width - 1 - columns.max())
        sample = pixels[(_SAMPLED * len(pixels)).astype(int)]
        colors = view.color.reshape(-1, 3)[sample]
        return cls(source, view.surface(sample).T, colors, center, source.area, bool(margin))

    @cached_property
    def size(self) -> Array:
        """The sides (3,) of its box, sorted, so that they survive a turn."""
        assert self.source
        return np.sort(self.source.size)

    @cached_property
    def color(self) -> Array:
        """Its mean color (3,), as `_color_codes` gives it."""
        return _color_codes(self.colors.mean(axis=0))

    def looks_like(self, other: "_Sighting") -> bool:
        if not all(abs(self.color - other.color) < COLOR_TOLERANCES):
            return False
        return all(
            abs(self.size - other.size) < SIZE_TOLERANCE_M + SIZE_TOLERANCE_SHARE * self.size
        )


def _evidence(seen: dict[int, _Sighting], view: Visibility, to_view: Array) -> dict[int, _Evidence]:
    """Return what a view shows in the place of each object."""
    if not seen:
        return {}
    points = transform_points(to_view, np.array([each.points for each in seen.values()]))
    there, free = view.project_points(points), view.sees_through(points)
    same = np.abs(look_up(view.filled, there, np.inf) - there[2]) < depth_noise(there[2])
    pixels, weights = view.nearest_pixels(there), same / same.sum(axis=1, keepdims=True).clip(1)
    colors = [each.colors for each in seen.values()], view.color.reshape(-1, 3)[pixels]
    earlier, later = _color_codes((weights[:, None] @ np.array(colors))[:, :, 0])
    recolored = (np.abs(earlier - later) >= COLOR_TOLERANCES).any(axis=1)
    absent = np.maximum(free.mean(axis=1), recolored * same.mean(axis=1)) > MAX_FREE_SHARE
    hidden = (~free & ~same).mean(axis=1)
    return {n: _Evidence(absent[i], pixels[i, same[i]], hidden[i]) for i, n in enumerate(seen)}


def _color_codes(colors: Array) -> Array:
    """Return the values (..., 4) of RGB colors (..., 3) to which `COLOR_TOLERANCES` apply."""
    logs = np.log(colors + 16)
    mean = logs.mean(axis=-1, keepdims=True)
    return np.concatenate([logs - mean, mean], axis=-1)


class ObjectTracks:
    """Gives objects ids that last from frame to frame.

    Attributes:
        shifts: by id, how far each object has moved (3,) since it was last seen, in the newest
            optical frame. A new object has none.
    """

    def __init__(self) -> None:
        self._known: dict[int, _Sighting] = {}
        self._ids = cycle(range(1, MAX_OBJECT_ID + 1))
        self._last: Visibility | None = None
        self.shifts: dict[int, Array] = {}

    @property
    def missing(self) -> dict[int, MissingObject]:
        """The missing objects, by id."""
        return {
            n: MissingObject(each.center, each.area, each.hidden)
            for n, each in self._known.items()
            if each.misses and not each.gone and each.area > MIN_OBJECT_AREA_M2
        }

    @property
    def places(self) -> Array:
        """The last centers (N, 3) of the objects that were listed, also of those that have gone."""
        return np.reshape([each.center for each in self._known.values() if each.listed], (-1, 3))

    def picked(self, object_id: int | None) -> None:
        """Note that an object was taken away, so that a twin which turns up is not taken for it."""
        if object_id in self._known:
            self._known[object_id].may_jump = False

    def update(self, instances: Instances, motion: Array, listed: Array) -> Instances:
        """Return a frame's instances with lasting ids.

        `motion` is the 4x4 transform from the last frame's optical frame to this one's. `listed`
        is `Choice.listed`.
        """
        for each in () if np.array_equal(motion, np.eye(4)) else self._known.values():
            each.points = transform_points(motion, each.points)
            each.center = transform_points(motion, each.center)
        view, labels = instances.view, np.flatnonzero(instances.areas)
        seen = {
            label: _Sighting.of(each, view, instances.centers[label])
            for label, each in zip(labels.tolist(), scene_objects(instances, labels), strict=True)
        }
        for label, each in seen.items():
            each.listed = listed[label]
        ids, self._last = self._match(seen, instances, np.linalg.inv(motion)), view
        self.shifts = {old: seen[new].center - self._known[old].center for new, old in ids.items()}
        for new in sorted(set(range(1, instances.count + 1)) - ids.keys()):
            ids[new] = next(each for each in self._ids if each not in self._known)
        missing = [(n, self._known[n]) for n in self._known.keys() - ids.values()]
        missing.sort(key=lambda pair: (not pair[1].listed, pair[1].gone, pair[1].misses))
        for rank, (old, missed) in enumerate(missing):
            _, missed.source, missed.misses = missed.size, None, missed.misses + 1
            if missed.misses > MAX_MISSES or rank >= MAX_MISSING:
                del self._known[old]
        self._known |= {ids[new]: each for new, each in seen.items()}
        return instances.with_ids(np.array([0, *map(ids.get, sorted(ids))]))

    def _match(
        self, seen: dict[int, _Sighting], instances: Instances, to_last: Array
    ) -> dict[int, int]:
        """Return the lasting id for each of a frame's labels that belongs to a known object."""
        if self._last is None:
            return {}
        view, known, owners = instances.view, self._known, instances.labels.ravel()
        before, stayed = _evidence(seen, self._last, to_last), []
        now = _evidence({n: each for n, each in known.items() if not each.gone}, view, np.eye(4))
        for old, each in known.items():
            evidence = now.get(old)
            each.gone = evidence is None or evidence.absent
            each.hidden = evidence is not None and evidence.hidden > 0.5
            if not evidence or each.gone or not (there := owners[evidence.pixels]).any():
                continue
            counts = np.bincount(there[there > 0])
            new = int(counts.argmax())
            covered = counts.max() / SAMPLES * each.area / seen[new].area
            if not before[new].absent and covered + before[new].hidden > MIN_KNOWN_SHARE:
                change = abs(np.log(each.area / seen[new].area))
                stayed.append((change + 0.1 * (each.misses > 0), new, old))
        ids = _assign(stayed, {})

        def free_pairs(news: Iterable[int], olds: Iterable[int]) -> Iterator[tuple[int, int]]:
            """Return the pairs of a label and an id that are both unmatched, and of one color."""
            news = [
                new for new in news if before[new].hidden < 1 - MAX_FREE_SHARE and new not in ids
            ]
            olds = list(set(olds) - set(ids.values()))
            colors = np.reshape([seen[new].color for new in news], (-1, 1, 4))
            differences = colors - np.reshape([known[old].color for old in olds], (-1, 4))
            alike = (np.abs(differences) < COLOR_TOLERANCES).all(axis=2)
            return compress(product(news, olds), alike.ravel().tolist())

        steps = [
            (distance, new, old)
            for new, old in free_pairs(seen, (n for n, each in known.items() if not each.misses))
            if (distance := math.dist(seen[new].center, known[old].center)) < MAX_STEP_M
            if known[old].looks_like(seen[new])
        ]
        ids = _assign(steps, ids)
        arrived = (new for new in seen if view.has_color and before[new].absent)
        left = (old for old, each in known.items() if each.gone and each.may_jump)
        jumps = [
            (new, old)
            for new, old in free_pairs(arrived, left)
            if known[old].looks_like(seen[new])
            if not any(known[old].looks_like(seen[twin]) for _, twin, _ in steps)
        ]
        news, olds = [new for new, _ in jumps], [old for _, old in jumps]
        return ids | {new: old for new, old in jumps if news.count(new) == olds.count(old) == 1}


def _assign(pairs: list[tuple[float, int, int]], ids: dict[int, int]) -> dict[int, int]:
    """Return `ids` with more pairs of a cost, a label and a lasting id, the cheapest first."""
    for _, new, old in sorted(pairs):
        if new not in ids and old not in ids.values():
            ids = ids | {new: old}
    return ids
