"""Adapts the quality model to the outcomes of a robot's own picks."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from scipy.optimize import minimize

from ...data.folder import FrameFiles
from ...data.pick_log import PICKS_ENDING, Pick, check_in_view, read_pick_log
from ...detectors.contract import Detector
from ...detectors.loading import load_detector
from ...detectors.proposals import propose
from ...detectors.segmenter import Segmenter
from ...detectors.weights import QUALITY_FORMAT, ScoreCalibration, Weights, read_weights
from ...errors import GraspError, error_context
from ...geometry.poses import Poses
from ...geometry.transforms import quaternion_to_matrix
from ...gripper import Gripper
from ...scene.choice import Choice
from ...scene.scene import build_scene
from ...settings import Settings
from ...tools.hand.adaptation import Adaptation, Cue, grasp_cues
from ...tools.hand.features import facing_camera, grasp_features
from ...tools.hand.prediction import nearest_variants
from ...tools.hand.quality import QualityModel, load_quality_model
from ...tools.query import Query
from ...utils.arrays import Array, logit, sigmoid
from ...utils.processes import parallel_map
from .comparison import Comparison
from .curve import MIN_PICKS, fit_score_calibration

log = logging.getLogger(__name__)

Entry = tuple[FrameFiles, list[Pick]]

CUES: tuple[Cue, ...] = get_args(Cue)
FOLDS = 5
PRIOR_PICKS = 10  # what the model believed before counts as so many picks
# What helps on every robot, and in which direction. The log needs to show only how much it does.
STURDINESS: dict[Cue, int] = {"grip": 1, "preference": 1, "tolerance": 1, "lever": -1, "twist": -1}
MIN_QUALITY = 0.02  # of a pose that can hold anything, even if it is off by some millimeters
MIN_SUCCESSES = 5  # fewer say nothing about a log's poses
LASSO = 2.0  # the evidence, in log likelihood, that a cue needs for each unit of weight of its own


class LoggedPicks(NamedTuple):
    """N logged picks, as the model sees them."""

    cues: Array  # (N, len(CUES))
    quality: Array  # before any adaptation
    score: Array  # the chance by the model that is adapted
    success: Array

    def take(self, indices: Array) -> "LoggedPicks":
        """Return the picks at these indices, or where this boolean array is true."""
        return LoggedPicks(*(each[indices] for each in self))

    def adapted_quality(self, adaptation: Adaptation) -> Array:
        """Return each pick's quality (N,) under an adaptation."""
        return self.quality * adaptation.factor(dict(zip(CUES, self.cues.T, strict=True)))


def adapt_to_picks(
    folders: Sequence[Path], start: Path, gripper: Gripper, workers: int | None
) -> tuple[Weights, Comparison]:
    """Return the model `start` adapted to all picks of the logs, and its cross-validation."""
    entries, numbers = _read_distinct(folders)
    if (count := sum(len(picks) for _, picks in entries)) < MIN_PICKS:
        raise GraspError(f"the log holds {count} picks. Log at least {MIN_PICKS}, and better 200.")
    if (distinct := len(set(numbers))) < FOLDS:
        raise GraspError(f"the picks are on {distinct} frames. Log at least {FOLDS} frames.")
    weights = read_weights(start, QUALITY_FORMAT)
    if "adaptation" in weights.calibration:
        log.warning(
            "%s has learned from a log, which these picks replace. If that log held any of them, "
            "Before is too good. Start from the model that it was adapted from.",
            start,
        )
    frames = list(parallel_map(partial(_examine, start, gripper), entries, workers, "reading"))
    picks = LoggedPicks(*map(np.concatenate, zip(*frames, strict=True)))
    sizes = [len(frame.success) for frame in frames]
    groups = np.repeat(numbers, sizes)
    sources = np.repeat([str(files.image.parent) for files, _ in entries], sizes)
    for source in np.unique(sources):
        with error_context(source):
            _check_poses(picks.quality[picks.success & (sources == source)])

    # Successive frames show much the same scene, so each fold is a run of them.
    folds, held_out = groups * FOLDS // distinct, np.zeros(count)
    for fold in range(FOLDS):
        adaptation, curve = fit_adaptation(picks.take(folds != fold))
        quality = picks.take(folds == fold).adapted_quality(adaptation)
        held_out[folds == fold] = curve.probability(np.full(len(quality), 0.5), logit(quality))
    scores = np.array([picks.score, held_out]).clip(0.001, 0.999)
    measures = {
        "Log loss": -np.log(np.where(picks.success, scores, 1 - scores)),
        "Brier score": np.square(scores - picks.success),
        "Score minus success": scores - picks.success,
    }
    title = f"{count} picks, {count - picks.success.sum()} failed, each held out once"

    adaptation, curve = fit_adaptation(picks)
    learned = sorted(adaptation.weights.items(), key=lambda each: -abs(each[1]))
    log.info("weights: %s", ", ".join(f"{n} {w:+.2f}" for n, w in learned) or "none")
    record = {"curve": curve.model_dump(), "adaptation": adaptation.model_dump(), "picks": count}
    return replace(weights, calibration=record), Comparison(title, measures, groups)


def fit_adaptation(picks: LoggedPicks) -> tuple[Adaptation, ScoreCalibration]:
    """Return the likeliest adaptation, and the curve from adapted quality to the chance of a pick.

    The weights are a multiple of `STURDINESS`, plus a lasso for what is particular to this robot.
    """
    count = len(picks.success)
    targets = (count * picks.success + PRIOR_PICKS * picks.score) / (count + PRIOR_PICKS)
    sturdiness = np.array([STURDINESS.get(name, 0) for name in CUES]) / len(STURDINESS) ** 0.5
    directions = np.column_stack([sturdiness, np.eye(len(CUES)), -np.eye(len(CUES))])
    means = picks.cues.mean(axis=0)
    inputs = np.column_stack([np.ones(count), (picks.cues - means) @ directions])

    def loss(values: Array) -> tuple[float, Array]:
        logits = inputs @ values
        value = (np.logaddexp(0, logits) - targets * logits).sum()
        gradient = inputs.T @ (sigmoid(logits) - targets)
        gradient[1:] += np.r_[values[1], np.full(2 * len(CUES), LASSO)]
        return value + values[1] ** 2 / 2 + LASSO * values[2:].sum(), gradient

    bounds = [(None, None)] + [(0, None)] * directions.shape[1]
    values = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    weights = (directions @ values[1:]).round(3)
    adaptation = Adaptation(
        bias=values[0] - means @ weights,
        weights={name: weight for name, weight in zip(CUES, weights, strict=True) if weight},
    )
    return adaptation, fit_score_calibration(picks.adapted_quality(adaptation), targets)


def _read_distinct(folders: Sequence[Path]) -> tuple[list[Entry], list[int]]:
    """Return the logs' frames with each pick once, and a number for each frame that rises in time.

    Frames with the same depth have the same number, whatever their names and folders are.
    """
    logged = [entry for folder in folders for entry in read_pick_log(folder)]
    seen: dict[bytes, tuple[int, list[Pick]]] = {}
    entries, numbers, repeated = [], [], 0
    for files, picks in sorted(logged, key=lambda entry: entry[0].name):
        digest = hashlib.sha256(np.asarray(files.read().depth).tobytes()).digest()
        number, known = seen.setdefault(digest, (len(seen), []))
        before = len(known)
        for pick in picks:
            if not any(map(pick.is_copy_of, known)):
                known.append(pick)
        if new := known[before:]:
            entries.append((files, new))
            numbers.append(number)
        repeated += len(picks) - len(new)
    if repeated:
        log.info("%d picks are copies of others, and are left out", repeated)
    return entries, numbers


def _check_poses(quality: Array) -> None:
    """Raise GraspError if most picks that succeeded, of this quality (N,), could not have."""
    if len(quality) >= MIN_SUCCESSES and np.median(quality) < MIN_QUALITY:
        raise GraspError(
            f"{(quality < MIN_QUALITY).sum()} of its {len(quality)} successful picks would hold "
            "nothing at their logged poses. Write each quaternion as x, y, z, w, and not with w "
            "first. Give the tool center point's pose and not the flange's, and your --gripper."
        )


def _examine(start: Path, gripper: Gripper, entry: Entry) -> LoggedPicks:
    """Return what the model sees of the picks on one frame."""
    (files, picks), (model, detector, segmenter) = entry, _models(start)
    frame = replace(files.read(), up=picks[0].up)  # type: ignore[arg-type]
    positions = np.array([pick.position for pick in picks])
    rotations = np.array([quaternion_to_matrix(pick.orientation) for pick in picks])
    widths = np.array([pick.width for pick in picks])
    with error_context(files.image.with_name(f"{files.name}{PICKS_ENDING}")):
        assert frame.camera
        for pick in picks:
            check_in_view(pick, frame.camera)
        if widths.max() > 1.05 * gripper.max_opening:
            raise GraspError(f"the hand cannot open {widths.max():.3f} m. Give your --gripper.")
        if not (scene := build_scene(frame, segmenter)):
            raise GraspError("its frame has too little depth. Remove this file.")
    poses, choice = facing_camera(Poses(positions, rotations)), Choice.of_mask(scene)
    proposals = propose(detector, choice)
    query = Query(choice, -scene.up, proposed=lambda: proposals)
    prediction = model(grasp_features(query, poses, gripper))
    cues = grasp_cues(scene, poses, gripper, prediction)
    nearest = np.arange(poses.size), nearest_variants(widths / gripper.max_opening)
    before = prediction.weighted(model.adaptation.factor(cues)) if model.adaptation else prediction
    return LoggedPicks(
        np.column_stack([cues[name][nearest] for name in CUES]),
        prediction.quality[nearest],
        model.calibration.probability(np.full(poses.size, 0.5), logit(before.quality[nearest])),
        np.array([pick.success for pick in picks]),
    )


@cache
def _models(start: Path) -> tuple[QualityModel, Detector, Segmenter]:
    return load_quality_model(start), load_detector(Settings(device="cpu"))[0], Segmenter()
