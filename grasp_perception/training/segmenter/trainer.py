"""Trains the segmenter from nothing: simulate, sense, fit and export."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch

from ...detectors.segmenter import CHANNELS
from ...detectors.weights import EXPORT_FORMAT, Weights, weights_to_metadata
from ...utils.files import write_atomically
from ..detector.export import quantize, to_onnx
from ..scenes import read_field, simulate_scenes, store_by_seed
from .network import WIDTHS, UNet, fit_unet
from .samples import COLUMNS, INPUT_SCALE, ROWS, sense_crops

# Epochs and learning rate: first on all layouts, then on half of them and on the distractors.
STAGES = (10, 0.012), (5, 0.008)
QUANTIZATION_CROPS = 32


def train_segmenter(folder: Path, output: Path, scenes: int, workers: int | None) -> None:
    """Write the segmenter as ONNX. Whatever `folder` holds from an earlier run is reused."""
    seeds = simulate_scenes(folder / "scenes", scenes, workers)
    sense = partial(sense_crops, folder / "scenes")
    files = store_by_seed(sense, folder / "crops", seeds, workers, "sensing")
    torch.manual_seed(0)
    network = UNet()
    subsets = files[:scenes], files[: scenes // 2] + files[scenes:]
    for subset, stage in zip(subsets, STAGES, strict=True):
        crops = read_field(subset, "crops")
        fit_unet(network, crops, *stage)

    example = torch.zeros(1, CHANNELS, ROWS, COLUMNS)
    model = to_onnx(network.eval(), example, {2: "rows", 3: "columns"})
    inputs = crops[:QUANTIZATION_CROPS, None, :-1] / np.float32(INPUT_SCALE)
    model = quantize(model, list(inputs), head="last")
    training = {
        "data": "generated shapes in this package's simulator",
        "scenes": len(seeds),
        "stages": [{"epochs": epochs, "learning_rate": rate} for epochs, rate in STAGES],
    }
    described = Weights("segmenter", {"widths": WIDTHS}, {"channels": CHANNELS}, training, {})
    onnx.helper.set_model_props(model, weights_to_metadata(described, EXPORT_FORMAT))
    write_atomically(output, model.SerializeToString())
