"""The network's first weights."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from ..detectors.networks.model import Architecture, DenseResNet
from ..errors import GraspError


def initial_network(architecture: Architecture, pretrained: str | None) -> DenseResNet:
    network = DenseResNet(architecture)
    with torch.no_grad():
        network.head.weight.mul_(0.1)
        assert network.head.bias is not None
        network.head.bias.zero_()[: architecture.angle_bins] = -5  # nearly every cell is no grasp
    if pretrained:
        try:
            _load_backbone(network, pretrained)
        except Exception as error:  # the hub's client raises many unrelated kinds
            raise GraspError(
                f"cannot load a ResNet-18 from {pretrained!r} ({str(error).splitlines()[0]}). "
                "Check the connection, or set the recipe's `pretrained` to a local file or null."
            ) from error
    return network


def _load_backbone(network: DenseResNet, source: str) -> None:
    local = Path(source).suffix == ".safetensors"
    tensors = load_file(source if local else hf_hub_download(source, "model.safetensors"))
    # The depth channels start silent, so the first features are exactly ImageNet's.
    stem = torch.zeros_like(network.backbone.conv1.weight)
    stem[:, :3] = tensors["conv1.weight"]
    tensors["conv1.weight"] = stem
    network.backbone.load_state_dict(
        {name: tensors[name] for name in network.backbone.state_dict()}
    )
