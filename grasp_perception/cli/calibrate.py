"""The `calibrate` command, which calibrates a detector's scores on simulated picks."""

from pathlib import Path

import tyro

from ..detectors.weights import check_not_export
from ..utils.files import check_writable


def calibrate(
    weights: tyro.conf.Positional[Path], output: Path, scenes: int = 300, workers: int | None = None
) -> int:
    """Calibrate the scores of weights, so that each is the chance of a simulated pick.

    Args:
        weights: A file from `train`.
        output: The .safetensors file to write. It may be the same as the input.
        scenes: How many simulated scenes to pick from.
        workers: How many processes to use. By default, there is one for each core.
    """
    check_not_export(output)
    check_writable(output)
    from ..training.quality import score_calibration  # needs MuJoCo

    score_calibration.calibrate_scores(weights, output, scenes, workers)
    print(output)
    return 0
