"""From a scene to a hand's grasps and the objects that they hold: sample, check, score, select."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from ..detectors.contract import MIN_CANDIDATE_SCORE, ScoredRectangle
from ..detectors.weights import ScoreCalibration
from ..geometry.poses import NO_POSES, VARIANTS, Poses, nearest_variants
from ..grasp import Grasp, Grasps
from ..gripper import Gripper
from ..scene.scene import Scene, WorkspaceLimits
from ..settings import Settings
from ..tools.hand.adaptation import grasp_cues
from ..tools.hand.closing_region import closes_on_other
from ..tools.hand.features import Proposals, detector_scores, facing_camera, grasp_features
from ..tools.hand.quality import Prediction, QualityModel
from ..tools.hand.sampling import sample_poses
from ..tools.query import Constraints
from ..utils.arrays import Array, logit
from .checks import MIN_GRIP, check_candidates, is_safe, rank_candidates
from .collision import hits_boxes, hits_points, occupied_points
from .passes import PASSES, Prior
from .reasons import Rejections, explain_no_grasps, explain_object, main_step
from .results import SceneObject, held_pixels
from .search import SEEDS, Candidates, score_poses, search
from .selection import share_out

HIGH_RISK = 0.08  # of touching something
# Of a grasp that has passed in an earlier frame. Noise alone stays within these.
MAX_HELD_RISK, MIN_HELD_GRIP = 0.4, 0.4
MAX_DOUBTFUL_SCORE = 0.49  # with a high risk, or on a thing with no depth
MIN_GOOD_SCORE = 0.9  # such a grasp from above hides those from the side, under `auto`
SHARED_GRIP_WEIGHT = 0.1  # of a pose that closes on another object, whose neighbors may not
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
        scorer = partial(self._predict, scene, proposals)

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
            found = rank_candidates(calibrated(tried), constraints.axis, followed.size)
            found = check_candidates(
                found, constraints, self.gripper, self.settings, self.model.backend, rejections
            )
            chances = (1 - found.risk) * found.grip
            if (chances >= enough).any() or not constraints.reported(scene.instances).any():
                break
        return self._report(found, constraints, rejections)

    def invalid(self, scene: Scene, limits: WorkspaceLimits, grasps: Sequence[Grasp]) -> Array:
        """Return which earlier grasps would now touch something, hold nothing or break a limit."""
        poses, gripper, backend = facing_camera(Poses.of(grasps)), self.gripper, self.model.backend
        widths = np.array([grasp.width for grasp in grasps])
        prediction = self.model(grasp_features(scene, poses, gripper, None, backend))
        variants = np.arange(poses.size), nearest_variants(widths / gripper.max_opening)
        constraints = Constraints.from_settings(scene, limits, self.settings)
        held = held_pixels(scene, poses, gripper)
        failures = (
            1 - prediction.free[variants] > MAX_HELD_RISK,
            prediction.grip[variants] < MIN_HELD_GRIP,
            hits_points(poses, widths, gripper, occupied_points(scene), backend),
            hits_boxes(poses, widths, gripper, scene.obstacles),
            *constraints.violations(poses, widths, gripper, held).values(),
        )
        return np.asarray(np.any(failures, axis=0))

    def _predict(self, scene: Scene, proposals: Proposals | None, poses: Poses) -> Prediction:
        """Return the quality model's answer, with its adaptation and the rules for a mask."""
        features = grasp_features(scene, poses, self.gripper, proposals, self.model.backend)
        prediction = self.model(features)
        if adaptation := self.model.adaptation:
            cues = grasp_cues(scene, poses, self.gripper, prediction)
            prediction = prediction.weighted(adaptation.factor(cues))
        if scene.frame.mask is None:
            return prediction
        # Every answer is checked for this, but only a search for one object can afford to steer.
        hopeful, other = prediction.grip.max(axis=1) > MIN_GRIP, np.zeros_like(prediction.grip)
        other[hopeful] = closes_on_other(scene, poses.take(hopeful), self.gripper, VARIANTS)
        prediction = prediction.weighted(np.where(other, SHARED_GRIP_WEIGHT, 1))
        return prediction._replace(loose=prediction.loose.clip(MIN_LOOSE_IN_MASK))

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

        safe, above = is_safe(found), constraints.on_axis(poses)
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
        # Poses off the objects fail in every frame, so they explain nothing.
        on_objects = sum((each for label, each in causes.items() if inside[label]), Counter[str]())
        rejections.cause = main_step(on_objects or counts)
        reason = None if grasps else explain_no_grasps(scene, counts, rejections.cause, not objects)
        return Grasps(tuple(compress(grasps, listed)), counts, reason, tuple(objects), rejections)
