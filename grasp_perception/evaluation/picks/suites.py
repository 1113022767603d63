"""The suites of the pick benchmark: their scenes and cameras, and the picks made in them."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from ...data.pick_log import Pick, PickLog
from ...errors import GraspError
from ...gripper import Gripper
from ...pipeline import GraspPipeline
from ...planning.results import Grasps
from ...settings import Settings
from ...simulation.conditions import USUAL_CONDITIONS, Conditions
from ...simulation.physics.antipodal import find_antipodal_grasps, find_front_grasps
from ...simulation.physics.appearance import randomize_appearance
from ...simulation.physics.held_out import HELD_OUT_FAMILIES, HELD_OUT_UPRIGHT, HELD_OUT_WIDE
from ...simulation.physics.randomization import (
    RandomStream,
    random_camera_setup,
    random_quality_camera_setup,
    random_sensor,
    typical_camera_setup,
)
from ...simulation.physics.rendering import CameraSetup, RenderedFrame, Renderer
from ...simulation.physics.world import UPRIGHT_LAYOUTS, Layout, World
from ...simulation.shapes import UPRIGHT, ShapeFamily
from ...toolset import cups_of, load_tools
from ..speed import timed
from .attempts import MIN_CONFIDENT_SCORE, PickAttempt, SceneResult, try_grasp
from .baseline import principal_axis_grasp
from .jobs import (
    FETCHES,
    MIN_OBJECT_PIXELS,
    empty_bin,
    fetch_covered,
    has_suction_place,
    innermost_pixel,
)

PILE_OBJECTS, BIN_OBJECTS, BIN_PARTS = 5, 20, 8
MAX_DRAWS = 200  # of a scene
# The numbers of objects in a layout's scenes. Successive seeds take them in turn.
OBJECT_COUNTS: dict[Layout, Sequence[int]] = {
    "apart": [1],
    "pile": [PILE_OBJECTS],
    "bin": [BIN_OBJECTS],
    "packed": [4, 5, 6],
    "shelf": [1, 2, 3, 4],
}
EFFORTS = 0.25, 0.5, 1, 2, 4
MAX_FAILURES_IN_A_ROW = 3  # after which a scene is given up
MIN_OBJECT_WIDTH_PX = 8
WIDE_SHARE, LEAKY_SHARE = 1 / 3, 0.1  # of a warehouse's objects: too wide for a hand; and porous
WIDE_NAMES = {family.__name__ for family in HELD_OUT_WIDE}
CLICKS = 3  # in each scene
SCALE_ERROR = 0.03
SCALED_ROWS: dict[str, Layout] = {"scaled, single": "apart", "scaled, pile": "pile"}
DEFAULT_CAMERA_SETUP = CameraSetup(
    distance=0.7, tilt=20, roll=0, field_of_view=60, sensor="structured"
)
# Rows of the report, and what each changes in the default setup.
CAMERAS: dict[str, dict[str, Any]] = {
    "ordinary": {},
    "0.25 m": {"distance": 0.25},
    "1.5 m": {"distance": 1.5},
    "no tilt": {"tilt": 0},
    "60° tilt": {"tilt": 60},
    "130° roll": {"roll": 130},
    "50° wide": {"field_of_view": 50},
    "90° wide": {"field_of_view": 90},
    "stereo": {"sensor": "stereo"},
    "90° tilt": {"tilt": 90, "height": 0.15},
}
TILTED_CAMERAS = {"tilted, 60°": CAMERAS["60° tilt"], "tilted, 90°": CAMERAS["90° tilt"]}


@dataclass(frozen=True)
class PickBenchmark:
    """The benchmark for one pipeline and hand. Each suite is a method that runs one seed."""

    settings: Settings
    gripper: Gripper
    families: Sequence[ShapeFamily] = HELD_OUT_FAMILIES
    baseline: bool = False
    first: bool = False  # whether piles and bins stop after the first attempt
    conditions: Conditions = USUAL_CONDITIONS
    log: PickLog | None = None  # takes each top grasp that `attempt` executes

    @property
    def upright_families(self) -> Sequence[ShapeFamily]:
        """The shapes of shelves and packed scenes. They are held out only if `families` are."""
        return HELD_OUT_UPRIGHT if set(self.families) <= set(HELD_OUT_FAMILIES) else UPRIGHT

    def single(self, seed: int) -> SceneResult:
        """Pick one object from a table."""
        return self._pick("single", *self._usual_scene("apart", seed))

    def packed(self, seed: int) -> SceneResult:
        """Pick one of four to six objects that stand close together."""
        return self._pick("packed", *self._usual_scene("packed", seed))

    def shelf(self, seed: int) -> SceneResult:
        """Pick one of up to four objects out of a shelf."""
        return self._pick("shelf", *self._usual_scene("shelf", seed))

    def pile(self, seed: int) -> SceneResult:
        """Return the attempts at clearing a pile of five objects."""
        return self._pick("pile", *self._usual_scene("pile", seed), later="pile, later")

    def bin(self, seed: int) -> SceneResult:
        """Return the attempts at clearing a bin of twenty objects."""
        return self._pick("bin", *self._usual_scene("bin", seed), later="bin, later")

    def job(self, seed: int) -> SceneResult:
        """Let a session empty the scene of `bin`."""
        return empty_bin("job", _pipeline(self.settings), *self._usual_scene("bin", seed))

    def warehouse(self, seed: int) -> SceneResult:
        """Let a session empty a bin of which a third is too wide for a hand. Some others leak."""
        world, random = self.make_scene("bin", BIN_OBJECTS, seed, round(WIDE_SHARE * BIN_OBJECTS))
        narrow = [body for body in world.objects if world.families[body] not in WIDE_NAMES]
        world.leaky = frozenset(narrow[: round(LEAKY_SHARE * BIN_OBJECTS)])
        return empty_bin("warehouse", _pipeline(self.settings), world, random)

    def fetch(self, seed: int) -> SceneResult:
        """Let a session fetch the most covered object of a bin: in each way of asking."""
        (world, random), attempts = self._usual_scene("bin", seed), []
        for row in FETCHES:
            with world.restoring_state():
                pipeline, own = _pipeline(self.settings), deepcopy(random)
                attempts += fetch_covered(row, pipeline, world, own).attempts
        return SceneResult(attempts)

    def suction(self, seed: int) -> SceneResult:
        """Pick one object, of either kind in `warehouse`, if the cup has a place on it."""
        world, random = self.make_scene("apart", 1, seed, seed % 2)
        with Renderer(world) as renderer:
            setup = typical_camera_setup(random)
            view = renderer.render(setup, random)
        if not has_suction_place(world, view, random):
            return SceneResult([])
        return SceneResult([self.attempt("suction", world, view)])

    def parts(self, seed: int) -> SceneResult:
        """Return the attempts at clearing a bin of eight objects, of each family in turn."""
        family = self.families[seed % len(self.families)]
        random = RandomStream.BENCHMARK.generator(BIN_PARTS, seed)
        world = World(random, [family] * BIN_PARTS, "bin", self.gripper, conditions=self.conditions)
        randomize_appearance(world.model, random)
        return self._pick(family.__name__, world, random, later=family.__name__)

    def empty(self, seed: int) -> SceneResult:
        """Look at bare tables and empty bins in turn, from any camera, without and with faults."""
        world, random = self.make_scene("bin" if seed % 2 else "apart", 0, seed)
        setup = random_camera_setup(random, world.layout)
        with Renderer(world) as renderer:
            plain = self.detect(renderer.render(setup, random))
            faulty = self.detect(renderer.render(replace(setup, faults=True), random))
        confident = any(grasp.score >= MIN_CONFIDENT_SCORE for grasp in faulty)
        result = "grasp" if confident else "low_score_grasp" if faulty else "nothing"
        first = PickAttempt("empty", "grasp" if plain else "nothing", None)
        return SceneResult([first, PickAttempt("empty, faults", result, None)])

    def cameras(self, seed: int) -> SceneResult:
        """Pick from single objects and piles in turn, once with each camera."""
        return self._pick_with_each(CAMERAS, seed)

    def tilted(self, seed: int) -> SceneResult:
        """Pick from the scenes of `cameras`, at 60° and at 90° from vertical only."""
        return self._pick_with_each(TILTED_CAMERAS, seed)

    def lower(self, seed: int) -> SceneResult:
        """Try three grasps of any rank in a pile or a bin, so that low scores are tested too."""
        world, random = self._usual_scene("pile" if seed % 3 else "bin", seed)
        setup = random_camera_setup(random, world.layout)
        return self._pick_any_rank("any rank", world, setup, random)

    def faults(self, seed: int) -> SceneResult:
        """Try three grasps of any rank with a faulty sensor, in each layout in turn."""
        world, random = self._usual_scene(list(OBJECT_COUNTS)[seed % len(OBJECT_COUNTS)], seed)
        setup = random_quality_camera_setup(random, world.layout)
        setup = replace(setup, sensor=random_sensor(random), faults=True)
        return self._pick_any_rank("faults", world, setup, random)

    def efforts(self, seed: int) -> SceneResult:
        """Pick from one frame with each of `EFFORTS`: from any camera, in each layout in turn.

        Further rows count which of the detected objects have a grasp.
        """
        world, random = self._usual_scene(list(OBJECT_COUNTS)[seed % len(OBJECT_COUNTS)], seed)
        with Renderer(world) as renderer:
            setup = random_quality_camera_setup(random, world.layout)
            view = renderer.render(replace(setup, faults=False), random)
        if _widest_object(view) < MIN_OBJECT_WIDTH_PX:
            return SceneResult([])
        attempts, _ = [], self.detect(view)  # or the first effort would be timed with cold caches
        for effort in EFFORTS:
            settings = self.settings.model_copy(update={"effort": effort})
            pipeline = _pipeline(self.settings).with_settings(settings)
            grasps, seconds = timed(partial(pipeline.detect, view.frame), time.process_time)
            with world.restoring_state():
                attempt = try_grasp(f"effort {effort:g}", grasps, world, view)
            attempts.append(attempt._replace(seconds=seconds))
            results = ("found" if each.grasps else "none" for each in grasps.objects)
            attempts += [PickAttempt(f"{attempt.row}, objects", each, None) for each in results]
        return SceneResult(attempts)

    def chosen(self, seed: int) -> SceneResult:
        """Ask for one object of a pile or a packed scene, by its true mask and by one pixel.

        An object that gets no grasp is a failure.
        """
        world, random = self._usual_scene("pile" if seed % 2 else "packed", seed)
        with Renderer(world) as renderer:
            view = renderer.render(typical_camera_setup(random), random)
        body = next(_graspable(world, view, random), None)
        if body is None:
            return SceneResult([])
        mask, attempts, pipeline = view.segmentation == body, [], _pipeline(self.settings)
        answers = {
            "chosen by mask": pipeline.detect(replace(view.frame, mask=mask)),
            "chosen by pixel": pipeline.detect(view.frame, at=innermost_pixel(mask)),
        }
        for row, grasps in answers.items():
            with world.restoring_state():
                attempts.append(try_grasp(row, grasps, world, view, target=body))
        return SceneResult(attempts)

    def clicks(self, seed: int) -> SceneResult:
        """Click on any object that is well in view, in piles and bins in turn.

        One row counts the clicks that get a grasp, and one those grasps that lift the object alone.
        """
        world, random = self._usual_scene("pile" if seed % 2 else "bin", seed)
        with Renderer(world) as renderer:
            view = renderer.render(typical_camera_setup(random, world.layout), random)
        visible = np.bincount(view.segmentation.ravel(), minlength=world.model.nbody)
        bodies = [body for body in world.objects if visible[body] >= MIN_OBJECT_PIXELS]
        attempts = []
        for body in random.permutation(bodies)[:CLICKS].tolist():
            at = innermost_pixel(view.segmentation == body)
            grasps = _pipeline(self.settings).detect(view.frame, at=at)
            attempts.append(PickAttempt("click, answered", "found" if grasps else "none", None))
            if grasps:
                with world.restoring_state():
                    attempts.append(try_grasp("click, alone", grasps, world, view, target=body))
        return SceneResult(attempts)

    def scaled(self, seed: int) -> SceneResult:
        """Pick as `single` and `pile` first do, with depth 3% off and `support_height` given."""
        settings, attempts = self.settings.model_copy(update={"support_height": 0.0}), []
        pipeline = _pipeline(self.settings).with_settings(settings)
        for row, layout in SCALED_ROWS.items():
            world, random = self._usual_scene(layout, seed)
            with Renderer(world) as renderer:
                setup = typical_camera_setup(random, layout)
                view, pose = renderer.render(setup, random), renderer.camera_pose(setup)
            depth = np.multiply(view.frame.depth, 1 + SCALE_ERROR * (-1) ** seed)  # type: ignore[arg-type]
            grasps = pipeline.detect(replace(view.frame, depth=depth, pose=pose))
            attempts.append(try_grasp(row, grasps, world, view))
        return SceneResult(attempts)

    def objects(self, seed: int) -> SceneResult:
        """Count which of five objects on a table that can be grasped get a grasp of their own."""
        world, random = self.make_scene("apart", PILE_OBJECTS, seed)
        with Renderer(world) as renderer:
            view = renderer.render(typical_camera_setup(random), random)
        served = {
            np.bincount(view.segmentation[each.mask], minlength=2)[1:].argmax() + 1
            for each in self.detect(view).objects
            if each.grasps and view.segmentation[each.mask].any()
        }
        results = (
            "found" if body in served else "none" for body in _graspable(world, view, random)
        )
        return SceneResult([PickAttempt("own grasp", result, None) for result in results])

    def fixtures(self, seed: int) -> SceneResult:
        """Look at tables that hold only rails, cables and arms."""
        random = RandomStream.BENCHMARK.generator(0, seed)
        world = World(random, [], "apart", self.gripper, distractors=1 + seed % 2)
        randomize_appearance(world.model, random)
        with Renderer(world) as renderer:
            grasps = self.detect(renderer.render(typical_camera_setup(random), random))
        confident = any(grasp.score >= MIN_CONFIDENT_SCORE for grasp in grasps)
        result = "grasp" if confident else "low_score_grasp" if grasps else "nothing"
        return SceneResult([PickAttempt("arms and fixtures", result, None)])

    def views(self, seed: int) -> SceneResult:
        """Pick from singles and piles in turn: from above, by depth alone, and with two views.

        The two views are opposed, at 60° from vertical. A scene is left out if a wall hides one.
        """
        world, random = self._usual_scene("pile" if seed % 2 else "apart", seed)
        changes: list[dict[str, float]] = [{"tilt": -60, "roll": 180}, {"tilt": 60}, {}]
        views, frames = [], []
        with Renderer(world) as renderer:
            for change in changes:
                setup = replace(DEFAULT_CAMERA_SETUP, **change)  # type: ignore[arg-type]
                if not renderer.render_exact(setup, random).bodies.any():
                    return SceneResult([])
                views.append(renderer.render(setup, random))
                frames.append(replace(views[-1].frame, pose=renderer.camera_pose(setup)))
        pipeline, attempts = _pipeline(self.settings), []
        for row, index, grasps in (
            ("from above", 2, pipeline.detect(frames[2])),
            ("depth alone", 2, pipeline.detect(replace(frames[2], color=None))),  # type: ignore[arg-type]
            ("two views at 60°", 1, pipeline.detect(frames[1], others=frames[:1])),
        ):
            with world.restoring_state():
                attempts.append(try_grasp(row, grasps, world, views[index]))
        return SceneResult(attempts)

    def make_scene(
        self, layout: Layout, size: int, seed: int, wide: int = 0
    ) -> tuple[World, Generator]:
        """Return a scene of `size` objects, and the generator to go on with.

        So many of the objects are too `wide` for a hand. Scenes are drawn until one is whole and,
        unless it has only such objects, has a grasp for this hand.
        """
        cups = cups_of(load_tools(self.settings.gripper))
        upright = layout in UPRIGHT_LAYOUTS
        families = self.upright_families if upright else self.families
        find_grasps = find_front_grasps if layout == "shelf" else find_antipodal_grasps
        for draw in range(MAX_DRAWS):
            random = RandomStream.BENCHMARK.generator(size, seed, draw)
            chosen = [families[i] for i in random.integers(len(families), size=size)]
            for index in random.permutation(size)[:wide] if wide else ():
                chosen[index] = HELD_OUT_WIDE[random.integers(len(HELD_OUT_WIDE))]
            more = {"conditions": self.conditions, "cups": cups}
            world = World(random, chosen, layout, self.gripper, **more)  # type: ignore[arg-type]
            whole = len(world.objects) == size and (not upright or world.all_upright())
            grasps = (g for body in world.objects for g in find_grasps(world, body, random, 100))
            if whole and (size == wide or any(grasps)):
                randomize_appearance(world.model, random)
                return world, random
        raise GraspError("no scene has a grasp for this hand. Give a wider hand or smaller parts.")

    def detect(self, view: RenderedFrame) -> Grasps:
        """Return the grasps that the pipeline, or the baseline, finds in the view's frame."""
        if self.baseline:
            return principal_axis_grasp(view.frame, self.gripper)
        return _pipeline(self.settings).detect(view.frame)

    def attempt(
        self, row: str, world: World, view: RenderedFrame, watch: Callable[[], None] = lambda: None
    ) -> PickAttempt:
        """Execute the view's top grasp. `watch` is called after each control period."""
        grasps = self.detect(view)
        attempt = try_grasp(row, grasps, world, view, watch)
        if self.log and grasps and grasps[0].tool not in world.cups:
            pick = asdict(grasps[0]) | {"success": attempt.result == "lifted"}
            self.log.add(view.frame, Pick.model_validate(pick))
        return attempt

    def _usual_scene(self, layout: Layout, seed: int) -> tuple[World, Generator]:
        """Return `make_scene` with the layout's usual number of objects."""
        sizes = OBJECT_COUNTS[layout]
        return self.make_scene(layout, sizes[seed % len(sizes)], seed)

    def _pick_with_each(self, cameras: Mapping[str, dict[str, Any]], seed: int) -> SceneResult:
        """Make one pick from the same scene with each camera that can see an object."""
        world, random = self._usual_scene("pile" if seed % 2 else "apart", seed)
        attempts = []
        with Renderer(world) as renderer:
            for row, change in cameras.items():
                view = renderer.render(replace(DEFAULT_CAMERA_SETUP, **change), random)
                if _widest_object(view) >= MIN_OBJECT_WIDTH_PX:
                    with world.restoring_state():
                        attempts.append(self.attempt(row, world, view))
        return SceneResult(attempts)

    def _pick_any_rank(
        self, row: str, world: World, setup: CameraSetup, random: Generator
    ) -> SceneResult:
        """Execute up to three of one frame's grasps, chosen at random, each in the same scene."""
        with Renderer(world) as renderer:
            view = renderer.render(setup, random)
        grasps, attempts = self.detect(view), []
        for rank in random.permutation(len(grasps))[:3]:
            with world.restoring_state():
                attempts.append(try_grasp(row, grasps, world, view, rank=rank))
        return SceneResult(attempts)

    def _pick(self, first: str, world: World, random: Generator, later: str = "") -> SceneResult:
        """Pick once, for the row `first`. With a row for `later` picks, try to clear the scene."""
        setup = replace(typical_camera_setup(random, world.layout), **self.conditions.camera)
        size = len(world.objects)
        attempts: list[PickAttempt] = []
        failures = 0
        with Renderer(world) as renderer:
            while world.objects and failures < MAX_FAILURES_IN_A_ROW:
                row = later if attempts else first
                attempts.append(self.attempt(row, world, renderer.render(setup, random)))
                failures = 0 if attempts[-1].result == "lifted" else failures + 1
                if self.first or not later:
                    return SceneResult(attempts)
                world.settle(0.6)
        return SceneResult(attempts, size)


def _graspable(world: World, view: RenderedFrame, random: Generator) -> Iterator[int]:
    """Yield, in random order, the objects that are well in view and have a collision-free grasp."""
    visible = np.bincount(view.segmentation.ravel(), minlength=world.model.nbody)
    for body in random.permutation(world.objects).tolist():
        if visible[body] >= MIN_OBJECT_PIXELS and any(
            find_antipodal_grasps(world, body, random, 100)
        ):
            yield body


@cache
def _pipeline(settings: Settings) -> GraspPipeline:
    return GraspPipeline(**settings.model_dump())


def _widest_object(view: RenderedFrame) -> float:
    """Return the diameter, in pixels, of the largest circle that fits on the objects."""
    on_objects = (view.segmentation > 0).view(np.uint8)
    return 2 * float(cv2.distanceTransform(on_objects, cv2.DIST_L2, 3).max())
