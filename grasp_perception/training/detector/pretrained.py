"""A network's initial weights, from ImageNet or from an earlier run."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torchvision.models import AlexNet_Weights

from ...detectors.networks.dense_models import DenseResNet
from ...detectors.networks.layers import Network
from ...detectors.weights import Weights
from ...errors import GraspError
from ..recipe import NetworkRecipe

log = logging.getLogger(__name__)

TORCHVISION = "torchvision"  # the value of `pretrained` that selects torchvision's AlexNet


def load_pretrained(network: Network, source: str) -> None:
    """Load ImageNet's weights into a dense network's backbone, or into AlexNet's convolutions.

    `source` is a .safetensors file, a ResNet-18 on Hugging Face, or "torchvision" for AlexNet.
    """
    try:
        if isinstance(network, DenseResNet):
            _load_backbone(network, source)
        else:
            _load_alexnet(network, source)
    except Exception as error:  # the downloads and the loaders raise many unrelated kinds
        raise GraspError(
            f"cannot load ImageNet's weights from {source!r} ({str(error).splitlines()[0]}). Check "
            "the connection, or set the recipe's `pretrained` to a .safetensors file or null."
        ) from error


def _load_backbone(network: DenseResNet, source: str) -> None:
    local = Path(source).suffix == ".safetensors"
    tensors = load_file(source if local else hf_hub_download(source, "model.safetensors"))
    # The depth channels start with zero weights, so the first features are exactly ImageNet's.
    stem = torch.zeros_like(network.backbone.conv1.weight)
    stem[:, :3] = tensors["conv1.weight"]
    tensors["conv1.weight"] = stem
    backbone = network.backbone
    backbone.load_state_dict({name: tensors[name] for name in backbone.state_dict()})


def _load_alexnet(network: Network, source: str) -> None:
    official = source == TORCHVISION
    tensors = AlexNet_Weights.IMAGENET1K_V1.get_state_dict() if official else load_file(source)
    names = [name for name in network.state_dict() if name.startswith("features.")]
    network.load_state_dict({name: tensors[name] for name in names}, strict=False)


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
