"""From a query to a tool's grasps and the objects that they hold: sample, score, check, select."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.random import Generator

from ..detectors.weights import ScoreCalibration
from ..geometry.poses import NO_POSES, Poses
from ..grasp import Grasp
from ..scene.objects import scene_objects
from ..scene.scene import Scene
from ..settings import Settings
from ..tools.contract import Candidates, Rejections, Tool
from ..tools.query import Query
from ..utils.arrays import Array
from .checks import check_candidates, is_safe, rank_candidates, still_passes, without_needless_risk
from .collision import occupied_points
from .limits import with_limits
from .passes import PASSES, Hints, Pass, last_pass
from .reasons import NOT_CHOSEN, Causes, explain_no_grasps, main_step
from .results import Grasps
from .score import scores
from .search import SEEDS, score_poses, search
from .selection import share_out

MIN_GOOD_SCORE = 0.9  # such a grasp from above hides those from the side, under `auto`


@dataclass(frozen=True, eq=False)
class GraspPlanner:
    """Plans grasps for one tool. The same query always gives the same grasps."""

    tool: Tool
    calibration: ScoreCalibration
    settings: Settings

    def prepare(self, scene: Scene) -> None:
        """Compute what `plan` needs of any scene, as while a detector runs on another thread."""
        self.tool.prepare(scene)
        _ = occupied_points(scene), scene.instances.surface

    def plan(self, query: Query, hints: Hints | None = None) -> Grasps:
        """Return collision-free grasps, best first. The poses of `hints` are tried first."""
        random = np.random.default_rng(hints.frame_number if hints else 0)
        followed = hints.poses if hints else NO_POSES
        tried, passes = score_poses(query, self.tool, followed, steady=True), PASSES
        if hints:
            passes = hints.passes(scores(query, tried, self.calibration).max(initial=0))
        hopeless, wanted = Rejections(), query.choice.listed & (query.choice.shares > 0)
        for each in passes:
            tried = self._search(query, each, tried, random, hopeless)
            rejections = Rejections(hopeless.batches)
            found = self._check(query, tried, followed.size, rejections)
            if ((1 - found.risk) * found.grip >= each.enough).any() or not wanted.any():
                break
        labels = query.scene.instances.labels
        wanted[labels.take(found.pixels)] = False
        # A stream goes on from frame to frame instead, and is searched in full once it rests.
        if wanted.any() and len(found.pixels) and passes is PASSES:
            last, count = last_pass(int(wanted.sum())), len(tried.pixels)
            tried = self._search(replace(query, focus=wanted), last, tried, random, rejections)
            new = tried.take(count + np.flatnonzero(wanted[labels.take(tried.pixels[count:])]))
            found = found.followed_by(self._check(query, new, 0, rejections))
        return self._report(query, without_needless_risk(query, found, rejections), rejections)

    def _search(
        self, query: Query, work: Pass, tried: Candidates, random: Generator, hopeless: Rejections
    ) -> Candidates:
        """Return the candidates that were `tried`, and those of one more pass."""
        count = round(work.seed_effort * self.settings.effort * SEEDS)
        seeds = self.tool.sample(query, count, random, hopeless) if count else NO_POSES
        effort = work.effort * self.settings.effort
        run = partial(search, query, self.tool, seeds, random, effort, work.rounds)
        return tried.followed_by(run()) if work.restart else run(tried)

    def _check(
        self, query: Query, tried: Candidates, followed: int, rejections: Rejections
    ) -> Candidates:
        """Return the candidates that pass the checks, with their scores, and record the others."""
        found = tried._replace(quality=scores(query, tried, self.calibration))
        found = rank_candidates(found, query.axis, followed)
        return check_candidates(query, self.tool, found, self.settings, rejections)

    def still_valid(self, query: Query, grasps: Sequence[Grasp]) -> Array:
        """Return which grasps of an earlier frame pass the checks in this one."""
        widths = np.array([grasp.width for grasp in grasps])
        found = self.tool.score_exactly(query, Poses.of(grasps), widths)
        return still_passes(query, self.tool, with_limits(query, self.tool, found))

    def _report(self, query: Query, found: Candidates, rejections: Rejections) -> Grasps:
        """Return the frame's list and its objects, for checked candidates with the best first."""
        scene, choice, count = query.scene, query.choice, self.settings.max_grasps
        instances, poses = scene.instances, found.poses
        labels = instances.labels.take(found.pixels)
        drawn = poses.rectangles(found.widths, self.tool.contact_width, scene.camera)
        grasps = poses.grasps(found.quality.tolist(), drawn, found.widths)
        ids = instances.ids[labels].tolist()
        grasps = [replace(each, object_id=n) for each, n in zip(grasps, ids, strict=True)]

        safe, above = is_safe(found), query.on_axis(poses)
        good = found.quality >= min(MIN_GOOD_SCORE, found.quality.max(initial=0))
        auto = self.settings.approach_from == "auto" and not self.settings.approach_direction
        hidden = ~above & (auto and bool((safe & above & good).any()))
        listed = safe & ~hidden
        listed[listed] = share_out(labels[listed], count)

        objects, inside, chosen = [], choice.listed, choice.shares > 0
        inside[labels] = True
        lacking = inside.sum() > len(set(labels))
        causes = Causes(rejections if lacking else Rejections(), scene, self.tool)
        reported = np.flatnonzero(inside)
        for label, each in zip(reported.tolist(), scene_objects(instances, reported), strict=True):
            (own,) = np.nonzero(labels == label)
            own = np.sort(own[np.argsort(~listed[own], kind="stable")[:count]])
            if len(own):
                objects.append(replace(each, grasps=tuple(grasps[index] for index in own)))
            else:
                why = causes.explain(label) if chosen[label] else NOT_CHOSEN
                objects.append(replace(each, reason=why))
        rejections.record(poses, {"blocked": ~safe, "wrong_side": hidden, "surplus": ~listed})
        counts = rejections.counts()
        reason = None
        if not grasps:
            # Poses off the objects fail in every frame, so they explain nothing.
            rejections.cause = causes.main_step(reported) or main_step(counts)
            reason = explain_no_grasps(scene, choice.mask, counts, rejections.cause, not objects)
        best = tuple(compress(grasps, listed))
        objects.sort(key=lambda each: each.id)
        return Grasps(best, counts, reason, tuple(objects), choice, query.proposals, rejections)
