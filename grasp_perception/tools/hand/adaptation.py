"""What a robot's own picks add to the quality model: a logistic regression on a few cues."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from ...geometry.poses import Poses
from ...gripper import Gripper
from ...scene.scene import Scene
from ...utils.arrays import Array, logit, sigmoid
from .closing_region import held_pixels
from .prediction import OPENINGS, VARIANTS, Prediction

Cue = Literal[
    "grip", "preference", "tolerance", "clearance", "lever", "twist", "width", "size", "depth",
    "height", "tilt", "distance", "right", "down", "horizontal", "diagonal",
]  # fmt: skip
MIN_FACTOR = 0.15  # so that no log makes a good grasp rank below a plainly bad one


class Adaptation(BaseModel):
    """The weights of the cues, as a quality file stores them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    bias: float
    weights: dict[Cue, float]

    def factor(self, cues: dict[Cue, Array]) -> Array:
        """Return what to multiply each variant's quality by. It is at most 1."""
        logits = self.bias + sum(weight * cues[name] for name, weight in self.weights.items())
        return MIN_FACTOR + (1 - MIN_FACTOR) * sigmoid(np.asarray(logits))


def grasp_cues(
    scene: Scene, poses: Poses, gripper: Gripper, prediction: Prediction
) -> dict[Cue, Array]:
    """Return each cue (N, V). They are bounded, and scaled to vary by about 1 among good grasps."""
    held = scene.instances.labels.take(held_pixels(scene, poses, gripper))
    center = scene.instances.centers[held] - poses.positions
    along, _, yaw = np.abs(prediction.correction.T)
    by_opening = prediction.grip.reshape(poses.size, -1, len(OPENINGS)).mean(axis=1)
    (x, y, z), (u, v, _) = poses.positions.T, poses.closing.T
    height = np.nan_to_num(scene.height_above_support(poses.positions), nan=0.03)
    ahead = (center * poses.approach).sum(axis=1) * (held > 0)
    of_poses: dict[Cue, Array] = {
        "lever": along / 0.015,
        "twist": yaw / 0.1,
        # The best opening stands for the object's width. A variant's own would reward a tight fit.
        "width": (VARIANTS[prediction.quality.argmax(axis=1), 2] - 0.7) / 0.3,
        "size": np.log(scene.instances.areas[held] / 0.004 + 0.03) * (held > 0),
        "height": (height - 0.03) / 0.03,
        "tilt": (1 + poses.approach @ scene.up) / 0.2,
        "distance": (z - 0.8) / 0.3,
        "right": x / z / 0.25,
        "down": y / z / 0.25,
        "horizontal": u * u - v * v,
        "diagonal": 2 * u * v,
    }
    cues: dict[Cue, Array] = {
        "grip": (logit(prediction.grip) - 2) / 1.5,
        "preference": (prediction.preference - 0.6) / 0.15,
        "tolerance": (by_opening[:, np.arange(len(VARIANTS)) % len(OPENINGS)] - 0.7) / 0.2,
        "clearance": (logit(prediction.free).clip(max=7) - 5) / 2,
        "depth": (VARIANTS[:, 0] - ahead[:, None]) / 0.015,
        **{name: cue[:, None] for name, cue in of_poses.items()},
    }
    shape = prediction.grip.shape
    return {name: np.broadcast_to(cue.clip(-3, 3), shape) for name, cue in cues.items()}
