"""Simulated frames that differ only in the number of objects, or of pixels."""

import math
from collections import defaultdict

import cv2

from ..frame import Frame
from ..gripper import PANDA
from ..settings import Settings
from ..simulation.physics.rendering import Renderer
from .picks.suites import DEFAULT_CAMERA_SETUP, PickBenchmark

OBJECTS = {"one object": 1, "a pile of six": 6, "a pile of twenty": 20, "a pile of sixty": 60}


def scaling_workloads(scenes: int) -> dict[str, list[Frame]]:
    """Return `scenes` frames for each workload: one object, piles, and a larger color image."""
    bench, workloads = PickBenchmark(Settings(), PANDA), defaultdict(list)
    for seed in range(scenes):
        for name, count in OBJECTS.items():
            world, random = bench.make_scene("pile" if count > 1 else "apart", count, seed)
            with Renderer(world) as renderer:
                workloads[name].append(renderer.render(DEFAULT_CAMERA_SETUP, random).frame)
    return workloads | {"ten times the pixels": [*map(_enlarged, workloads["one object"])]}


def _enlarged(frame: Frame) -> Frame:
    color = cv2.resize(frame.color, None, fx=math.sqrt(10), fy=math.sqrt(10))
    return Frame(color, frame.depth, frame.camera)
