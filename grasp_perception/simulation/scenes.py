"""Frames of simple objects: random ones with grasp labels, and the one that the demo shows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..camera import Camera
from ..frame import Frame
from ..grasp import Rectangle
from ..utils.arrays import Array
from . import objects as shapes
from .objects import MAX_LABEL_SPAN_M, PrimitiveObject, TopDownGrasp, label_rectangle
from .quick.mesh import SLOTS, TRIM, cuboid
from .quick.raster import Body, render
from .sensor import color_to_uint8, noisy_depth
from .textures import random_table_texture, smooth_noise, wood_pattern
from .viewpoint import Viewpoint

TRAINING_CAMERA = Camera(224, 176, 300.0, 300.0, 111.5, 87.5)
DEMO_CAMERA = Camera(640, 480, 525.0, 525.0, 319.5, 239.5)
TABLE_SIZE_M, TEXTURE_SIZE_M = 16, 1.0


class TableImage(NamedTuple):
    """An exact rendering. All images are (H, W)."""

    color: Array  # (H, W, 3) from 0 to 1
    depth: Array  # in meters
    item: Array  # the index of the item at each pixel, or -1 for the table


def render_table(
    items: Sequence[PrimitiveObject], texture: Array, viewpoint: Viewpoint, lamp: Array
) -> TableImage:
    """Render objects on a huge table with an RGB `texture`. `lamp` (3,) points to the light."""
    table = cuboid((TABLE_SIZE_M, TABLE_SIZE_M, 1), (0, 0, -0.5))
    table.corners[..., 3:] = table.corners[..., :2] / TEXTURE_SIZE_M + 0.5
    bodies = [Body(table, np.tile((1, 1, 1, 1, 0), (len(SLOTS), 1)))]
    for item in items:
        materials = np.tile((0, *item.color, 0.2), (len(SLOTS), 1))
        materials[TRIM, 1:4] = 0.2 + 0.4 * item.color[1]
        bodies.append(Body(item.mesh, materials, loose=True))
    pose, textures = np.eye(4), color_to_uint8(np.array([np.ones_like(texture), texture]))
    pose[:3, :3], pose[:3, 3] = viewpoint.rotation, viewpoint.position
    seen = render(bodies, textures, viewpoint.camera, pose, lamp)
    shadows = 0.65 + 0.35 * cv2.GaussianBlur(seen.lit, (0, 0), viewpoint.camera.width / 200)
    light = np.where(seen.bodies > 0, 0.45 + 0.6 * seen.diffuse, shadows)
    color = seen.albedo * light[..., None] + seen.specular[..., None]
    return TableImage(color, 1 / seen.inverse_depth, seen.bodies.clip(0) - 1)


def random_scene(seed: int) -> tuple[Frame, list[Rectangle]]:
    """Return a frame of up to six separate objects on a table, and their grasp rectangles."""
    random = np.random.default_rng(seed)
    tilt, roll = math.radians(random.uniform(0, 52)), random.uniform(-math.pi, math.pi)
    viewpoint = Viewpoint(TRAINING_CAMERA, random.uniform(0.7, 1.1), tilt, roll)
    items = _scattered(random, random.choice([0, 1, 2, 4, 6], p=[0.08, 0.12, 0.2, 0.3, 0.3]))
    light = np.append(random.normal(0, 0.5, 2), 1)
    light /= np.linalg.norm(light)
    image = render_table(items, random_table_texture(random), viewpoint, light)
    size = TRAINING_CAMERA.width, TRAINING_CAMERA.height
    color, depth = image.color, noisy_depth(image.depth, random, max(0, random.uniform(-0.3, 1.4)))
    for index in range(len(items)):
        pixels = image.item == index
        if random.random() < 0.4:  # printed packaging
            cells = int(random.integers(10, 60))
            patches = smooth_noise(random, (cells, cells), size) > 0.5
            color[pixels & patches] *= random.uniform(0.2, 1.8, 3)
        if random.random() < 0.1:  # dark or shiny, so that depth drops out
            depth[pixels & (smooth_noise(random, (20, 16), size) > random.uniform(-2, 1))] = np.nan
    color = cv2.GaussianBlur(color, (0, 0), random.uniform(0.3, 0.8))
    labels = [
        label
        for index, item in enumerate(items)
        for grasp in item.grasps
        if grasp.span < MAX_LABEL_SPAN_M
        and (label := _label(grasp, viewpoint, image.item == index))
    ]
    return Frame(color_to_uint8(color), depth, TRAINING_CAMERA, name=f"rendered{seed}"), labels


def demo_frame() -> Frame:
    """Return a frame of everyday shapes on a wooden table, as a Kinect 0.8 m away sees them."""
    random = np.random.default_rng(4)
    items = [
        shapes.hammer(0.21, 0.024, np.array([0.85, 0.2, 0.12])).moved(-0.17, -0.09, 2.5),
        shapes.box(0.13, 0.05, 0.04, np.array([0.15, 0.4, 0.85])).moved(0.04, 0.02, 0.6),
        shapes.cup(0.1, 0.07, np.array([0.92, 0.92, 0.9])).moved(0.24, 0.13, 0),
        shapes.rod(0.14, 0.018, np.array([0.12, 0.12, 0.14])).moved(0.19, -0.11, -0.5),
        shapes.egg(0.08, 0.052, np.array([0.95, 0.85, 0.15])).moved(-0.2, 0.15, 0.5),
        shapes.can(0.05, 0.08, np.array([0.2, 0.65, 0.35])).moved(-0.02, 0.2, 0),
    ]
    table = (0.5 + 0.5 * wood_pattern(random)[..., None]) * np.array([0.78, 0.62, 0.44], np.float32)
    light = np.array([-2, -1, 4]) / math.sqrt(21)
    image = render_table(items, table, Viewpoint(DEMO_CAMERA, 0.8, math.radians(30)), light)
    color = color_to_uint8(cv2.GaussianBlur(image.color, (0, 0), 0.6))
    return Frame(color, noisy_depth(image.depth, random, 1.0), DEMO_CAMERA, name="demo")


def _scattered(random: np.random.Generator, count: int) -> list[PrimitiveObject]:
    """Return up to `count` random objects, placed on the table so that none overlap."""
    placed: list[tuple[Array, PrimitiveObject]] = []
    for item in (shapes.random_object(random) for _ in range(count)):
        for spot in random.uniform(-0.2, 0.2, (8, 2)):
            if all(math.dist(spot, at) > item.radius + other.radius for at, other in placed):
                placed.append((spot, item))
                break
    return [item.moved(x, y, random.uniform(0, 2 * math.pi)) for (x, y), item in placed]


def _label(grasp: TopDownGrasp, viewpoint: Viewpoint, shown: Array) -> Rectangle | None:
    cos, sin = math.cos(grasp.yaw), math.sin(grasp.yaw)
    across, closing = np.array([[-sin, cos, 0], [cos, sin, 0]])
    return label_rectangle(grasp.center, across, closing, grasp.span, viewpoint.project, shown)
