"""Learns the features: whitening, then a dictionary, from random patches of labelled crops."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...detectors.sparse.coders import Coder
from ...detectors.sparse.crops import Crops
from ...detectors.sparse.features import Encoder, Preprocessing
from ...detectors.sparse.patches import LENGTH, standard_patches
from ...errors import GraspError
from ..recipe import SparseRecipe
from .dictionaries import learn_dictionary, natural_coder

ZCA_DAMPING = 0.1  # added to each variance, so that directions of mere noise are not blown up


class Dictionary(NamedTuple):
    mean: Tensor
    whitening: Tensor
    atoms: Tensor


def fit_dictionary(crops: Crops, recipe: SparseRecipe, device: torch.device) -> Dictionary:
    patches = _random_patches(crops, recipe).to(device)
    mean = patches.mean(dim=0)
    whitening = zca(patches - mean) if recipe.whiten else torch.eye(LENGTH, device=device)
    return Dictionary(mean, whitening, learn_dictionary((patches - mean) @ whitening, recipe))


def make_encoder(dictionary: Dictionary, recipe: SparseRecipe) -> Encoder:
    mean, whitening, atoms = dictionary
    coder = choose_coder(recipe)
    atoms = atoms if coder.method == "triangle" else normalize(atoms)
    return Encoder(Preprocessing(patch_stride=recipe.patch_stride), mean, whitening, atoms, coder)


def choose_coder(recipe: SparseRecipe) -> Coder:
    match recipe.coder:
        case "lars" | "mlars":
            return Coder(method="lars", sparsity=recipe.penalty, masked=recipe.coder == "mlars")
        case "omp" | "momp":
            return Coder(method="omp", sparsity=recipe.nonzeros, masked=recipe.coder == "momp")
        case "st":
            return Coder(method="st", sparsity=recipe.threshold)
        case "natural":
            return natural_coder(recipe)


def zca(centred: Tensor, damping: float = ZCA_DAMPING) -> Tensor:
    """The symmetric matrix that decorrelates patches (the thesis's equation 2.1.19)."""
    variances, axes = torch.linalg.eigh((centred.T @ centred).double() / len(centred))
    whitening: Tensor = axes * (variances.clamp(min=0) + damping).rsqrt() @ axes.T
    return whitening.float()


def _random_patches(crops: Crops, recipe: SparseRecipe) -> Tensor:
    """In random order. Patches that are all padding teach nothing, and are left out."""
    random, noise = np.random.default_rng(recipe.seed), Preprocessing().noise
    values, mask = (torch.split(torch.from_numpy(array), 64) for array in crops)
    drawn = []
    for batch in zip(values, mask, strict=True):
        patches = standard_patches(*batch, 1, noise)
        patches = patches[patches.any(dim=1)]
        share = -(-recipe.patches * len(batch[0]) // len(crops.values))
        drawn.append(patches[random.permutation(len(patches))[:share]])
    patches = torch.cat(drawn)
    if len(patches) < recipe.atoms:
        raise GraspError(
            f"the labelled rectangles hold {len(patches)} patches with any detail, too few for "
            f"{recipe.atoms} atoms. Label more rectangles, and check that they are in the image."
        )
    return patches[random.permutation(len(patches))[: recipe.patches]]
