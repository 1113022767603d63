"""A job: the actions that empty a place or fetch a chosen object, until it is done or stuck."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from ..geometry.transforms import OrientedBox, make_pose, transform_points, yaw_rotation
from ..grasp import Grasp, Push
from ..planning.checks import MIN_LOOSE
from ..planning.results import Grasps
from ..scene.choice import Choice
from ..scene.covering import lies_in, objects_around, objects_on
from ..scene.height_map import HeightMap
from ..scene.scene import Scene
from ..settings import SessionSettings
from ..utils.arrays import Array
from .emptiness import objects_in, shows_in_depth, why_unseen
from .object_tracks import MissingObject
from .targets import Target, choice_of, targets_of

LOOKS = 6  # frames in a row with nothing to try, after which a job ends; sensor noise hides some
COVER_LOOKS = 2  # for a grasp on a cover, before the chosen object is pulled from under it
MAX_TRIES, MAX_PUSHES = 8, 6  # of one object
MAX_FRUITLESS = 30  # actions in a row that pick nothing, since a moved object may get a new id
MISS_COST = 0.3  # in score, for each miss of a tool on an object. Other tools lose a third of it.
UNLISTED_COST = 0.15  # of a grasp that only its object lists, as it is riskier or from the side
SURE_SCORE = 0.8  # with no such grasp, a longer search is cheaper than a miss
SURE_LOOSE = 0.99  # the segmenter is less sure of a piece of a tote's rim
MAX_DISTURBANCE_M = 0.1  # from a chosen object to one that may be in the way: half a palm
NEXT_VIEW_RAD = math.tau / 3  # about the vertical
MIN_VIEW_OFFSET_M = 0.1  # from straight above, a camera gains nothing by going around


@dataclass(frozen=True, eq=False)
class Action:
    """What a robot should do next, and in a sentence why.

    Attributes:
        kind: `pick` its `grasp`, carry out its `push`, or `look` and give a new frame. A job ends
            with `done`, or with `stuck` if objects remain.
        grasp: in the optical frame of the frame that was answered, and so is `push`.
        view: a 4x4 pose of the camera, in the world of the frames' poses, that may show more.
        set_aside: whether the pick is of an object that is in the way of the chosen one.
    """

    kind: Literal["pick", "push", "look", "done", "stuck"]
    reason: str
    grasp: Grasp | None = None
    view: Array | None = None
    push: Push | None = None
    set_aside: bool = False
    # Not public: the grasp or the push, and then others that would do for an arm that cannot reach.
    options: Sequence[Grasp | Push] = field(default=(), repr=False)


class Means(NamedTuple):
    """What a job may ask of the pipeline, for the newest frame."""

    plan: Callable[[Choice, bool], Grasps]  # the flag is `last_resort`
    push: Callable[[Choice], list[Push]]
    min_score: float
    settings: SessionSettings


class Job:
    """The progress of one job. Its objects are those of the frames' choice."""

    def __init__(self, tool: str | None = None) -> None:
        self.tool = tool  # that was used last
        self._looks, self._fruitless = 0, 0
        self._tries, self._pushes = Counter[int | None](), Counter[int]()
        self._misses = Counter[tuple[int | None, str | None]]()  # by object and tool
        self._asked: tuple[object, ...] | None = None  # the pixel, the words and the mask
        self._targets: list[Target] = []  # what those meant, or none for all in the choice
        self._held: dict[int | None, list[Target]] = {}  # by their objects' ids in the last frame
        self._picked, self._disturbed = False, False  # anything; and since the request

    def follows(self, asked: tuple[object, ...]) -> bool:
        """Return whether a request is an old one, whose pixel or mask may no longer fit."""
        return bool(self._targets) and asked == self._asked and self._disturbed

    def move(self, motion: Array) -> None:
        """Follow the camera's 4x4 motion."""
        for target in self._targets:
            target.move(motion)

    def select(self, asked: tuple[object, ...], choice: Choice) -> Choice:
        """Return the choice, kept on the objects that the same request meant at first."""
        # Of a sliver, one frame may show too little to tell that an object is meant.
        unsettled = asked != self._asked or not (self._targets or self._disturbed)
        if unsettled and (choice.shares.any() or not self._targets):
            self._targets, self._disturbed = targets_of(choice), False
            self._asked = asked if choice.shares.any() else None
            return choice.among(choice.meant) if self._targets else choice
        if not self._targets:
            return choice
        for target in self._targets:
            target.find(choice.scene)
        found = choice_of(self._targets, choice.scene)
        if choice.explicit and not self._disturbed and (choice.region & found.region).any():
            return choice.among(choice.meant)  # the user's own request still fits
        return found

    def report(self, move: Grasp | Push, success: bool) -> None:
        """Count the outcome of a pick or a push."""
        self.tool, self._fruitless, self._disturbed = move.tool, self._fruitless + 1, True
        if isinstance(move, Push):
            # What has stopped one push would stop the next, and that does harm.
            self._pushes[move.object_id] += 1 if success else MAX_PUSHES
            return
        self._tries[move.object_id] += 1
        if success:
            self._fruitless = 0
            self._picked = True
            for target in self._held.get(move.object_id, ()):
                target.picked = True
            for target in self._targets:  # a cover may have made one object look like two
                target.may_be_picked = move.object_id in self._held
        else:
            self._misses[move.object_id, move.tool] += 1

    def decide(
        self,
        grasps: Grasps,
        missing: Mapping[int, MissingObject],
        means: Means,
        place: OrientedBox | None = None,
    ) -> Action:
        """Return the action for a frame's grasps.

        `missing` is from `ObjectTracks`. `place` is where the objects are, if not all that is seen.
        """
        if self._fruitless >= MAX_FRUITLESS:
            return Action("stuck", f"The last {MAX_FRUITLESS} actions have picked nothing.")
        self._held = _by_object(self._targets, grasps)
        usable = grasps.choice and not grasps.choice.scene.fault
        if usable and (action := next(filter(None, self._attempts(grasps, means, place)), None)):
            self._looks = 0
            return action

        self._looks += 1
        last = self._looks >= LOOKS
        if problem := self._problem(grasps, missing, place):
            if last:
                return Action("stuck", problem)
            return Action("look", problem, view=_other_side(grasps))
        if self._targets:
            return Action("done", "What was chosen has been picked.")
        if missing and not last:
            return Action("look", "An object that was seen earlier may still be there.")
        return Action("done", "Nothing is left.")

    def _attempts(
        self, grasps: Grasps, means: Means, place: OrientedBox | None
    ) -> Iterator[Action | None]:
        """Yield the ways to go on, from the cheapest and surest to the last resort."""
        choice = grasps.choice
        assert choice
        instances = choice.scene.instances
        inside = objects_in(place, grasps.objects)
        inside = [n for n in inside if choice.explicit or not _may_be_wall(choice.scene, n)]
        chosen = [n for n in np.flatnonzero(choice.shares).tolist() if self._targets]

        @cache  # an object may be asked about several times, and this search is long
        def grasps_on(label: int) -> Grasps:
            own = Choice.of_mask(choice.scene).among([instances.ids[label]])
            holds_chosen = chosen and lies_in(instances, chosen, label)
            return means.plan(replace(own, aside=not holds_chosen), True)

        def in_the_way(labels: Sequence[int]) -> list[int]:
            others = _uppermost(choice, labels) if means.settings.set_aside else []
            return [label for label in others if instances.ids[label] in inside]

        def set_aside(labels: Sequence[int], why: str, least: float) -> Action | None:
            picks = (
                self._pick(grasps_on(n), inside, means, least, why) for n in in_the_way(labels)
            )
            return next(filter(None, picks), None)

        doubtful = -math.inf if means.settings.doubtful_grips else means.min_score
        covers = objects_on(instances, *chosen) if chosen else []
        if self._picked:  # a pile settles when something is taken out
            covers += [cover for each in self._targets for cover in each.hidden_by(choice.scene)]
        for least in dict.fromkeys((means.min_score, doubtful)):  # or it might come along
            yield set_aside(covers, "lies on the chosen object", least)
        for label in in_the_way(covers):
            yield set_aside(_blockers(grasps_on(label), label), "is in the way", means.min_score)
        if not choice.shares.any() or (in_the_way(covers) and self._looks < COVER_LOOKS):
            return
        yield self._pick(grasps, inside, means, SURE_SCORE)
        if not inside:
            return
        thorough = means.plan(choice, True)
        yield self._pick(thorough, inside, means, means.min_score)
        yield self._pick(grasps, inside, means, means.min_score)
        for label in chosen:
            blockers = _blockers(thorough, label)
            around = objects_around(instances, label, MAX_DISTURBANCE_M)
            yield set_aside([*around[:1], *blockers, *around[1:]], "is in the way", means.min_score)
        if means.settings.pushes:
            fixed = instances.ids[(instances.loose < MIN_LOOSE) & (not choice.explicit)]
            ids = [n for n in inside if self._pushes[n] < MAX_PUSHES and n not in fixed]
            if pushes := means.push(choice.among(ids)):
                reason = f"Object {pushes[0].object_id} has no good grasp, and a push may help."
                yield Action("push", reason, push=pushes[0], options=pushes)
        if means.settings.doubtful_grips:
            yield self._pick(thorough, inside, means, -math.inf)

    def _pick(
        self, grasps: Grasps, inside: Sequence[int], means: Means, least: float, aside: str = ""
    ) -> Action | None:
        """Return the pick of the best grasp on the objects `inside`, if its merit is `least`."""

        def merit(grasp: Grasp) -> float:
            all_misses = sum(n for (held, _), n in self._misses.items() if held == grasp.object_id)
            misses = (2 * self._misses[grasp.object_id, grasp.tool] + all_misses) / 3
            return grasp.score - MISS_COST * misses

        def rank(grasp: Grasp) -> float:
            change = means.settings.tool_change_cost * (self.tool not in (None, grasp.tool))
            return change - merit(grasp) + UNLISTED_COST * (grasp not in listed)

        listed = set(grasps)
        offered = [grasp for each in grasps.objects if each.id in inside for grasp in each.grasps]
        hopeful = [each for each in offered if self._tries[each.object_id] < MAX_TRIES]
        if not any(merit(each) >= least for each in hopeful):
            return None
        hopeful = sorted((g for g in hopeful if g.score >= min(least, means.min_score)), key=rank)
        best = hopeful[0]
        reason = f"Object {best.object_id} has a grasp of {best.score:.2f}."
        reason += " That is a doubtful grip." * (best.score < means.min_score)
        reason += f" It {aside}, so set it aside." if aside else ""
        return Action("pick", reason, best, set_aside=bool(aside), options=hopeful)

    def _problem(
        self, grasps: Grasps, missing: Mapping[int, MissingObject], place: OrientedBox | None
    ) -> str | None:
        """Return why the job is not done, in a frame that has nothing to try."""
        choice = grasps.choice
        reason = grasps.reason or "Their grasps were tried in vain, or may be on something fixed."
        if choice is None or choice.scene.fault:
            return reason
        ids, inside = choice.scene.instances.ids, objects_in(place, grasps.objects)
        known = [n in inside or n in self._tries or n in self._held for n in ids]  # tiny too
        if chosen := ids[known & (choice.shares > 0)].tolist():
            return f"Objects remain (ids {', '.join(map(str, sorted(chosen)))}). {reason}"
        if self._targets:
            if all(each.picked for each in self._targets):
                return None
            where = "there, or among what was set aside" if self._picked else "there"
            return f"The chosen object is not found, but may be {where}."
        if choice.explicit and not (choice.region.any() or self._picked):
            return reason
        for number, each in () if choice.explicit else missing.items():
            if each.hidden and not place:
                return f"Object {number} was seen earlier, and its place is now hidden."
            if shows_in_depth(each, choice.scene, place):
                return f"Object {number} is no longer found, but something still stands there."
        unseen = why_unseen(choice.scene, place)
        return unseen and f"There is no grasp, and {unseen}"


def _blockers(grasps: Grasps, label: int) -> list[int]:
    """Return the labels of the objects that kept each tool from one."""
    return [blocker for each in grasps.causes if (blocker := each.blocker(label))]


def _may_be_wall(scene: Scene, object_id: int) -> bool:
    """Return whether an object may be a piece of a tote's wall, which fingers would grip well."""
    label = scene.instances.ids.tolist().index(object_id)
    ground = scene.instances.loose[label] < SURE_LOOSE and HeightMap.around(scene, label)
    return bool(ground and ground.is_on_wall)


def _by_object(targets: Sequence[Target], grasps: Grasps) -> dict[int | None, list[Target]]:
    """Return the targets that were found in a frame, by the id of each one's object."""
    found: dict[int | None, list[Target]] = {}
    for target in targets:
        if grasps.scene and target.choice:
            instances = grasps.scene.instances
            for label in set(instances.labels[target.choice.region].tolist()) - {0}:
                found.setdefault(int(instances.ids[label]), []).append(target)
    return found


def _uppermost(choice: Choice, labels: Sequence[int]) -> list[int]:
    """Return the labels in order, each after those of the objects that lie on it."""
    ordered: list[int] = []
    seen: set[int] = set()

    def visit(label: int) -> None:
        if label not in seen and not choice.shares[label]:
            seen.add(label)
            for cover in objects_on(choice.scene.instances, label):
                visit(cover)
            ordered.append(label)

    for label in labels:
        visit(label)
    return ordered


def _other_side(grasps: Grasps) -> Array | None:
    """Return the camera's pose (4, 4) a part of the way around the objects, if that shows more."""
    if not (grasps.scene and grasps.objects) or (pose := grasps.scene.frame.pose) is None:
        return None
    middle = transform_points(pose, np.mean([each.center for each in grasps.objects], axis=0))
    if math.dist(middle[:2], pose[:2, 3]) < MIN_VIEW_OFFSET_M:
        return None
    return np.asarray(make_pose(middle) @ yaw_rotation(NEXT_VIEW_RAD) @ make_pose(-middle) @ pose)
