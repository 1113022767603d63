"""Trains the dense network."""

import ctypes
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from ..arrays import Array
from ..data.dataset import LabelledFrame
from ..detectors.networks.inputs import Preprocessing
from ..detectors.networks.model import Architecture, DenseResNet
from ..detectors.weights import Weights, read_weights, write_weights
from ..errors import GraspError, blaming
from .batches import Batches
from .checkpoint import restore_checkpoint, save_checkpoint
from .loss import dense_loss
from .pretrained import initial_network
from .provenance import describe_training
from .recipe import NetworkRecipe

log = logging.getLogger(__name__)

WARM_UP = 0.05  # of all steps


def train_network(
    recipe: NetworkRecipe,
    frames: Sequence[LabelledFrame],
    output: Path,
    device: torch.device,
    init: Path | None,
) -> None:
    """Write weights to `output`, resuming from the checkpoint beside it if there is one."""
    architecture, preprocessing = Architecture(), Preprocessing()
    description = describe_training(recipe, frames, init)
    run = Weights("resnet", architecture.model_dump(), preprocessing.model_dump(), description, {})
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    resuming = checkpoint.exists()

    _keep_freed_memory()
    torch.manual_seed(recipe.seed)
    network = initial_network(architecture, None if resuming or init else recipe.pretrained)
    if init:
        start = read_weights(init)
        with blaming(init):
            if start.detector != run.detector:
                raise GraspError(f"it holds {start.detector}. Give a resnet's weights to --init.")
            network.load_arrays(start.tensors)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = _optimizer(network, recipe)
    done = restore_checkpoint(checkpoint, run, network, optimizer) if resuming else 0
    batches = Batches(frames, recipe, preprocessing, architecture.angle_bins)
    log.info("training on %s, from epoch %d of %d", device, done + 1, recipe.epochs)

    first, total = done * recipe.steps_per_epoch, recipe.epochs * recipe.steps_per_epoch
    with tqdm(range(first, total), "training", total, initial=first, unit="step") as steps:
        for step in steps:
            for group in optimizer.param_groups:
                group["lr"] = recipe.learning_rate * _schedule((step + 0.5) / total)
            loss = _step(network, optimizer, *batches[step])
            epochs, within = divmod(step + 1, recipe.steps_per_epoch)
            steps.set_postfix(epoch=epochs + bool(within), loss=f"{loss:.2f}", refresh=False)
            if not within:
                save_checkpoint(checkpoint, run, network, optimizer, epochs)
    write_weights(output, replace(run, tensors=_compact(network.arrays())))
    checkpoint.unlink()


def _keep_freed_memory() -> None:
    """glibc would hand each step's tensors back to the kernel, whose page faults cost more than
    the arithmetic in a virtual machine."""
    trim_threshold, mmap_threshold = -1, -3
    for option in (trim_threshold, mmap_threshold):
        ctypes.CDLL(None).mallopt(option, 1 << 30)


def _optimizer(network: DenseResNet, recipe: NetworkRecipe) -> torch.optim.Optimizer:
    kernels = [parameter for parameter in network.parameters() if parameter.ndim > 1]
    others = [parameter for parameter in network.parameters() if parameter.ndim == 1]
    groups: list[dict[str, Any]] = [{"params": kernels}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)


def _schedule(progress: float) -> float:
    return min(progress / WARM_UP, (1 + math.cos(math.pi * progress)) / 2)


def _step(
    network: DenseResNet, optimizer: torch.optim.Optimizer, inputs: Array, targets: Array
) -> float:
    device = network.head.weight.device
    with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
        maps = network(torch.from_numpy(inputs).to(device).permute(0, 3, 1, 2))
    loss = dense_loss(maps.float(), torch.from_numpy(targets).to(device))
    if not loss.isfinite():
        raise GraspError("training diverged. Lower `learning_rate` in the recipe.")
    optimizer.zero_grad()
    loss.backward()  # type: ignore[no-untyped-call]
    torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
    optimizer.step()
    return loss.item()


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _compact(arrays: dict[str, Array]) -> dict[str, Array]:
    """Half precision for the kernels halves the file. Batch-norm statistics need their range."""
    return {name: a.astype(np.float16) if a.ndim > 1 else a for name, a in arrays.items()}
