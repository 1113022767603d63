"""The quality model's network in torch, for training and for a GPU."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, relu
from typing_extensions import Self

from ...utils.arrays import Array
from ...utils.kernels import BYTE_SCALE, BYTE_ZERO
from .features import OTHER_FEATURES, POSE_FEATURES, WINDOW_FEATURES
from .prediction import CORRECTION_UNITS, VARIANTS

WIDTH, DROPOUT = 256, 0.07
# The outputs and inputs of each linear layer.
LAYER_SHAPES = {
    "window": (128, WINDOW_FEATURES.shape[1]),
    "local": (32, 128),
    "context": (128, len(OTHER_FEATURES)),
    "first": (WIDTH, 32 * (len(WINDOW_FEATURES) + 1) + 128),
    "second": (WIDTH, WIDTH + POSE_FEATURES),
    "third": (WIDTH, WIDTH),
    "fourth": (WIDTH, WIDTH),
    "fifth": (2 * WIDTH, WIDTH),
    "sixth": (WIDTH, 2 * WIDTH),
    "last": (3 * len(VARIANTS) + 1 + len(CORRECTION_UNITS), WIDTH),
}


class QualityNetwork(nn.ModuleDict):
    """A convolution along the closing axis, then a multilayer perceptron.

    An edge looks alike wherever it lies between the fingers, so the convolution learns it once.
    """

    def __init__(self) -> None:
        super().__init__({name: nn.Linear(*shape[::-1]) for name, shape in LAYER_SHAPES.items()})

    @classmethod
    def of(cls, tensors: Mapping[str, Array]) -> Self:
        """Return the network whose float weights are among the tensors of a quality file."""
        network = cls()
        network.load_state_dict(
            {name: torch.tensor(tensors[name]) for name in network.state_dict()}
        )
        return network

    @torch.inference_mode()
    def run(self, inputs: Array) -> Array:
        """Return the outputs for inputs that are bytes, computed on the network's device."""
        on_device = torch.from_numpy(inputs).to(next(self.parameters()).device)
        return np.asarray(self((on_device.float() - BYTE_ZERO) / BYTE_SCALE).cpu())

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the logits and the correction (N, outputs), for features in `INPUT_ORDER`."""
        windows, other = inputs[:, : WINDOW_FEATURES.size], inputs[:, WINDOW_FEATURES.size :]
        pose = inputs[:, -POSE_FEATURES:]
        local = relu(self["window"](windows.reshape(-1, WINDOW_FEATURES.shape[1])))
        local = relu(self["local"](local)).reshape(-1, len(WINDOW_FEATURES), 32)
        context = relu(self["context"](dropout(other, DROPOUT, self.training)))
        hidden = torch.cat([local.flatten(1), local.amax(1), context], dim=1)
        hidden = relu(self["first"](dropout(hidden, DROPOUT, self.training)))
        hidden = relu(self["second"](torch.cat([hidden, pose], dim=1)))
        hidden = hidden + self["fourth"](relu(self["third"](hidden)))
        hidden = hidden + self["sixth"](relu(self["fifth"](hidden)))
        return self["last"](relu(hidden))
