"""From a recipe and frames to a weights file, whatever the model."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..data.dataset import LabelledFrame
from ..detectors.device import choose_device
from ..detectors.weights import write_weights
from ..errors import GraspError, blaming
from .loop import train_network
from .provenance import describe_training
from .recipe import NetworkRecipe, Recipe
from .sparse.lessons import read_lessons
from .sparse.trainer import train_sparse


def train(recipe: Recipe, frames: Sequence[LabelledFrame], output: Path, device_name: str) -> None:
    if not any(frame.rectangles for frame in frames):
        raise GraspError("no frame has a good grasp to learn from. Fill in <name>cpos.txt.")
    device = choose_device(device_name)
    _check_writable(output)
    if isinstance(recipe, NetworkRecipe):
        train_network(recipe, frames, output, device)
    else:
        description = describe_training(recipe, frames)
        model = train_sparse(read_lessons(frames), recipe, device)
        write_weights(output, model.to_weights(description))


def _check_writable(output: Path) -> None:
    with blaming(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        if output.is_dir() or not os.access(output.parent, os.W_OK):
            raise GraspError("the weights cannot be saved there. Name a file in a writable folder.")
