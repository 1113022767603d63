"""The turn that puts the pads square to an object's sides."""

import math

import numpy as np

from ..arrays import Array
from .fitting import Fits, heading
from .heightmap import CELL, HeightMap

ACROSS = np.linspace(-0.027, 0.027, 19)  # wider than a pad, since a sensor's outlines are ragged
LEAST, MOST = math.radians(1), math.radians(25)


def squared(heightmap: HeightMap, fits: Fits) -> Array:
    """Yaws across the object's midline. A large turn is measured short, so it is done twice."""
    yaws = np.arctan2(fits.closing[:, 1], fits.closing[:, 0])
    for _ in range(2):
        yaws = yaws + _skew(heightmap, fits, heading(yaws))
    return yaws


def _skew(heightmap: HeightMap, fits: Fits, closing: Array) -> Array:
    """Of the midline, as far as the object keeps its breadth."""
    reach = fits.fingers + 0.006
    along = np.arange(-reach.max(), reach.max(), CELL)
    solid = heightmap.sample(fits.anchor, closing, along, ACROSS) > fits.tip[:, None, None]
    solid &= ((-reach[:, 1:] < along) & (along < reach[:, :1]))[:, None]
    low, high = along[solid.argmax(axis=2)], along[-1 - solid[..., ::-1].argmax(axis=2)]
    breadth, middle = high - low, (high + low) / 2
    usual = np.median(breadth[:, np.abs(ACROSS) < 0.008], axis=1, keepdims=True)
    counted = solid.any(axis=2) & (np.abs(breadth - usual) < 0.0051)
    mean = (counted * ACROSS).sum(axis=1, keepdims=True) / counted.sum(axis=1, keepdims=True).clip(
        1
    )
    offsets = counted * (ACROSS - mean)
    turn = -np.arctan((offsets * middle).sum(axis=1) / ((offsets**2).sum(axis=1) + 2e-5))
    return np.where(np.abs(turn) < LEAST, 0, turn.clip(-MOST, MOST))
