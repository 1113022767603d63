"""The faults of real depth cameras, beyond their noise. Each occurs in some of the frames."""

from typing import NamedTuple, SupportsInt

import cv2
import numpy as np
from numpy.random import Generator

from ..camera import Camera
from ..utils.arrays import Array
from .textures import smooth_noise


class ExactImage(NamedTuple):
    """A rendering before any sensor has measured it. All images are (H, W)."""

    color: Array  # with a last axis of RGB, uint8
    depth: Array  # float32 meters
    bodies: Array  # the object at each pixel, or 0
    weak: Array  # whether the material is dark or shiny


def add_material_faults(exact: ExactImage, random: Generator) -> tuple[ExactImage, Array]:
    """Make some objects black, shiny or clear. Return the image, and a mask (H, W) of the holes."""
    color, depth = exact.color.copy(), exact.depth.copy()
    holes = np.zeros(depth.shape, bool)
    patches = _noise(random, depth.shape, random.integers(15, 70))
    chance = random.choice([0.05, 0.15, 0.35])
    for body in np.flatnonzero(np.bincount(exact.bodies[::2, ::2].ravel())[1:]) + 1:
        if random.random() > chance:
            continue
        own = exact.bodies == body
        kind = random.choice(["black", "shiny", "clear"])
        if kind == "black":
            color[own] = color[own] * random.uniform(0.05, 0.25)
            holes |= own & (patches > random.choice([-9, random.uniform(-1.5, 0.5)]))
        elif kind == "shiny":
            color[own & (patches > 1.6)] = 255
            holes |= own & (patches > random.uniform(-1.2, 0.8))
        else:  # in places the sensor sees through it, and a label may show
            rim, label = own & ~_shrunk(own, 2), _band(own, random)
            clear, tint = own & ~label, np.where(rim, 0.5, random.uniform(0.1, 0.6))[..., None]
            behind = _inpainted(np.dstack([color, 1 / depth]).astype(np.float32), own)
            blend = tint[clear] * random.uniform(90, 230) + (1 - tint[clear]) * behind[clear, :3]
            color[clear], depth[clear] = blend, np.maximum(1 / behind[clear, 3], depth[clear])
            lost = patches > random.choice([-9, -9, *random.uniform(-1.5, 1, 2), 9])
            holes |= clear & (lost | rim & (patches > random.choice([-9, 1])))
    return exact._replace(color=color, depth=depth), holes


def add_measurement_faults(
    exact: ExactImage, depth: Array, camera: Camera, random: Generator
) -> tuple[Array, Array]:
    """Return color and depth with bad edges, glare, specks and a limited range.

    `depth` (H, W) is the sensor's measurement in meters, with NaN at holes. The color image is also
    shifted by a pixel or so, as by an imperfect registration.
    """
    color, depth = exact.color.copy(), _with_bad_edges(depth, exact.depth, camera, random)
    height, width = depth.shape

    def sometimes(chance: float) -> bool:
        return random.random() < chance

    for _ in range(random.integers(1, 4) * sometimes(0.3)):
        _add_glare(color, depth, random)
    for _ in range(random.integers(3, 40) * sometimes(0.25)):  # specks float in the air
        u, v, side = random.integers((width, height, 5))
        depth[v : v + side + 1, u : u + side + 1] = exact.depth[v, u] - random.uniform(0.02, 0.25)
    if sometimes(0.25):  # the top of a tall thing may be nearer than the least range
        least = np.quantile(exact.depth[::8, ::8], random.uniform(0, 0.2) ** 2)
        depth[exact.depth < least] = np.nan
    if sometimes(0.2):
        depth[exact.depth > exact.depth[height // 2, width // 2] + random.uniform(0.3, 1)] = np.nan
    if sometimes(0.2):  # a dark or polished table
        patches = _noise(random, depth.shape, random.integers(8, 100))
        depth[(exact.bodies == 0) & (patches > random.uniform(0, 2))] = np.nan
    if sometimes(0.1):  # registration to a finer color image leaves single pixels empty
        depth[random.random(depth.shape, np.float32) < random.uniform(0.05, 0.4)] = np.nan
    if sometimes(0.3):  # and a margin
        depth[: random.integers(40)] = depth[:, -random.integers(1, 50) :] = np.nan
    shift = random.normal(0, 1.2, 2).round().astype(int)
    return np.roll(color, shift, axis=(0, 1)), depth


def with_ragged_edges(
    image: Array, cells: tuple[int, int], size: float, random: Generator
) -> Array:
    """Return an image (H, W) whose pixels are displaced by smooth noise of about `size` pixels."""
    rows, columns = np.indices(image.shape, np.float32)
    u, v = (at + size * smooth_noise(random, cells, image.shape[::-1]) for at in (columns, rows))
    return cv2.remap(image, u, v, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def _with_bad_edges(depth: Array, exact: Array, camera: Camera, random: Generator) -> Array:
    """Return depth whose silhouettes are fattened, ragged, smeared or missing."""
    shape, square = depth.shape, np.ones((3, 3), np.uint8)
    holes = np.isnan(depth)
    depth = np.where(holes, exact, depth)
    if random.random() < 0.3:
        steps = exact - cv2.erode(exact, square) > 0.01
        depth = np.where(steps, cv2.erode(depth, square), depth)
    if random.random() < 0.5:
        size, cells = random.uniform(0.4, 1.3), int(random.integers(50, 130))
        depth = with_ragged_edges(depth, (cells, cells * 3 // 4), size, random)
    if random.random() < 0.3:  # flying pixels, between a silhouette and what is behind it
        depth = cv2.GaussianBlur(depth, (0, 0), random.uniform(0.5, 2))
    if random.random() < 0.3:
        depth += 0.004 * random.uniform(0.3, 1) ** 2 * _noise(random, shape, random.integers(8, 40))
    if random.random() < 0.55:  # no light returns from a surface at a grazing angle
        slopes = cv2.morphologyEx(exact, cv2.MORPH_GRADIENT, square) * camera.fx / (2 * exact)
        grazing = (slopes > random.uniform(3.5, 10)).view(np.uint8)
        grazing = cv2.dilate(grazing, square, iterations=int(random.integers(3))) > 0
        holes |= grazing & (_noise(random, shape, 60) > random.uniform(-2, 0.5))
    return np.where(holes, np.nan, depth)


def _add_glare(color: Array, depth: Array, random: Generator) -> None:
    """Paint a highlight with no depth in it, in place."""
    center = random.normal(0.5, 0.2, 2) * depth.shape[::-1]
    axes = random.uniform(8, 60) * random.uniform(0.5, 1.3, 2)
    spot = np.zeros(depth.shape, np.uint8)
    cv2.ellipse(spot, (center.tolist(), axes.tolist(), random.uniform(0, 180)), (255,), -1)
    glow = cv2.blur(spot, (int(axes.min() * random.uniform(0.2, 0.7)) + 1,) * 2)
    cv2.add(color, cv2.merge([glow] * 3), color)
    depth[glow > random.uniform(20, 200)] = np.nan


def _band(mask: Array, random: Generator) -> Array:
    """Return a part of a mask (H, W) that lies across its length, as a label or a cap does."""
    band, pixels = np.zeros_like(mask), np.argwhere(mask)
    if random.random() < 0.6 and len(pixels) > 2:
        along = pixels @ np.linalg.eigh(np.cov(pixels.T))[1][:, 1]
        middle, reach = random.uniform(along.min(), along.max()), np.ptp(along) / 4
        band[tuple(pixels[np.abs(along - middle) < reach * random.uniform(0.3, 1)].T)] = True
    return band


def _noise(random: Generator, shape: tuple[int, ...], cells: SupportsInt) -> Array:
    """Return smooth noise of the given shape (H, W), with `cells` bumps across its width."""
    return smooth_noise(random, (int(cells), int(cells) * 3 // 4), (shape[1], shape[0]))


def _shrunk(mask: Array, pixels: int) -> Array:
    """Return a boolean mask eroded by the given number of pixels."""
    return cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8), iterations=pixels) > 0


def _inpainted(image: Array, mask: Array) -> Array:
    """Return a smooth image (H, W, C) that agrees with the given one around the mask."""
    weights = _shrunk(~mask, 3)[::8, ::8].astype(np.float32)
    known = image[::8, ::8] * weights[..., None]
    sums, totals = (
        cv2.GaussianBlur(each, (0, 0), 2) + 1e-3 * cv2.blur(each, (61, 61))
        for each in (known, weights)
    )
    return cv2.resize((sums + 1e-9) / (totals[..., None] + 1e-9), mask.shape[::-1])
