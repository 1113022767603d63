"""Single motions that are fit to execute: postures for a pose, free paths and straight lines."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..utils.arrays import Array
from .arm import Arm, Joints, MotionGoal, PickError, PlanningError, Situation, Trajectory
from .settings import PickSettings

MAX_CARTESIAN_JOINT_TRAVEL_RAD = math.pi / 2  # more on a short line means that the arm flips
MAX_UNTIMED_TRAVEL_RAD = 0.01  # a shorter path may take no time
RANDOM_SEEDS, FEW_SEEDS = 12, 4  # for a thorough search by IK, and for a quick one
SEED_SPREAD_RAD = 0.7  # their standard deviation around a good seed
SEED_OFFSET_RAD = 0.01  # KDL returns a seed that is a solution, even beyond the joints' limits
SAME_POSTURE_RAD = 0.1
PATH_TRIES = 3  # a sampling planner's detour is often gone in its next answer
MAX_FAILED_PATHS = 2  # to the postures of one pose, since each may take all of `planning_time`
DETOUR_RAD = 0.5  # allowed beyond the turn that the user's own joint positions demand


class Leg(NamedTuple):
    """A straight move that is yet to be planned."""

    name: str  # for errors
    goal: Array  # (4, 4), of the hand's link
    situation: Situation


class Line(NamedTuple):
    """A planned straight move between two poses of the hand's link."""

    start: Array
    goal: Array
    path: Trajectory


class Visit(NamedTuple):
    """The paths to where the fingers open or close, and away from there."""

    travel: Trajectory  # a free path
    inward: Sequence[Line] = ()
    outward: Sequence[Line] = ()


def swing(start: Joints, goal: Joints) -> float:
    """Return the largest turn of any joint between two postures, in radians."""
    return max((abs(goal[name] - start[name]) for name in goal.keys() & start.keys()), default=0.0)


@dataclass(frozen=True, eq=False)
class MotionPlanner:
    """A planner that refuses wild or incomplete paths. Each method may raise `PlanningError`.

    A free path always goes to joint positions. Given a pose, MoveIt would take any posture that
    reaches it, however far away.
    """

    arm: Arm
    settings: PickSettings

    def check_solver(self) -> None:
        """Raise `PickError` unless IK finds the posture that the arm is in, clear of collisions.

        A group with no solver answers every request as if the pose were out of reach.
        """
        joints = self.arm.joints()
        if not self.arm.solve(self.arm.pose(joints), joints, Situation()):
            raise PickError(
                "the arm has no inverse kinematics, even for the pose that it is in. "
                "Check group, and give that group a solver in kinematics.yaml."
            )

    def postures(self, start: Joints, pose: Array, situation: Situation) -> list[Joints]:
        """Return clear postures for a pose within `max_swing` of `start`, nearest first."""
        good, others = self._seeds(start)
        found = list(self._search(start, pose, situation, good))
        found = found or list(islice(self._search(start, pose, situation, others[:FEW_SEEDS]), 1))
        return sorted(found, key=lambda posture: swing(start, posture))

    def postures_from_within(self, start: Joints, entry: Leg, leg: Leg) -> Iterator[Joints]:
        """Yield more postures for `entry`, by backing out from postures at the end of `leg`.

        Near its base, a redundant arm may get to that end only with its elbow far to one side.
        """
        for inner in self._search(start, leg.goal, leg.situation, self._seeds(start)[1]):
            with suppress(PlanningError):
                yield self.line(inner, leg._replace(goal=entry.goal)).end

    def go_to(self, place: str, start: Joints, goal: MotionGoal, situation: Situation) -> Visit:
        """Return a free path to one of the user's goals. `place` names the goal in errors."""
        if isinstance(goal, Mapping):
            limit = max(self.settings.max_swing, swing(start, goal) + DETOUR_RAD)
            return Visit(self._free(place, start, goal, situation, limit))
        postures = self.postures(start, goal, situation)
        return self.visit(place, start, postures, Leg("", goal, situation))

    def visit(
        self,
        place: str,
        start: Joints,
        postures: Iterable[Joints],
        entry: Leg,
        inward: Sequence[Leg] = (),
        outward: Sequence[Leg] = (),
    ) -> Visit:
        """Return a free path to the first of the entry's `postures` from which all legs work."""
        problems: list[PlanningError] = []
        complete = 0  # postures from which all legs work
        for posture in _distinct(postures):
            try:
                lines, joints, pose = [], posture, entry.goal
                for leg in (*inward, *outward):  # first, because they are quicker to plan
                    lines.append(Line(pose, leg.goal, self.line(joints, leg)))
                    joints, pose = lines[-1].path.end, leg.goal
                complete += 1
                travel = self._free(place, start, posture, entry.situation, self.settings.max_swing)
                return Visit(travel, lines[: len(inward)], lines[len(inward) :])
            except PlanningError as error:
                problems.append(error)
            if complete == MAX_FAILED_PATHS:
                break
        nowhere = f"the pose {place} is out of reach, in collision, or more than max_swing away"
        raise problems[0] if problems else PlanningError(nowhere)

    def line(self, start: Joints, leg: Leg) -> Trajectory:
        """Return a straight path that is complete and does not flip the arm."""
        path = self.arm.plan_cartesian(start, leg.goal, leg.situation)
        if not path.fraction >= 1 - 1e-6:
            raise PlanningError(
                f"only {math.floor(path.fraction * 100)}% of the {leg.name} is possible"
            )
        return _checked(path, leg.name, MAX_CARTESIAN_JOINT_TRAVEL_RAD)

    def _free(
        self, place: str, start: Joints, goal: Joints, situation: Situation, limit: float
    ) -> Trajectory:
        """Return a collision-free path on which no joint turns by more than `limit` radians."""
        try:
            for _ in range(PATH_TRIES):
                path = self.arm.plan(start, goal, situation)
                if path.max_joint_travel <= limit:
                    break
            return _checked(path, "path", limit)
        except PlanningError as error:
            raise PlanningError(f"no path to the pose {place} ({error})") from error

    def _seeds(self, start: Joints) -> tuple[list[Array], list[Array]]:
        """Return the good seeds for IK, and random ones around the last of them."""
        good = [np.array(list(start.values()))]
        if len(hint := self.settings.ik_seed or ()) == len(start):
            good.append(np.array(hint))
        spread = np.random.default_rng(0).normal(0, SEED_SPREAD_RAD, (RANDOM_SEEDS, len(start)))
        return good, list(good[-1] + spread)

    def _search(
        self, start: Joints, pose: Array, situation: Situation, seeds: Iterable[Array]
    ) -> Iterator[Joints]:
        """Yield the distinct postures within `max_swing` of `start` that the seeds lead to."""
        named = (dict(zip(start, seed.tolist(), strict=True)) for seed in seeds)
        found = (self._solve(start, pose, seed, situation) for seed in named)
        return _distinct(p for p in found if p and swing(start, p) <= self.settings.max_swing)

    def _solve(
        self, start: Joints, pose: Array, seed: Joints, situation: Situation
    ) -> Joints | None:
        """Return a posture for a pose, with each joint at the turn that is nearest to `start`.

        Only the solver knows the joints' limits, so it gets the nearer turns as a new seed.
        """
        if not (found := self.arm.solve(pose, seed, situation)):
            return None
        nearer = {n: start[n] + math.remainder(found[n] - start[n], math.tau) for n in found}
        if swing(found, nearer) < math.pi:
            return found
        beside = {name: at + SEED_OFFSET_RAD for name, at in nearer.items()}
        again = self.arm.solve(pose, beside, situation) or found
        return min(found, again, key=lambda posture: swing(start, posture))


def _distinct(postures: Iterable[Joints]) -> Iterator[Joints]:
    """Yield the postures that differ from all earlier ones."""
    seen: list[Joints] = []
    for posture in postures:
        if all(swing(each, posture) > SAME_POSTURE_RAD for each in seen):
            seen.append(posture)
            yield posture


def _checked(path: Trajectory, name: str, limit: float) -> Trajectory:
    """Return the path, unless a joint turns by over `limit` radians, or moves in no time.

    MoveIt reports success for a line that it could not time, and `speed` would then be ignored.
    """
    if path.max_joint_travel > limit:
        raise PlanningError(
            f"the {name} would swing a joint by {math.degrees(path.max_joint_travel):.0f}°"
        )
    if path.max_joint_travel > MAX_UNTIMED_TRAVEL_RAD and not path.duration > 0:
        raise PlanningError(
            f"the {name} has no timing, as when joint_limits.yaml lacks accelerations"
        )
    return path
