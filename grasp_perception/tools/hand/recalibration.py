"""A correction of the quality model's risk, from plain measures of the space that is not seen.

A network partly recognizes its training scenes, and explains their rare collisions by that. On new
scenes it therefore fears unseen space too little. A logistic regression on a few measures of that
space cannot recognize a scene, and puts the right fear back.
"""

import numpy as np

from ...gripper import PANDA
from ...scene.holes import GLARE, HOLE, OUT_OF_VIEW
from ...utils.arrays import Array
from ...utils.kernels import BYTE_SCALE, BYTE_ZERO, kernel
from .features import FEATURES, POSE_FEATURES, hand_grids
from .prediction import VARIANTS

RECALIBRATION = (
    "recalibration"  # the tensor of a quality file: a gain, and `unseen_measures`' slopes
)
MEASURES = 15

_FINE, _COARSE, _ = (each.shape[1] for each in hand_grids(PANDA))
_ENDS = np.cumsum([_FINE, _FINE // 2, _COARSE, _COARSE // 2])
_UNSEEN = (HOLE / 2, 2), ((HOLE + 1) / 2, 2), (-2, (GLARE + OUT_OF_VIEW) / 2)
# For each fraction: the first and the last feature, and the values between which one is counted.
_FRACTIONS = np.array(
    [
        *((*_ENDS[1:3], -2, high) for high in (0, -0.5)),
        *((*_ENDS[part : part + 2], *limits) for part in (0, 2) for limits in _UNSEEN),
    ]
)
_FRACTIONS[:, 2] = np.floor(BYTE_ZERO + BYTE_SCALE * _FRACTIONS[:, 2]) + 1
_FRACTIONS[:, 3] = np.ceil(BYTE_ZERO + BYTE_SCALE * _FRACTIONS[:, 3]) - 1
_FRACTIONS[:, 2:] = _FRACTIONS[:, 2:].clip(0, 255)  # now the least and the greatest such byte


@kernel
def unseen_measures(features: Array) -> Array:
    """Return (N, MEASURES) for features (N, FEATURES). The first measure is 1.

    The next are the fractions of the fingers' and the palm's points that lie behind a surface, in a
    hole and out of view. The others are the directions of gravity and of the line of sight.
    """
    measures = np.ones((len(features), MEASURES), np.float32)
    for n, own in enumerate(features):
        for k, (first, last, low, high) in enumerate(_FRACTIONS):
            some, count = own[int(first) : int(last)], np.uint16(0)
            for m in range(len(some)):
                between = (np.uint8(low) <= some[m]) & (some[m] <= np.uint8(high))
                count = np.uint16(count + between)
            measures[n, 1 + k] = np.sqrt(count / len(some))
        for k in range(6):
            measures[n, k - 6] = (own[FEATURES - POSE_FEATURES + k] - 1.0 * BYTE_ZERO) / BYTE_SCALE
    return measures


@kernel
def recalibrated(outputs: Array, features: Array, coefficients: Array) -> Array:
    """Return a network's outputs (N, outputs) for features, with the logits of `free` corrected."""
    measures = unseen_measures(features)
    for n in range(len(outputs)):
        shift = np.float32(0)
        for k in range(MEASURES):
            shift += measures[n, k] * coefficients[1 + k]
        for v in range(len(VARIANTS)):
            outputs[n, v] = outputs[n, v] * (np.float32(1) + coefficients[0]) + shift
    return outputs
