"""Trains the suction model from nothing: simulate, label, fit, search again, and calibrate."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ...detectors.device import choose_device
from ...detectors.weights import SUCTION_FORMAT, Weights, read_weights, write_weights
from ...errors import GraspError
from ...settings import Settings
from ...tools.suction.model import INPUTS, LAYER_SHAPES
from ...utils.files import check_writable
from ..optimization import optimize
from ..quality.score_calibration import measure_calibration
from ..replay import Replay
from ..scenes import MIN_SCENES
from .network import SuctionNetwork
from .samples import POSES_PER_SCENE, endless_samples

BATCH_SIZE, REUSE, WEIGHT_DECAY = 1024, 8, 0.05
# Each stage's share of the scenes, and its learning rate. Its model leads the next stage.
STAGES = (0.1, 0.02), (1, 0.012)
CALIBRATION_FRACTION = 0.03  # further scenes, in which picks are simulated


def train_suction_model(
    folder: Path, output: Path, scenes: int, workers: int | None, device: str
) -> None:
    """Write a calibrated suction model. A run goes on from what it has left in `folder`."""
    if scenes < MIN_SCENES:
        raise GraspError(f"--scenes is {scenes}. Give at least {MIN_SCENES}.")
    check_writable(output)
    model = None
    for index, (fraction, rate) in enumerate(STAGES):
        start, model = model, folder / f"suction{index}/model{scenes}.safetensors"
        if not model.exists():
            check_writable(checkpoint := model.with_suffix(".pt"))
            count = round(fraction * scenes)
            samples, source = count * POSES_PER_SCENE, partial(endless_samples, start)
            size, on = min(BATCH_SIZE, samples), choose_device(device)
            replay = Replay(source, count, samples, REUSE, size, on, workers)
            write_weights(model, _fit(replay, rate, start, checkpoint), SUCTION_FORMAT)
    assert model
    settings = Settings(gripper="cup_20", suction=model, detector="none", device="cpu")
    count = max(MIN_SCENES, round(CALIBRATION_FRACTION * scenes))
    calibration = measure_calibration(settings, count, workers)
    trained = replace(read_weights(model, SUCTION_FORMAT), calibration=calibration)
    write_weights(output, trained, SUCTION_FORMAT)


def suction_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the loss. Each of a `Prediction`'s chances counts where the earlier ones hold."""
    free, seal, hold, _, loose = labels.T
    sealed = free * seal * loose
    belief = logits[:, :3].sigmoid().prod(dim=1).detach()  # only such poses are ever executed
    weights = torch.stack([1 + 2 * belief, free * (1 + belief), sealed, sealed * hold, 0.2 + seal])
    return 5 * binary_cross_entropy_with_logits(logits, labels, weights.T)


def _fit(replay: Replay, rate: float, start: Path | None, checkpoint: Path) -> Weights:
    torch.manual_seed(0)
    network = SuctionNetwork()
    if start:
        tensors = read_weights(start, SUCTION_FORMAT).tensors
        network.load_state_dict({name: torch.tensor(each) for name, each in tensors.items()})
    network.to(replay.device)

    def losses(first: int) -> Iterator[Tensor]:
        for step, (spokes, whole, labels) in enumerate(replay.batches(first)):
            spokes = spokes.flip(1) if step % 2 else spokes  # the mirror image
            yield suction_loss(network(spokes.float(), whole.float()).float(), labels.float())

    optimize(network, losses, replay.steps, rate, WEIGHT_DECAY, checkpoint)
    tensors = {name: each.numpy() for name, each in network.cpu().state_dict().items()}
    training = {"data": "generated shapes in this package's simulators", "samples": replay.total}
    return Weights("suction", LAYER_SHAPES, INPUTS, training, tensors)
