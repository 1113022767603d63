"""A run's state between epochs, stored like weights: nothing is pickled."""

from dataclasses import replace
from pathlib import Path

import torch

from ..detectors.networks.model import DenseResNet
from ..detectors.weights import CHECKPOINT, Weights, read_weights, write_weights
from ..errors import GraspError, blaming


def save_checkpoint(
    path: Path, run: Weights, network: DenseResNet, optimizer: torch.optim.Optimizer, epochs: int
) -> None:
    """`run` describes the run, and `epochs` is how many are done."""
    tensors = {f"network/{name}": array for name, array in network.arrays().items()}
    for name, parameter in network.named_parameters():
        for key, value in optimizer.state[parameter].items():
            tensors[f"optimizer/{name}/{key}"] = value.cpu().contiguous().numpy()
    training = {**run.training, "epochs_done": epochs}
    write_weights(path, replace(run, training=training, tensors=tensors), CHECKPOINT)


def restore_checkpoint(
    path: Path, run: Weights, network: DenseResNet, optimizer: torch.optim.Optimizer
) -> int:
    """Load the state into the network and the optimizer, and return the epochs done."""
    saved = read_weights(path, CHECKPOINT)
    with blaming(path):
        if changed := [key for key, value in run.training.items() if saved.training[key] != value]:
            raise GraspError(
                f"this checkpoint is from a run with different {' and '.join(changed)}. "
                "Repeat that run's command to finish it, or delete the file to start afresh."
            )
        network.load_arrays({name: saved.tensors[f"network/{name}"] for name in network.arrays()})
    for name, parameter in network.named_parameters():
        stored = {
            key: torch.tensor(saved.tensors[f"optimizer/{name}/{key}"])
            for key in ("step", "exp_avg", "exp_avg_sq")
        }
        # The fused optimizer needs each moment laid out in memory like its parameter.
        optimizer.state[parameter] = {
            key: value.to(parameter.device)
            if key == "step"
            else torch.empty_like(parameter).copy_(value)
            for key, value in stored.items()
        }
    return int(saved.training["epochs_done"])
