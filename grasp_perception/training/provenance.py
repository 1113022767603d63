"""The record of what a model was trained on."""

import hashlib
import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from ..data.dataset import LabeledFrame
from ..detectors.weights import read_weights
from ..errors import error_context
from .recipe import Recipe, SparseRecipe


def describe_training(
    recipe: Recipe, frames: Sequence[LabeledFrame], init: Path | None = None
) -> dict[str, Any]:
    """Return the `training` section of the weights' metadata. Equal records mean the same run.

    It holds the recipe, each folder's name, scenes and SHA-256, and the record of `init`.
    """
    data = []
    for folder, group in groupby(frames, lambda frame: frame.folder):
        members = list(group)
        scenes = [frame.files.name for frame in members]
        digest = _digest(members, isinstance(recipe, SparseRecipe))
        data.append({"folder": folder.resolve().name, "scenes": scenes, "sha256": digest})
    record = {"recipe": recipe.model_dump(mode="json"), "data": data}
    return record | {"init": read_weights(init).training} if init else record


def has_digest(frames: Sequence[LabeledFrame], sha256: str) -> bool:
    """Return whether the frames' files have the digest that a run of any model recorded."""
    return any(_digest(frames, with_bad_labels) == sha256 for with_bad_labels in (False, True))


def fingerprint(record: object) -> str:
    """Return 12 hexadecimal digits that identify a JSON record, for naming stored results."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[:12]


def _digest(frames: Sequence[LabeledFrame], with_bad_labels: bool) -> str:
    """Return the SHA-256 of the frames' images, calibrations and labels."""
    digest = hashlib.sha256()
    for files in (frame.files for frame in frames):
        bad = files.bad_labels if with_bad_labels else None
        for path in filter(None, (files.color, files.depth, files.camera, files.labels, bad)):
            with error_context(path):
                digest.update(path.read_bytes())
    return digest.hexdigest()
