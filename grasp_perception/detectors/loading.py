"""Finds the weights file that the settings ask for, and builds a detector from it."""

import logging
from pathlib import Path

import numpy as np

from ..camera import Camera
from ..errors import GraspError, error_context
from ..frame import Frame
from ..settings import Settings
from ..utils.dependencies import explain_missing_packages
from .contract import Detector, NetworkRunner
from .device import choose_device, resolves_to_cpu
from .networks.dense import DenseDetector
from .networks.grid import GridDetector
from .networks.onnx_runner import OnnxRunner
from .weights import (
    EXPORT_FORMAT,
    ScoreCalibration,
    Weights,
    is_export,
    read_weights,
    weights_from_metadata,
)

log = logging.getLogger(__name__)

SHIPPED_WEIGHTS_DIR = Path(__file__).parent / "shipped"


def weights_path(settings: Settings) -> Path:
    """Return the settings' weights file, or else the shipped one for their detector and device.

    On a CPU the shipped ResNet is its int8 export, which is faster and needs no torch.
    """
    if settings.weights:
        return settings.weights
    name = settings.detector or "resnet"
    exported = name == "resnet" and resolves_to_cpu(settings.device)
    return SHIPPED_WEIGHTS_DIR / f"{name}.{'onnx' if exported else 'safetensors'}"


def is_shipped_alias(name: Path) -> bool:
    """Return whether an argument is the word `shipped`, and no file has that name."""
    return name == Path("shipped") and not name.exists()


def float_weights_path(name: Path) -> Path:
    """Return the shipped ResNet's float weights for the word `shipped`, and otherwise `name`."""
    return SHIPPED_WEIGHTS_DIR / "resnet.safetensors" if is_shipped_alias(name) else name


def read_model(path: Path, threads: int | None = None) -> tuple[Weights, NetworkRunner | None]:
    """Read a weights file or an ONNX export, and return its contents and its runner.

    A weights file gives its tensors and no runner. An export gives only metadata, and a runner
    that uses `threads` threads.
    """
    if not is_export(path):
        return read_weights(path), None
    with error_context(path):
        runner = OnnxRunner(path.read_bytes(), threads)
        return weights_from_metadata(runner.metadata, EXPORT_FORMAT), runner


def load_detector(settings: Settings) -> tuple[Detector, ScoreCalibration | None]:
    """Return the detector that the settings ask for, and its score calibration if it has one."""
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
    with error_context(f"{path}: calibration"):
        stored = weights.calibration
        calibration = ScoreCalibration.model_validate(stored.get("curve")) if stored else None
    if runner is None:  # importing torch takes seconds, so a bad file is refused first
        with explain_missing_packages(f"running {path.name} with device {settings.device}"):
            return _make_torch_detector(weights, path, settings), calibration
    with error_context(path):
        if settings.device not in ("auto", "cpu"):
            raise GraspError(
                f"an export runs on the CPU, and device is {settings.device}. "
                "Set device to auto, or give the .safetensors file that it was made from."
            )
        return make_network_detector(weights, runner), calibration


def make_network_detector(weights: Weights, runner: NetworkRunner) -> Detector:
    """Return the grid or dense detector that `weights` describes, with `runner` as its network."""
    return (GridDetector if weights.detector == "grid" else DenseDetector)(weights, runner)


def _make_torch_detector(weights: Weights, path: Path, settings: Settings) -> Detector:
    """Return a detector that runs `weights` in torch. `path` names the file in errors."""
    device = choose_device(settings.device)
    with error_context(path):
        if weights.detector == "sparse":
            from .sparse.detector import SparseDetector

            return SparseDetector(weights, device, settings.search == "exhaustive")
        from .networks.torch_runner import TorchRunner

        return make_network_detector(weights, TorchRunner(weights, device))


def warm_up_frame() -> Frame:
    """Return three synthetic blocks on a table, on which kernels are loaded before real frames.

    The frame has a small mask, which keeps even an exhaustive search short.
    """
    block, mask = np.zeros((2, 480, 640), bool)
    block[200:280, 308:332] = block[200:280, 380:404] = block[320:350, 200:320] = True
    mask[235:245, 310:330] = True
    color = np.where(block[..., None], (200, 50, 40), 170).astype(np.uint8)
    camera = Camera(640, 480, 525, 525, 319.5, 239.5)
    return Frame(color, 0.8 - 0.03 * block, camera, mask, up=(0, 0, -1))
