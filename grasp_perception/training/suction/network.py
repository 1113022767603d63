"""The suction model's network in torch, for training."""

import torch
from torch import Tensor, nn

from ...tools.suction.model import LAYER_SHAPES, PARTNERS


class SuctionNetwork(nn.ModuleDict):
    """Reads all spokes alike, each with its partners, and then pools them."""

    def __init__(self) -> None:
        super().__init__({name: nn.Linear(*shape[::-1]) for name, shape in LAYER_SHAPES.items()})

    def forward(self, spokes: Tensor, whole: Tensor) -> Tensor:
        """Return the logits (N, 5) of a `Prediction`, for what `suction_features` returned."""
        hidden = self["spoke"](spokes).relu()[:, PARTNERS].flatten(2)
        hidden = (self["ring"](hidden) + self["pose"](whole)[:, None]).relu()
        hidden = self["first"](torch.cat([hidden.mean(1), hidden.amax(1), whole], 1)).relu()
        return self["last"](hidden + self["second"](hidden).relu())
