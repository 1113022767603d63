"""Runs the dense network on views."""

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...geometry.view import View
from ..contract import Candidate
from ..weights import Weights
from .inputs import Preprocessing, network_input
from .maps import decode
from .model import Architecture


class NetworkDetector:
    needs_depth = False

    def __init__(self, weights: Weights, device: torch.device) -> None:
        self._preprocessing = Preprocessing.model_validate(weights.preprocessing)
        self._network = Architecture.model_validate(weights.architecture).build()
        self._network.load_arrays(weights.tensors)
        _fold_batch_norms(self._network.eval())
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.pixel_size = self._preprocessing.pixel_size
        self.device = str(device)

    @torch.inference_mode()
    def detect(self, view: View) -> list[Candidate]:
        image = torch.from_numpy(network_input(view, self._preprocessing)).to(self.device)
        return decode(self._network(image[None].permute(0, 3, 1, 2))[0].cpu().numpy())


def _fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm into the convolution before it, which saves a pass over memory."""
    for module in list(network.modules()):
        children = list(module.named_children())
        for (name, first), (next_name, second) in zip(children, children[1:], strict=False):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                setattr(module, name, fuse_conv_bn_eval(first, second))
                setattr(module, next_name, nn.Identity())
