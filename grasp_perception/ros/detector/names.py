"""The names by which one request chooses an object: an id, a class, words, a pixel or a point."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from ...errors import GraspError
from ...geometry.transforms import transform_points
from ...scene.choice import Choice, choose, object_at_point
from ...scene.objects import SceneObject
from ...utils.arrays import Array
from ...words.matching import candidates, words_in
from .detection import FrameResult


def select_named(
    name: str,
    result: FrameResult,
    objects: Sequence[SceneObject],
    to_poses: Callable[[str], Array],
    choice: Choice,
) -> Choice:
    """Return the choice of what a name means among some of a result's objects, as a `Selector`.

    The name is `text:WORDS`, `pixel:U V`, `point:X Y Z [FRAME]`, or as for `Classes.select`.
    `to_poses` gives the 4x4 transform from a TF frame to that of the result's poses.
    """
    if (text := words_in(name)) is not None:
        assert result.matcher
        ids = [each.id for each in objects]
        objects = [each for each in candidates(choice) if each.id in ids]
        return choice.among([result.matcher.find(text, objects, choice)])
    match re.findall(r"[^\s,:]+", name) if ":" in name else []:
        case ["pixel", *numbers]:
            if not (clicked := choose(choice.scene, _numbers(name, numbers, "U V"))).region.any():
                raise GraspError(f"no object is at {name!r}. Give a pixel on the object.")
            return clicked
        case ["point", *words]:
            point = _numbers(name, words[:3] if len(words) == 4 else words, "X Y Z")
            frame = words[3].lstrip("/") if words[3:] else result.header.frame_id
            point = transform_points(np.linalg.inv(result.from_camera) @ to_poses(frame), point)
            if (found := object_at_point(point, objects)) is None:
                raise GraspError(f"no object is at {name!r}. Give a point on it, in meters.")
            return choice.among([found])
    return result.classes.select(name, objects, choice)


def _numbers(name: str, words: Sequence[str], wanted: str) -> Array:
    """Return a name's numbers, which must be as many as the letters `wanted`."""
    try:
        numbers = np.array(words, float)
    except ValueError:
        numbers = np.zeros(0)
    if len(numbers) != len(wanted.split()) or not np.isfinite(numbers).all():
        raise GraspError(f"{name!r} is malformed. Write {name.partition(':')[0]}:{wanted}.")
    return numbers
