"""From a name or a weights file to a running detector."""

import logging
from pathlib import Path

from ..errors import GraspError, blaming
from ..scoring.calibration import Calibration
from ..settings import Settings
from .contract import Detector
from .device import choose_device, means_cpu
from .networks.detector import NetworkDetector
from .networks.grid_detector import GridDetector
from .networks.onnx_runner import OnnxRunner
from .networks.runner import Runner
from .weights import EXPORT, Weights, from_metadata, is_export, read_weights

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).parent / "shipped"


def weights_path(settings: Settings) -> Path:
    """The settings' weights file, or else the shipped one for their detector and device."""
    if settings.weights:
        return settings.weights
    name = settings.detector or "resnet"
    exported = name == "resnet" and means_cpu(settings.device)
    return SHIPPED / f"{name}.{'onnx' if exported else 'safetensors'}"


def means_shipped(name: Path) -> bool:
    """Whether a command's argument stands for the shipped ResNet."""
    return name == Path("shipped") and not name.exists()


def float_weights(name: Path) -> Path:
    return SHIPPED / "resnet.safetensors" if means_shipped(name) else name


def read_model(path: Path, threads: int | None = None) -> tuple[Weights, Runner | None]:
    """Weights with their tensors, or an export's metadata and its runner."""
    if not is_export(path):
        return read_weights(path), None
    with blaming(path):
        runner = OnnxRunner(path.read_bytes(), threads)
        return from_metadata(runner.metadata, EXPORT), runner


def load_detector(settings: Settings) -> tuple[Detector, Calibration | None]:
    path = weights_path(settings)
    weights, runner = read_model(path, settings.threads)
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
    if runner is None:  # importing torch takes seconds, so a bad file is refused first
        return _in_torch(weights, path, settings), calibration
    with blaming(path):
        if settings.device not in ("auto", "cpu"):
            raise GraspError(
                f"an export runs on the CPU, and device is {settings.device}. "
                "Set device to auto, or give the .safetensors file that it was made from."
            )
        return network_detector(weights, runner), calibration


def network_detector(weights: Weights, runner: Runner) -> Detector:
    return (GridDetector if weights.detector == "grid" else NetworkDetector)(weights, runner)


def _in_torch(weights: Weights, path: Path, settings: Settings) -> Detector:
    device = choose_device(settings.device)
    with blaming(path):
        if weights.detector == "sparse":
            from .sparse.detector import SparseDetector

            return SparseDetector(weights, device, settings.search == "exhaustive")
        from .networks.torch_runner import TorchRunner

        return network_detector(weights, TorchRunner(weights, device))
