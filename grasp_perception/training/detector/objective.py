"""The module that is trained and checkpointed: a network with its loss and regularizer."""

import torch
from torch import Tensor, nn

from ...detectors.device import has_bfloat16
from ...detectors.networks.inputs import INPUT_CHANNELS
from ...detectors.networks.layers import Network
from ...errors import GraspError
from ..recipe import ClusteredRecipe, NetworkRecipe
from .task import TrainingTask


class Objective(Network):
    """A network with its task's loss, and the clustering penalty if the recipe has one.

    Checkpoints store the attribute names `network` and `regulariser`, so they must not change.
    """

    def __init__(self, network: Network, task: TrainingTask, recipe: NetworkRecipe) -> None:
        super().__init__()
        self.network, self.task = network, task
        self.regulariser = None
        if isinstance(recipe, ClusteredRecipe) and recipe.clustering:
            self.regulariser = ClusteringRegularizer(network, recipe)

    def forward(self, images: Tensor, *targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss and the maps for images (N, h, w, channels).

        The clustering penalty is added only in training mode.
        """
        device = images.device
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            loss, maps = self.task.loss(self.network, images.permute(0, 3, 1, 2), targets)
        return loss + self.regulariser() if self.regulariser and self.training else loss, maps


class ClusteringRegularizer(nn.Module):
    """The clustering regularizer of Liao, Schwing, Zemel and Urtasun (2016), on chosen layers."""

    def __init__(self, network: Network, recipe: ClusteredRecipe) -> None:
        super().__init__()
        self._choices, self._outputs = recipe.clustering, dict[nn.Module, Tensor]()
        layers = {name: layer for name, layer in network.named_modules() if _is_stage(name)}
        if unknown := [choice.layer for choice in self._choices if choice.layer not in layers]:
            raise GraspError(
                f"no layer {unknown[0]!r} to cluster. Choose from: {', '.join(layers)}."
            )
        self._layers = [layers[choice.layer] for choice in self._choices]
        for layer in self._layers:
            layer.register_forward_hook(lambda key, _, output: self._outputs.update({key: output}))
        with torch.no_grad():  # one pass, to find the length of each layer's rows
            side = recipe.crop_sizes[0]
            network.eval()(torch.zeros(1, INPUT_CHANNELS, side, side))
        self.clusters = nn.ModuleList(
            ClusteringLoss(choice.clusters, rows.shape[1], recipe.centre_momentum)
            for choice, rows in zip(self._choices, self._rows(), strict=True)
        )

    def forward(self) -> Tensor:
        """Return the weighted penalty of the layers' outputs in the network's latest pass."""
        parts = zip(self._choices, self.clusters, self._rows(), strict=True)
        return torch.stack([choice.weight * penalty(rows) for choice, penalty, rows in parts]).sum()

    def _rows(self) -> list[Tensor]:
        pairs = zip(self._layers, self._choices, strict=True)
        return [
            flatten_features(self._outputs[layer].float(), choice.form) for layer, choice in pairs
        ]


def _is_stage(name: str) -> bool:
    return name.count(".") == 1 and name.startswith(("backbone.layer", "laterals", "merges"))


def flatten_features(features: Tensor, form: str) -> Tensor:
    """Return features (N, C, H, W) as the rows to cluster.

    The result is (N, CHW) for the form `sample`, (NHW, C) for `spatial` and (NC, HW) for `channel`.
    """
    if form == "spatial":
        return features.permute(0, 2, 3, 1).flatten(0, 2)
    return features.flatten(1) if form == "sample" else features.flatten(2).flatten(0, 1)


class ClusteringLoss(nn.Module):
    """The clustering penalty of one layer, with `count` centers of `length` values.

    In training, each call first moves the centers by a smoothed step of k-means. They get no
    gradient. Checkpoints store the name `centres`, so it must not change.
    """

    centres: Tensor

    def __init__(self, count: int, length: int, momentum: float) -> None:
        super().__init__()
        self._momentum = momentum
        self.register_buffer("centres", torch.zeros(count, length))

    def forward(self, rows: Tensor) -> Tensor:
        """Return the sum of the rows' squared distances to their nearest centers, over 2 NCHW."""
        with torch.no_grad():
            if self.training and not self.centres.any():
                spread = torch.linspace(0, len(rows) - 1, len(self.centres)).long()
                self.centres.copy_(rows[spread])
            distances, assignments = torch.cdist(rows, self.centres).min(dim=1)
            if self.training:
                self._update_centers(rows, assignments, distances)
        return (rows - self.centres[assignments]).square().mean() / 2

    def _update_centers(self, rows: Tensor, assignments: Tensor, distances: Tensor) -> None:
        sizes = assignments.bincount(minlength=len(self.centres))
        means = torch.zeros_like(self.centres).index_add_(0, assignments, rows) / sizes[:, None]
        self.centres[sizes > 0] = means.lerp(self.centres, self._momentum)[sizes > 0]
        # Empty clusters restart at the farthest rows of the largest cluster.
        members = (assignments == sizes.argmax()).nonzero()[:, 0]
        farthest = members[distances[members].argsort(descending=True, stable=True)]
        empty = (sizes == 0).nonzero()[: len(farthest), 0]
        self.centres[empty] = rows[farthest[: len(empty)]]
