"""The record of what a model was trained on."""

import hashlib
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ..data.dataset import LabelledFrame
from ..errors import blaming
from .recipe import Recipe


def describe_training(recipe: Recipe, frames: Sequence[LabelledFrame]) -> dict[str, Any]:
    """The `training` section of the weights' metadata. Equal records mean the same run."""
    data = []
    for folder, group in groupby(frames, lambda frame: frame.folder):
        members = list(group)
        data.append(
            {
                "folder": folder.resolve().name,
                "scenes": [frame.files.name for frame in members],
                "sha256": _digest(members),
            }
        )
    return {"recipe": recipe.model_dump(mode="json"), "data": data}


def _digest(frames: Sequence[LabelledFrame]) -> str:
    digest = hashlib.sha256()
    for files in (frame.files for frame in frames):
        for path in filter(None, (files.color, files.depth, files.camera, files.labels)):
            with blaming(path):
                digest.update(path.read_bytes())
    return digest.hexdigest()
