"""RViz's fixed frame and view, from the detector's parameters.

`ros2 launch` runs outside the node's virtual environment, so this imports none of its libraries.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

DEFAULT_FRAME = "camera_rgb_optical_frame"


class RvizSetup(NamedTuple):
    """RViz's fixed frame, and whether it is a camera's optical frame. Any other frame has +z up."""

    fixed_frame: str
    optical: bool

    @property
    def config(self) -> str:
        """The name of the file in config/ whose view suits the frame."""
        return "grasps.rviz" if self.optical else "upright.rviz"

    @property
    def anchor(self) -> str | None:
        """A new TF frame to attach to the fixed frame, if that may be missing from TF.

        A camera needs no TF, but RViz warns of a fixed frame that no transform names.
        """
        return f"{self.fixed_frame}_rviz" if self.optical else None


def choose_setup(
    parameters: Mapping[str, Any], fixed_frame: str = "", image_frame: str = ""
) -> RvizSetup:
    """Return the setup for `fixed_frame`, or if that is empty, for the frame of the poses.

    `image_frame` is the frame id of the color images, if the camera's parameters do not give it.
    """
    given = parameters.get
    camera = _first_frame(given("optical_frame"), image_frame, given("frame_id"), DEFAULT_FRAME)
    frame = _first_frame(fixed_frame, given("target_frame"), camera)
    return RvizSetup(frame, frame == camera or "optical" in frame)


def _first_frame(*names: object) -> str:
    return str(next(filter(None, names))).lstrip("/")
