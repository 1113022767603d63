"""One tool's search of one frame, pass by pass: sample, score, check."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..geometry.poses import NO_POSES, Poses
from ..settings import Settings
from ..tools.contract import Candidates, Rejections, Tool
from ..tools.query import Query
from ..utils.arrays import Array, group_maxima
from .checks import (
    check_candidates,
    group_ids,
    rank_candidates,
    with_costly_checks,
    without_needless_risk,
)
from .passes import Pass
from .score import MAX_DOUBTFUL_SCORE, scores
from .search import SEEDS, score_poses, search
from .selection import find_duplicates, share_out

CONFIRMED, MIN_CONFIRMED_SCORE = 40, 0.1
WIDER, MAX_WIDENING_RISK = 1.35, 0.03  # a tool opens a step wider if that is about as safe
SURE_SCORE = 0.95  # such a grasp needs no second look
# Meters along X, Y and Z, and radians about Z: about the error of a calibrated arm.
NUDGES = np.array([(1, 1, 1, 1), (1, -1, -1, 1), (-1, 1, -1, -1), (-1, -1, 1, -1)]) * (
    0.002,
    0.001,
    0.001,
    0.05,
)


class ToolSearch:
    """What a tool has tried so far, and which of that has passed the checks.

    The `followed` poses are those of the last frame, and are tried first.
    """

    def __init__(
        self, query: Query, tool: Tool, settings: Settings, followed: Poses, seed: int
    ) -> None:
        self._query, self.tool, self._settings = query, tool, settings
        self._random, self._followed = np.random.default_rng(seed), followed.size
        self._tried = self._found = score_poses(query, tool, followed, steady=True)
        self._searched = False
        self._hopeless = self.rejections = Rejections()

    @property
    def best_score(self) -> float:
        """The highest score of all that was tried, checked or not."""
        return float(scores(self._query, self._tried, self.tool.calibration).max(initial=0))

    @property
    def best_qualities(self) -> Array:
        """(K + 1,): the highest quality that is allowed on each object, if it can get a grasp."""
        instances, tried = self._query.scene.instances, self._tried
        labels = instances.labels.take(tried.pixels)
        best = group_maxima(labels, tried.quality * tried.allowed, len(instances.loose))
        barred = self._query.scene.maybe_glass & (self._settings.min_score > MAX_DOUBTFUL_SCORE)
        return np.asarray(best * ~barred)

    @property
    def labels(self) -> Array:
        """The object of each candidate that has passed."""
        return self._query.scene.instances.labels.take(self._found.pixels)

    def is_hopeful(self, work: Pass) -> Array:
        """Return which labels (K + 1,) are worth a pass. Some tools need more than its `hope`."""
        choosy = work.hope > 0 and not self._query.last_resort
        return self.best_qualities >= max(work.hope, choosy * self.tool.min_hope)

    def run(self, work: Pass) -> float:
        """Search once more, and return the best chance so far that the tool is free and grips."""
        self._search(None, work, self._hopeless)
        self.rejections = Rejections(self._hopeless.batches)
        self._found = self._check(self._tried, self._followed)
        return float(((1 - self._found.risk) * self._found.grip).max(initial=-1))

    def run_on(self, wanted: Array, work: Pass) -> None:
        """Search once more, only on the `wanted` labels (K + 1,)."""
        count, labels = len(self._tried.pixels), self._query.scene.instances.labels
        self._search(wanted, work, self.rejections)
        new = count + np.flatnonzero(wanted[labels.take(self._tried.pixels[count:])])
        self._found = self._found.followed_by(self._check(self._tried.take(new), 0))

    def finish(self) -> Candidates:
        """Return the candidates to offer, best first, with their scores as `quality`."""
        return without_needless_risk(self._query, self._found, self.rejections)

    def _search(self, focus: Array | None, work: Pass, hopeless: Rejections) -> None:
        query = replace(self._query, focus=focus, thorough=self._searched)
        if self._searched and not self._query.thorough:
            self._tried = with_costly_checks(query, self.tool, self._tried)
        self._query, self._searched = replace(query, focus=None), True
        tool, random, effort = self.tool, self._random, self._settings.effort
        count = round(work.seed_effort * effort * SEEDS)
        seeds = tool.sample(query, count, random, hopeless) if count else NO_POSES
        run = partial(search, query, tool, seeds, random, work.effort * effort, work.rounds)
        self._tried = self._tried.followed_by(run()) if work.restart else run(self._tried)

    def _check(self, tried: Candidates, followed: int) -> Candidates:
        """Return the candidates that pass the checks, with their scores, and record the others."""
        query = self._query
        found = tried._replace(quality=scores(query, tried, self.tool.calibration))
        found = rank_candidates(found, query.axis, followed)
        check = partial(check_candidates, query, self.tool, settings=self._settings)
        if query.last_resort:
            return check(self._confirmed(found), rejections=self.rejections)
        passed = check(found, rejections=self.rejections)
        if self._followed or not query.choice.explicit or (passed.quality > SURE_SCORE).any():
            return passed
        # A chosen object can afford a second look. What that confirms comes before the rest.
        sure = check(self._confirmed(found), rejections=Rejections())
        rest = passed._replace(quality=passed.quality.clip(max=sure.quality.min(initial=1)))
        both = sure.followed_by(rest)
        return both.take(np.flatnonzero(~find_duplicates(both.poses, group_ids(both, query))))

    def _confirmed(self, found: Candidates) -> Candidates:
        """Return ranked candidates, of which the best are judged by the mean of poses around them.

        The best of many poses is often one that the model misjudges, and its neighbors are not.
        """
        query, labels = self._query, self._query.scene.instances.labels.take(found.pixels)
        (hopeful,) = np.nonzero(found.allowed & (found.quality > MIN_CONFIRMED_SCORE))
        best = hopeful[share_out(labels[hopeful], CONFIRMED)]
        if not len(best):
            return found
        around = found.take(np.tile(best, len(NUDGES)))
        poses = around.poses.moved(NUDGES[:, :3].repeat(len(best), axis=0))
        turns = NUDGES[:, 3:].repeat(len(best), axis=0) * poses.rotations[..., 0]
        poses = Poses.from_axes(poses.positions, poses.closing + turns, poses.approach)

        def means(widths: Array) -> Array:
            seen = self.tool.score_exactly(query, poses, widths)
            values = np.array([seen.quality, seen.risk, seen.grip, seen.widths])
            return np.asarray(values.reshape(4, len(NUDGES), -1).mean(axis=1))

        # A real thing may be thicker, where it is hidden, than the model expects.
        own, opened = means(around.widths), np.minimum(WIDER * around.widths, self.tool.max_width)
        wider = means(opened) if (opened > around.widths).any() else own
        risk, grip, widths = np.where(wider[1] < own[1] + MAX_WIDENING_RISK, wider, own)[1:]
        sure = found.take(best)._replace(quality=own[0], risk=risk, grip=grip, widths=widths)
        sure = sure._replace(
            quality=np.minimum(scores(query, sure, self.tool.calibration), found.quality[best])
        )
        rest = found.take(np.flatnonzero(~found.allowed | (found.quality <= MIN_CONFIRMED_SCORE)))
        return rank_candidates(sure.followed_by(rest), query.axis, 0)
