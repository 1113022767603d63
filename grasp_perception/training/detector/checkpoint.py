"""Checkpoints: a run's state between epochs, stored like weights so that nothing is pickled."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from ...detectors.weights import CHECKPOINT_FORMAT, Weights, read_weights, write_weights
from ...errors import GraspError
from ...utils.arrays import Array
from ..recipe import NetworkRecipe, read_recipe
from .objective import Objective

log = logging.getLogger(__name__)

# What a run did if its checkpoint's recipe lacks the key.
IMPLIED_KEYS = {
    "validation_share": 0,
    "optimizer": "adamw",
    "max_rotation_degrees": 15,
    "stem_stride": 2,
}


class RunState:
    """All that changes in a run: the objective, the optimizers, and the best epoch so far."""

    def __init__(self, objective: Objective, optimizers: Sequence[Optimizer]) -> None:
        self.objective, self.optimizers = objective, optimizers
        self.epochs = 0  # completed so far
        self.held_out: Sequence[int] | None = None  # indices of frames; older checkpoints have none
        self._best: dict[str, float] = {}  # the best epoch and its validation loss
        self._best_tensors: dict[str, Array] = {}

    def keep_if_best(self, loss: float | None) -> None:
        """Keep the present weights if their validation loss is the lowest yet."""
        if loss is not None and loss < self._best.get("validation_loss", math.inf):
            self._best = {"epoch": self.epochs, "validation_loss": loss}
            self._best_tensors = self._compact_tensors()

    def save(self, path: Path, run: Weights) -> None:
        """Write a checkpoint with `run`'s metadata."""
        tensors = {n.replace(".", "/", 1): a for n, a in self.objective.state_arrays().items()}
        tensors |= {f"best/{name}": array for name, array in self._best_tensors.items()}
        for prefix, _, state in self._optimizer_states():
            tensors |= {prefix + key: it.cpu().contiguous().numpy() for key, it in state.items()}
        progress = {"epochs_done": self.epochs, "best": self._best, "held_out": self.held_out}
        saved = replace(run, training={**run.training, **progress}, tensors=tensors)
        write_weights(path, saved, CHECKPOINT_FORMAT)

    def restore(self, saved: Weights) -> None:
        """Take on the state of a checkpoint."""
        names, record = self.objective.state_arrays(), saved.training
        self.objective.load_state_arrays({n: saved.tensors[n.replace(".", "/", 1)] for n in names})
        for prefix, parameter, state in self._optimizer_states():
            for key, array in _under(prefix, saved.tensors).items():
                # The fused optimizer needs each moment laid out in memory like its parameter.
                like = parameter.new_empty(()) if key == "step" else torch.empty_like(parameter)
                state[key] = like.copy_(torch.tensor(array))
        self.epochs, self.held_out = record["epochs_done"], record.get("held_out")
        self._best, self._best_tensors = record.get("best", {}), _under("best/", saved.tensors)

    def write_result(self, output: Path, run: Weights) -> None:
        """Write the best epoch's weights, or else the last's, with `run`'s metadata."""
        if best := self._best:
            log.info("keeping epoch %(epoch)d, with validation loss %(validation_loss).3f", best)
            run = replace(run, training={**run.training, "best": best})
        write_weights(output, replace(run, tensors=self._best_tensors or self._compact_tensors()))

    def _compact_tensors(self) -> dict[str, Array]:
        """Return the network's arrays with the kernels in half precision, which halves the file.

        Vectors keep their type, because batch-norm statistics need the range.
        """
        arrays = self.objective.network.state_arrays()
        return {name: a.astype("float16" if a.ndim > 1 else a.dtype) for name, a in arrays.items()}

    def _optimizer_states(self) -> Iterator[tuple[str, Tensor, dict[str, Tensor]]]:
        """Yield each parameter's prefix in the file, the parameter, and its optimizer's state."""
        names = {parameter: name for name, parameter in self.objective.network.named_parameters()}
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                for parameter in group["params"]:
                    yield f"optimizer/{names[parameter]}/", parameter, optimizer.state[parameter]


def _under(prefix: str, tensors: Mapping[str, Array]) -> dict[str, Array]:
    """Return the tensors whose names start with the prefix, by the rest of the name."""
    return {n.removeprefix(prefix): array for n, array in tensors.items() if n.startswith(prefix)}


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
