"""The optimization loop that trains the segmenter and the quality model."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from tqdm import trange

from ..detectors.device import has_bfloat16
from ..utils.files import write_atomically

WARM_UP_STEPS, REPORT_STEPS, CHECKPOINT_PERIOD_S = 20, 50, 60


class Muon(torch.optim.Optimizer):
    """Momentum whose step is orthogonalized by Newton-Schulz iteration (Jordan and others, 2024).

    Neighboring inputs are nearly equal, which slows Adam. torch's own Muon takes no convolutions,
    and always computes in bfloat16, which many CPUs only emulate.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update every weight in place from its gradient. The closure is not used."""
        (group,) = self.param_groups
        by_shape = defaultdict(list)  # alike layers go in one batch, which a GPU needs
        for weight in group["params"]:
            momentum = self.state[weight].get("momentum")
            if momentum is None:
                momentum = self.state[weight]["momentum"] = torch.zeros_like(weight)
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.07), 0.93)
            by_shape[weight.shape].append((weight, update.flatten(1)))
        for pairs in by_shape.values():
            weights, updates = zip(*pairs, strict=True)
            for weight, update in zip(weights, _orthogonalized(torch.stack(updates)), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape_as(weight), alpha=group["lr"])


def _orthogonalized(matrices: Tensor) -> Tensor:
    """Return matrices (N, R, C) with their singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:  # the smaller Gram matrix is enough
        return _orthogonalized(matrices.mT).mT
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    if has_bfloat16(matrices.device):
        matrices = matrices.bfloat16()
    for _ in range(5):
        gram = matrices @ matrices.mT
        gram = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, gram, matrices, beta=3.4445)
    return matrices


def optimize(
    network: nn.ModuleDict,
    losses: Callable[[int], Iterator[Tensor]],
    steps: int,
    learning_rate: float,
    weight_decay: float = 0.03,
    checkpoint: Path | None = None,
) -> None:
    """Train a network on its device. `losses` yields the loss of each step, from a given one on.

    Biases, and layers with `last` in their name, are trained by Adam, and the other weights by
    Muon. A run goes on from its `checkpoint`, which it writes now and then.
    """
    device = next(network.parameters()).device
    parameters = dict(network.named_parameters())
    weights = [parameters.pop(f"{name}.weight") for name in network if "last" not in name]
    optimizers = (
        Muon(weights, learning_rate, weight_decay),
        torch.optim.Adam(parameters.values(), learning_rate / 8, betas=(0.9, 0.98)),
    )
    schedules = [
        LambdaLR(each, lambda step: min((step + 1) / WARM_UP_STEPS, 1, 1.4 * (1 - step / steps)))
        for each in optimizers
    ]
    stateful: list[Any] = [network, *optimizers, *schedules]
    if checkpoint and checkpoint.exists():
        for each, state in zip(stateful, torch.load(checkpoint, device), strict=True):
            each.load_state_dict(state)
    first, saved = schedules[0].last_epoch, time.monotonic()
    values = losses(first)
    for step in (progress := trange(first, steps, desc="training", leave=False)):
        with torch.autocast(device.type, torch.bfloat16, has_bfloat16(device)):
            value = next(values)
        network.zero_grad()
        value.backward()  # type: ignore[no-untyped-call]
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        if step % REPORT_STEPS == 0:  # a GPU must finish its work for this
            progress.set_postfix(loss=value.item(), refresh=False)
        if checkpoint and (step == steps - 1 or time.monotonic() > saved + CHECKPOINT_PERIOD_S):
            saved = time.monotonic()
            torch.save([each.state_dict() for each in stateful], content := BytesIO())
            write_atomically(checkpoint, content.getvalue())
