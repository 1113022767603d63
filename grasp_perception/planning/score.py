"""The score that users see. It is made here, and nowhere else."""

import math

import numpy as np

from ..detectors.contract import MIN_CANDIDATE_SCORE
from ..detectors.proposals import detector_scores
from ..detectors.weights import ScoreCalibration
from ..tools.contract import Candidates
from ..tools.query import CONE_RAD, Query
from ..utils.arrays import Array, logit

HIGH_RISK = 0.08  # of touching something
LEAN_COST = 0.005  # so that of two grasps that the model finds alike, the upright one is first
MAX_DOUBTFUL_SCORE = 0.49  # with a high risk, or on what may be glass


def scores(query: Query, found: Candidates, calibration: ScoreCalibration) -> Array:
    """Return the chance (N,) that each candidate lifts an object, kept low where harm is likely."""
    scene, nearby = query.scene, detector_scores(query.proposal_table, found.poses)
    chances = calibration.probability(nearby.clip(MIN_CANDIDATE_SCORE), logit(found.quality))
    # Real clear things are often much larger than their holes.
    labels = scene.instances.labels.take(found.pixels)
    doubtful = scene.maybe_glass[labels] | (found.risk > HIGH_RISK)
    chances = chances * np.where(doubtful, MAX_DOUBTFUL_SCORE, 1)
    leans = (1 - found.poses.approach @ query.axis) / (1 - math.cos(CONE_RAD))
    chances *= 1 - LEAN_COST * np.minimum(leans, 1)
    return np.asarray(chances * query.choice.sureness_at(found.pixels))
