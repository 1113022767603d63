"""Scenes for tests of one stage, with no detector."""

from typing import get_args

from grasp_perception.detectors.segmenter import Segmenter
from grasp_perception.scene.limits import NO_LIMITS
from grasp_perception.scene.scene import build_scene
from grasp_perception.settings import CheckName

SEGMENTER = Segmenter(threads=1)


def perceive(frame, limits=NO_LIMITS, others=(), **options):
    """Return a frame's scene, on which every check has run."""
    return build_scene(frame, SEGMENTER, others, limits, get_args(CheckName), **options)
