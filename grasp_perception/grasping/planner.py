"""From a scene to a hand's grasps and the objects that they hold: sample, check, score, select."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from ..detectors.contract import MIN_CANDIDATE_SCORE, ScoredRectangle
from ..detectors.weights import ScoreCalibration
from ..grasp import Grasp, Grasps
from ..gripper import Gripper
from ..scene.scene import Scene, WorkspaceLimits
from ..settings import Settings
from ..utils.arrays import Array, group_ranks, logit
from .adaptation import grasp_cues
from .collision import hits_points, occupied_points
from .constraints import Constraints
from .features import Proposals, detector_scores, facing_camera, grasp_features
from .objects import SceneObject, crosses_mask
from .passes import PASSES, Prior
from .poses import NO_POSES, Poses, nearest_variants
from .quality import Prediction, QualityModel
from .reasons import Rejections, explain_no_grasps, explain_object
from .sampling import sample_poses
from .search import MAX_SLIDE_M, SEEDS, Candidates, score_poses, search
from .selection import find_duplicates, share_out

# Risks of touching something. More than a low one is taken only if nothing is safer.
LOW_RISK, HIGH_RISK, MAX_RISK = 0.025, 0.08, 0.3
MAX_HELD_RISK = 0.4  # of a grasp that has passed in an earlier frame; noise alone stays below it
MAX_DOUBTFUL_SCORE = 0.49  # with a high risk, or on a thing with no depth
MIN_GOOD_SCORE = 0.9  # such a grasp from above hides those from the side, under `auto`
FOLLOWED_BONUS, LOW_FOLLOWED_RISK, MAX_FOLLOWED_YAW_RAD = 0.05, 0.04, 0.1  # see `_ranked`
MIN_GRIP = 0.6  # below this and the risk together, a pose is no grasp at all
MIN_FAR_GRIP = 0.7  # far from the center of mass, where a doubtful grip slips
# Of duplicates with nearly one score, one that is centered and comes along the axis stays.
STRAIGHT_BONUS, MAX_STRAIGHT_OFFSET_M = 0.003, 0.003
MIN_LOOSE = 0.72  # the product of the segmenter's chance and the quality model's
MIN_LOOSE_IN_MASK = 0.75  # a mask may ask for a basket, but a loose thing in it still comes first


@dataclass(frozen=True, eq=False)
class GraspPlanner:
    """Plans grasps for one hand. The same scene always gives the same grasps."""

    gripper: Gripper
    model: QualityModel
    settings: Settings

    def plan(
        self,
        scene: Scene,
        limits: WorkspaceLimits,
        proposals: Proposals | None,
        calibration: ScoreCalibration | None,
        prior: Prior | None = None,
    ) -> Grasps:
        """Return collision-free grasps, best first, for a scene with instances.

        Args:
            scene: where to grasp.
            limits: the user's workspace.
            proposals: the detector's rectangles, or None if there is no detector.
            calibration: that detector's, which applies after the quality model's own.
            prior: the last frame's poses, which are tried first.
        """
        constraints = Constraints.from_settings(scene, limits, self.settings)
        random = np.random.default_rng(prior.frame_number if prior else 0)

        def scorer(poses: Poses) -> Prediction:
            features = grasp_features(scene, poses, self.gripper, proposals, self.model.backend)
            prediction = self.model(features)
            if adaptation := self.model.adaptation:
                cues = grasp_cues(scene, poses, self.gripper, prediction)
                prediction = prediction.weighted(adaptation.factor(cues))
            if scene.frame.mask is None:
                return prediction
            both = crosses_mask(scene, poses, self.gripper)
            return prediction._replace(
                grip=prediction.grip * np.where(both, 0.5, 1),
                loose=prediction.loose.clip(MIN_LOOSE_IN_MASK),
            )

        def calibrated(found: Candidates) -> Candidates:
            return found._replace(quality=self._scores(found, constraints, proposals, calibration))

        assert scene.instances
        followed = prior.poses if prior else NO_POSES
        tried = score_poses(followed, scorer, self.gripper, constraints, steady=True)
        passes = prior.passes(calibrated(tried).quality.max(initial=0)) if prior else PASSES
        for seed_effort, effort, enough, restart in passes:
            count, rejections = round(seed_effort * self.settings.effort * SEEDS), Rejections()
            seeds, effort = NO_POSES, effort * self.settings.effort
            if count:
                seeds = sample_poses(
                    scene, proposals, self.gripper, constraints, count, random, rejections
                )
            run = partial(search, seeds, scorer, self.gripper, constraints, random, effort)
            tried = tried.followed_by(run()) if restart else run(tried)
            found = _ranked(calibrated(tried), constraints.axis, followed.size)
            found = self._check(found, constraints, rejections)
            chances = (1 - found.risk) * found.grip
            if (chances >= enough).any() or not constraints.reported(scene.instances).any():
                break
        return self._report(found, constraints, rejections)

    def collides(self, scene: Scene, grasps: Sequence[Grasp]) -> Array:
        """Return which grasps from an earlier frame would now touch something in this scene."""
        poses, backend = facing_camera(Poses.of(grasps)), self.model.backend
        widths = np.array([grasp.width for grasp in grasps])
        free = self.model(grasp_features(scene, poses, self.gripper, None, backend)).free
        variants = nearest_variants(widths / self.gripper.max_opening)
        hits = hits_points(poses, widths, self.gripper, occupied_points(scene), backend)
        return hits | (1 - free[np.arange(poses.size), variants] > MAX_HELD_RISK)

    def _scores(
        self,
        found: Candidates,
        constraints: Constraints,
        proposals: Proposals | None,
        calibration: ScoreCalibration | None,
    ) -> Array:
        """Return the chance that each candidate lifts an object, kept low where harm is likely."""
        scene, scores = constraints.scene, self.model.probability(found.quality)
        assert scene.instances
        if calibration is not None:
            nearby = detector_scores(found.poses, proposals)[0].clip(MIN_CANDIDATE_SCORE)
            scores = calibration.probability(nearby, logit(scores))
        # Real clear things are often much larger than their holes, and only from above does such
        # a thing's outline say where its sides are.
        unmeasured = scene.unmeasured[scene.instances.labels.take(found.pixels)]
        scores = scores * np.where(unmeasured | (found.risk > HIGH_RISK), MAX_DOUBTFUL_SCORE, 1)
        return np.where(unmeasured & ~constraints.on_axis(found.poses), 0, scores)

    def _check(
        self, found: Candidates, constraints: Constraints, rejections: Rejections
    ) -> Candidates:
        """Return those that pass every check, best first. Of duplicates, the earliest stays."""
        scene, min_score = constraints.scene, self.settings.min_score
        assert scene.instances
        risk = found.risk.clip(max=MAX_RISK)
        failures = {
            "flat": found.grip < np.maximum(MIN_GRIP + risk, MIN_FAR_GRIP * _is_far_out(found)),
            **constraints.violations(found.poses, found.widths, self.gripper, found.pixels),
            "blocked": found.blocked | (found.risk > MAX_RISK),
        }
        if scene.frame.mask is None:
            loose = found.loose * scene.instances.loose[scene.instances.labels.take(found.pixels)]
            failures["not_loose"] |= loose < MIN_LOOSE
        found = found.take(rejections.record(found.poses, failures))
        found = found.take(rejections.record(found.poses, {"low_score": found.quality < min_score}))

        # Each object's grasps from above and from the side are chosen apart.
        groups = 2 * scene.instances.labels.take(found.pixels) + constraints.on_axis(found.poses)
        distinct = rejections.record(
            found.poses, {"duplicate": find_duplicates(found.poses, groups)}
        )
        found, groups = found.take(distinct), groups[distinct]
        enough = max(2 * self.settings.max_grasps, 2 * len(set(groups.tolist())))
        surplus = _is_far_out(found) & (group_ranks(groups) >= 3) | ~share_out(groups, enough)
        found = found.take(rejections.record(found.poses, {"surplus": surplus}))
        hits = hits_points(
            found.poses, found.widths, self.gripper, occupied_points(scene), self.model.backend
        )
        found = found.take(rejections.record(found.poses, {"blocked": hits}))
        found = found.take(np.argsort(-found.quality, kind="stable"))
        # An object with no safe grasp keeps its best one, though the frame's list leaves it out.
        labels, safe = scene.instances.labels.take(found.pixels), _safe(found)
        only = (group_ranks(labels) == 0) & ~np.isin(labels, labels[safe])
        return found.take(rejections.record(found.poses, {"blocked": ~safe & ~only}))

    def _report(
        self, found: Candidates, constraints: Constraints, rejections: Rejections
    ) -> Grasps:
        """Return the frame's list and its objects, for checked candidates with the best first."""
        scene, count = constraints.scene, self.settings.max_grasps
        assert scene.instances and scene.frame.camera
        instances = scene.instances
        labels, poses = instances.labels.take(found.pixels), found.poses
        drawn = poses.rectangles(found.widths, self.gripper.finger_width, scene.frame.camera)
        scored = list(map(ScoredRectangle, found.quality.tolist(), drawn))
        grasps = [
            replace(grasp, object_id=instances.id(label))
            for grasp, label in zip(
                poses.grasps(scored, found.widths), labels.tolist(), strict=True
            )
        ]

        safe, above = _safe(found), constraints.on_axis(poses)
        good = found.quality >= min(MIN_GOOD_SCORE, found.quality.max(initial=0))
        auto = self.settings.approach_from == "auto" and not self.settings.approach_direction
        hidden = ~above & (auto and bool((safe & above & good).any()))
        listed = safe & ~hidden
        listed[listed] = share_out(labels[listed], count)

        objects, inside = [], constraints.reported(instances)
        inside[labels[labels > 0]] = True
        causes = (
            rejections.by_object(scene, self.gripper) if inside.sum() > len(set(labels)) else {}
        )
        for label in np.flatnonzero(inside).tolist():
            (own,) = np.nonzero(labels == label)
            own = np.sort(own[np.argsort(~listed[own], kind="stable")[:count]])
            reason = None if len(own) else explain_object(scene, label, causes.get(label, {}))
            own_grasps = tuple(grasps[index] for index in own)
            objects.append(
                SceneObject(instances.id(label), own_grasps, reason, instances, label, scene.up)
            )
        rejections.record(poses, {"blocked": ~safe, "wrong_side": hidden, "surplus": ~listed})
        counts = rejections.counts()
        reason = None if grasps else explain_no_grasps(scene, counts)
        return Grasps(tuple(compress(grasps, listed)), counts, reason, tuple(objects), rejections)


def _ranked(found: Candidates, axis: Array, followed: int) -> Candidates:
    """Return the candidates with the best first, and with hysteresis for the first `followed`.

    Otherwise noise would make a followed grasp give way to its neighbor, or cross `LOW_RISK`.
    """
    centered = np.abs(found.corrections[:, :2]).max(axis=1) < MAX_STRAIGHT_OFFSET_M
    straight = centered & (found.poses.approach @ axis > 1 - 1e-6)
    ranks, risk = found.quality + STRAIGHT_BONUS * straight, found.risk.copy()
    if followed:
        own = risk[:followed]
        own[(own > LOW_RISK) & (own < LOW_FOLLOWED_RISK)] = LOW_RISK
        safe = own <= max(LOW_RISK, risk[ranks.argmax()])
        square = np.abs(found.corrections[:followed, 3]) < MAX_FOLLOWED_YAW_RAD
        ranks[:followed] += FOLLOWED_BONUS * (safe & square)
    return found._replace(risk=risk).take(np.argsort(-ranks, kind="stable"))


def _is_far_out(found: Candidates) -> Array:
    """Return which candidates hold an object at its end or its corner, which is a last resort."""
    return np.asarray(np.abs(found.corrections[:, 0]) >= MAX_SLIDE_M)


def _safe(found: Candidates) -> Array:
    """Return which candidates, with the best first, have a low risk or no more than the best."""
    return np.asarray(found.risk <= found.risk[:1].max(initial=LOW_RISK))
