"""From a choice to the grasps of all tools, and the objects that they hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, product

import numpy as np

from ..geometry.poses import NO_POSES, Poses
from ..grasp import Grasp
from ..scene.choice import Choice
from ..scene.objects import scene_objects
from ..scene.occupied import occupied_points
from ..scene.scene import Scene
from ..settings import Settings
from ..tools.contract import Candidates, Rejections, Tool
from ..tools.query import Proposed, Query, no_proposals
from ..utils.arrays import Array
from .checks import is_safe, still_passes
from .limits import with_limits
from .passes import LAST_RESORT, OBJECT_PASSES, PASSES, Hints
from .reasons import NOT_CHOSEN, Causes, explain_no_grasps, main_step
from .results import Grasps
from .selection import share_out
from .tool_search import ToolSearch

MIN_GOOD_SCORE = 0.9  # such a grasp from above hides those from the side, under `auto`

PosesByTool = Mapping[str, Poses]
NO_FAILURES: PosesByTool = {}


@dataclass(frozen=True, eq=False)
class GraspPlanner:
    """Plans grasps for its tools, by name. The same request always gives the same grasps."""

    tools: Mapping[str, Tool]
    settings: Settings

    def prepare(self, choice: Choice) -> None:
        """Compute what `plan` needs of any choice, as while a detector runs on another thread."""
        for tool in self.tools.values():
            tool.prepare(choice)
        scene, instances = choice.scene, choice.scene.instances
        _ = occupied_points(scene), scene.maybe_glass, choice.shares
        _ = instances.widths, instances.reliefs, instances.deviations, instances.planar_surface

    def plan(
        self,
        choice: Choice,
        proposed: Proposed = no_proposals,
        hints: Hints | None = None,
        failed: PosesByTool = NO_FAILURES,
        last_resort: bool = False,
    ) -> Grasps:
        """Return collision-free grasps, best first. The poses of `hints` are tried first."""
        query = Query.from_settings(choice, self.settings)
        query = replace(query, proposed=proposed, last_resort=last_resort)
        searches = {
            name: ToolSearch(
                replace(query, failed=failed.get(name, NO_POSES)),
                tool,
                self.settings,
                hints.poses.get(name, NO_POSES) if hints else NO_POSES,
                hints.frame_number if hints else 0,
            )
            for name, tool in self.tools.items()
        }
        passes = LAST_RESORT if last_resort else PASSES
        if hints:
            passes = hints.passes(max(each.best_score for each in searches.values()))
        wanted = choice.listed & (choice.shares > 0)
        for work in passes:
            if max(each.best_qualities.max() for each in searches.values()) < work.hope:
                break
            # A hand is usually named first, and only a hand has to wait for the detector.
            best = max(each.run(work) for each in reversed(searches.values()))
            if best >= work.enough or not wanted.any():
                break
        # A stream goes on from frame to frame instead, and is searched in full once it rests.
        if passes in (PASSES, LAST_RESORT) and any(len(each.labels) for each in searches.values()):
            _search_the_rest(list(searches.values()), wanted)
        return self._report(query, searches)

    def still_valid(self, choice: Choice, grasps: Sequence[Grasp], failed: PosesByTool) -> Array:
        """Return which grasps of an earlier frame pass the checks in this one."""
        valid = np.zeros(len(grasps), bool)
        for name, tool in self.tools.items():
            if any(own := [each.tool == name for each in grasps]):
                query = Query.from_settings(choice, self.settings, failed.get(name, NO_POSES))
                poses = Poses.of(list(compress(grasps, own)))
                widths = np.array([each.width for each in compress(grasps, own)])
                found = with_limits(query, tool, tool.score_exactly(query, poses, widths))
                valid[own] = still_passes(query, tool, found)
        return valid

    def _report(self, query: Query, searches: Mapping[str, ToolSearch]) -> Grasps:
        """Return the frame's list and its objects."""
        scene, choice, count = query.scene, query.choice, self.settings.max_grasps
        found, grasps = _ranked_together(scene, searches)
        labels, poses = scene.instances.labels.take(found.pixels), found.poses

        safe, above = is_safe(found), query.on_axis(poses)
        good = found.quality >= min(MIN_GOOD_SCORE, found.quality.max(initial=0))
        auto = self.settings.approach_from == "auto" and not self.settings.approach_direction
        hidden = ~above & (auto and bool((safe & above & good).any()))
        listed = safe & ~hidden
        listed[listed] = share_out(labels[listed], count)

        objects, inside, chosen = [], choice.listed, choice.shares > 0
        inside[labels] = True
        causes = {
            name: Causes(each.rejections, choice, each.tool) for name, each in searches.items()
        }
        reported = np.flatnonzero(inside)
        described = scene_objects(scene.instances, reported)
        for label, each in zip(reported.tolist(), described, strict=True):
            (own,) = np.nonzero(labels == label)
            own = np.sort(own[np.argsort(~listed[own], kind="stable")[:count]])
            if len(own):
                objects.append(replace(each, grasps=tuple(grasps[index] for index in own)))
            elif chosen[label]:
                reason = _joined({name: why.explain(label) for name, why in causes.items()})
                objects.append(replace(each, reason=reason))
            else:
                objects.append(replace(each, reason=NOT_CHOSEN))
        objects.sort(key=lambda each: each.id)

        rejections = Rejections(b for each in searches.values() for b in each.rejections.batches)
        rejections.record(poses, {"blocked": ~safe, "wrong_side": hidden, "surplus": ~listed})
        reasons = dict[str, str]()
        for name, search in (
            [] if grasps else [*searches.items()][::-1]
        ):  # the first tool's cause stays
            # Poses off the objects fail in every frame, so they explain nothing.
            own_counts = search.rejections.counts()
            step = rejections.cause = causes[name].main_step(
                reported[chosen[reported]]
            ) or main_step(own_counts)
            why = explain_no_grasps(scene, choice.mask, own_counts, step, not objects)
            reasons = {name: why} | reasons
        return Grasps(
            tuple(compress(grasps, listed)),
            rejections.counts(),
            _joined(reasons) or None,
            tuple(objects),
            choice,
            query.proposed(),
            rejections,
            tuple(causes.values()),
        )


def _search_the_rest(searches: Sequence[ToolSearch], wanted: Array) -> None:
    """Search those of the `wanted` labels (K + 1,) that have no grasp yet."""
    for work, search in product(OBJECT_PASSES, searches):
        for each in searches:
            wanted[each.labels] = False
        if (hopeful := wanted & search.is_hopeful(work)).any():
            search.run_on(hopeful, work.for_objects(int(hopeful.sum())))


def _ranked_together(
    scene: Scene, searches: Mapping[str, ToolSearch]
) -> tuple[Candidates, list[Grasp]]:
    """Return what all tools have found, best first, and the same as grasps."""
    batches, grasps = [each.finish() for each in searches.values()], []
    for (name, search), found in zip(searches.items(), batches, strict=True):
        drawn = found.poses.rectangles(found.widths, search.tool.contact_width, scene.camera)
        ids = scene.instances.ids[scene.instances.labels.take(found.pixels)].tolist()
        own = found.poses.grasps(found.quality.tolist(), drawn, found.widths)
        grasps += [replace(each, object_id=n, tool=name) for each, n in zip(own, ids, strict=True)]
    found = Candidates(*map(np.concatenate, zip(*batches, strict=True)))
    order = np.argsort(-found.quality, kind="stable")
    return found.take(order), [grasps[index] for index in order]


def _joined(reasons: Mapping[str, str]) -> str:
    """Return the reasons of several tools as one text. They are named if they differ."""
    if len(set(reasons.values())) == 1:
        return next(iter(reasons.values()))
    return " ".join(f"For {name}: {reason}" for name, reason in reasons.items())
