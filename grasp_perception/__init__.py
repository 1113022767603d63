"""Ranked two-finger grasps from a depth camera. Only the names in `__all__` are public.

Each is imported on first use, so that a program can prepare for Ctrl-C before the slow imports.
"""

from importlib import import_module

TYPE_CHECKING = False  # even `typing` takes a while to import

_MODULES = {
    "Action": ".session.job",
    "Camera": ".camera",
    "Frame": ".frame",
    "Grasp": ".grasp",
    "GraspError": ".errors",
    "GraspPipeline": ".pipeline",
    "GraspSession": ".session.session",
    "Grasps": ".planning.results",
    "Push": ".grasp",
    "Rectangle": ".grasp",
    "SceneObject": ".scene.objects",
    "read_frames": ".data.folder",
    "robot_pose": ".picking.flange",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from .camera import Camera as Camera
    from .data.folder import read_frames as read_frames
    from .errors import GraspError as GraspError
    from .frame import Frame as Frame
    from .grasp import Grasp as Grasp
    from .grasp import Push as Push
    from .grasp import Rectangle as Rectangle
    from .picking.flange import robot_pose as robot_pose
    from .pipeline import GraspPipeline as GraspPipeline
    from .planning.results import Grasps as Grasps
    from .scene.objects import SceneObject as SceneObject
    from .session.job import Action as Action
    from .session.session import GraspSession as GraspSession
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
