"""The training loop of all the networks, with checkpoints and the choice of the best epoch."""

import ctypes
import logging
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer
from tqdm import tqdm

from ...data.dataset import LabeledFrame
from ...detectors.networks.grid_models import GridArchitecture
from ...detectors.networks.layers import clamp_pelu_parameters
from ...detectors.weights import read_weights
from ...errors import GraspError, error_context
from ..optimization import Muon
from ..provenance import describe_training
from ..recipe import DenseRecipe, GridRecipe, NetworkRecipe
from .batches import BatchSampler
from .checkpoint import RunState, check_same_run, migrate_recipe, read_checkpoint
from .dense_task import DenseTask
from .distributed import DistributedContext
from .examples import ExampleCache
from .grid_task import GridTask
from .monitor import EpochResult, collate, log_epoch
from .objective import Objective
from .pretrained import load_initial_weights, load_pretrained
from .task import TrainingTask

log = logging.getLogger(__name__)


WARM_UP_FRACTION = 0.05  # of all steps
MUON_RATE_FACTOR = 5  # its steps are orthogonal matrices, whose entries are smaller than Adam's


def train_network(
    recipe: NetworkRecipe,
    frames: Sequence[LabeledFrame],
    output: Path,
    context: DistributedContext,
    init: Path | None,
) -> None:
    """Train a network and write its weights to `output`.

    If there is a checkpoint beside `output`, the run resumes from it. `init` is a weights file to
    start from.
    """
    if recipe.batch_size % context.world_size:
        raise GraspError(
            f"{context.world_size} processes cannot share batches of {recipe.batch_size}. "
            "Make the recipe's `batch_size` a multiple of their number."
        )
    path = output.with_name(f"{output.name}.checkpoint")
    saved = context.run_on_main(partial(read_checkpoint, path))
    start = read_weights(init) if init else None
    if start and isinstance(recipe, GridRecipe) and start.detector == "grid":
        stem_stride = GridArchitecture.model_validate(start.architecture).stem_stride
        recipe = recipe.model_copy(update={"stem_stride": stem_stride})
    recipe = migrate_recipe(recipe, saved)
    record = describe_training(recipe, frames, init)
    if saved:
        check_same_run(path, saved, record)

    torch.manual_seed(recipe.seed)
    task = _make_task(recipe)
    network = task.architecture.build()
    if start:
        with error_context(init):
            load_initial_weights(network, start, recipe.model)
    elif recipe.pretrained and not saved:
        load_pretrained(network, recipe.pretrained)
    objective = Objective(network, task, recipe).train()
    objective.to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    state = RunState(objective, make_optimizers(network, recipe))
    if saved:
        with error_context(path):
            state.restore(saved)

    with tempfile.TemporaryFile(dir=output.parent) as file:
        batches = BatchSampler(frames, recipe, task, ExampleCache(file), state.held_out)
        state.held_out = batches.held_out
        run = replace(task.prepare(batches.sample(), saved or start), training=record)
        logs, validation = output.with_name(f"{output.name}.logs"), batches.validation()
        first = state.epochs + 1
        log.info("training on %s, from epoch %d of %d", context.device, first, recipe.epochs)
        for epoch in run_epochs(recipe, context, state, batches):
            if context.is_main:
                state.keep_if_best(log_epoch(logs, objective, validation, epoch))
            context.run_on_main(partial(state.save, path, run))
    context.run_on_main(partial(state.write_result, output, run))
    context.run_on_main(path.unlink)


def _make_task(recipe: NetworkRecipe) -> TrainingTask:
    if isinstance(recipe, GridRecipe):
        return GridTask(recipe)
    assert isinstance(recipe, DenseRecipe)
    return DenseTask(recipe)


def make_optimizers(network: nn.Module, recipe: NetworkRecipe) -> list[Optimizer]:
    """Return AdamW, and Muon for the hidden layers' kernels if the recipe uses it.

    Kernels and PELU parameters decay, but biases and norms do not.
    """
    kernels, decaying, others = (list[nn.Parameter]() for _ in range(3))
    for name, parameter in network.named_parameters():
        if recipe.optimizer == "muon" and parameter.ndim > 1 and "head" not in name:
            kernels.append(parameter)
        else:
            (others if parameter.ndim == 1 else decaying).append(parameter)
    groups: list[dict[str, Any]] = [{"params": decaying}, {"params": others, "weight_decay": 0.0}]
    decay = recipe.weight_decay
    adam = torch.optim.AdamW(groups, recipe.learning_rate, weight_decay=decay, fused=True)
    muon_rate = MUON_RATE_FACTOR * recipe.learning_rate
    return [adam, Muon(kernels, muon_rate, decay)] if kernels else [adam]


def run_epochs(
    recipe: NetworkRecipe, context: DistributedContext, state: RunState, batches: BatchSampler
) -> Iterator[EpochResult]:
    """Train the epochs that `state` still lacks, and yield the result of each."""
    _keep_freed_memory()
    wrapped, length = context.wrap_model(state.objective), recipe.steps_per_epoch
    first, total, losses = state.epochs * length, recipe.epochs * length, []
    steps, quiet = range(first, total), not context.is_main
    with tqdm(steps, "training", total, initial=first, unit="step", disable=quiet) as bar:
        for step in bar:
            factor = _schedule((step + 0.5) / total)
            for optimizer in state.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = factor * optimizer.defaults["lr"]
            crops = batches.training(step, context)
            losses.append(_step(wrapped, state.optimizers, collate(crops, context.device)))
            bar.set_postfix(epoch=step // length + 1, loss=f"{mean(losses):.2f}", refresh=False)
            if len(losses) == length:
                state.epochs += 1
                rate = factor * recipe.learning_rate
                curves = {"loss/training": mean(losses), "learning_rate": rate}
                yield EpochResult(step + 1, curves, crops)
                losses = []


def _schedule(progress: float) -> float:
    """Return the learning rate's factor at `progress` from 0 to 1: a warm-up, then a cosine."""
    return min(progress / WARM_UP_FRACTION, (1 + math.cos(math.pi * progress)) / 2)


def _step(
    objective: nn.Module, optimizers: Sequence[Optimizer], batch: list[torch.Tensor]
) -> float:
    """Take one optimizer step with gradient clipping, and return the loss."""
    loss, _ = objective(*batch)
    objective.zero_grad()
    loss.backward()
    # The gradient is averaged over all processes, so they all stop at the same step.
    if not nn.utils.clip_grad_norm_(objective.parameters(), 5.0).isfinite():
        raise GraspError("training diverged. Lower `learning_rate` in the recipe.")
    for optimizer in optimizers:
        optimizer.step()
    clamp_pelu_parameters(objective)
    return float(loss.item())


def _keep_freed_memory() -> None:
    """Tell glibc to keep freed memory instead of returning it to the kernel after each step.

    In a virtual machine, the page faults would cost more than the arithmetic.
    """
    trim_threshold, mmap_threshold = -1, -3
    for option in (trim_threshold, mmap_threshold):
        ctypes.CDLL(None).mallopt(option, 1 << 30)
