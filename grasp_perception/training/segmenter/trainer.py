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
from .augment import as_floats
from .grouping import UNTRAINED, fit_grouping, make_examples
from .network import WIDTHS, UNet, fit_unet
from .samples import endless_samples

# How often a sample is learned from, and the batch. A GPU would otherwise wait for the workers.
SCHEDULES = {"cpu": (5, 10), "cuda": (20, 128)}
QUANTIZATION_SAMPLES, GROUPING_FRAMES = 64, 14_000


def train_segmenter(
    folder: Path, output: Path, scenes: int, workers: int | None, device: str
) -> None:
    """Write the segmenter as ONNX. A run goes on from its checkpoint in `folder`."""
    if scenes < MIN_SCENES:
        raise GraspError(f"--scenes is {scenes}. Give at least {MIN_SCENES}.")
    check_writable(checkpoint := folder / f"segmenter{scenes}.pt")
    chosen = choose_device(device)
    reuse, batch_size = SCHEDULES[chosen.type]
    replay = Replay(endless_samples, 0, scenes, reuse, min(batch_size, scenes), chosen, workers)
    network = fit_unet(replay, checkpoint)
    data = "generated shapes in this package's simulators"
    training = {"data": data, "scenes": scenes, "samples": reuse * scenes}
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
    del inputs[QUANTIZATION_SAMPLES:]
    model = to_onnx(network.eval(), inputs[0], {1: "rows", 2: "columns"})
    operators = "Conv", "Add", "Relu", "Reshape", "Transpose", "Clip", "Concat"
    return quantize(model, [each.numpy() for each in inputs], None, operators, takes_bytes=True)


def with_grouping(model: onnx.ModelProto, described: Weights, grouping: Grouping) -> bytes:
    """Return a segmenter's file, whose metadata holds the grouping as its `calibration`."""
    fitted = {name: [w.round(6).tolist() for w in own] for name, own in grouping._asdict().items()}
    metadata = weights_to_metadata(replace(described, calibration=fitted), EXPORT_FORMAT)
    onnx.helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())
