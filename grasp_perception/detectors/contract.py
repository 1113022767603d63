"""The interfaces that every detector and every network runner implements."""

from typing import Annotated, NamedTuple, Protocol

from pydantic import Field

from ..grasp import Rectangle
from ..scene.views import View
from ..utils.arrays import Array

MIN_CANDIDATE_SCORE = 0.02
MAX_CANDIDATES = 200

# Meters per pixel. A view's memory grows with the inverse square of this size.
PixelSize = Annotated[float, Field(ge=0.001, le=0.1)]


class ScoredRectangle(NamedTuple):
    """A grasp rectangle in a view's pixels, with the detector's score."""

    score: float  # 0 to 1
    rectangle: Rectangle


class Detector(Protocol):
    """Turns a view into scored rectangles. It knows nothing of grippers or poses."""

    @property
    def pixel_size(self) -> float:
        """The scale of the views that the detector reads, in meters per pixel."""

    @property
    def device(self) -> str:
        """The device that the detector runs on, such as `cpu` or `cuda`."""

    @property
    def needs_depth(self) -> bool:
        """Whether a frame without depth must be refused."""

    @property
    def accepts_roi(self) -> bool:
        """Whether the detector can run on a region of interest that is cut from the view.

        The other detectors choose where to look themselves, and need the whole view for that.
        """

    def detect(self, view: View) -> list[ScoredRectangle]:
        """Return scored rectangles in the view's pixels, best first."""


class NetworkRunner(Protocol):
    """Runs a network on NumPy arrays, so that its caller need not import torch or a runtime."""

    @property
    def device(self) -> str:
        """The device that the network runs on, such as `cpu` or `cuda`."""

    def __call__(self, images: Array) -> Array:
        """Return the network's output maps for a batch of images (N, h, w, channels)."""
