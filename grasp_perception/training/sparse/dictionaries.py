"""Learns the sparse detector's whitening and dictionary from random patches of labeled crops.

There are six methods for the dictionary. Patches are (N, length), and atoms are (atoms, length).
"""

import warnings
from typing import NamedTuple

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor
from torch.nn.functional import normalize

from ...detectors.sparse.coders import Coder
from ...detectors.sparse.features import (
    PATCH_LENGTH,
    Crops,
    SparseEncoder,
    SparsePreprocessing,
    standardized_patches,
)
from ...errors import GraspError
from ..recipe import SparseRecipe

ITERATIONS = 10  # passes over all patches, for k-means and GSVQ
ONLINE_BATCH = 1000

ZCA_DAMPING = 0.1  # added to each variance, so that whitening does not amplify noise


def learn_dictionary(patches: Tensor, recipe: SparseRecipe) -> Tensor:
    """Return atoms learned from whitened patches. All but k-means's centroids have unit length."""
    random = torch.Generator().manual_seed(recipe.seed)
    drawn = normalize(patches[torch.randperm(len(patches), generator=random)[: recipe.atoms]])
    match recipe.dictionary:
        case "odl-0" | "odl-1":
            return online_dictionary(patches, drawn, natural_coder(recipe))
        case "gsvq":
            return gain_shape_dictionary(patches, drawn)
        case "nkm":
            return kmeans_centroids(patches, recipe.atoms, recipe.seed)
        case "rp":
            return drawn
        case "r":
            return normalize(2 * torch.rand(drawn.shape, generator=random) - 1).to(patches.device)


def natural_coder(recipe: SparseRecipe) -> Coder:
    """Return the coder that the recipe's dictionary is learned with or designed for."""
    return {
        "odl-0": Coder(method="omp", sparsity=recipe.nonzeros),
        "odl-1": Coder(method="lars", sparsity=recipe.penalty),
        "gsvq": Coder(method="omp", sparsity=1),
        "nkm": Coder(method="triangle"),
    }.get(recipe.dictionary, Coder(method="st", sparsity=0))


def online_dictionary(patches: Tensor, atoms: Tensor, coder: Coder) -> Tensor:
    """Return the atoms after one pass of online dictionary learning (Mairal et al., 2009).

    scikit-learn's version is not used, because it has no ℓ0 coder and codes one patch at a time.
    """
    atoms = atoms.clone()
    usage, targets = atoms.new_zeros(len(atoms), len(atoms)), torch.zeros_like(atoms)
    for step, batch in enumerate(torch.split(patches, ONLINE_BATCH), start=1):
        codes = coder(batch, atoms)
        decay = (1 - 1 / step) ** 4  # forgets early codes, which came from poor atoms
        usage.addmm_(codes.T, codes, beta=decay)
        targets.addmm_(codes.T, batch, beta=decay)
        for j in usage.diagonal().gt(1e-6).nonzero()[:, 0].tolist():
            atom = atoms[j] + (targets[j] - usage[j] @ atoms) / usage[j, j]
            atoms[j] = atom / atom.norm()
    return atoms


def gain_shape_dictionary(patches: Tensor, atoms: Tensor) -> Tensor:
    """Return the atoms after gain-shape vector quantization (the thesis's algorithm 2.6).

    In each pass, every patch moves the atom that is most correlated with it.
    """
    for _ in range(ITERATIONS):
        correlations = patches @ atoms.T
        nearest = correlations.abs().argmax(dim=1, keepdim=True)
        pulls = patches * correlations.gather(1, nearest)
        atoms = normalize(atoms.index_add(0, nearest[:, 0], pulls))
    return atoms


def kmeans_centroids(patches: Tensor, count: int, seed: int) -> Tensor:
    """Return `count` k-means centroids of the patches."""
    kmeans = KMeans(count, init="random", n_init=1, max_iter=ITERATIONS, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # equal patches
        return patches.new_tensor(kmeans.fit(patches.cpu().numpy()).cluster_centers_)


class Dictionary(NamedTuple):
    """The patches' mean (length,), their whitening matrix (length, length), and the atoms."""

    mean: Tensor
    whitening: Tensor
    atoms: Tensor


def fit_dictionary(crops: Crops, recipe: SparseRecipe, device: torch.device) -> Dictionary:
    """Return the whitening and the atoms, learned from random patches of the crops."""
    patches = _random_patches(crops, recipe).to(device)
    mean = patches.mean(dim=0)
    whitening = zca(patches - mean) if recipe.whiten else torch.eye(PATCH_LENGTH, device=device)
    return Dictionary(mean, whitening, learn_dictionary((patches - mean) @ whitening, recipe))


def make_encoder(dictionary: Dictionary, recipe: SparseRecipe) -> SparseEncoder:
    """Return the encoder that uses the dictionary with the recipe's coder and patch stride."""
    mean, whitening, atoms = dictionary
    coder = choose_coder(recipe)
    atoms = atoms if coder.method == "triangle" else normalize(atoms)
    preprocessing = SparsePreprocessing(patch_stride=recipe.patch_stride)
    return SparseEncoder(preprocessing, mean, whitening, atoms, coder)


def choose_coder(recipe: SparseRecipe) -> Coder:
    """Return the coder that the recipe names, with the recipe's sparsity."""
    match recipe.coder:
        case "lars" | "mlars":
            return Coder(method="lars", sparsity=recipe.penalty, masked=recipe.coder == "mlars")
        case "omp" | "momp":
            return Coder(method="omp", sparsity=recipe.nonzeros, masked=recipe.coder == "momp")
        case "st":
            return Coder(method="st", sparsity=recipe.threshold)
        case "natural":
            return natural_coder(recipe)


def zca(centered: Tensor, damping: float = ZCA_DAMPING) -> Tensor:
    """Return the ZCA whitening matrix of zero-mean patches (the thesis's equation 2.1.19)."""
    variances, axes = torch.linalg.eigh((centered.T @ centered).double() / len(centered))
    whitening: Tensor = axes * (variances.clamp(min=0) + damping).rsqrt() @ axes.T
    return whitening.float()


def _random_patches(crops: Crops, recipe: SparseRecipe) -> Tensor:
    """Return up to `recipe.patches` standardized patches in random order, without empty ones."""
    random, noise = np.random.default_rng(recipe.seed), SparsePreprocessing().noise
    values, mask = (torch.split(torch.from_numpy(array), 64) for array in crops)
    drawn = []
    for batch in zip(values, mask, strict=True):
        patches = standardized_patches(*batch, 1, noise)
        patches = patches[patches.any(dim=1)]
        count = -(-recipe.patches * len(batch[0]) // len(crops.values))
        drawn.append(patches[random.permutation(len(patches))[:count]])
    patches = torch.cat(drawn)
    if len(patches) < recipe.atoms:
        raise GraspError(
            f"the labeled rectangles hold {len(patches)} patches with any detail, too few for "
            f"{recipe.atoms} atoms. Label more rectangles, and check that they are in the image."
        )
    return patches[random.permutation(len(patches))[: recipe.patches]]
