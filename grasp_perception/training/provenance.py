"""The record of what a model was trained on."""

import hashlib
import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ..data.dataset import LabelledFrame
from ..errors import blaming
from .recipe import Recipe, SparseRecipe


def describe_training(recipe: Recipe, frames: Sequence[LabelledFrame]) -> dict[str, Any]:
    """The `training` section of the weights' metadata. Equal records mean the same run."""
    data = []
    for folder, group in groupby(frames, lambda frame: frame.folder):
        members = list(group)
        data.append(
            {
                "folder": folder.resolve().name,
                "scenes": [frame.files.name for frame in members],
                "sha256": _digest(members, isinstance(recipe, SparseRecipe)),
            }
        )
    return {"recipe": recipe.model_dump(mode="json"), "data": data}


def fingerprint(record: object) -> str:
    """A short name for stored results, which changes with what they were made from."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[:12]


def _digest(frames: Sequence[LabelledFrame], with_bad_labels: bool) -> str:
    digest = hashlib.sha256()
    for files in (frame.files for frame in frames):
        bad = files.bad_labels if with_bad_labels else None
        for path in filter(None, (files.color, files.depth, files.camera, files.labels, bad)):
            with blaming(path):
                digest.update(path.read_bytes())
    return digest.hexdigest()
