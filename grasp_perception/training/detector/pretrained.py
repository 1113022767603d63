"""A network's initial weights: random, from ImageNet, or from an earlier run."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torchvision.models import AlexNet_Weights

from ...detectors.networks.dense_models import DenseArchitecture, DenseResNet
from ...detectors.networks.layers import Network
from ...detectors.weights import Weights
from ...errors import GraspError
from ..recipe import NetworkRecipe

log = logging.getLogger(__name__)

TORCHVISION = "torchvision"  # the value of `pretrained` that selects torchvision's AlexNet


def initial_network(architecture: DenseArchitecture, pretrained: str | None) -> DenseResNet:
    """Return a new dense network, with the backbone from `pretrained` if that is given.

    `pretrained` is a Hugging Face model or a local .safetensors file of a ResNet-18.
    """
    network = architecture.build()
    with torch.no_grad():
        network.head.weight.mul_(0.1)
        assert network.head.bias is not None
        network.head.bias.zero_()[: architecture.angle_bins] = -5  # most cells hold no grasp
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
    # The depth channels start with zero weights, so the first features are exactly ImageNet's.
    stem = torch.zeros_like(network.backbone.conv1.weight)
    stem[:, :3] = tensors["conv1.weight"]
    tensors["conv1.weight"] = stem
    backbone = network.backbone
    backbone.load_state_dict({name: tensors[name] for name in backbone.state_dict()})


def with_available_weights(recipe: NetworkRecipe) -> NetworkRecipe:
    """Return the recipe, with `pretrained` unset if AlexNet's weights cannot be downloaded.

    The run's record then shows that the network started from random weights.
    """
    if recipe.model == "alexnet" and recipe.pretrained == TORCHVISION:
        try:
            with redirect_stdout(sys.stderr):  # standard output is for results
                AlexNet_Weights.IMAGENET1K_V1.get_state_dict()
        except OSError as error:
            log.warning("no ImageNet weights for AlexNet (%s), so it starts from scratch", error)
            return recipe.model_copy(update={"pretrained": None})
    return recipe


def load_alexnet(network: Network, source: str) -> None:
    """Load AlexNet's convolutions from `source`, which is "torchvision" or a .safetensors file."""
    try:
        official = source == TORCHVISION
        tensors = AlexNet_Weights.IMAGENET1K_V1.get_state_dict() if official else load_file(source)
        names = [name for name in network.state_dict() if name.startswith("features.")]
        network.load_state_dict({name: tensors[name] for name in names}, strict=False)
    except Exception as error:  # the download and the loaders raise many unrelated kinds
        raise GraspError(
            f"cannot load an AlexNet from {source!r} ({str(error).splitlines()[0]}). "
            f"Set the recipe's `pretrained` to {TORCHVISION}, a local .safetensors file or null."
        ) from error


def load_initial_weights(network: Network, start: Weights, model: str) -> None:
    """Load the weights of `--init` into the network. Raises GraspError if they do not fit.

    The network may have more layers than the file, as `collaborative` has.
    """
    current = network.state_arrays()
    shapes = {name: array.shape for name, array in current.items()}
    if any(shapes.get(name) != array.shape for name, array in start.tensors.items()):
        stored_model = start.architecture.get("name", start.detector)
        raise GraspError(
            f"it holds {stored_model}, which {model} cannot start from. "
            "Give --init weights of the same network, or leave it out."
        )
    network.load_state_arrays(current | dict(start.tensors))
