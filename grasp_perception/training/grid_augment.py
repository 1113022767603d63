"""The six augmentation steps of Trottier's thesis, section 5.3.3."""

from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from ..detectors.networks.grid import SIDE
from ..detectors.networks.inputs import GridPreprocessing, standardised_input
from ..detectors.networks.places import cut
from ..geometry.view import compose
from ..rectangle import Rectangle
from .examples import Example

MOST_TURN = 15  # degrees
MOST_SHIFT = 50 * SIDE / 320  # view pixels
WINDOW = 280  # holds a turned crop
JITTER, LIGHTING = 0.4, 0.1
GRAY = np.array([0.299, 0.587, 0.114], np.float32)


class Augmented(NamedTuple):
    inputs: Array
    color: Array  # before jitter, for pictures
    labels: list[Rectangle]


def augment(
    example: Example,
    centre: Array,
    preprocessing: GridPreprocessing,
    components: Array,
    random: np.random.Generator,
) -> Augmented:
    """Standardise, rotate, crop, scale, jitter and light. The view already has the last scale.

    The rows of `components` are the channels' principal axes, each times its eigenvalue.
    """
    window = cut(example.view, centre + random.uniform(-MOST_SHIFT, MOST_SHIFT, 2), WINDOW)
    inputs = standardised_input(window, preprocessing)
    turn = random.uniform(-MOST_TURN, MOST_TURN)
    warp: Array = cv2.getRotationMatrix2D((WINDOW / 2,) * 2, turn, 1)
    warp[:, 2] -= (WINDOW - SIDE) / 2
    color, *parts = (
        cv2.warpAffine(image, warp, (SIDE, SIDE))  # it takes four channels at most
        for image in (window.color, inputs[..., :3], inputs[..., 3:])
    )
    inputs = np.dstack([jittered(parts[0], *random.uniform(1 - JITTER, 1 + JITTER, 3)), parts[1]])
    inputs += (random.normal(0, LIGHTING, len(components)) @ components).astype(np.float32)
    to_crop = compose(warp, compose(window.from_frame, example.view.to_frame))
    return Augmented(inputs, color, [label.transformed(to_crop) for label in example.rectangles])


def jittered(color: Array, brightness: float, contrast: float, saturation: float) -> Array:
    """Blends with zero, the mean gray and each pixel's gray. Standardised color has no bounds."""
    color = color * np.float32(brightness)
    color = color * np.float32(contrast) + (color @ GRAY).mean() * np.float32(1 - contrast)
    return color * np.float32(saturation) + (color @ GRAY)[..., None] * np.float32(1 - saturation)
