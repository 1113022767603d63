"""Training samples for the segmenter: crops of its input, with the true objects."""

from pathlib import Path

import numpy as np

from ...detectors.segmenter import CHANNELS, segmenter_inputs
from ...errors import GraspError
from ...scene.cloud import find_cloud
from ...scene.visibility import build_visibility
from ...utils.arrays import Array
from ..scenes import random_crop, random_frame, read_scene

ROWS, COLUMNS = 160, 256
INPUT_SCALE = 127  # samples are stored as bytes


def sense_crops(scenes: Path, seed: int) -> dict[str, Array]:
    """Return `crops`, which has one (CHANNELS + 1, ROWS, COLUMNS) of each view of a stored scene.

    The last channel is the true object at each pixel, or 0.
    """
    random = np.random.default_rng([99, seed])
    crops = [np.zeros((0, CHANNELS + 1, ROWS, COLUMNS), np.int8)]
    for whole in read_scene(scenes, seed)[1]:
        view = random_crop(whole, 2 * ROWS, 2 * COLUMNS, random)
        try:
            frame = random_frame(view, random, posed=True)
        except GraspError:  # a level camera may see little but the far floor
            continue
        cloud = find_cloud(frame)
        if cloud and (seen := build_visibility(frame, cloud.support.distance, cloud.up)):
            inputs = np.rint(segmenter_inputs(seen, cloud) * INPUT_SCALE).astype(np.int8)
            bodies = seen.from_frame(view.image.bodies).astype(np.int8)
            # A far scene keeps all of its pixels, and the objects are near the middle.
            top, left = (np.subtract(bodies.shape, (ROWS, COLUMNS)) * random.beta(4, 4, 2)).astype(
                int
            )
            crops.append(
                np.vstack([inputs, bodies[None]])[None, :, top:, left:][..., :ROWS, :COLUMNS]
            )
    return {"crops": np.concatenate(crops)}
