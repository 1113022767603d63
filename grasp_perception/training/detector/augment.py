"""Data augmentation: random crops that imitate other cameras, tables and lighting."""

import math
from functools import cache

import cv2
import numpy as np

from ...detectors.networks.grid import GRID_CROP_PX
from ...detectors.networks.inputs import GridPreprocessing, standardized_input
from ...detectors.networks.saliency import PADDING_COLOR, warp_view
from ...grasp import Rectangle
from ...scene.views import View
from ...simulation.textures import TEXTURE_SIZE_PX, random_pattern
from ...utils.arrays import Array
from .examples import Example

MAX_SHIFT_PX = 50 * GRID_CROP_PX / 320
JITTER, LIGHTING = 0.4, 0.1
GRAY = np.array([0.299, 0.587, 0.114], np.float32)


def random_crop(
    example: Example, size: int, random: np.random.Generator
) -> tuple[View, list[Rectangle]]:
    """Return an augmented crop of `size` pixels for a dense network, and its labels in its pixels.

    The crop is randomly rotated, mirrored, scaled and recolored, and may lack depth or color.
    """
    orientation = _rotation(random.uniform(0, 2 * math.pi)) * (1, random.choice([-1, 1]))
    stretch = np.exp(random.uniform(-0.28, 0.28) + random.uniform(-0.1, 0.1, 2))
    linear = stretch[:, None] * orientation
    target = size * random.uniform(0.3, 0.7, 2)
    warp = np.column_stack([linear, target - linear @ example.sample_center(random)])

    source = example.view
    view = warp_view(View(source.color, None, source.to_frame), warp, size, cv2.INTER_CUBIC)
    color, geometry = _randomize_color(view.color, random), None
    # Depth or color is sometimes removed, so that the network does not rely on either alone.
    missing = random.random()
    if source.geometry is not None and missing > 0.15:
        misregistered = warp + np.column_stack([np.zeros((2, 2)), random.normal(0, 0.7, 2)])
        geometry = warp_view(source, misregistered, size, cv2.INTER_NEAREST).geometry
        assert geometry is not None
        _turn_normals(geometry, orientation)
        geometry[..., 0] = geometry[..., 0] * random.uniform(0.75, 1.3) + random.normal(0, 0.0015)
        if missing > 0.92:
            color[:] = PADDING_COLOR
    view = View(color, geometry, view.to_frame)
    labels = (rectangle.transformed(warp) for rectangle in example.rectangles)
    return view, [r for r in labels if -r.jaw < min(r.x, r.y) and max(r.x, r.y) < size + r.jaw]


def _rotation(angle: float) -> Array:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def _turn_normals(geometry: Array, orientation: Array) -> None:
    """Make the normals follow a warp's rotation and mirroring (2, 2), in place."""
    geometry[..., 1:3] = geometry[..., 1:3] @ orientation.T.astype(np.float32)


def _randomize_color(color: Array, random: np.random.Generator) -> Array:
    """Return the uint8 image with random hue, saturation, gamma, pattern, tint and noise."""
    image = color.astype(np.float32) / 255
    if random.random() < 0.5:
        image = image[..., random.permutation(3)]
    gray = image @ np.full((3, 3), 1 / 3, np.float32)
    image = (gray + (image - gray) * random.uniform(0.3, 1.6)).clip(0, 1)
    image **= math.exp(random.uniform(-0.5, 0.6))
    if random.random() < 0.08:  # light things on a dark table
        image = 1 - 0.9 * image
    if random.random() < 0.2:
        image *= _table_pattern(len(image), random)[..., None]
    tint = random.uniform(0.5 if random.random() < 0.2 else 0.92, 1, 3)
    image *= (tint * random.uniform(0.7, 1.2)).astype(np.float32)
    image += random.uniform(0, 0.012) * random.standard_normal(image.shape, np.float32)
    return np.ascontiguousarray(image.clip(0, 1) * 255, np.uint8)


def _table_pattern(size: int, random: np.random.Generator) -> Array:
    linear = _rotation(random.uniform(0, math.pi)) * random.uniform(0.5, 1.2)
    warp = np.column_stack([linear, random.uniform(0, TEXTURE_SIZE_PX, 2)])
    pattern = _pattern(int(random.integers(32)))
    return cv2.warpAffine(pattern, warp, (size, size), borderMode=cv2.BORDER_REFLECT)


@cache
def _pattern(seed: int) -> Array:
    return random_pattern(np.random.default_rng(seed))


def augment_grid_crop(
    example: Example,
    center: Array,
    preprocessing: GridPreprocessing,
    components: Array,
    max_rotation: float,
    random: np.random.Generator,
) -> tuple[Array, Array, list[Rectangle]]:
    """Return a grid network's input, color and labels for a crop near `center` (x, y).

    The input (224, 224, 7) is augmented as in Trottier's thesis, section 5.3.3.
    The six steps are standardization, rotation, cropping, scaling, color jitter and lighting noise.
    The view already has the final scale. The rows of `components` (7, 7) are the channels'
    principal axes, each multiplied by its eigenvalue. `max_rotation` is in radians.
    """
    source, size = example.view, GRID_CROP_PX
    rotation = _rotation(random.uniform(-max_rotation, max_rotation))
    middle = center + random.uniform(-MAX_SHIFT_PX, MAX_SHIFT_PX, 2)
    warp = np.column_stack([rotation, size / 2 - rotation @ middle])
    # The first three steps commute, and cropping first leaves the fewest pixels to standardize.
    view = warp_view(source, warp, size, cv2.INTER_LINEAR)
    if view.geometry is not None:
        _turn_normals(view.geometry, rotation)
    inputs = standardized_input(view, preprocessing)
    inputs = jitter_color(inputs, *random.uniform(1 - JITTER, 1 + JITTER, 3))
    lighting = random.normal(0, LIGHTING, len(components)) @ components
    inputs += np.tile(lighting.astype(np.float32), (size, 1))
    return inputs, view.color, [label.transformed(warp) for label in example.rectangles]


def jitter_color(image: Array, brightness: float, contrast: float, saturation: float) -> Array:
    """Return the float32 image (h, w, C) with its brightness, contrast and saturation scaled.

    These blend the first three channels with zero, with the mean gray and with each pixel's gray.
    The result is not clipped, because standardized color has no bounds.
    """
    mixing, offset = np.eye(image.shape[2], dtype=np.float32), np.zeros(image.shape[1:], np.float32)
    blend = saturation * np.eye(3) + (1 - saturation) * GRAY[:, None]
    mixing[:3, :3] = brightness * contrast * blend
    offset[:, :3] = brightness * (1 - contrast) * (image.mean(axis=0).mean(axis=0)[:3] @ GRAY)
    return np.asarray(image @ mixing + offset)
