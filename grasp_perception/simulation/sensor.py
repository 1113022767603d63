"""Models of depth cameras: their noise, quantization and shadows."""

from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from ..camera import Camera
from ..data.folder import depth_to_millimeters
from ..frame import Frame
from ..utils.arrays import Array
from .faults import ExactImage, add_material_faults, add_measurement_faults, with_ragged_edges
from .textures import smooth_noise

SensorType = Literal["structured", "stereo", "ideal"]

# Errors are in inverse depth, so in meters they grow as the square of the distance.
# They are the quantization step, and the amplitudes of long waves and of short ripples.
QUANTIZATION_PER_M = {"structured": 0.00285, "stereo": 0.0006}  # a Kinect's is 2.85 mm at 1 m
WAVES_PER_M = {"structured": 0.0008, "stereo": 0.0016}
RIPPLES_PER_M = {"structured": 0.0007, "stereo": 0.0013}
BASELINE_M = {"structured": 0.075, "stereo": 0.05}


def noisy_depth(depth: Array, random: np.random.Generator, strength: float) -> Array:
    """Return depth (H, W) in meters as a structured-light camera measures it, with NaN at holes.

    It adds ragged edges, waves, grain, quantization and edge shadows. A strength of 1 is about a
    Kinect's. The scenes of simple objects use this model.
    """
    size = depth.shape[1], depth.shape[0]
    ragged = with_ragged_edges(depth.astype(np.float32), (100, 75), 0.5 * strength, random)
    error = 0.0012 * smooth_noise(random, (6, 5), size)
    error += 0.0008 * smooth_noise(random, (90, 70), size)
    error += random.uniform(0, 0.001) * random.standard_normal(depth.shape, np.float32)
    step = 0.0028 * max(strength, 0.05)  # in disparity, so that depth errors grow as its square
    disparity = np.rint((1 / ragged + strength * error) / step) * step
    measured = 1 / disparity.clip(step)
    shadow = np.ones((1, 1 + round(random.uniform(0, 3) * strength)), np.uint8)
    measured[ragged - cv2.erode(ragged, shadow, anchor=(0, 0)) > 0.03] = np.nan
    return np.asarray(measured, np.float32)


def color_to_uint8(color: Array) -> Array:
    """Return an image with values from 0 to 1 as one with values from 0 to 255."""
    return np.asarray(np.rint(color.clip(0, 1) * 255), np.uint8)


def simulate_depth(
    depth: Array, weak: Array, focal: float, sensor: SensorType, random: Generator
) -> Array:
    """Return depth (H, W) in meters as the given type of sensor measures it, with NaN at holes.

    `weak` (H, W) marks dark and shiny surfaces, and `focal` is the focal length in pixels. The
    MuJoCo scenes use this model.
    """
    if sensor == "ideal":
        return depth
    size = depth.shape[1], depth.shape[0]
    strength = random.uniform(0.5, 1.3)
    inverse = with_ragged_edges(1 / depth, (160, 120), 0.5 * strength, random)

    # Cameras for close work have a shorter baseline.
    baseline = min(BASELINE_M[sensor], 0.09 * float(depth[size[1] // 2, size[0] // 2]))
    seen_at = np.arange(size[0], dtype=np.float32) + focal * baseline * inverse
    holes = seen_at < np.maximum.accumulate(seen_at, axis=1) - 1.5
    holes |= weak & (smooth_noise(random, (40, 30), size) > random.uniform(-1, 1))
    if sensor == "stereo":  # matching windows smear edges into points that float in the air
        inverse = cv2.GaussianBlur(inverse, (0, 0), strength * 1.2)

    error = WAVES_PER_M[sensor] * smooth_noise(random, (7, 5), size)
    error += RIPPLES_PER_M[sensor] * smooth_noise(random, (70, 52), size)
    error += 0.0004 * random.standard_normal(depth.shape, np.float32)
    steps = np.rint((inverse + strength * error) / QUANTIZATION_PER_M[sensor]).clip(1)
    measured = 1 / (steps * QUANTIZATION_PER_M[sensor])
    return np.where(holes | (depth > 6), np.nan, measured).astype(np.float32)


def sense(
    exact: ExactImage, camera: Camera, sensor: SensorType, faults: bool, random: Generator
) -> Frame:
    """Return the frame that a sensor reports. With `faults`, it has those of real ones too."""
    if faults:
        exact, holes = add_material_faults(exact, random)
    color, depth = exact.color, simulate_depth(exact.depth, exact.weak, camera.fx, sensor, random)
    if faults:
        color, depth = add_measurement_faults(exact, np.where(holes, np.nan, depth), camera, random)
    return Frame(color, depth_to_millimeters(depth), camera)
