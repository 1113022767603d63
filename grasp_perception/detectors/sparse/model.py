"""The sparse detector's learned model, its form in a weights file, and a picture of its atoms."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field

from ...errors import GraspError
from ...utils.arrays import Array
from ..networks.inputs import Section
from ..weights import TENSOR_MISMATCH_MESSAGE, Weights
from .coarse_features import CoarseFeatures
from .coders import Coder
from .features import (
    CROP_CHANNELS,
    PATCH_LENGTH,
    PATCH_SIZE_PX,
    QUADRANTS,
    SparseEncoder,
    SparsePreprocessing,
    ViewPyramid,
)
from .prefilter import PREFILTER_FEATURES, prefilter_features

PANELS = [0, 0, 0], [1, 2, 3], [4, 4, 4], [5, 6, 7]  # the channels shown as red, green and blue
ZOOM = 4


class SparseArchitecture(Section):
    """The `architecture` section of a sparse model's weights file."""

    name: Literal["sparse_dictionary"] = "sparse_dictionary"
    atoms: int = Field(ge=1)
    coder: Coder
    context: float = Field(ge=0, lt=1)


@dataclass(frozen=True, eq=False)
class SparseModel:
    """A feature encoder, the SVM on its features, and the prefilter's linear weights."""

    encoder: SparseEncoder
    svm: Array  # a weight for each feature, then the bias
    prefilter: Array  # the same for the prefilter's features
    context: float  # the prefilter's weight in the margin, from 0 to 1

    def margins(self, pyramid: ViewPyramid, coarse: CoarseFeatures, windows: Array) -> Array:
        """Return the margins (N,) of windows (N, 5). A positive margin means a good grasp.

        The SVM's margin is blended with the prefilter's, because a crop shows neither its own size
        nor its surroundings, and the prefilter sees both.
        """
        inside = _linear(self.encoder.encode_windows(pyramid, windows), self.svm)
        around = _linear(prefilter_features(coarse, windows), self.prefilter)
        return inside + self.context * (around - inside)

    def to_weights(self, training: Mapping[str, Any]) -> Weights:
        """Return the model as `Weights`, with `training` as the record of its run."""
        encoder = self.encoder
        learned = {"mean": encoder.mean, "whitening": encoder.whitening, "atoms": encoder.atoms}
        arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in learned.items()}
        architecture = SparseArchitecture(
            atoms=len(encoder.atoms), coder=encoder.coder, context=self.context
        )
        return Weights(
            "sparse",
            architecture.model_dump(),
            encoder.preprocessing.model_dump(),
            training,
            arrays | {"svm": self.svm, "screen": self.prefilter},  # the stored names are fixed
        )

    @classmethod
    def from_weights(cls, weights: Weights, device: torch.device) -> SparseModel:
        """Return the stored model on `device`. Raises GraspError if the tensors do not fit."""
        architecture = SparseArchitecture.model_validate(weights.architecture)
        shapes = {
            "mean": (PATCH_LENGTH,),
            "whitening": (PATCH_LENGTH, PATCH_LENGTH),
            "atoms": (architecture.atoms, PATCH_LENGTH),
            "svm": (QUADRANTS * 2 * architecture.atoms + 1,),
            "screen": (PREFILTER_FEATURES + 1,),
        }
        if {name: array.shape for name, array in weights.tensors.items()} != shapes:
            raise GraspError(TENSOR_MISMATCH_MESSAGE)
        mean, whitening, atoms = (
            torch.tensor(weights.tensors[name], dtype=torch.float32, device=device)
            for name in ("mean", "whitening", "atoms")
        )
        preprocessing = SparsePreprocessing.model_validate(weights.preprocessing)
        encoder = SparseEncoder(preprocessing, mean, whitening, atoms, architecture.coder)
        return cls(encoder, weights.tensors["svm"], weights.tensors["screen"], architecture.context)


def _linear(features: Array, svm: Array) -> Array:
    """Return the margins (N,) of features (N, F), for F weights followed by a bias."""
    # einsum, unlike a matrix product, wakes no BLAS threads to compete with torch's.
    return np.einsum("nf,f->n", features, svm[:-1]) + svm[-1]


def draw_atoms(atoms: Array) -> Array:
    """Return an RGB picture of atoms (count, PATCH_LENGTH), in which zero is mid-gray.

    It has four panels: gray and color at the top, height and normals at the bottom.
    """
    count = len(atoms)
    columns = math.ceil(math.sqrt(count * 4 / 3))
    rows = math.ceil(count / columns)
    scaled = atoms / np.abs(atoms).max(axis=1, keepdims=True).clip(1e-9)
    shape = count, CROP_CHANNELS, PATCH_SIZE_PX, PATCH_SIZE_PX
    tiles = np.rint(127.5 + 127.5 * scaled).astype(np.uint8).reshape(shape)
    tiles = tiles.repeat(ZOOM, axis=2).repeat(ZOOM, axis=3)
    tiles = np.pad(tiles, ((0, rows * columns - count), (0, 0), (1, 1), (1, 1)))
    side = tiles.shape[-1]
    sheet = tiles.reshape(rows, columns, CROP_CHANNELS, side, side).transpose(0, 3, 1, 4, 2)
    sheet = sheet.reshape(rows * side, columns * side, CROP_CHANNELS)
    sheet = np.pad(sheet, ((6, 6), (6, 6), (0, 0)), constant_values=255)
    gray, color, height, normals = (sheet[..., channels] for channels in PANELS)
    return np.vstack([np.hstack([gray, color]), np.hstack([height, normals])])
