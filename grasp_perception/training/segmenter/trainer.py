"""Trains the segmenter from nothing: render and simulate scenes, fit and export."""

import math
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import torch

from ...detectors.segmenter import CHANNELS
from ...detectors.weights import EXPORT_FORMAT, Weights, weights_to_metadata
from ...errors import GraspError
from ...utils.files import write_atomically
from ..detector.export import quantize, to_onnx
from ..scenes import MIN_SCENES, VIEWS, simulate_scenes
from ..store import store_by_seed
from .network import WIDTHS, UNet, fit_unet
from .samples import endless_samples, render_scenes, sense_scenes

SCENES_PER_FILE, EPOCHS = 500, 5
SETTLED_FRACTION = 0.08  # MuJoCo's scenes for each quick one
QUANTIZATION_SAMPLES = 48


def train_segmenter(folder: Path, output: Path, scenes: int, workers: int | None) -> None:
    """Write the segmenter as ONNX. Whatever `folder` holds from an earlier run is reused."""
    if scenes < MIN_SCENES:
        raise GraspError(f"--scenes is {scenes}. Give at least {MIN_SCENES}.")
    count = min(scenes, SCENES_PER_FILE)
    quick, render = range(math.ceil(scenes / count)), partial(render_scenes, count)
    files = store_by_seed(render, folder / f"quick{count}", quick, workers, "rendering")
    settled = max(MIN_SCENES, round(SETTLED_FRACTION * scenes))
    seeds = simulate_scenes(folder / "scenes", settled, workers)
    shares = range(math.ceil(VIEWS * len(seeds) / SCENES_PER_FILE))
    sense = partial(sense_scenes, folder / "scenes", seeds, len(shares))
    files += store_by_seed(sense, folder / f"settled{settled}", shares, workers, "sensing")
    samples = endless_samples(files, np.random.default_rng(0))
    network = fit_unet(samples, EPOCHS * scenes, folder / f"segmenter{scenes}.pt")
    inputs = [each[0][None] for each in islice(samples, QUANTIZATION_SAMPLES)]
    data = "generated shapes in this package's simulators"
    training = {"data": data, "quick": scenes, "settled": len(seeds), "samples": EPOCHS * scenes}
    described = Weights("segmenter", {"widths": WIDTHS}, {"channels": CHANNELS}, training, {})
    write_atomically(output, export(network, inputs, described))


def export(network: UNet, inputs: list[np.ndarray], described: Weights) -> bytes:
    """Return the network as int8 ONNX. The `inputs`, each (1, h, w, CHANNELS), set the ranges."""
    model = to_onnx(network, torch.from_numpy(inputs[0]), {1: "rows", 2: "columns"})
    model = quantize(model, inputs, "last", ("Conv", "Add", "Relu", "Resize", "Transpose"))
    onnx.helper.set_model_props(model, weights_to_metadata(described, EXPORT_FORMAT))
    return bytes(model.SerializeToString())
