"""What `benchmark` times: the pipeline, heavier frames, other networks and exhaustive search."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from ..detectors.loading import load_detector
from ..detectors.networks.onnx_runner import OnnxRunner
from ..errors import GraspError
from ..frame import Frame
from ..gripper import PANDA
from ..pipeline import GraspPipeline
from ..scene.views import whole_view
from ..settings import Settings
from .speed import timed

WHOLE_FRAME, EAGER, ONNX = "whole frame", "eager torch", "ONNX Runtime"
OBJECTS = {"one object": 1, "a pile of six": 6, "a pile of twenty": 20, "a pile of sixty": 60}


def time_stages(pipeline: GraspPipeline, frames: Sequence[Frame], turn: int) -> dict[str, float]:
    """Return the seconds of each stage of one detection. `benchmark` prints a row for each."""
    frame = frames[turn % len(frames)]
    scene, perceive = timed(partial(pipeline.perceive, frame))
    plan = timed(lambda: pipeline.plan(pipeline.choose(scene)) if scene else pipeline.detect(frame))
    return {"perceive": perceive, "plan": plan[1], WHOLE_FRAME: perceive + plan[1]}


def network_timer(name: str, shape: Sequence[int], runtime: str) -> Callable[[int], float]:
    """Return a function that times one run of the torch network `module:name` on the CPU."""
    import torch

    try:
        network, image = pkgutil.resolve_name(name)().eval(), torch.randn(1, *shape)
        run: Callable[[], object] = torch.inference_mode()(lambda: network(image))
        run()
        if runtime == ONNX:
            from ..training.detector.export import to_onnx

            model = to_onnx(network, image, {}).SerializeToString()
            run = partial(OnnxRunner(model, torch.get_num_threads()), image.numpy())
    except Exception as error:  # it is anyone's code
        raise GraspError(
            f"cannot run {name} in {runtime} on an input of {shape}: {error}. Give a torch network "
            "on PYTHONPATH that takes no arguments, as module:name, then its channels and sides."
        ) from error
    return lambda _: timed(run)[1]


def scaling_workloads(scenes: int) -> dict[str, list[Frame]]:
    """Return `scenes` simulated frames each of one object, of piles, and with more pixels."""
    from ..simulation.physics.rendering import Renderer  # these import MuJoCo
    from .picks.suites import DEFAULT_CAMERA_SETUP, PickBenchmark

    def render(count: int, seed: int) -> Frame:
        bench = PickBenchmark(Settings(), PANDA)
        world, random = bench.make_scene("pile" if count > 1 else "apart", count, seed)
        with Renderer(world) as renderer:
            return renderer.render(DEFAULT_CAMERA_SETUP, random).frame

    frames = {name: [render(n, seed) for seed in range(scenes)] for name, n in OBJECTS.items()}
    enlarge = partial(cv2.resize, dsize=None, fx=10**0.5, fy=10**0.5)
    large = [Frame(enlarge(each.color), each.depth, each.camera) for each in frames["one object"]]
    return frames | {"ten times the pixels": large}


def time_exhaustive_search(settings: Settings, frame: Frame) -> tuple[int, float] | None:
    """Return a sparse detector's number of windows, and their time as three centers predict it."""
    from ..detectors.sparse import windows  # these import torch
    from ..detectors.sparse.detector import SparseDetector

    exhaustive = settings.model_copy(update={"search": "exhaustive"})
    detector = None if settings.detector == "none" else load_detector(exhaustive)[0]
    if not isinstance(detector, SparseDetector):
        return None
    view = whole_view(frame, detector.pixel_size)
    sample, stride = np.zeros(view.color.shape[:2], bool), windows.WINDOW_STRIDE_PX
    row, column = np.array(sample.shape) // 2 // stride * stride + windows.WINDOW_ORIGIN_PX
    sample[row, column - stride : column + stride + 1] = True
    _, seconds = timed(partial(detector.detect, replace(view, outline=None, mask=sample)))
    few, centers = (len(windows.window_centers(mask)) for mask in (sample, np.ones_like(sample)))
    return centers * len(windows.WINDOW_SHAPES), seconds * centers / few
