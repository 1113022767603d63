"""The six ways to learn a dictionary from whitened patches. Atoms are rows."""

import warnings

import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor
from torch.nn.functional import normalize

from ...detectors.sparse.coders import Coder
from ..recipe import SparseRecipe

ITERATIONS = 10  # over all patches, for k-means and GSVQ
ONLINE_BATCH = 1000


def learn_dictionary(patches: Tensor, recipe: SparseRecipe) -> Tensor:
    """The atoms have unit length, except for k-means's centroids."""
    random = torch.Generator().manual_seed(recipe.seed)
    drawn = normalize(patches[torch.randperm(len(patches), generator=random)[: recipe.atoms]])
    match recipe.dictionary:
        case "odl-0" | "odl-1":
            return online_dictionary(patches, drawn, natural_coder(recipe))
        case "gsvq":
            return gain_shape_dictionary(patches, drawn)
        case "nkm":
            return centroids(patches, recipe.atoms, recipe.seed)
        case "rp":
            return drawn
        case "r":
            return normalize(2 * torch.rand(drawn.shape, generator=random) - 1).to(patches.device)


def natural_coder(recipe: SparseRecipe) -> Coder:
    """The coder that the recipe's dictionary is learned with, or for."""
    return {
        "odl-0": Coder(method="omp", sparsity=recipe.nonzeros),
        "odl-1": Coder(method="lars", sparsity=recipe.penalty),
        "gsvq": Coder(method="omp", sparsity=1),
        "nkm": Coder(method="triangle"),
    }.get(recipe.dictionary, Coder(method="st", sparsity=0))


def online_dictionary(patches: Tensor, atoms: Tensor, coder: Coder) -> Tensor:
    """One pass of Mairal et al. (2009). scikit-learn's has no ℓ0, and codes patch by patch."""
    atoms = atoms.clone()
    usage, targets = atoms.new_zeros(len(atoms), len(atoms)), torch.zeros_like(atoms)
    for step, batch in enumerate(torch.split(patches, ONLINE_BATCH), start=1):
        codes = coder(batch, atoms)
        memory = (1 - 1 / step) ** 4  # early codes came from poor atoms
        usage.addmm_(codes.T, codes, beta=memory)
        targets.addmm_(codes.T, batch, beta=memory)
        for j in usage.diagonal().gt(1e-6).nonzero()[:, 0].tolist():
            atom = atoms[j] + (targets[j] - usage[j] @ atoms) / usage[j, j]
            atoms[j] = atom / atom.norm()
    return atoms


def gain_shape_dictionary(patches: Tensor, atoms: Tensor) -> Tensor:
    """Each patch pulls on the atom most correlated with it (the thesis's algorithm 2.6)."""
    for _ in range(ITERATIONS):
        correlations = patches @ atoms.T
        nearest = correlations.abs().argmax(dim=1, keepdim=True)
        pulls = patches * correlations.gather(1, nearest)
        atoms = normalize(atoms.index_add(0, nearest[:, 0], pulls))
    return atoms


def centroids(patches: Tensor, count: int, seed: int) -> Tensor:
    kmeans = KMeans(count, init="random", n_init=1, max_iter=ITERATIONS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal patches
        return patches.new_tensor(kmeans.fit(patches.cpu().numpy()).cluster_centers_)
