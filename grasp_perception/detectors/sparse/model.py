"""Everything that the sparse detector learned, and its form in a weights file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field

from ...arrays import Array
from ...errors import GraspError
from ..weights import MISFIT, Weights
from .coders import Coder
from .crops import Canvas
from .features import Encoder, Preprocessing
from .patches import LENGTH, QUADRANTS
from .screen import FEATURES, screen_features
from .sketch import Sketch


class Architecture(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Literal["sparse_dictionary"] = "sparse_dictionary"
    atoms: int = Field(ge=1)
    coder: Coder
    context: float = Field(ge=0, lt=1)


@dataclass(frozen=True, eq=False)
class SparseModel:
    encoder: Encoder
    svm: Array  # a weight for each feature, then the bias
    screen: Array  # likewise
    context: float  # the screen's share of the margin

    def margins(self, canvas: Canvas, sketch: Sketch, windows: Array) -> Array:
        """A crop shows neither its own size nor what lies around it. The screen sees both."""
        inside = _linear(self.encoder.of_windows(canvas, windows), self.svm)
        around = _linear(screen_features(sketch, windows), self.screen)
        return inside + self.context * (around - inside)

    def to_weights(self, training: Mapping[str, Any]) -> Weights:
        encoder = self.encoder
        learned = {"mean": encoder.mean, "whitening": encoder.whitening, "atoms": encoder.atoms}
        arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in learned.items()}
        shape = Architecture(atoms=len(encoder.atoms), coder=encoder.coder, context=self.context)
        return Weights(
            "sparse",
            shape.model_dump(),
            encoder.preprocessing.model_dump(),
            training,
            arrays | {"svm": self.svm, "screen": self.screen},
        )

    @classmethod
    def from_weights(cls, weights: Weights, device: torch.device) -> SparseModel:
        architecture = Architecture.model_validate(weights.architecture)
        shapes = {
            "mean": (LENGTH,),
            "whitening": (LENGTH, LENGTH),
            "atoms": (architecture.atoms, LENGTH),
            "svm": (QUADRANTS * 2 * architecture.atoms + 1,),
            "screen": (FEATURES + 1,),
        }
        if {name: array.shape for name, array in weights.tensors.items()} != shapes:
            raise GraspError(MISFIT)
        mean, whitening, atoms = (
            torch.tensor(weights.tensors[name], dtype=torch.float32, device=device)
            for name in ("mean", "whitening", "atoms")
        )
        preprocessing = Preprocessing.model_validate(weights.preprocessing)
        encoder = Encoder(preprocessing, mean, whitening, atoms, architecture.coder)
        return cls(encoder, weights.tensors["svm"], weights.tensors["screen"], architecture.context)


def _linear(features: Array, svm: Array) -> Array:
    # einsum, unlike a matrix product, wakes no BLAS threads to compete with torch's.
    return np.einsum("nf,f->n", features, svm[:-1]) + svm[-1]
