"""Exports a trained network as an ONNX file, and checks the export against the original."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch

from ...detectors.contract import Detector, ScoredRectangle
from ...detectors.loading import make_network_detector
from ...detectors.networks.onnx_runner import ONNX_INPUT_NAME, ONNX_OUTPUT_NAME, OnnxRunner
from ...detectors.networks.torch_runner import InferenceModule, TorchRunner
from ...detectors.weights import EXPORT_FORMAT, Weights, weights_to_metadata
from ...errors import GraspError
from ...frame import Frame
from ...scene.views import whole_view
from ...simulation.scenes import random_scene
from ...utils.arrays import Array
from ...utils.files import write_atomically
from ...utils.kernels import BYTE_SCALE, BYTE_ZERO

log = logging.getLogger(__name__)

NUM_RENDERED_SCENES = 16  # for the quantization ranges; as many more are only checked
MIN_AGREEMENT = 0.8  # of the frames
MIN_JACCARD, MAX_ANGLE_RAD, MAX_SCORE_DIFFERENCE = 0.5, 0.26, 0.1


class _RecordingRunner(TorchRunner):
    """A runner that records its inputs, so that any kind of detector can supply example data."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, torch.device("cpu"))
        self.inputs: list[Array] = []

    def __call__(self, images: Array) -> Array:
        self.inputs.append(images)
        return super().__call__(images)


def write_export(weights: Weights, output: Path, frames: Sequence[Frame], plain: bool) -> None:
    """Write the network to `output` as ONNX, quantized to 8 bits unless `plain`.

    The frames and rendered scenes set the quantization ranges and check the result. Raises
    GraspError and writes nothing if the export agrees with the original on too few of them.
    """
    rendered = [random_scene(seed)[0] for seed in range(2 * NUM_RENDERED_SCENES)]
    frames, recorder = [*frames, *rendered], _RecordingRunner(weights)
    expected = _detections(make_network_detector(weights, recorder), frames)
    # A grid network takes any number of crops, and a dense network takes one view of any size.
    count, sizes = (
        (2, {0: "crops"}) if weights.detector == "grid" else (1, {1: "rows", 2: "columns"})
    )
    example = torch.zeros(count, *recorder.inputs[-1].shape[1:])  # a size of 1 would become fixed
    model = to_onnx(InferenceModule(weights), example, sizes)
    if not plain:
        model = quantize(model, recorder.inputs[:-NUM_RENDERED_SCENES])
    onnx.helper.set_model_props(model, weights_to_metadata(weights, EXPORT_FORMAT))
    content = model.SerializeToString()

    found = _detections(make_network_detector(weights, OnnxRunner(content)), frames)
    agreed = sum(map(detections_agree, expected, found))
    log.info("the export finds the original's best grasp in %d of %d frames", agreed, len(frames))
    if agreed < MIN_AGREEMENT * len(frames):
        raise GraspError("its export differs too much, and was not written. Try --data or --plain.")
    write_atomically(output, content)


def detections_agree(expected: Sequence[ScoredRectangle], found: Sequence[ScoredRectangle]) -> bool:
    """Return whether `found` contains the best of `expected`, and nothing much better.

    Both are sorted best first. Rectangles with nearly equal scores may change places.
    """
    scores = [each[0].score if each else 0 for each in (expected, found)]
    if abs(scores[0] - scores[1]) > MAX_SCORE_DIFFERENCE:
        return False
    return scores[0] < 2 * MAX_SCORE_DIFFERENCE or any(
        abs(score - scores[0]) < MAX_SCORE_DIFFERENCE
        and rectangle.angle_to(expected[0].rectangle) < MAX_ANGLE_RAD
        and rectangle.jaccard(expected[0].rectangle) > MIN_JACCARD
        for score, rectangle in found
    )


def _detections(detector: Detector, frames: Sequence[Frame]) -> list[list[ScoredRectangle]]:
    return [detector.detect(whole_view(f, detector.pixel_size)) for f in frames]


def to_onnx(
    network: torch.nn.Module, example: torch.Tensor, sizes: dict[int, str]
) -> onnx.ModelProto:
    """Return a network as a float ONNX model. `sizes` names the input's axes that may vary."""
    logging.getLogger("onnxscript").setLevel(logging.ERROR)  # its notes mean nothing to a user
    program = torch.onnx.export(
        network,
        (example,),
        input_names=[ONNX_INPUT_NAME],
        output_names=[ONNX_OUTPUT_NAME],
        dynamic_shapes=(sizes,),
        dynamo=True,
        verbose=False,
    )
    assert program
    model = program.model_proto
    for node in model.graph.node:  # stack traces, with this machine's paths
        node.ClearField("metadata_props")
    return model


def quantize(
    model: onnx.ModelProto,
    inputs: Sequence[Array],
    head: str | None = "head",
    operators: Sequence[str] = ("Conv", "Add", "Relu", "MaxPool", "Resize"),
    takes_bytes: bool = False,
) -> onnx.ModelProto:
    """Return the model quantized to 8 bits, with activation ranges measured on `inputs`.

    Layers with `head` in their name stay in float, as do all but the given ONNX `operators`. If
    it `takes_bytes`, the result reads what `to_byte` makes of the float model's input.
    """
    from onnxruntime import quantization  # after onnx_runner, which turns its telemetry off

    class Reader(quantization.CalibrationDataReader):
        feeds = ({ONNX_INPUT_NAME: images} for images in inputs)

        def get_next(self) -> dict[str, Array] | None:
            return next(self.feeds, None)

    # The heads stay in float, or their scores, angles and sizes would share one coarse scale.
    heads = [node.name for node in model.graph.node if head and head in "".join(node.input)]
    # torch has simplified the graph already, so the quantizer's advice to do so is dropped.
    logging.getLogger().addFilter(lambda record: "pre-processing" not in record.getMessage())
    scale, zero = np.array(1 / BYTE_SCALE, "f4"), np.array(BYTE_ZERO, "u1")
    # The input and what only rearranges it keep one scale, so that no number is converted.
    exact = [ONNX_INPUT_NAME] * takes_bytes
    for node in model.graph.node:
        if node.op_type in ("Transpose", "Slice", "Reshape") and node.input[0] in exact:
            exact += node.output
    overrides = {name: [{"scale": scale, "zero_point": zero}] for name in exact}
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        quantization.quantize_static(
            model,
            file.name,
            Reader(),
            op_types_to_quantize=list(operators),
            nodes_to_exclude=heads,
            per_channel=True,
            reduce_range=True,  # 7-bit weights cannot saturate on a processor without VNNI
            activation_type=quantization.QuantType.QUInt8,
            extra_options={
                "TensorQuantOverrides": overrides,
                "OpTypesToExcludeOutputQuantization": ["Gemm"],  # such a layer gives the logits
                "ForceQuantizeNoInputCheck": takes_bytes,
                "CalibMovingAverage": takes_bytes,  # one odd image must not coarsen a range
            },
        )
        model = onnx.load(file.name)
    if takes_bytes:
        for node in model.graph.node:
            if node.op_type == "QuantizeLinear" and node.input[0] == ONNX_INPUT_NAME:
                node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output))
            elif node.op_type == "Shape" and node.input[0].startswith(ONNX_INPUT_NAME):
                node.input[0] = ONNX_INPUT_NAME  # or it would be made float only for its shape
        model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    return model
