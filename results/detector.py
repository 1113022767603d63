"""Detection by any version of the package, through its public API, in a process of its own.

That process chooses the version, so this module must not import the package at its top.
"""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple


class Answer(NamedTuple):
    """A detection in types that all versions share."""

    grasps: list[SimpleNamespace]  # with score, position, orientation and width
    masks: list[Any]  # of the objects
    best: list[float]  # the highest score of each object, or 0
    seconds: float


Detect = Callable[..., Answer]  # as `detect`


def detect(
    folder: Path, name: str, seed: int = 0, mask: Any = None, at: Any = None, gripper: str = "panda"
) -> Answer:
    """Detect in a folder's frame. A seed changes depth by a trifle, and so the chaotic search."""
    pipeline, frame = _pipeline(gripper), frames(folder)[name]
    frame = replace(frame, depth=frame.depth * (1 + 1e-5 * seed), mask=mask)
    start = time.perf_counter()
    found = pipeline.detect(frame, at=at)
    seconds = time.perf_counter() - start
    fields = "score", "position", "orientation", "width"
    grasps = [SimpleNamespace(**{key: getattr(each, key) for key in fields}) for each in found]
    best = [each.grasps[0].score if each.grasps else 0 for each in found.objects]
    return Answer(grasps, [each.mask for each in found.objects], best, seconds)


@cache
def frames(folder: Path) -> dict[str, Any]:
    """Return a folder's frames by name."""
    from grasp_perception import read_frames

    return {frame.name: frame for frame in read_frames(folder)}


@contextmanager
def detector_of(tree: Path) -> Iterator[Detect]:
    """Yield `detect` as the package in the folder `tree` does it."""
    with ProcessPoolExecutor(1, get_context("spawn"), _import_from, (tree,)) as process:
        yield lambda *given, **named: process.submit(detect, *given, **named).result()


def _import_from(tree: Path) -> None:
    sys.path.insert(0, str(tree))
    import grasp_perception

    assert Path(grasp_perception.__file__).parents[1] == tree, "another version was imported"


@cache
def _pipeline(gripper: str) -> Any:
    from grasp_perception import GraspPipeline

    return GraspPipeline(device="cpu", gripper=gripper)
