"""The benchmark's plots and its animation."""

from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from ...display.overlay import draw_overlay
from ...simulation.physics.rendering import CameraSetup, Renderer
from ...utils.arrays import Array
from ...utils.files import write_atomically
from .suites import DEFAULT_CAMERA_SETUP, PILE_OBJECTS, PickBenchmark

SPECTATOR = CameraSetup(distance=0.75, tilt=62, roll=0, field_of_view=55, sensor="ideal").viewpoint
PANEL_SIZE_PX = 360, 270
CONTROL_PERIODS_PER_PICTURE = 9


def plot_reliability(path: Path, curves: dict[str, dict[str, Any]]) -> None:
    """Write a PNG of success rate against score, from named results of `reliability_curve`."""
    figure = Figure((5, 4.4), layout="constrained")
    axes = figure.add_subplot(xlabel="Score", ylabel="Fraction lifted, with 95% interval")
    axes.plot([0, 1], [0, 1], ":", color="gray")
    for name, curve in curves.items():
        score, rate, low, high = np.array(
            [(each["score"], each["rate"], *each["interval"]) for each in curve["bins"]]
        ).T
        label = f"{name}: {curve['picks']} picks, error {curve['error']:.3f}"
        axes.errorbar(score, rate, np.abs([rate - low, high - rate]), fmt="o-", label=label)
    axes.legend(loc="lower right")
    _write_png(path, figure)


def plot_efforts(path: Path, rows: list[dict[str, Any]]) -> None:
    """Write a PNG of success rate against median time, from the rows of the suite `efforts`."""
    figure = Figure((5.5, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Median CPU time of a frame, in ms", ylabel="%")
    by_name, picks = {row["name"]: row for row in rows}, [row for row in rows if "seconds" in row]
    for label, ending in (("Top grasp lifts", ""), ("Detected objects with a grasp", ", objects")):
        found = [(pick, by_name.get(pick["name"] + ending)) for pick in picks]
        table = [(10 * pick["seconds"][0], r["rate"], *r["interval"]) for pick, r in found if r]
        time, rate, low, high = 100 * np.reshape(table, (-1, 4)).T
        axes.errorbar(time, rate, np.abs([rate - low, high - rate]), fmt="o-", label=label)
    top = axes.secondary_xaxis("top", xlabel="effort")
    times = [1000 * row["seconds"][0] for row in picks]
    top.set_ticks(times, [row["name"].split()[-1] for row in picks], rotation=90)
    axes.legend(loc="center right")
    _write_png(path, figure)


def _write_png(path: Path, figure: Figure) -> None:
    figure.savefig(content := BytesIO(), format="png")
    write_atomically(path, content.getvalue())


def write_animation(path: Path, bench: PickBenchmark, seed: int) -> None:
    """Write a GIF of one pile being cleared: the camera's view, beside what the hand does."""
    world, random = bench.make_scene("pile", PILE_OBJECTS, seed)
    pictures: list[Image.Image] = []
    ticks = count()
    with Renderer(world) as renderer:

        def watch() -> None:
            if next(ticks) % CONTROL_PERIODS_PER_PICTURE == 0:
                scene = renderer.render_color(
                    SPECTATOR, SPECTATOR.position + (0, 0, 0.12), hand=True
                )
                pictures.append(Image.fromarray(np.hstack([_panel(seen), _panel(scene)])))

        for _ in range(PILE_OBJECTS):
            view = renderer.render(DEFAULT_CAMERA_SETUP, random)
            seen = draw_overlay(view.frame.color, bench.detect(view)[:5], world.cups)[
                90:390, 120:520
            ]
            ticks = count()
            watch()
            pictures.extend(pictures[-1:] * 6)
            bench.attempt("", world, view, watch)
            world.settle(0.6)
    palette = pictures[8].quantize(128)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    first.save(content := BytesIO(), "GIF", save_all=True, append_images=rest, duration=80, loop=0)
    write_atomically(path, content.getvalue())


def _panel(image: Array) -> Array:
    return cv2.resize(image, PANEL_SIZE_PX, interpolation=cv2.INTER_AREA)
