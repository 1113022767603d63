"""Trains the segmenter from nothing: render and simulate scenes, fit, export and group."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch

from ...detectors.device import choose_device
from ...detectors.segmenter import CHANNELS, Segmenter
from ...detectors.weights import EXPORT_FORMAT, Weights, weights_to_metadata
from ...errors import GraspError
from ...scene.grouping import Grouping
from ...utils.files import check_writable, write_atomically
from ..detector.export import quantize, to_onnx
from ..replay import Replay
from ..scenes import MIN_SCENES
from .grouping import UNTRAINED, fit_grouping, make_examples
from .network import WIDTHS, UNet, as_floats, fit_unet
from .samples import endless_samples

REUSE, BATCH_SIZE = 5, 10
QUANTIZATION_SAMPLES, GROUPING_FRAMES = 64, 14_000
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
    model = export(network)
    draft = Segmenter(with_grouping(model, described, UNTRAINED))
    examples = make_examples(draft, min(scenes, GROUPING_FRAMES))
    write_atomically(output, with_grouping(model, described, fit_grouping(examples)))


def export(network: UNet) -> onnx.ModelProto:
    """Return the network as int8 ONNX, which takes bytes."""
    samples, inputs = endless_samples(np.random.default_rng(0)), list[torch.Tensor]()
    while len(inputs) < QUANTIZATION_SAMPLES:
        inputs += torch.split(as_floats(torch.from_numpy(next(samples)[0])), 1)
    bounded = torch.nn.Sequential(network, torch.nn.Hardtanh(-MAX_OUTPUT, MAX_OUTPUT))
    del inputs[QUANTIZATION_SAMPLES:]
    model = to_onnx(bounded.eval(), inputs[0], {1: "rows", 2: "columns"})
    operators = "Conv", "Add", "Relu", "Reshape", "Transpose", "Clip"
    return quantize(model, [each.numpy() for each in inputs], None, operators, takes_bytes=True)


def with_grouping(model: onnx.ModelProto, described: Weights, grouping: Grouping) -> bytes:
    """Return a segmenter's file, whose metadata holds the grouping as its `calibration`."""
    fitted = {name: [w.round(6).tolist() for w in own] for name, own in grouping._asdict().items()}
    metadata = weights_to_metadata(replace(described, calibration=fitted), EXPORT_FORMAT)
    onnx.helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())
