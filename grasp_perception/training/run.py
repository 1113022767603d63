"""The entry point that trains any detector from a recipe and writes its weights file."""

from collections.abc import Sequence
from pathlib import Path

from ..data.dataset import LabeledFrame
from ..detectors.weights import write_weights
from ..errors import GraspError
from ..utils.files import check_writable
from .detector.distributed import distributed_context, is_distributed, own_device
from .detector.loop import train_network
from .detector.pretrained import with_available_weights
from .provenance import describe_training
from .recipe import NetworkRecipe, Recipe
from .sparse.samples import read_samples
from .sparse.trainer import train_sparse


def train_detector(
    recipe: Recipe,
    frames: Sequence[LabeledFrame],
    output: Path,
    device_name: str,
    init: Path | None = None,
) -> None:
    """Train the recipe's model on the frames, and write its weights to `output`.

    `init` is a weights file to start from. Only networks accept it, or can run under torchrun.
    """
    if not any(frame.rectangles for frame in frames):
        raise GraspError("no frame has a good grasp to learn from. Fill in <name>cpos.txt.")
    device = own_device(device_name)
    check_writable(output)
    if isinstance(recipe, NetworkRecipe):
        with distributed_context(device) as context:
            train_network(with_available_weights(recipe), frames, output, context, init)
    elif is_distributed():
        raise GraspError("the sparse detector trains in one process. Run it without torchrun.")
    elif init:
        raise GraspError("the sparse detector cannot start from other weights. Leave out --init.")
    else:
        description = describe_training(recipe, frames)
        model = train_sparse(read_samples(frames, recipe.mirror), recipe, device)
        write_weights(output, model.to_weights(description))
