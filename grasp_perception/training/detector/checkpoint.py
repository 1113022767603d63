"""Checkpoints: a run's state between epochs, stored like weights so that nothing is pickled."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch.optim import Optimizer

from ...detectors.weights import CHECKPOINT_FORMAT, Weights, read_weights, write_weights
from ...errors import GraspError, error_context
from ...utils.arrays import Array
from ..recipe import NetworkRecipe, read_recipe
from .objective import Objective

# What a run did if its checkpoint's recipe lacks the key.
IMPLIED_KEYS = {
    "validation_share": 0,
    "optimizer": "adamw",
    "max_rotation_degrees": 15,
    "stem_stride": 2,
}


@dataclass(frozen=True)
class Progress:
    """How far a run has come, and its best epoch so far."""

    epochs: int = 0  # completed so far
    best: Mapping[str, Any] = field(default_factory=dict)  # the best epoch and its validation loss
    tensors: Mapping[str, Array] = field(default_factory=dict)  # the best epoch's weights
    held_out: Sequence[int] | None = None  # indices of frames; older checkpoints have none


def read_checkpoint(path: Path) -> Weights | None:
    """Return the checkpoint at `path`, or None if there is no such file."""
    return read_weights(path, CHECKPOINT_FORMAT) if path.exists() else None


def migrate_recipe(recipe: NetworkRecipe, saved: Weights | None) -> NetworkRecipe:
    """Return the recipe to resume `saved` with.

    A checkpoint that lacks some keys is from a release that had other defaults too. So its own
    value takes the place of each of today's defaults, and the same command finishes that run.
    """
    stored, given = saved.training["recipe"] if saved else {}, recipe.model_dump(mode="json")
    if stored.get("model") != recipe.model or stored.keys() >= given.keys():
        return recipe
    defaults = read_recipe(recipe.model).model_dump(mode="json")
    restored = {
        key: value
        for key, value in _completed(stored, given).items()
        if key not in stored or given[key] == defaults[key]
    }
    return recipe.model_validate(given | restored)


def _completed(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a stored recipe with the keys of `given` that its release did not have."""
    return {key: value for key, value in IMPLIED_KEYS.items() if key in given} | dict(stored)


def check_same_run(path: Path, saved: Weights, training: Mapping[str, Any]) -> None:
    """Raise GraspError if the checkpoint's recipe, data or `init` differ from `training`'s."""
    recipe = _completed(saved.training["recipe"], training["recipe"])
    previous = {**saved.training, "recipe": recipe}
    if changed := [
        f"{key} ({_describe_previous(key, previous, training)})"
        for key in ("recipe", "data", "init")
        if previous.get(key) != training.get(key)
    ]:
        raise GraspError(
            f"{path}: this checkpoint is from a run with different {' and '.join(changed)}. "
            "Repeat that run's command to finish it, or delete the file to start afresh."
        )


def _describe_previous(key: str, previous: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """Return a phrase that says what the checkpoint's run had for `key`, for an error message."""
    if key == "recipe":
        changed = [f"{k}: {v}" for k, v in previous[key].items() if now[key].get(k) != v]
        return f"it had {', '.join(changed) or 'fewer keys'}"
    if key == "data":
        folders = [f"{len(it['scenes'])} frames of {it['folder']}" for it in previous[key]]
        return f"it had {', '.join(folders)}, with their images and labels as they were then"
    return "it started from other weights" if key in previous else "it had no --init"


def save_checkpoint(
    path: Path,
    run: Weights,
    objective: Objective,
    optimizers: Sequence[Optimizer],
    progress: Progress,
) -> None:
    """Write the objective, the optimizers and the progress to `path`, with `run`'s metadata."""
    tensors = {name.replace(".", "/", 1): array for name, array in objective.state_arrays().items()}
    tensors |= {f"best/{name}": array for name, array in progress.tensors.items()}
    for prefix, _, state in _optimizer_states(objective, optimizers):
        tensors |= {prefix + key: value.cpu().contiguous().numpy() for key, value in state.items()}
    training = {**run.training, "epochs_done": progress.epochs, "best": progress.best}
    training["held_out"] = progress.held_out
    write_weights(path, replace(run, training=training, tensors=tensors), CHECKPOINT_FORMAT)


def restore_checkpoint(
    path: Path, saved: Weights, objective: Objective, optimizers: Sequence[Optimizer]
) -> Progress:
    """Load `saved` into the objective and the optimizers, and return the run's progress."""
    tensors = saved.tensors
    with error_context(path):
        objective.load_state_arrays(
            {n: tensors[n.replace(".", "/", 1)] for n in objective.state_arrays()}
        )
    for prefix, parameter, state in _optimizer_states(objective, optimizers):
        for name in (each for each in tensors if each.startswith(prefix)):
            key, value = name.removeprefix(prefix), torch.tensor(tensors[name])
            # The fused optimizer needs each moment laid out in memory like its parameter.
            like = parameter.new_empty(()) if key == "step" else torch.empty_like(parameter)
            state[key] = like.copy_(value)
    best = {n.removeprefix("best/"): a for n, a in tensors.items() if n.startswith("best/")}
    record = saved.training
    return Progress(record["epochs_done"], record.get("best", {}), best, record.get("held_out"))


def _optimizer_states(
    objective: Objective, optimizers: Sequence[Optimizer]
) -> Iterator[tuple[str, torch.Tensor, dict[str, torch.Tensor]]]:
    """Yield each parameter's prefix in the file, the parameter, and its optimizer's state."""
    names = {parameter: name for name, parameter in objective.network.named_parameters()}
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                yield f"optimizer/{names[parameter]}/", parameter, optimizer.state[parameter]
