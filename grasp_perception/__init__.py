"""Ranked two-finger grasps from a depth camera. Only the names in `__all__` are public.

Each is imported on first use, so that a program can prepare for Ctrl-C before the slow imports.
"""

from importlib import import_module

TYPE_CHECKING = False  # even `typing` takes a while to import

__all__ = [
    "Action",
    "Camera",
    "Frame",
    "Grasp",
    "GraspError",
    "GraspPipeline",
    "GraspSession",
    "Grasps",
    "Rectangle",
    "SceneObject",
    "read_frames",
]

if TYPE_CHECKING:
    from .camera import Camera
    from .data.folder import read_frames
    from .errors import GraspError
    from .frame import Frame
    from .grasp import Grasp, Rectangle
    from .pipeline import GraspPipeline
    from .planning.results import Grasps
    from .scene.objects import SceneObject
    from .session.job import Action
    from .session.session import GraspSession
else:
    _MODULES = {
        "Action": ".session.job",
        "Camera": ".camera",
        "Frame": ".frame",
        "Grasp": ".grasp",
        "GraspError": ".errors",
        "GraspPipeline": ".pipeline",
        "GraspSession": ".session.session",
        "Grasps": ".planning.results",
        "Rectangle": ".grasp",
        "SceneObject": ".scene.objects",
        "read_frames": ".data.folder",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
