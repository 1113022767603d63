"""A view as the network's input. Training and detection both come through here."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ...arrays import Array
from ...geometry.view import CORNELL_PIXEL, View

CHANNELS = 8
IMAGENET_MEAN = np.array([123.675, 116.28, 103.53], np.float32)
IMAGENET_STD = np.array([58.395, 57.12, 57.375], np.float32)


class Preprocessing(BaseModel):
    """Stored with the weights, so that they always get the input they were trained on."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channels: Literal["imagenet_rgb, height, normals, measured"] = (
        "imagenet_rgb, height, normals, measured"
    )
    pixel_size: float = Field(default=0.0033, gt=0)  # metres
    height_unit: float = Field(default=0.01, gt=0)  # heights beyond this grow logarithmically


class GridPreprocessing(BaseModel):
    """For the thesis's networks, which standardise each channel by the training set."""

    model_config = Preprocessing.model_config

    channels: Literal["rgb, height, normals"] = "rgb, height, normals"
    pixel_size: float = Field(default=CORNELL_PIXEL * 320 / 224, gt=0)
    height_unit: float = Field(default=0.01, gt=0)
    mean: list[float] = Field(default=[0] * 7, min_length=7, max_length=7)
    deviation: list[Annotated[float, Field(gt=0)]] = Field(
        default=[1] * 7, min_length=7, max_length=7
    )


def network_input(view: View, preprocessing: Preprocessing | GridPreprocessing) -> Array:
    """(h, w, 8) float32. Whatever is unknown is zero."""
    channels = np.zeros((*view.color.shape[:2], CHANNELS), np.float32)
    channels[..., :3] = (view.color - IMAGENET_MEAN) / IMAGENET_STD
    if view.shape is not None:
        known = ~np.isnan(view.shape)
        shape = np.where(known, view.shape, 0)
        channels[..., 3:7] = shape
        channels[..., 3] = np.arcsinh(shape[..., 0].clip(-0.05, 0.5) / preprocessing.height_unit)
        channels[..., 7] = known[..., 0]
    return channels


def standardised_input(view: View, preprocessing: GridPreprocessing) -> Array:
    """(h, w, 7) float32. Whatever is unknown is zero."""
    channels = network_input(view, preprocessing)
    mean, deviation = np.array([preprocessing.mean, preprocessing.deviation], np.float32)
    standard = (channels[..., :7] - mean) / deviation
    standard[channels[..., 7] == 0, 3:] = 0
    return standard
