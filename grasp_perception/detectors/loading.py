"""From a name or a weights file to a running detector."""

from pathlib import Path

from ..errors import GraspError, blaming
from .contract import Detector
from .weights import read_weights

SHIPPED = Path(__file__).parent / "shipped"


def load_detector(name: str | None, path: Path | None, device: str) -> Detector:
    """The detector in the file at `path`, or else the shipped one of that name."""
    path = path or SHIPPED / f"{name or 'resnet'}.safetensors"
    weights = read_weights(path)
    if weights.detector != "resnet":
        raise GraspError(
            f"{path}: this release has no detector {weights.detector!r}. Upgrade grasp_perception."
        )
    # Importing torch takes seconds, so a bad file is refused first.
    from .networks.detector import NetworkDetector
    from .networks.device import choose_device

    chosen = choose_device(device)
    with blaming(path):
        return NetworkDetector(weights, chosen)
