"""The optimization loop that trains the segmenter and the quality model."""

from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from tqdm import trange

from ..utils.files import write_atomically

WARM_UP_STEPS, CHECKPOINT_STEPS = 20, 500


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the device has bfloat16 in hardware. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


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
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.07), 0.93).flatten(1)
            update /= update.norm() + 1e-12
            if has_bfloat16(update.device):
                update = update.bfloat16()
            tall = len(update) > update.shape[1]  # the smaller Gram matrix is enough
            update = update.T if tall else update
            for _ in range(5):
                gram = update @ update.T
                gram = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                update = torch.addmm(update, gram, update, beta=3.4445)
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_((update.T if tall else update).reshape_as(weight), alpha=group["lr"])


def optimize(
    network: nn.ModuleDict,
    loss: Callable[[Tensor], Tensor],
    samples: int,
    batch_size: int,
    epochs: float,
    learning_rate: float,
    weight_decay: float = 0.03,
    checkpoint: Path | None = None,
) -> None:
    """Train a network on the CPU. `loss` takes the indices of one batch among so many samples.

    The layer `last` and all biases are trained by Adam, and the other weights by Muon. A run goes
    on from its `checkpoint`, which it writes now and then.
    """
    parameters = dict(network.named_parameters())
    weights = [parameters.pop(f"{name}.weight") for name in network if name != "last"]
    optimizers = (
        Muon(weights, learning_rate, weight_decay),
        torch.optim.Adam(parameters.values(), learning_rate / 8, betas=(0.9, 0.98)),
    )
    steps = max(1, round(epochs * samples / batch_size))
    schedules = [
        LambdaLR(each, lambda step: min((step + 1) / WARM_UP_STEPS, 1, 1.4 * (1 - step / steps)))
        for each in optimizers
    ]
    order = torch.cat([torch.randperm(samples) for _ in range(int(epochs) + 2)])
    stateful: list[Any] = [network, *optimizers, *schedules]
    if checkpoint and checkpoint.exists():
        for each, state in zip(stateful, torch.load(checkpoint), strict=True):
            each.load_state_dict(state)
    for step in (progress := trange(schedules[0].last_epoch, steps, desc="training", leave=False)):
        with torch.autocast("cpu", torch.bfloat16, has_bfloat16(torch.device("cpu"))):
            value = loss(order[step * batch_size :][:batch_size])
        network.zero_grad()
        value.backward()  # type: ignore[no-untyped-call]
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        progress.set_postfix(loss=value.item(), refresh=False)
        if checkpoint and (steps - 1 - step) % CHECKPOINT_STEPS == 0:
            torch.save([each.state_dict() for each in stateful], content := BytesIO())
            write_atomically(checkpoint, content.getvalue())
