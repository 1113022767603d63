"""Ranked two-finger grasps from a depth camera. Only the names in `__all__` are public."""

from .camera import Camera
from .data.folder import read_frames
from .errors import GraspError
from .frame import Frame
from .grasp import Grasp, Grasps
from .pipeline import GraspPipeline
from .rectangle import Rectangle

__all__ = [
    "Camera",
    "Frame",
    "Grasp",
    "GraspError",
    "GraspPipeline",
    "Grasps",
    "Rectangle",
    "read_frames",
]
