"""Gradient descent, an epoch at a time."""

import ctypes
import math
from collections.abc import Iterator
from statistics import mean
from typing import Any

import torch
from torch import nn
from tqdm import tqdm

from ..detectors.networks.pelu import constrain
from ..errors import GraspError
from .batches import Batches
from .monitor import Epoch, as_tensors
from .objective import Objective
from .recipe import NetworkRecipe
from .team import Team

WARM_UP = 0.05  # of all steps


def make_optimizer(network: nn.Module, recipe: NetworkRecipe) -> torch.optim.Optimizer:
    """Biases and batch norms do not decay. Kernels do, and PELU's a and b."""
    decaying = [parameter for parameter in network.parameters() if parameter.ndim != 1]
    others = [parameter for parameter in network.parameters() if parameter.ndim == 1]
    groups: list[dict[str, Any]] = [{"params": decaying}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)


def run_epochs(
    recipe: NetworkRecipe,
    team: Team,
    objective: Objective,
    optimizer: torch.optim.Optimizer,
    batches: Batches,
    done: int,
) -> Iterator[Epoch]:
    _keep_freed_memory()
    shared, length = team.share(objective), recipe.steps_per_epoch
    first, total, losses = done * length, recipe.epochs * length, []
    steps = range(first, total)
    with tqdm(steps, "training", total, initial=first, unit="step", disable=not team.leads) as bar:
        for step in bar:
            rate = recipe.learning_rate * _schedule((step + 0.5) / total)
            for group in optimizer.param_groups:
                group["lr"] = rate
            crops = batches.training(step, team)
            losses.append(_step(shared, optimizer, as_tensors(crops, team.device)))
            bar.set_postfix(epoch=step // length + 1, loss=f"{mean(losses):.2f}", refresh=False)
            if len(losses) == length:
                yield Epoch(step + 1, {"loss/training": mean(losses), "learning_rate": rate}, crops)
                losses = []


def _schedule(progress: float) -> float:
    return min(progress / WARM_UP, (1 + math.cos(math.pi * progress)) / 2)


def _step(
    objective: nn.Module, optimizer: torch.optim.Optimizer, batch: list[torch.Tensor]
) -> float:
    loss, _ = objective(*batch)
    optimizer.zero_grad()
    loss.backward()
    # The gradient is the whole team's, so every process stops together.
    if not nn.utils.clip_grad_norm_(objective.parameters(), 5.0).isfinite():
        raise GraspError("training diverged. Lower `learning_rate` in the recipe.")
    optimizer.step()
    constrain(objective)
    return float(loss.item())


def _keep_freed_memory() -> None:
    """glibc would hand each step's tensors back to the kernel, whose page faults cost more than
    the arithmetic in a virtual machine."""
    trim_threshold, mmap_threshold = -1, -3
    for option in (trim_threshold, mmap_threshold):
        ctypes.CDLL(None).mallopt(option, 1 << 30)
