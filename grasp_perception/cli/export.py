"""The `export` command, which converts a trained network to ONNX."""

import logging
from pathlib import Path

import tyro

from ..data.folder import list_frames
from ..detectors.loading import float_weights_path
from ..detectors.weights import read_weights
from ..errors import GraspError, error_context
from ..pipeline import NO_SCORE_CALIBRATION_WARNING
from ..utils.files import check_writable

log = logging.getLogger(__name__)

MAX_FRAMES_PER_FOLDER = 16  # for the int8 ranges, spread evenly over the folder


def export(
    weights: tyro.conf.Positional[Path],
    output: Path,
    data: tuple[Path, ...] = (),
    plain: bool = False,
) -> int:
    """Write a trained network as int8 ONNX, which runs faster on a CPU, and check it.

    Args:
        weights: A network's file from `train`, or `shipped`. Calibrate yours first, since the
            export copies the score calibration.
        output: The .onnx file to write. Give it as --weights.
        data: A folder of typical frames, from which the int8 ranges are set. It needs no labels.
        plain: Keep float32 and do not quantize, as TensorRT needs.
    """
    check_writable(output, ".onnx")
    stored = read_weights(float_weights_path(weights))
    if stored.detector not in ("resnet", "grid"):
        raise GraspError(f"{weights} holds {stored.detector}. Only networks can be exported.")
    if not stored.calibration:
        log.warning(NO_SCORE_CALIBRATION_WARNING, weights)
    frames = []
    for files in map(list_frames, data):
        frames += [each.read() for each in files[:: -(-len(files) // MAX_FRAMES_PER_FOLDER)]]
    from ..training.detector.export import write_export  # torch is slow to import

    with error_context(weights):
        write_export(stored, output, frames, plain)
    print(output)
    return 0
