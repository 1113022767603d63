"""The paths of a pick and of a delivery, which are all planned before the arm starts to move."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ..geometry.boxes import clear_distance, covers, grown, moved
from ..geometry.transforms import OrientedBox, make_pose, yaw_rotation
from ..utils.arrays import Array
from .arm import (
    UP,
    Boxes,
    Detection,
    GraspTarget,
    Joints,
    MotionGoal,
    PickError,
    PlanningError,
    Situation,
)
from .motions import Leg, MotionPlanner, Visit, swing
from .mounts import Mounts
from .obstacles import SAME_LEVEL_M, Obstacles
from .settings import PickSettings

# Room for any usual hand, around its TCP. A free path starts and ends where this box is clear.
HAND_ROOM = OrientedBox(make_pose((0, 0, -0.05)), (0.1, 0.24, 0.2))
LOAD_MARGIN_M = 0.04  # likewise around the load, whose far side was not seen
CARRY_MARGIN_M = 0.02, 0.02, 0.0  # what a free path adds to the load's box, along its axes
MIN_STEEP_SINE = 0.5  # of the shallowest line that counts as rising, and may enter a tote
RANKED_TOGETHER = 6  # targets whose postures are compared
SWING_COST = 0.02  # in score, for each radian
RELEASE_GAP_M = 0.002  # under an object when the fingers open
SPOT_SIZE_M = 0.01  # the side of the square at `place_at` that must have a surface
GENTLE_PACE, CUP_PACE = 0.1, 0.35  # to set down or push an object; and to carry one by suction
CUP_TURNS_DEG = range(0, 360, 60)
FREE_TURNS_DEG = 0, 30, -30, 60, -60, 90, -90, 180  # tried where `place_at` has no yaw

Place = Sequence[float]  # x, y and z of the middle of an object's foot, and optionally its yaw


class Candidate(NamedTuple):
    """A target, the pose at which its approach starts, and the arm's postures for that pose."""

    target: GraspTarget
    entry: Leg
    postures: list[Joints]


class Grip(NamedTuple):
    """An object as it is when the fingers close on it, in the base frame."""

    target: GraspTarget
    box: OrientedBox | None  # None if the detector gave the grasp no object


class Delivery(NamedTuple):
    """The paths to where an object is let go."""

    visit: Visit
    opening: float | None  # of the fingers, to let go; None for all that they can
    placed: OrientedBox | None = None  # the object afterward, unless it is dropped


@dataclass(frozen=True, eq=False)
class PickPlanner:
    """The planner of a pick's paths, in the base frame. Each method may raise `PlanningError`."""

    motions: MotionPlanner
    mounts: Mounts
    settings: PickSettings
    obstacles: Obstacles

    def can_enter(self, target: GraspTarget) -> bool:
        """Return whether a target is outside the tote, or steep enough to come in from above."""
        return not self._is_in_tote(target.tcp) or bool(-target.tcp[2, 2] >= MIN_STEEP_SINE)

    def candidates(
        self, start: Joints, ranked: Sequence[tuple[float, GraspTarget]]
    ) -> Iterator[Candidate]:
        """Yield the targets by their merit, less a cost for the arm's swing from `start`."""
        for first in range(0, len(ranked), RANKED_TOGETHER):
            costs = []
            for merit, target in ranked[first : first + RANKED_TOGETHER]:
                entry = Leg("", self._backed_off(target), self._free(_opening(target)))
                postures = self.motions.postures(start, entry.goal, entry.situation)
                turn = swing(start, postures[0]) if postures else math.inf
                costs.append((SWING_COST * turn - merit, Candidate(target, entry, postures)))
            yield from (candidate for _, candidate in sorted(costs, key=lambda each: each[0]))

    def grip(self, target: GraspTarget, detection: Detection) -> Grip:
        """Return the grip that a target gives.

        The detector may split a goblet at its stem. Outside a tote's heap, a box that floats by
        less than its height is taken for such a top part, or its foot would be driven too low.
        """
        if not (box := detection.objects.get(target.object_name)):
            return Grip(target, None)
        max_gap = 0.0 if self._is_in_tote(target.tcp) else box.size[2]
        return Grip(target, self.obstacles.standing(box, max_gap))

    def load(self, grip: Grip) -> OrientedBox | None:
        """Return the held object's box in the frame of the hand's link, or a cube in its place."""
        side = 2 * self.settings.load_radius
        if not (grip.box or side):
            return None
        box = grip.box or OrientedBox(grip.target.tcp, (side, side, side))
        return moved(np.linalg.inv(self.link_pose(grip.target)), box)

    def link_pose(self, target: GraspTarget, tcp: Array | None = None) -> Array:
        """Return the link's pose that puts a target's tool at `tcp`, or else at the target."""
        return self.mounts.of(target.suction).link_pose(target.tcp if tcp is None else tcp)

    def plan_pick(self, start: Joints, candidate: Candidate, grip: Grip) -> Visit:
        """Return the paths to a grasp and away from it.

        The hand may enter the objects' boxes, since the detector has checked their true shapes.
        """
        target = candidate.target
        near = self.among_objects(target.tcp, target.suction)._replace(opening=_opening(target))
        inward = [Leg("approach", self.link_pose(target), near)]
        if target.push is None:
            lifted, *out = self._departure(grip, target.tcp, target.up)
            # The lift has no load, whose box starts in contact with all that the object rests on.
            away = near._replace(gone=target.object_name, pace=_carrying_pace(target))
            outward = [Leg("lift", lifted, away)]
            outward += [Leg("retreat", pose, away._replace(load=self.load(grip))) for pose in out]
        else:
            end = target._replace(tcp=make_pose(target.push) @ target.tcp)
            inward.append(Leg("push", self.link_pose(end), near._replace(pace=GENTLE_PACE)))
            outward = [Leg("way back from the push", self._backed_off(end), near)]
        entry, motions = candidate.entry, self.motions
        postures = chain(candidate.postures, motions.postures_from_within(start, entry, inward[0]))
        return motions.visit("before the grasp", start, postures, entry, inward, outward)

    def plan_delivery(self, start: Joints, grip: Grip, place: Place | None) -> Delivery | None:
        """Return the paths to `place`, or else to the drop pose, or None if there is neither.

        What is set aside goes to the pose for that.
        """
        target, load = grip.target, self.load(grip)
        padded = load and grown(load, CARRY_MARGIN_M)
        carrying = self._free(_opening(target), padded, target.object_name)
        carrying = carrying._replace(pace=_carrying_pace(target))
        if place and not target.set_aside:
            return self._plan_place(start, grip, place, carrying)
        goal = self.settings.aside_goal if target.set_aside else self.settings.drop_goal
        if goal is None and target.set_aside:
            raise PickError("another object is in the way, and has no place. Set aside_pose.")
        if goal is None:
            return None
        if self.mounts.of(target.suction) is self.mounts.first:
            return Delivery(self.motions.go_to("for dropping", start, goal, carrying), None)
        # The goal is for the hand, so the cup goes to where the hand would be, at any turn.
        tcp = self.mounts.first.tcp_pose(
            self.motions.arm.pose(goal) if isinstance(goal, Mapping) else goal
        )
        poses = (
            self.link_pose(target, tcp @ yaw_rotation(turn)) for turn in np.radians(CUP_TURNS_DEG)
        )
        postures = [each for pose in poses for each in self.motions.postures(start, pose, carrying)]
        postures.sort(key=lambda posture: swing(start, posture))
        return Delivery(
            self.motions.visit("for dropping", start, postures, Leg("", tcp, carrying)), None
        )

    def plan_free(self, name: str, start: Joints, goal: MotionGoal) -> Visit:
        """Return a free path for an empty hand. `name` names the goal in errors."""
        return self.motions.go_to(name, start, goal, self._free())

    def way_out(self, grip: Grip) -> list[Array]:
        """Return the link's poses that take a load just into the clear, or none if it is there."""
        poses = self._departure(grip, grip.target.tcp, UP, shortest=True)
        steps = pairwise([self.link_pose(grip.target), *poses])
        return [pose for last, pose in steps if not np.allclose(last, pose, atol=0.001)]

    def among_objects(self, tcp: Array, suction: bool = False) -> Situation:
        """Return the situation on a straight line to or from a TCP pose among the objects."""
        surfaces = self.obstacles.surfaces_below(tcp[:3, 3])
        return Situation(
            touchable=tuple(self.obstacles.objects), surfaces=tuple(surfaces), suction=suction
        )

    def _plan_place(self, start: Joints, grip: Grip, place: Place, carrying: Situation) -> Delivery:
        """Return a departure in reverse, which sets the object down as it stood, and a way out."""
        if grip.box is None:
            raise PlanningError(
                "the object's size is not known, so it cannot be set down. Use a drop pose"
            )
        x, y, z = place[:3]
        height = 2 * (SAME_LEVEL_M + self.settings.support_margin)
        spot = OrientedBox(make_pose((x, y, z)), (SPOT_SIZE_M, SPOT_SIZE_M, height))
        if not self.motions.arm.is_occupied(spot, Situation(gone=grip.target.object_name)):
            raise PickError(
                f"no surface is known at place_at {x:g} {y:g} {z:g}, so the object would fall. "
                "Give the surface's height as z, or add the surface to fixtures."
            )
        problems = []
        for shift in _placements(grip.box, place):
            tcp, placed = shift @ grip.target.tcp, moved(shift, grip.box)
            near = carrying._replace(
                load=self.load(grip), keep_out=None, surfaces=self.among_objects(tcp).surfaces
            )
            *above, outside = self._departure(grip, tcp, UP)
            inward = [Leg("way to the place", pose, near) for pose in above]
            there = grip.target._replace(tcp=tcp)
            inward.append(Leg("descent", self.link_pose(there), near._replace(pace=GENTLE_PACE)))
            clear = self._backed_off(there, grip.target.object_name, [placed])
            outward = [Leg("way back from the place", clear, near._replace(load=None))]
            postures = self.motions.postures(start, outside, carrying)
            entry = Leg("", outside, carrying)
            try:
                visit = self.motions.visit("for placing", start, postures, entry, inward, outward)
                return Delivery(visit, grip.target.width, placed)
            except PlanningError as error:
                problems.append(error)
        raise problems[0]

    def _departure(self, grip: Grip, tcp: Array, up: Array, shortest: bool = False) -> list[Array]:
        """Return the link's pose after each straight move that takes a load away from `tcp`.

        A hand from the side may have a board overhead, so it rises a little and leaves as it came.
        With `shortest`, the moves have no minimum length.
        """
        settings, link, gone = (
            self.settings,
            self.link_pose(grip.target, tcp),
            grip.target.object_name,
        )
        moving = [moved(tcp, HAND_ROOM)]
        if load := self.load(grip):
            moving.append(grown(moved(link, load), LOAD_MARGIN_M))
        lift, approach = (0.0, 0.0) if shortest else (settings.lift, settings.approach)
        from_side = grip.target.is_from_side(UP) and not self._is_in_tote(tcp)
        if not (from_side or self.obstacles.covered_space(tcp[:3, 3])):
            return [self._clear_move(tcp, moving, up, lift, gone) @ link]
        rise, length = make_pose(UP * settings.side_lift), max(lift, approach)
        moving = [moved(rise, box) for box in moving]
        return [rise @ link, self._clear_move(tcp, moving, -tcp[:3, 2], length, gone) @ rise @ link]

    def _backed_off(self, target: GraspTarget, gone: str = "", more: Boxes = ()) -> Array:
        """Return the link's pose once the empty tool has backed out into the clear."""
        tcp = target.tcp
        hand, back = [moved(tcp, HAND_ROOM)], -tcp[:3, 2]
        move = self._clear_move(tcp, hand, back, self.settings.approach, gone, more)
        return move @ self.link_pose(target)

    def _clear_move(
        self, tcp: Array, moving: Boxes, way: Array, minimum: float, gone: str, more: Boxes = ()
    ) -> Array:
        """Return the (4, 4) move along `way` that takes boxes out of a tote, a shelf or a crowd."""
        obstacles, point = self.obstacles, tcp[:3, 3]
        fixed = [box for name, box in obstacles.objects.items() if name != gone]
        fixed += [*more, *obstacles.covered_space(point)]
        if obstacles.tote:
            fixed.append(obstacles.tote.interior(inset=-self.settings.tote_wall))
        if way[2] >= MIN_STEEP_SINE:
            fixed += [box for boxes in obstacles.surfaces_below(point).values() for box in boxes]
        return make_pose(way * clear_distance(moving, way, fixed, minimum))

    def _is_in_tote(self, tcp: Array) -> bool:
        tote = self.obstacles.tote
        return bool(tote and covers(tote.interior(), tcp[:3, 3]))

    def _free(
        self, opening: float | None = None, load: OrientedBox | None = None, gone: str = ""
    ) -> Situation:
        """Return the situation on a free path, which keeps out of a tote's unseen contents."""
        tote = self.obstacles.tote
        return Situation(opening, load, gone, keep_out=tote.interior() if tote else None)


def _opening(target: GraspTarget) -> float | None:
    """Return the fingers' opening at a target, or None if they stay as they are."""
    return None if target.suction else target.width


def _carrying_pace(target: GraspTarget) -> float:
    return CUP_PACE if target.suction else 1.0


def _placements(box: OrientedBox, place: Place) -> list[Array]:
    """Return the (4, 4) moves that put a box's foot at `place` and turn it only about the vertical.

    The first keeps the same side toward the robot, as far as the place allows.
    """
    x, y, z, *yaw = place
    foot = box.pose[:3] @ (0, 0, -box.size[2] / 2, 1)
    natural = math.atan2(y, x) - math.atan2(foot[1], foot[0])
    offsets = np.radians(FREE_TURNS_DEG).tolist()
    if yaw:  # a box has no front, so either end may point that way
        turn = yaw[0] - math.atan2(box.pose[1, 0], box.pose[0, 0])
        offsets = [math.remainder(turn - natural, math.pi) + half for half in (0, math.pi)]
    there = make_pose((x, y, z + RELEASE_GAP_M))
    return [there @ yaw_rotation(natural + offset) @ make_pose(-foot) for offset in offsets]
