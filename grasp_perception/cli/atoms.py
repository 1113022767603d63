"""The `atoms` command, which draws a sparse detector's dictionary."""

from pathlib import Path

from ..data.images import write_png
from ..detectors.loading import SHIPPED_WEIGHTS_DIR
from ..detectors.weights import read_weights
from ..errors import GraspError, error_context
from ..utils.files import check_writable


def atoms(output: Path, weights: Path | None = None) -> int:
    """Save a picture of a sparse detector's dictionary atoms: gray, color, height and normals.

    Args:
        output: The PNG file to write.
        weights: A file from `train sparse`. By default, the shipped one is drawn.
    """
    check_writable(output, ".png")
    path = weights or SHIPPED_WEIGHTS_DIR / "sparse.safetensors"
    stored = read_weights(path)
    from ..detectors.device import choose_device  # slow to import
    from ..detectors.sparse.model import SparseModel, draw_atoms

    with error_context(path):
        if stored.detector != "sparse":
            raise GraspError(f"{stored.detector} has no atoms. Give a file from `train sparse`.")
        model = SparseModel.from_weights(stored, choose_device("cpu"))
    write_png(output, draw_atoms(model.encoder.atoms.numpy()))
    print(output)
    return 0
