"""Whole jobs in physics: a session empties a bin, or fetches its most covered object."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from ...frame import Frame
from ...geometry.poses import Poses
from ...pipeline import GraspPipeline
from ...session.job import Action
from ...session.session import GraspSession
from ...simulation.physics.picking import WorldGrasp, simulate_pick, simulate_push, withdraw_hand
from ...simulation.physics.randomization import typical_camera_setup
from ...simulation.physics.rendering import RenderedFrame, Renderer
from ...simulation.physics.surfaces import BOUNDS_M, hull_triangles, scene_solids
from ...simulation.physics.world import World
from ...simulation.seal import cast_probes, seal_strain
from ...simulation.surface import sample_triangles
from ...utils.arrays import Array
from .attempts import PickAttempt, SceneResult

MAX_ACTIONS = 200  # a job that has not ended by then never will
PLACES, PLACES_TRIED = 400, 3  # for a cup: that are drawn, and of those tried in physics
FETCHES = "by click", "by mask", "by first mask"  # the second gives a new true mask in each frame
MIN_OBJECT_PIXELS = 150  # of an object that is in view


def perform(world: World, view: RenderedFrame, action: Action) -> tuple[str, list[int]]:
    """Carry out an action for a view. Return how it ended, and the bodies that were taken out.

    What comes up beside the held object falls back, but is listed too.
    """
    result, taken = action.kind.replace("push", "pushed"), []
    if action.grasp:
        outcome = simulate_pick(world, view.grasp_in_world(action.grasp))
        result = outcome.result
        if outcome.body is not None:
            taken = [outcome.body] + [0] * outcome.lifted_another
            world.remove(outcome.body)
    elif push := action.push:
        arrived = simulate_push(world, view.grasp_in_world(push), view.point_in_world(push.end))
        result = result if arrived else "collision"
    withdraw_hand(world)
    world.settle(0.6)
    return result, taken


def empty_bin(row: str, pipeline: GraspPipeline, world: World, random: Generator) -> SceneResult:
    """Return each action of a job that empties the world, and rows that judge the whole."""
    size = len(world.objects)
    steps, last, view = _run(pipeline, world, random, lambda view: (view.frame, None))
    attempts = [
        PickAttempt(f"{row}, actions", result, action.grasp.score if action.grasp else None)
        for action, result, _ in steps
    ]
    emptied = sum(result == "lifted" for _, result, _ in steps) == size
    in_view = (_visible(world, view)[world.objects] >= MIN_OBJECT_PIXELS).any()
    ending = "false done" if last.kind == "done" and in_view else last.kind
    attempts.append(PickAttempt(f"{row}, emptied", "found" if emptied else "none", None))
    attempts.append(PickAttempt(f"{row}, ended truly", _judged(ending, ("done", "stuck")), None))
    return SceneResult(attempts, size)


def fetch_covered(
    row: str, pipeline: GraspPipeline, world: World, random: Generator
) -> SceneResult:
    """Ask for the object in view that carries the most weight. `row` is one of `FETCHES`."""
    loads, target, mask = scene_solids(world.model, world.data).loads, 0, np.zeros(0, bool)

    def ask(view: RenderedFrame) -> tuple[Frame, tuple[int, int] | None]:
        nonlocal target, mask
        if not target:
            target = (
                int(((loads + 1) * (_visible(world, view) >= MIN_OBJECT_PIXELS))[1:].argmax()) + 1
            )
        if row == "by mask" or not mask.size:
            mask = view.segmentation == target
        if row == "by click":
            return view.frame, innermost_pixel(mask)
        return replace(view.frame, mask=mask), None

    steps, last, _ = _run(pipeline, world, random, ask)
    delivered = [body for action, _, taken in steps if not action.set_aside for body in taken]
    result = "found" if delivered == [target] else "another_object" if delivered else last.kind
    attempts = [PickAttempt(f"{row}, fetched", result, None)]
    wrong = "another_object" if set(delivered) - {target} else "found"
    attempts.append(PickAttempt(f"{row}, nothing else", wrong, None))
    return SceneResult(attempts + [PickAttempt(f"{row}, actions", step[1], None) for step in steps])


def has_suction_place(world: World, view: RenderedFrame, random: Generator) -> bool:
    """Return whether a cup lifts an object from some place on its true surface that is in view."""
    triangles, bodies = hull_triangles(scene_solids(world.model, world.data))
    surface = sample_triangles(triangles[bodies > 0], bodies[bodies > 0], BOUNDS_M, random)
    some = random.permutation(len(surface.points))[:PLACES]
    points, normals = surface.points[some], surface.normals[some]
    inward = normals * np.sign(((points - view.camera_position) * normals).sum(axis=1))[:, None]
    poses = Poses.from_axes(points, random.normal(size=points.shape), inward)
    levers = np.hypot(*(points - world.data.xipos[surface.bodies[some]])[:, :2].T)
    for name, cup in world.cups.items():
        strains = seal_strain(cup, *cast_probes(cup, poses, triangles, bodies))
        (sealed,) = np.nonzero((strains < 1) & (inward[:, 2] < -0.5))
        for index in sealed[levers[sealed].argsort()][:PLACES_TRIED]:
            target = WorldGrasp(points[index], poses.rotations[index], cup.diameter, name)
            with world.restoring_state():
                if simulate_pick(world, target).result == "lifted":
                    return True
    return False


def innermost_pixel(mask: Array) -> tuple[int, int]:
    """Return the pixel (u, v) that lies deepest inside a boolean mask."""
    u, v = cv2.minMaxLoc(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3))[3]
    return u, v


def _run(
    pipeline: GraspPipeline,
    world: World,
    random: Generator,
    ask: Callable[[RenderedFrame], tuple[Frame, tuple[int, int] | None]],
) -> tuple[list[tuple[Action, str, list[int]]], Action, RenderedFrame]:
    """Run a job under a fixed camera. Return its picks and pushes, its last action and view."""
    session, setup, steps = GraspSession(pipeline), typical_camera_setup(random, world.layout), []
    with Renderer(world) as renderer:
        for _ in range(MAX_ACTIONS):
            frame, at = ask(view := renderer.render(setup, random))
            action = session.next_action(replace(frame, pose=renderer.camera_pose(setup)), at=at)
            if action.kind in ("done", "stuck"):
                break
            if action.kind != "look":
                steps.append((action, *perform(world, view, action)))
                session.report(steps[-1][1] in ("lifted", "pushed"))
    return steps, action, view


def _visible(world: World, view: RenderedFrame) -> Array:
    return np.bincount(view.segmentation.ravel(), minlength=world.model.nbody)


def _judged(result: str, right: tuple[str, ...]) -> str:
    return "found" if result in right else result
