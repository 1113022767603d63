"""Trains the segmenter from nothing: render and simulate scenes, fit and export."""

from pathlib import Path

import numpy as np
import onnx
import torch

from ...detectors.device import choose_device
from ...detectors.segmenter import CHANNELS
from ...detectors.weights import EXPORT_FORMAT, Weights, weights_to_metadata
from ...errors import GraspError
from ...utils.files import check_writable, write_atomically
from ..detector.export import quantize, to_onnx
from ..replay import Replay
from ..scenes import MIN_SCENES
from .network import WIDTHS, UNet, as_floats, fit_unet
from .samples import endless_samples

REUSE, BATCH_SIZE = 5, 10
QUANTIZATION_SAMPLES = 64
MAX_OUTPUT = 12  # so that 8 bits resolve the outputs that matter


def train_segmenter(
    folder: Path, output: Path, scenes: int, workers: int | None, device: str
) -> None:
    """Write the segmenter as ONNX. A run goes on from its checkpoint in `folder`."""
    if scenes < MIN_SCENES:
        raise GraspError(f"--scenes is {scenes}. Give at least {MIN_SCENES}.")
    check_writable(checkpoint := folder / f"segmenter{scenes}.pt")
    batch_size = min(BATCH_SIZE, scenes)
    replay = Replay(endless_samples, 0, scenes, REUSE, batch_size, choose_device(device), workers)
    network = fit_unet(replay, checkpoint)
    data = "generated shapes in this package's simulators"
    training = {"data": data, "scenes": scenes, "samples": REUSE * scenes}
    described = Weights("segmenter", {"widths": WIDTHS}, {"channels": CHANNELS}, training, {})
    write_atomically(output, export(network, described))


def export(network: UNet, described: Weights) -> bytes:
    """Return the network as int8 ONNX, which takes bytes."""
    samples, inputs = endless_samples(np.random.default_rng(0)), list[torch.Tensor]()
    while len(inputs) < QUANTIZATION_SAMPLES:
        inputs += torch.split(as_floats(torch.from_numpy(next(samples)[0])), 1)
    bounded = torch.nn.Sequential(network, torch.nn.Hardtanh(-MAX_OUTPUT, MAX_OUTPUT))
    del inputs[QUANTIZATION_SAMPLES:]
    model = to_onnx(bounded.eval(), inputs[0], {1: "rows", 2: "columns"})
    operators = "Conv", "Add", "Relu", "Reshape", "Transpose", "Clip"
    model = quantize(model, [each.numpy() for each in inputs], None, operators, takes_bytes=True)
    onnx.helper.set_model_props(model, weights_to_metadata(described, EXPORT_FORMAT))
    return bytes(model.SerializeToString())
