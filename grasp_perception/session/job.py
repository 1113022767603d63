"""A job: the actions that empty a place or fetch a chosen object, until it is done or stuck."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..geometry.transforms import make_pose, transform_points, yaw_rotation
from ..grasp import Grasp
from ..planning.results import Grasps
from ..scene.choice import Choice
from ..utils.arrays import Array
from .emptiness import why_unseen

LOOKS = 3  # frames in a row without a grasp, after which a job ends; sensor noise hides some
MAX_TRIES = 5  # of one object
MAX_FAILURES = 30  # in a row, since an object that is pushed about may get new ids
NEXT_VIEW_RAD = math.tau / LOOKS  # about the vertical
MIN_VIEW_OFFSET_M = 0.1  # from straight above, a camera gains nothing by going around


@dataclass(frozen=True, eq=False)
class Action:
    """What a robot should do next, and in a sentence why.

    Attributes:
        kind: `pick` its `grasp`, or `look` and give a new frame. A job ends with `done`, or with
            `stuck` if objects remain.
        grasp: in the optical frame of the frame that was answered.
        view: a 4x4 pose of the camera, in the world of the frames' poses, that may show more.
    """

    kind: Literal["pick", "look", "done", "stuck"]
    reason: str
    grasp: Grasp | None = None
    view: Array | None = None


class Job:
    """The progress of one job. Its objects are those of the frames' choice."""

    def __init__(self) -> None:
        self._looks, self._failures, self._tries = 0, 0, Counter[int | None]()
        self._asked: tuple[object, ...] | None = None  # the pixel and the mask
        self._wanted: list[int] = []  # the ids that those meant, or none for all in the choice
        self._picked: set[int | None] = set()

    def select(self, asked: tuple[object, ...], choice: Choice) -> Choice:
        """Return the choice, kept on the objects that the same request meant at first."""
        if asked != self._asked and (choice.shares.any() or not self._wanted):
            self._wanted = choice.meant
            self._asked = asked if choice.shares.any() else None
        if not self._wanted:
            return choice
        in_place = choice.among(self._wanted)
        return (
            in_place if in_place.region.any() else Choice.of_mask(choice.scene).among(self._wanted)
        )

    def report(self, grasp: Grasp, success: bool) -> None:
        """Count the outcome of a pick."""
        self._tries[grasp.object_id] += 1
        self._failures = 0 if success else self._failures + 1
        if success:
            self._picked.add(grasp.object_id)

    def decide(self, grasps: Grasps, missing: Mapping[int, bool]) -> Action:
        """Return the action for a frame's grasps. `missing` is from `ObjectTracks`."""
        if self._failures >= MAX_FAILURES:
            return Action("stuck", f"The last {MAX_FAILURES} picks have all failed.")
        hopeful = [each for each in grasps if self._tries[each.object_id] < MAX_TRIES]
        if hopeful:
            self._looks, best = 0, min(hopeful, key=lambda each: self._tries[each.object_id])
            return Action("pick", f"Object {best.object_id} has a grasp of {best.score:.2f}.", best)

        self._looks += 1
        last = self._looks >= LOOKS
        if problem := self._problem(grasps, missing):
            if last:
                return Action("stuck", problem)
            return Action("look", problem, view=_other_side(grasps))
        if self._wanted:
            return Action("done", "What was chosen has been picked.")
        if missing and not last:
            return Action("look", "An object that was seen earlier may still be there.")
        return Action("done", "Nothing is left.")

    def _problem(self, grasps: Grasps, missing: Mapping[int, bool]) -> str | None:
        """Return why the job is not done, in a frame that has no grasp to try."""
        choice, reason = grasps.choice, grasps.reason or f"Each was tried {MAX_TRIES} times."
        if choice is None or choice.scene.fault:
            return reason
        ids = choice.scene.instances.ids
        known = choice.listed | [n in self._tries or n in self._wanted for n in ids]  # tiny too
        if chosen := ids[known & (choice.shares > 0)].tolist():
            return f"Objects remain (ids {', '.join(map(str, sorted(chosen)))}). {reason}"
        if self._wanted:
            lost = [n for n in self._wanted if n not in self._picked or n in missing]
            return f"The chosen object {lost[0]} is not found, but may be there." if lost else None
        if choice.explicit and not (choice.region.any() or self._picked):
            return reason
        if not choice.explicit and (hidden := [n for n in missing if missing[n]]):
            return f"Object {hidden[0]} was seen earlier, and its place is now hidden."
        unseen = why_unseen(choice.scene, None)
        return unseen and f"There is no grasp, and {unseen}"


def _other_side(grasps: Grasps) -> Array | None:
    """Return the camera's pose (4, 4) a part of the way around the objects, if that shows more."""
    if not (grasps.scene and grasps.objects) or (pose := grasps.scene.frame.pose) is None:
        return None
    middle = transform_points(pose, np.mean([each.center for each in grasps.objects], axis=0))
    if math.dist(middle[:2], pose[:2, 3]) < MIN_VIEW_OFFSET_M:
        return None
    return np.asarray(make_pose(middle) @ yaw_rotation(NEXT_VIEW_RAD) @ make_pose(-middle) @ pose)
