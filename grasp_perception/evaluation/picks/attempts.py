"""One attempt of the pick benchmark: a grasp is executed in its world, and the result is named."""

from collections.abc import Callable
from typing import NamedTuple

from ...planning.results import Grasps
from ...simulation.physics.picking import simulate_pick, withdraw_hand
from ...simulation.physics.rendering import RenderedFrame
from ...simulation.physics.world import World

MIN_CONFIDENT_SCORE = 0.5


class PickAttempt(NamedTuple):
    """One pick, or one frame that gave no grasp to try."""

    row: str  # of the report
    result: str  # the pick's status, or why there was no pick
    score: float | None
    seconds: float | None = None  # of CPU time for the detection, if that was measured


class SceneResult(NamedTuple):
    """All attempts in one scene."""

    attempts: list[PickAttempt]
    objects: int = 0  # how many there were, if the task was to clear the scene


def try_grasp(
    row: str,
    grasps: Grasps,
    world: World,
    view: RenderedFrame,
    watch: Callable[[], None] = lambda: None,
    target: int | None = None,
    rank: int = 0,
) -> PickAttempt:
    """Simulate a view's grasp of this rank, or name the step that explains why there is none.

    A lifted object is removed. With a `target`, the pick succeeds only if that object and no other
    is lifted.
    """
    if not grasps:
        cause = grasps.rejections.cause if grasps.rejections and grasps.rejected else "nothing_seen"
        return PickAttempt(row, f"no_answer: {cause}", None)
    grasp = grasps[rank]
    outcome = simulate_pick(world, view.grasp_in_world(grasp), watch)
    withdraw_hand(world)
    if outcome.body is not None:
        world.remove(outcome.body)
        if target and (outcome.body != target or outcome.lifted_another):
            return PickAttempt(row, "another_object", None)
    return PickAttempt(row, outcome.result, grasp.score)
