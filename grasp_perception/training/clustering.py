"""The clustering regulariser of Liao, Schwing, Zemel and Urtasun (2016)."""

import torch
from torch import Tensor, nn


def unfold(features: Tensor, form: str) -> Tensor:
    """(N, C, H, W) as rows: N x CHW for sample, NHW x C for spatial, NC x HW for channel."""
    if form == "spatial":
        return features.permute(0, 2, 3, 1).flatten(0, 2)
    return features.flatten(1) if form == "sample" else features.flatten(2).flatten(0, 1)


class Clusters(nn.Module):
    """Rows to the sum of their squared distances from their centres, over 2 NCHW.

    In training, the centres first take a smoothed step of k-means. They get no gradient.
    """

    centres: Tensor

    def __init__(self, count: int, length: int, momentum: float) -> None:
        super().__init__()
        self._momentum = momentum
        self.register_buffer("centres", torch.zeros(count, length))

    def forward(self, rows: Tensor) -> Tensor:
        with torch.no_grad():
            if self.training and not self.centres.any():
                spread = torch.linspace(0, len(rows) - 1, len(self.centres)).long()
                self.centres.copy_(rows[spread])
            distances, owners = torch.cdist(rows, self.centres).min(dim=1)
            if self.training:
                self._move(rows, owners, distances)
        return (rows - self.centres[owners]).square().mean() / 2

    def _move(self, rows: Tensor, owners: Tensor, distances: Tensor) -> None:
        sizes = owners.bincount(minlength=len(self.centres))
        means = torch.zeros_like(self.centres).index_add_(0, owners, rows) / sizes[:, None]
        self.centres[sizes > 0] = means.lerp(self.centres, self._momentum)[sizes > 0]
        # Empty ones restart at the farthest rows of the largest cluster.
        members = (owners == sizes.argmax()).nonzero()[:, 0]
        farthest = members[distances[members].argsort(descending=True, stable=True)]
        empty = (sizes == 0).nonzero()[: len(farthest), 0]
        self.centres[empty] = rows[farthest[: len(empty)]]
