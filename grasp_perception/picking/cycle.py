"""The pick cycle: detect, plan, approach, take hold, lift, check, and drop or place. Or push."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..geometry.transforms import OrientedBox
from ..session.emptiness import TOTE_INSET_M
from .arm import (
    UP,
    AbsentObjectError,
    Arm,
    CancelledError,
    Detection,
    GraspTarget,
    PickError,
    PlanningError,
    StaleDetectionError,
)
from .execution import Executor, PhaseTimer
from .motions import Leg, MotionPlanner, Visit, swing
from .mounts import Mounts
from .obstacles import Obstacles
from .planning import Delivery, Grip, PickPlanner, Place
from .settings import PickSettings
from .targets import FailedGrasps

MAX_HEAP_HEIGHT_M = 0.1  # grasps must be at most this far above a tote's rim
MAX_CONSECUTIVE_FAILURES = 3  # cycles in a row without a pick, after which `clear` gives up
MAX_SESSION_FAILURES = 8  # the same, if a session tries something else each time
MEANS = "pushed", "set_aside"  # outcomes on the way to a pick
THERE_ALREADY_RAD = 0.01  # MoveIt's usual tolerance for the start of a path
STOP_UNCONFIRMED_MESSAGE = " The robot has not confirmed that it stopped: use the emergency stop."


class PickResult(NamedTuple):
    """The outcome of a cycle: a status word such as "picked" or "missed", and an explanation."""

    status: str
    detail: str
    seconds: Mapping[str, float] = {}  # by phase, for a single cycle
    swing: float = 0.0  # the most radians that a joint turns on one path of the cycle's plan

    def __str__(self) -> str:
        return f"{self.status}: {self.detail}"


class PickPlan(NamedTuple):
    """All the paths of a cycle."""

    grip: Grip
    pick: Visit
    delivery: Delivery | None

    @property
    def swing(self) -> float:
        """The most radians that a joint turns on any one of the paths."""
        visits = [self.pick, self.delivery.visit] if self.delivery else [self.pick]
        lines = [line.path for visit in visits for line in (*visit.inward, *visit.outward)]
        return max(path.max_joint_travel for path in (*lines, *(v.travel for v in visits)))


class PickCycle:
    """The sequence of a pick, on any `Arm`.

    `detect` returns the grasps in a new frame, within a box if it is given one. `clock` returns
    seconds on the clock of the frames' stamps. `cancelled` tells whether the user asked to stop.
    `on_attempt` gets a target, its frame's stamp, and whether it worked, or None if it has no plan.
    `wanted` returns the id or the class that `detect` looks for, or None for any object.
    """

    def __init__(
        self,
        arm: Arm,
        mounts: Mounts,
        detect: Callable[[OrientedBox | None], Detection],
        settings: PickSettings,
        clock: Callable[[], float] = time.time,
        cancelled: Callable[[], bool] = lambda: False,
        on_attempt: Callable[[GraspTarget, float, bool | None], None] = lambda *_: None,
        wanted: Callable[[], str | None] = lambda: None,
    ) -> None:
        self._on_attempt, self._wanted = on_attempt, wanted
        self._arm, self._detect, self._settings, self._clock = arm, detect, settings, clock
        self._timer, self._obstacles = PhaseTimer(clock), Obstacles(arm, settings)
        self._executor = Executor(arm, settings.min_hold, cancelled, self._timer)
        self._planner = PickPlanner(MotionPlanner(arm, settings), mounts, settings, self._obstacles)
        self._failures = FailedGrasps(settings.avoid_for, clock)
        self._grip: Grip | None = None  # the last one that the arm set out for, while it may hold
        self._sought: str | None = None  # what was wanted then
        self._decided = False  # whether a session gave the last detection

    def run(self, place: Place | None = None) -> PickResult:
        """Run one cycle, and return its outcome. With `place`, the object is set down there.

        After any error the arm stands still and keeps what it holds.
        """
        self._timer.restart()
        try:
            try:
                result = self._run(place)
            except (AbsentObjectError, PlanningError, StaleDetectionError) as refusal:
                result = PickResult(refusal.status, str(refusal))
            self._obstacles.apply()
        except PickError as fault:
            warning = "" if self._arm.stop() else STOP_UNCONFIRMED_MESSAGE
            result = PickResult(fault.status, f"{fault}{warning}")
        except BaseException:
            self._arm.stop()
            raise
        return result._replace(seconds=self._timer.seconds())

    def pick(
        self, place: Place | None = None, report: Callable[[PickResult], None] = lambda _: None
    ) -> PickResult:
        """Run cycles until one does more than make room, and `report` the earlier ones."""
        while (result := self.run(place)).status in MEANS:
            report(result)
        return result

    def forget_failures(self) -> None:
        """Let the grasps that have failed be tried again."""
        self._failures.clear()

    def clear(self, report: Callable[[PickResult], None] = lambda _: None) -> PickResult:
        """Run cycles until nothing is left or something is wrong, and return the last outcome.

        It is `empty` only once a session, or else three frames in a row, say so. `report` is
        called with the outcome of every cycle.
        """
        if self._settings.drop_goal is None:
            return PickResult(
                "failed", "there is nowhere to put things. Set drop_pose or drop_joints."
            )
        count, looks, since_pick = 0, 0, Counter[str]()
        while True:
            report(result := self.pick(None, report))
            status = result.status
            if status == "picked":
                count, since_pick = count + 1, Counter()
            elif count and status == AbsentObjectError.status:  # the last one was picked
                status = "empty"
            since_pick[status] += 1
            looks = looks + 1 if status == "empty" else 0
            most = MAX_SESSION_FAILURES if self._decided else MAX_CONSECUTIVE_FAILURES
            if (
                status not in ("picked", "missed", "unreachable", "empty", "stuck")
                or since_pick["missed"] + since_pick["unreachable"] >= most
                or (self._decided and status in ("empty", "stuck"))
                or MAX_CONSECUTIVE_FAILURES in (looks, since_pick["stuck"])
            ):
                return PickResult(status, f"after {count} picks, {result.detail}")

    def _run(self, place: Place | None) -> PickResult:
        settings, arm, executor = self._settings, self._arm, self._executor
        arm.prepare(settings.execute)
        if settings.execute:
            self._feel()
        self._retreat()
        if self._update_load():
            return self._deliver_held(place)
        self._obstacles.check_start()
        self._planner.motions.check_solver()
        if settings.view_goal is not None:
            view = self._planner.plan_free("for viewing", arm.joints(), settings.view_goal)
            if settings.execute and view.travel.max_joint_travel > THERE_ALREADY_RAD:
                executor.move(view.travel)

        detection, plan = self._detect_and_plan(place)
        if plan:
            return self._carry_out(plan, detection)._replace(swing=plan.swing)
        if detection.reason or detection.objects:
            return PickResult("stuck", detection.reason or "objects remain, and none has a grasp")
        return PickResult("empty", "there is nothing to pick")

    def _carry_out(self, plan: PickPlan, detection: Detection) -> PickResult:
        settings, executor, target = self._settings, self._executor, plan.grip.target
        x, y, z = target.tcp[:3, 3]
        grasp = f"the grasp at {x:.3f} {y:.3f} {z:.3f}, score {target.score:.2f}"
        grasp = grasp if target.push is None else f"the push from {x:.3f} {y:.3f} {z:.3f}"
        if not settings.execute:
            return PickResult("planned", f"{grasp}. Nothing moves without execute:=true.")

        self._check_age(detection)
        self._release(target, target.width)
        executor.move(plan.pick.travel)
        if settings.hover_only:
            return PickResult("hovering", f"over {grasp}")
        if target.push is None and self._grasp_and_lift(plan):
            result = self._deliver(plan.delivery, target)
            self._on_attempt(target, detection.stamp, result.status != "missed")
            return result
        pushed = target.push is not None and self._push(plan.pick)
        self._on_attempt(target, detection.stamp, pushed)
        self._release(target, target.width)
        self._leave_the_view()
        if pushed:
            return PickResult("pushed", f"{grasp} should have made room")
        holder = "the cup holds" if target.suction else "the fingers hold"
        return PickResult("missed", f"{holder} nothing after {grasp}")

    def _release(self, target: GraspTarget, width: float | None) -> None:
        """Make a target's tool let go. Fingers open to `width`, or with None all the way."""
        if target.suction or self._executor.vacuum_on:
            self._executor.release_vacuum()
        if not target.suction and (hand := self._planner.mounts.hand):
            self._executor.open(hand.opening(hand.joint_open) if width is None else width)

    def _push(self, visit: Visit) -> bool:
        """Go in, push and back out. Return whether the hand got to the end."""
        for count, line in enumerate(visit.inward, 1):
            self._executor.enter([line])
            if not self._has_arrived(visit._replace(inward=visit.inward[:count])):
                self._retreat()
                return False
        self._executor.leave(visit.outward)
        return True

    def _detect_and_plan(self, place: Place | None) -> tuple[Detection, PickPlan | None]:
        """Return a detection and the plan for its best reachable target, or None with no target.

        It plans one target after another, and detects again before the targets become stale.
        """
        planner, problems = self._planner, list[PlanningError]()
        while True:
            detection = self._observe()
            if not detection.targets:
                return detection, None
            start, unplanned = self._arm.joints(), list[GraspTarget]()
            for candidate in planner.candidates(start, self._failures.rank(detection.targets)):
                self._executor.raise_if_cancelled()
                try:
                    grip, delivery = planner.grip(candidate.target, detection), None
                    pick = planner.plan_pick(start, candidate, grip)
                    if not self._settings.hover_only and grip.target.push is None:
                        delivery = planner.plan_delivery(pick.outward[-1].path.end, grip, place)
                    return detection, PickPlan(grip, pick, delivery)
                except PlanningError as error:
                    self._failures.add(candidate.target, tried=False)
                    problems.append(error)
                    unplanned.append(candidate.target)
                if len(problems) == self._settings.max_attempts:
                    raise self._give_up(detection, unplanned, problems)
                if self._clock() - detection.stamp > self._settings.max_age / 2:
                    break
            else:
                raise self._give_up(detection, detection.targets, problems)

    def _give_up(
        self,
        detection: Detection,
        targets: Sequence[GraspTarget],
        problems: Sequence[PlanningError],
    ) -> PlanningError:
        """Return the error for targets that have no plan. A session must then offer others."""
        for target in targets if detection.decided and self._settings.execute else ():
            self._on_attempt(target, detection.stamp, None)
        return _no_plan(problems)

    def _observe(self) -> Detection:
        """Return a new detection, and put what it shows in the planning scene."""
        tote, self._sought = self._obstacles.tote, self._wanted()
        with self._timer.phase("detect"):
            detection = self._detect(
                tote.interior(TOTE_INSET_M, MAX_HEAP_HEIGHT_M) if tote else None
            )
        self._decided = detection.decided
        if not detection.targets:
            return detection
        if not (targets := [each for each in detection.targets if self._planner.can_enter(each)]):
            if detection.decided:
                flat = PlanningError("it does not come into the tote from above")
                raise self._give_up(detection, detection.targets, [flat])
            return Detection([], None, 0.0, "no grasp comes into the tote from above")
        self._check_age(detection)
        self._obstacles.update(detection)
        self._obstacles.check_start()
        return detection._replace(targets=targets)

    def _grasp_and_lift(self, plan: PickPlan) -> bool:
        """Approach, close and lift. Return whether the hand holds an object.

        A miss or a fault counts against the grasp. The user's stop does not.
        """
        self._grip, failed = plan.grip, True
        try:
            self._executor.enter(plan.pick.inward)
            if not self._has_arrived(plan.pick):  # a finger has landed on something
                self._retreat()
                return False
            self._executor.close(plan.pick.outward, plan.grip.target.suction)
            self._executor.leave(plan.pick.outward)
            failed = not self._update_load()
        except CancelledError:
            failed = False
            raise
        finally:
            if failed:
                self._failures.add(plan.grip.target, tried=True)
        return not failed

    def _has_arrived(self, visit: Visit) -> bool:
        """Return whether the arm is at the end of a visit's way in, where its way out starts.

        A compliant arm may be held back, though its controller reports success.
        """
        if not visit.inward:
            return True
        return swing(self._arm.joints(), visit.inward[-1].path.end) <= THERE_ALREADY_RAD

    def _feel(self) -> None:
        """Find out what the hand holds, and take over an object that an earlier run left in it."""
        arm, executor, mounts = self._arm, self._executor, self._planner.mounts
        executor.feel(mounts)
        if not self._grip and executor.is_holding():
            suction = executor.vacuum_on
            tcp = mounts.of(suction).tcp_pose(arm.pose(arm.joints()))
            width = 0.0 if suction else arm.opening()
            self._grip = Grip(GraspTarget(tcp, width, 0.0, UP, suction=suction), None)
            executor.way_out = self._planner.way_out(self._grip)

    def _update_load(self) -> bool:
        """Return whether the hand holds an object, and if so move its box onto the hand."""
        self._obstacles.load = None
        if not (self._grip and self._executor.is_holding()):
            self._grip = None
            return False
        self._obstacles.objects.pop(self._grip.target.object_name, None)
        self._obstacles.load = self._planner.load(self._grip)
        self._obstacles.apply()
        return True

    def _deliver_held(self, place: Place | None) -> PickResult:
        """Deliver the object that an earlier cycle left in the hand."""
        assert self._grip
        if self._wanted() not in (None, "", self._sought):
            raise PickError(
                "the hand still holds something that was not picked for this target. "
                "Open the gripper, or unset target to have it put away."
            )
        if self._settings.hover_only or not (place or self._settings.drop_goal is not None):
            raise PickError(
                "the hand still holds something. Open the gripper, or set place_at or a drop pose "
                "and no hover_only."
            )
        self._obstacles.check_start()
        try:
            delivery = self._planner.plan_delivery(self._arm.joints(), self._grip, place)
        except PlanningError as error:
            raise PlanningError(f"the hand keeps hold of an object: {error}") from error
        return self._deliver(delivery, self._grip.target)

    def _deliver(self, delivery: Delivery | None, target: GraspTarget) -> PickResult:
        """Carry the held object to where it goes and release it. With no such place, keep it."""
        if delivery is None:
            return PickResult("picked", "the hand keeps hold of it")
        executor, placed = self._executor, delivery.placed
        executor.move(delivery.visit.travel)
        executor.enter(delivery.visit.inward)
        held = executor.is_holding()
        self._release(target, delivery.opening)
        self._obstacles.load = None
        if held and placed:
            self._obstacles.objects["object_placed"] = placed
        if self._has_arrived(delivery.visit):
            executor.leave(delivery.visit.outward)
        else:  # the object has met the surface early
            executor.way_out = [line.goal for line in delivery.visit.outward]
            self._retreat()
        if not held:
            return PickResult(
                "missed", f"it fell on the way to the {'place' if placed else 'drop pose'}"
            )
        if target.set_aside:
            return PickResult("set_aside", "it was in the way, and was let go at aside_pose")
        if placed:
            x, y, _ = placed.pose[:3, 3]
            return PickResult("placed", f"it was set down at {x:.3f} {y:.3f}")
        return PickResult("picked", "it was let go at the drop pose")

    def _leave_the_view(self) -> None:
        """Move to the drop pose after a miss, if there is no viewing pose.

        The hand would otherwise hide what it missed, and the tote would look empty.
        """
        if self._settings.view_goal is None and (goal := self._settings.drop_goal) is not None:
            with suppress(PlanningError):
                away = self._planner.plan_free("for dropping", self._arm.joints(), goal)
                self._executor.move(away.travel)

    def _retreat(self) -> None:
        """Withdraw the hand in straight lines, if the last cycle was stopped among the objects."""
        planner, way_out = self._planner, self._executor.way_out
        tool = planner.mounts.of(self._grip.target.suction) if self._grip else planner.mounts.first
        while way_out:
            self._obstacles.apply()
            near = planner.among_objects(tool.tcp_pose(way_out[0]), tool is planner.mounts.cup)
            try:
                path = planner.motions.line(
                    self._arm.joints(), Leg("way back out", way_out[0], near)
                )
            except PlanningError as error:
                way_out.clear()
                raise PickError(f"{error}. Move the arm clear by hand, and call again.") from error
            self._executor.move(path)
            del way_out[0]

    def _check_age(self, detection: Detection) -> None:
        """Raise `StaleDetectionError` if the frame is over `max_age` seconds old."""
        age = self._clock() - detection.stamp
        if abs(age) > self._settings.max_age:
            raise StaleDetectionError(
                f"the grasps are {age:.1f} s old. Check that the camera's clock is this node's, "
                "use_sim_time included, or raise max_age."
            )


def _no_plan(problems: Sequence[PlanningError]) -> PlanningError:
    """Return the error for a cycle in which every attempt to plan had one of these problems."""
    if not problems:
        return PlanningError("there are grasps, but each of them was tried in vain a moment ago")
    return PlanningError(f"there are grasps, but the best of {len(problems)} tried: {problems[0]}")
