"""From a name or a weights file to a running detector."""

import logging
from pathlib import Path

from ..errors import GraspError, blaming
from ..scoring.calibration import Calibration
from ..settings import Settings
from .contract import Detector
from .weights import read_weights

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).parent / "shipped"


def weights_path(settings: Settings) -> Path:
    """The settings' weights file, or else the shipped one of their detector."""
    return settings.weights or SHIPPED / f"{settings.detector or 'resnet'}.safetensors"


def load_detector(settings: Settings) -> tuple[Detector, Calibration | None]:
    path = weights_path(settings)
    weights = read_weights(path)
    if weights.detector not in ("resnet", "grid", "sparse"):
        raise GraspError(
            f"{path}: this release has no detector {weights.detector!r}. Upgrade grasp_perception."
        )
    if settings.detector not in (None, weights.detector):
        log.warning(
            "%s holds %s, which runs in place of %s", path, weights.detector, settings.detector
        )
    with blaming(f"{path}: calibration"):
        stored = weights.calibration
        calibration = Calibration.model_validate(stored.get("curve")) if stored else None
    # Importing torch takes seconds, so a bad file is refused first.
    from .device import choose_device

    device = choose_device(settings.device)
    with blaming(path):
        if weights.detector == "sparse":
            from .sparse.detector import SparseDetector

            return SparseDetector(weights, device, settings.search == "exhaustive"), calibration
        if weights.detector == "grid":
            from .networks.grid_detector import GridDetector

            return GridDetector(weights, device), calibration
        from .networks.detector import NetworkDetector

        return NetworkDetector(weights, device), calibration
