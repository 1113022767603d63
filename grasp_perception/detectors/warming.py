"""A made-up frame, on which a GPU loads its kernels before the first real one comes."""

import numpy as np

from ..camera import Camera
from ..frame import Frame
from ..geometry.scene import build_scene
from ..geometry.view import make_view
from .contract import Candidate, Detector


def warm_up(detector: Detector) -> list[Candidate]:
    """Show it a block on a table. The mask keeps even an exhaustive search short."""
    block, mask = np.zeros((2, 480, 640), bool)
    block[200:280, 308:332] = mask[235:245, 310:330] = True
    color = np.where(block[..., None], (200, 50, 40), 170).astype(np.uint8)
    frame = Frame(color, 0.8 - 0.03 * block, Camera(640, 480, 525, 525, 319.5, 239.5), mask)
    return detector.detect(make_view(build_scene(frame), detector.pixel_size))
