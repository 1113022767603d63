"""Converts a view to a network's input. Training and detection share this code."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ...scene.views import CORNELL_PIXEL_SIZE_M, View
from ...utils.arrays import Array
from ..contract import PixelSize

INPUT_CHANNELS = 8
IMAGENET_MEAN = np.array([123.675, 116.28, 103.53], np.float32)
IMAGENET_STD = np.array([58.395, 57.12, 57.375], np.float32)

HeightUnit = Annotated[float, Field(ge=0.0001, le=1)]  # meters


class Section(BaseModel):
    """The base of the sections of a weights file, which take no unknown key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class DensePreprocessing(Section):
    """The `preprocessing` section of a dense network's weights file.

    It is stored so that the weights always get the input that they were trained on.
    """

    channels: Literal["imagenet_rgb, height, normals, measured"] = (
        "imagenet_rgb, height, normals, measured"
    )
    pixel_size: PixelSize = 0.0033
    height_unit: HeightUnit = 0.01  # heights beyond this grow logarithmically


class GridPreprocessing(Section):
    """The `preprocessing` section of a grid network's weights file.

    `mean` and `deviation` are each channel's statistics over the training set.
    """

    channels: Literal["rgb, height, normals"] = "rgb, height, normals"
    pixel_size: PixelSize = CORNELL_PIXEL_SIZE_M * 320 / 224
    height_unit: HeightUnit = 0.01
    mean: list[float] = Field(default=[0] * 7, min_length=7, max_length=7)
    deviation: list[Annotated[float, Field(gt=0)]] = Field(
        default=[1] * 7, min_length=7, max_length=7
    )


def network_input(view: View, preprocessing: DensePreprocessing | GridPreprocessing) -> Array:
    """Return the view as float32 (h, w, 8), with zeros where a value is unknown.

    The channels are RGB normalized as for ImageNet, the arcsinh of the height above the support in
    units of `height_unit`, the normal's three components, and 1 where depth was measured.
    """
    return cv2.merge(_channel_planes(view, preprocessing.height_unit))


def standardized_input(view: View, preprocessing: GridPreprocessing) -> Array:
    """Return the first seven channels of `network_input`, standardized, as float32 (h, w, 7).

    Unknown values are zero.
    """
    *planes, measured = _channel_planes(view, preprocessing.height_unit)
    statistics = zip(planes, preprocessing.mean, preprocessing.deviation, strict=True)
    standard = [(plane - mean) / deviation for plane, mean, deviation in statistics]
    return cv2.merge(standard[:3] + [plane * measured for plane in standard[3:]])


def _channel_planes(view: View, height_unit: float) -> list[Array]:
    """Return the eight channels as separate images, because NumPy is slow on a short last axis."""
    statistics = zip(cv2.split(view.color), IMAGENET_MEAN, IMAGENET_STD, strict=True)
    color = [(plane - mean) / deviation for plane, mean, deviation in statistics]
    if view.geometry is None:
        return color + [np.zeros_like(color[0])] * (INPUT_CHANNELS - 3)
    geometry = cv2.split(view.geometry)
    measured = (~np.isnan(geometry[0])).astype(np.float32)
    height, *normals = (cv2.patchNaNs(plane, 0) for plane in geometry)
    units = height.clip(-0.05, 0.5) / height_unit
    magnitude = np.log(np.abs(units) + np.sqrt(units * units + 1))  # faster than np.arcsinh
    return [*color, np.copysign(magnitude, units), *normals, measured]
