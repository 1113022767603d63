"""From a rendering to what a random real camera would report: its color, and its depth.

Lengths in pixels suit the images of `Visibility`, which are about 320 pixels wide.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ...geometry.clouds import pixel_rays
from ...utils.arrays import Array
from ..faults import with_ragged_edges
from ..shapes import log_uniform
from ..textures import smooth_noise
from .mesh import SLOTS
from .raster import MAX_RANGE_M, Rendering, render
from .stage import Stage

FROSTED_CHANCE = 0.25  # that depth passes through what looks nearly opaque
MIRROR_CHANCE = 0.1  # of a polished table or a steel shelf
DRAWN_CHANCE = 0.14  # of an image like a simulator's, with no shadow and no fault
_SQUARE, _PAIR = np.ones((3, 3), np.uint8), np.ones((2, 2), np.uint8)


class Capture(NamedTuple):
    """A frame, with the truth about it. Images are (H, W)."""

    color: Array  # (H, W, 3) uint8 RGB
    depth: Array  # float32 meters, with NaN at holes
    objects: Array  # uint8: which object each pixel shows, or 0
    clear: Array  # whether that object is transparent there
    decoys: Array  # whether the pixel shows a `Body.decoy`


class _Noise:
    """Smooth noise (H, W) with a standard deviation of 1, for a size of its bumps in pixels."""

    def __init__(self, random: Generator, shape: tuple[int, ...]) -> None:
        self._random, self._size = random, (shape[1], shape[0])

    def __call__(self, least: float, most: float) -> Array:
        pixels = log_uniform(self._random, least, most)
        columns, rows = (max(2, round(side / pixels)) for side in self._size)
        return smooth_noise(self._random, (columns, rows), self._size)


def capture(stage: Stage, random: Generator) -> Capture:
    """Return a stage as a structured-light, stereo, lidar or ideal camera sees it."""
    view = stage.textures, stage.camera, stage.pose, np.r_[random.normal(0, 0.55, 2), 1]
    seen = behind = render(stage.bodies, *view)
    if random.random() < MIRROR_CHANCE:
        seen = behind = _with_reflections(seen, stage, view[-1], random)
    noise = _Noise(random, seen.bodies.shape)
    flags = [(b.weak, b.decoy, *(slot in b.clear for slot in SLOTS)) for b in stage.bodies]
    weak, decoy, *slots = np.array([*flags, [False] * len(flags[0])]).T
    objects = stage.numbers.take(seen.bodies)
    clear = np.array(slots)[seen.slots, seen.bodies]
    if clear.any():
        behind = render([body for body in stage.bodies if not body.clear], *view)
    drawn = random.random() < DRAWN_CHANCE
    color = _color(seen, behind, clear, objects, drawn, random, noise)

    # Depth passes through glass, is lost in it, or is led astray.
    through = clear & (noise(4, 20) < random.uniform(0.5, 3))
    inverse = np.where(through, behind.inverse_depth, seen.inverse_depth)
    edge_on = random.uniform(0, 3) * (0.6 - seen.facing)
    lost = clear & (noise(4, 25) + edge_on > random.normal(0.3, 1.6))
    lost |= inverse < 1.5 / MAX_RANGE_M
    sensor = random.choice(["structured", "stereo", "lidar", "ideal"], p=[0.44, 0.34, 0.16, 0.06])
    if sensor != "ideal" and not (drawn and random.random() < 0.5):
        inverse, objects = _with_bad_outlines(inverse, objects, random)
        lost |= _dropouts(inverse, seen, stage.camera.fx, sensor, random, noise)
        dark: Array = weak.take(seen.bodies).view(np.uint8)
        if random.random() < 0.5:  # matching windows then fail in the gaps between its parts too
            side = int(random.integers(3, 20))
            window = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
            dark = cv2.morphologyEx(cv2.dilate(dark, _PAIR), cv2.MORPH_CLOSE, window)
        lost |= (dark > 0) & (noise(3, 30) > random.uniform(-2.5, 1.8))
        bare = (objects == 0) | through
        if random.random() < 0.15:  # a dark, plain or polished surface
            lost |= bare & (noise(2, 30) > random.uniform(-0.3, 2))
        if random.random() < 0.08:  # a weak projector loses most of the furniture, face by face
            lost |= bare & (noise(10, 80) + 4 * seen.facing < random.uniform(1.5, 3.5))
        inverse = _measured(inverse, lost, clear, sensor, random, noise)
    depth = 1 / inverse.clip(1 / MAX_RANGE_M)
    depth[lost] = np.nan
    decoys = decoy.take(seen.bodies) & (objects == 0)
    return Capture(color, _limited(depth, objects, random), objects, clear, decoys)


def _with_reflections(seen: Rendering, stage: Stage, lamp: Array, random: Generator) -> Rendering:
    """Return the rendering with objects mirrored in the plane z = 0, in color and perhaps depth."""
    flip, loose = np.diag([1, 1, -1]), (body for body in stage.bodies if body.loose)
    if not (images := [body._replace(mesh=body.mesh.moved(matrix=flip)) for body in loose]):
        return seen
    mirror = render(images, stage.textures, stage.camera, stage.pose, lamp)
    rises = np.einsum("i,ihw->hw", stage.pose[2, :3], pixel_rays(stage.camera, 1))
    level = np.abs(stage.pose[2, 3] + rises / seen.inverse_depth) < 0.005
    shown = level & (stage.numbers.take(seen.bodies) == 0) & (mirror.bodies >= 0)
    shown &= mirror.inverse_depth < seen.inverse_depth
    share = random.uniform(0.1, 0.7) * cv2.blur(shown.astype("f4"), (3, 3))[..., None]
    albedo = seen.albedo + share * (cv2.blur(mirror.albedo, (3, 3)) - seen.albedo)
    inverse = np.where(shown & (random.random() < 0.4), mirror.inverse_depth, seen.inverse_depth)
    return seen._replace(albedo=albedo, inverse_depth=inverse)


def _color(
    seen: Rendering,
    behind: Rendering,
    clear: Array,
    objects: Array,
    drawn: bool,
    random: Generator,
    noise: _Noise,
) -> Array:
    """Return the color image (H, W, 3): a real camera's, unless it is plainly `drawn`."""
    ambient, shadow, crevices = random.uniform((0.3, 0, 0), (0.85, 0.9, 0.6))
    if drawn:
        ambient, shadow, crevices = random.uniform(0.3, 1.1), 0, 0
    softness, height, width = (int(random.choice([2, 3, 5, 11])),) * 2, *clear.shape

    def lit(image: Rendering) -> Array:
        inverse = image.inverse_depth
        below = ((cv2.blur(inverse, (9, 9)) - inverse) / (0.01 * inverse * inverse)).clip(0)
        sunk = below * np.exp(1 - below)  # what is far behind gets its light
        lamp = 1 - shadow * (1 - cv2.blur(image.lit, softness))
        light = ambient * (1 - crevices * sunk) * (0.7 + 0.3 * image.facing)
        light += (1.2 - ambient) * image.diffuse * lamp
        glint = (image.specular * lamp)[..., None]
        return np.asarray(image.albedo * light[..., None].astype("f4") + 0.6 * glint, np.float32)

    color: Array = lit(seen)
    if clear.any():  # glass shows where it is seen edge-on, at its creases, and in streaks
        opacity = random.uniform(0, 1) * (1 - seen.facing) ** 2 + log_uniform(random, 0.02, 0.6)
        opacity += random.uniform(0.4, 1) * (random.random() < FROSTED_CHANCE)
        creases = cv2.morphologyEx(seen.facing, cv2.MORPH_GRADIENT, _PAIR) > 0.2
        creases |= cv2.morphologyEx(objects, cv2.MORPH_GRADIENT, _PAIR) > 0
        streaks = np.abs(noise(1.5, 6)) / 2, np.abs(noise(4, 20)) < 0.12, creases
        for each in streaks if not drawn else ():
            opacity += random.uniform(0, 0.4) * each
        shading = 1 - random.uniform(0, 0.6) * (1 - seen.diffuse[clear])
        tint = random.uniform(0.15, 1) * shading + seen.specular[clear]
        share = opacity[clear].clip(0, 1)
        color[clear] = lit(behind)[clear] * (1 - share[:, None]) + (tint * share)[:, None]
    if drawn:
        return cv2.convertScaleAbs(color, alpha=random.uniform(170, 280))
    shade = 1 + random.uniform(0, 0.15) * noise(30, 120)
    if random.random() < 0.8:  # where two things touch, a gap narrower than a pixel is dark
        steps = (
            cv2.morphologyEx(seen.inverse_depth, cv2.MORPH_GRADIENT, _PAIR) / seen.inverse_depth**2
        )
        seams = (cv2.morphologyEx(objects, cv2.MORPH_GRADIENT, _PAIR) > 0) & (steps < 0.012)
        shade *= 1 - seams * (random.uniform(0.05, 0.5) * (1 + 0.5 * noise(10, 40))).clip(0, 0.8)
    color *= shade[..., None]
    if random.random() < 0.2:  # a lamp's reflection
        color += (noise(25, 90) - random.uniform(0.8, 2)).clip(0)[..., None] * random.uniform(
            0.2, 1
        )
    exposure = (random.uniform(0.3, 0.7) / (color[::8, ::8].mean() + 0.02)) ** 0.7
    color *= (255 * exposure * random.uniform(0.9, 1.1, 3)).astype("f4")

    color = np.asarray(cv2.GaussianBlur(color, (0, 0), random.uniform(0.4, 0.9)), np.float32)
    if random.random() < 0.3:
        amount = random.uniform(0.3, 1.2)
        color = cv2.addWeighted(color, 1 + amount, cv2.blur(color, (3, 3)), -amount, 0)
    if random.random() < 0.85:
        color = color + (log_uniform(random, 0.5, 7) * noise(1, 2))[..., None]
    # Color and depth are never registered exactly.
    zoom, error = random.normal(0, 0.004), random.choice([0, 0.5, 1, 2])
    warp = np.c_[
        (1 + zoom) * np.eye(2), random.normal(0, error, 2) - zoom * np.r_[width, height] / 2
    ]
    color = cv2.convertScaleAbs(color.clip(0))
    return cv2.warpAffine(color, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _with_bad_outlines(inverse: Array, objects: Array, random: Generator) -> tuple[Array, Array]:
    """Return inverse depth whose outlines are fat and ragged, and the objects as it shows them."""
    source: Array = np.arange(inverse.size, dtype=np.float32).reshape(inverse.shape)
    cells, size = int(random.integers(30, 150)), log_uniform(random, 0.2, 1.1)
    source = with_ragged_edges(source, (cells, cells * 3 // 4), size, random).astype(int)
    outlines = cv2.morphologyEx(inverse, cv2.MORPH_GRADIENT, _SQUARE) > 0.015 * inverse * inverse
    inverse, objects = (np.where(outlines, each.take(source), each) for each in (inverse, objects))
    if random.random() < 0.4:
        nearest = cv2.dilate(inverse, _PAIR)
        rim = nearest - inverse > 0.015 * inverse * inverse
        inverse = np.where(rim, nearest, inverse)
        objects = np.where(rim & (objects == 0), cv2.dilate(objects, _PAIR), objects)
    return inverse, objects


def _dropouts(
    inverse: Array, seen: Rendering, focal: float, sensor: str, random: Generator, noise: _Noise
) -> Array:
    """Return the holes (H, W) that come from geometry: shadows, steep faces, edges and glints."""
    lost = np.zeros(inverse.shape, bool)
    baseline = min(random.uniform(0.02, 0.08), 0.1 / np.median(inverse[::8, ::8]))
    for side in ((1,), (-1,), (1, -1), ())[random.choice(4, p=[0.38, 0.38, 0.08, 0.16])]:
        shifts = focal * baseline * (0.25 if sensor == "lidar" else 1) * inverse[:, ::side]
        columns = np.arange(inverse.shape[1], dtype=np.float32) + shifts
        lost[:, ::side] |= columns < np.maximum.accumulate(columns, axis=1) - 0.8
    if random.random() < 0.7:
        lost |= seen.facing + 0.06 * noise(2, 6) < random.uniform(0.05, 0.35)
    if random.random() < 0.55:
        reach = _SQUARE if random.random() < 0.4 else _PAIR
        steps = (cv2.dilate(inverse, reach) - inverse) / inverse**2 - 5 / (focal * inverse)
        lost |= steps > random.uniform(0.008, 0.05) * (1 + 0.5 * noise(4, 12)).clip(0.4)
    if random.random() < 0.25:
        lost |= seen.specular > random.uniform(0.2, 0.6)
    return lost


def _measured(
    inverse: Array, lost: Array, clear: Array, sensor: str, random: Generator, noise: _Noise
) -> Array:
    """Return inverse depth (H, W) after a sensor's smoothing, noise and quantization."""
    valid = (~lost).astype("f4")
    width = random.uniform(0.4, 2 if sensor == "stereo" or random.random() < 0.25 else 1)
    smooth = cv2.GaussianBlur(inverse * valid, (0, 0), width)
    smooth /= cv2.GaussianBlur(valid, (0, 0), width) + 1e-6
    # A sensor that smooths across steps leaves points in the air.
    most = random.choice([0.006, 0.012, 0.012 if sensor == "structured" else 1])
    inverse = np.where(np.abs(smooth - inverse) < most * inverse * inverse, smooth, inverse)
    if sensor == "lidar":  # its error hardly grows with distance, and light bounces in corners
        hollows = (cv2.blur(inverse, (15, 15)) - inverse).clip(0, 0.02) * random.uniform(0, 0.15)
        meters = log_uniform(random, 0.0005, 0.003) * noise(1, 2.5) + 0.001 * noise(10, 60)
        return np.asarray(inverse + meters * inverse * inverse - hollows, np.float32)
    strength = min(1.6, float(np.median(inverse[::8, ::8])) ** 0.5) * log_uniform(random, 0.5, 2)
    error = random.uniform(0, 0.0015) * noise(15, 60) + random.uniform(0.0001, 0.0007) * noise(1, 2)
    if sensor == "stereo":
        error += log_uniform(random, 0.0004, 0.0025) * noise(3.5, 12)
    else:
        error += random.uniform(0.0002, 0.0008) * noise(2.5, 5)
    inverse = inverse + strength * error * (1 + np.float32(random.uniform(0, 5)) * clear)
    step = random.uniform(0.001, 0.003) if sensor == "structured" else 0.0006
    return np.asarray(np.rint(inverse / step) * step, np.float32)


def _limited(depth: Array, objects: Array, random: Generator) -> Array:
    """Return depth within a range and margins, and as drivers and users filter it."""
    typical, holes = 1 / np.median(np.nan_to_num(1 / depth[::8, ::8], nan=1)), np.isnan(depth)
    if random.random() < 0.06 and not holes.all():  # holes that are painted over
        nearest = cv2.distanceTransformWithLabels(
            holes.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )[1]
        filled = depth[~holes].take(nearest.astype(int) - 1)
        painted = cv2.GaussianBlur(filled, (0, 0), random.uniform(1, 4))
        return np.where(holes, painted, depth)
    if random.random() < 0.3:
        holes |= depth > typical + random.uniform(0.25, 1.5)
    if random.random() < 0.2:
        holes |= depth < min(random.uniform(0.1, 0.5), 0.7 * typical)
    if random.random() < 0.08:  # registration to a finer color image leaves single pixels empty
        holes |= random.random(depth.shape, np.float32) < random.uniform(0.02, 0.6)
    elif random.random() < 0.05:  # or lines, which bend with depth
        period, share = random.uniform((2.5, 0.1), (9, 0.35))
        for place in np.indices(depth.shape):
            holes |= (place + random.uniform(0, 20) / depth) / period % 1 < share
    if random.random() < 0.02:
        holes |= objects == 0
    if random.random() < 0.25:
        holes[: random.integers(20)] = holes[:, -random.integers(1, 25) :] = True
    return np.where(holes, np.float32(np.nan), depth)
