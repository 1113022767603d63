"""One pick: look, open, move above, approach, close, lift, check the hold, drop."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ..arrays import Array
from .arm import Arm, Cancelled, Fault, Move, NoPlan, Path, Sight, Stale
from .ground import Ground
from .hands import Hand
from .memory import Failures
from .poses import Box
from .route import Route, Router
from .settings import CycleSettings
from .tote import Tote

LEAST_CLOSING = 0.001  # metres; fingers that moved less than this did not close
PLAY = 0.005  # fingers that have parted by more than this have let go
INSET, HEAP = 0.02, 0.1  # grasps are wanted this far inside a tote's walls, and over its rim
PATIENCE = 3  # cycles in a row without a pick, after which `clear` gives up
UNSTOPPED = " The robot has not confirmed that it stopped: use the emergency stop."


class Answer(NamedTuple):
    word: str
    detail: str

    def __str__(self) -> str:
        return f"{self.word}: {self.detail}"


class Cycle:
    """`look` answers from a new frame, within a box if given one. `clock` is that of its stamps."""

    def __init__(
        self,
        arm: Arm,
        hand: Hand,
        look: Callable[[Box | None], Sight],
        settings: CycleSettings,
        clock: Callable[[], float] = time.time,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self._arm, self._look, self._settings = arm, look, settings
        self._clock, self._cancelled = clock, cancelled
        self._tote = Tote.configured(settings)
        self._router = Router(arm, hand, settings, self._tote)
        self._failures = Failures(settings.avoid_for, clock)
        self._ground = Ground(arm, settings, self._tote)
        # What a cycle that was cut short leaves to the next:
        self._way_out: Array | None = None
        self._widest_hold: float | None = None

    def run(self) -> Answer:
        """After any fault the arm stands still, and keeps what it holds."""
        try:
            try:
                answer = self._run()
            except (NoPlan, Stale) as refusal:
                answer = Answer(refusal.answer, str(refusal))
            self._arm.aim(None)
            return answer
        except Fault as fault:
            trouble = "" if self._arm.halt() else UNSTOPPED
            return Answer(fault.answer, f"{fault}{trouble}")
        except BaseException:
            self._arm.halt()
            raise

    def clear(self, report: Callable[[Answer], None] = lambda _: None) -> Answer:
        """Cycles until there is nothing left, or something is wrong."""
        if self._settings.drop is None:
            return Answer("failed", "there is nowhere to put things. Set drop_pose or drop_joints.")
        count = setbacks = 0
        while True:
            report(answer := self.run())
            count += answer.word == "picked"
            setbacks = 0 if answer.word == "picked" else setbacks + 1
            if answer.word not in ("picked", "missed", "unreachable") or setbacks == PATIENCE:
                return Answer(answer.word, f"after {count} picks, {answer.detail}")

    def _run(self) -> Answer:
        settings, arm = self._settings, self._arm
        arm.prepare(settings.execute)
        self._ground.prepare()
        if self._tote:
            arm.furnish("tote", self._tote.shell(settings.tote_wall, settings.support_margin))
        self._back_out()
        arm.aim(None)
        if self._holds():
            if settings.drop is None:
                raise Fault("the hand still holds something. Open the gripper, or set a drop pose.")
            return self._deliver()
        if settings.view is not None:
            path = self._router.free("for viewing", settings.view)
            if settings.execute:
                self._follow(path)

        sight, route = self._choose()
        if route is None:
            return Answer("empty", sight.remark or "there is no grasp")
        x, y, z = route.choice.tcp[:3, 3]
        grasp = f"the grasp at {x:.3f} {y:.3f} {z:.3f}, score {route.choice.score:.2f}"
        if settings.drop is not None and not settings.hover_only:
            self._router.free("for dropping", settings.drop, route.lift, route.choice.width, True)
        if not settings.execute:
            return Answer("planned", f"{grasp}. Nothing moves without execute:=true.")

        self._check_age(sight)
        self._open(route.choice.width)
        self._follow(route.above)
        if settings.hover_only:
            return Answer("hovering", f"over {grasp}")
        self._check_age(sight, route.above.duration)
        if self._take(route):
            return self._deliver()
        self._open(route.choice.width)
        self._leave_the_view()
        return Answer("missed", f"the fingers hold nothing after {grasp}")

    def _choose(self) -> tuple[Sight, Route | None]:
        """Plans one choice after another, and looks again before they grow stale."""
        attempts, reason = 0, "each of them was tried in vain a moment ago"
        while True:
            sight = self._see()
            if not sight.choices:
                return sight, None
            for choice in self._failures.ranked(sight.choices):
                self._heed()
                attempts += 1
                try:
                    return sight, self._router.route(choice)
                except NoPlan as error:
                    self._failures.add(choice, tried=False)
                    reason = f"the last of {attempts} tried: {error}"
                if attempts == self._settings.max_attempts:
                    raise NoPlan(f"there are grasps, but {reason}")
                if self._clock() - sight.stamp > self._settings.max_age / 2:
                    break
            else:
                raise NoPlan(f"there are grasps, but {reason}")

    def _see(self) -> Sight:
        sight = self._look(self._tote.inside(INSET, HEAP) if self._tote else None)
        if sight.choices:
            self._check_age(sight)
            self._ground.lay(sight.support)
        return sight

    def _take(self, route: Route) -> bool:
        """The grasp counts as failed until the hold is certain."""
        self._way_out, held = route.top, False
        try:
            self._follow(route.approach)
            self._heed()
            self._widest_hold = self._arm.opening() - LEAST_CLOSING
            self._arm.close()
            self._widest_hold = min(self._widest_hold, self._arm.opening() + PLAY)
            self._follow(route.lift)
            self._way_out = None
            self._arm.aim(None)
            held = self._holds()
        finally:
            if not held:
                self._failures.add(route.choice, tried=True)
        return held

    def _deliver(self) -> Answer:
        if self._settings.drop is None:
            return Answer("picked", "the hand keeps hold of it")
        try:
            self._follow(self._router.free("for dropping", self._settings.drop, loaded=True))
        except NoPlan as error:
            raise NoPlan(f"the hand keeps hold of an object: {error}") from error
        held = self._holds()
        self._open(self._router.hand.opening(self._router.hand.joint_open))
        if not held:
            return Answer("missed", "it fell on the way to the drop pose")
        return Answer("picked", "it was let go at the drop pose")

    def _leave_the_view(self) -> None:
        """Or else the hand would hide what it missed, and the tote would look empty."""
        if self._settings.view is None and self._settings.drop is not None:
            with suppress(NoPlan):
                self._follow(self._router.free("for dropping", self._settings.drop))

    def _back_out(self) -> None:
        """A hand that was stopped among the objects leaves in a straight line."""
        if self._way_out is not None:
            try:
                path = self._router.line("way back up", Move(self._way_out))
            except NoPlan as error:
                self._way_out = None
                raise Fault(f"{error}. Move the arm clear by hand, and call again.") from error
            self._follow(path)
            self._way_out = None

    def _holds(self) -> bool:
        if self._widest_hold is None:
            return False
        return self._settings.min_hold <= self._arm.opening() < self._widest_hold

    def _open(self, width: float) -> None:
        self._heed()
        self._arm.open(width)
        self._widest_hold = None

    def _follow(self, path: Path) -> None:
        self._heed()
        self._arm.follow(path)

    def _heed(self) -> None:
        if self._cancelled():
            raise Cancelled("it was told to stop.")

    def _check_age(self, sight: Sight, travel: float = 0.0) -> None:
        age = self._clock() - sight.stamp
        if abs(age) > self._settings.max_age + travel:
            raise Stale(
                f"the grasps are {age:.1f} s old. Check that the camera's clock is this node's, "
                "use_sim_time included, or raise max_age."
            )
