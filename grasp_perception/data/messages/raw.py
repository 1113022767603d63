"""The pixels of a sensor_msgs/Image."""

import cv2
import numpy as np

from ...arrays import Array
from ...errors import GraspError
from ..images import check_size
from . import Message

_LAYOUTS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    # OpenCV names a mosaic by its second row, from the second column.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
# An encoding's element, its channels, and its conversion to RGB.
COLOR_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}8": ("u1", *layout) for name, layout in _LAYOUTS.items()},
    **{f"{name}16": ("u2", *layout) for name, layout in _LAYOUTS.items()},
    "8UC1": ("u1", *_LAYOUTS["mono"]),
    "8UC3": ("u1", *_LAYOUTS["bgr"]),
    "8UC4": ("u1", *_LAYOUTS["bgra"]),
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": ("u1", 1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": ("u1", 1, cv2.COLOR_YUV2RGB_NV21),
}
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
MASK_ENCODINGS = {
    **{name: COLOR_ENCODINGS[name][:2] for name in ("mono8", "8UC1", "rgb8", "bgr8", "8UC3")},
    **{name: COLOR_ENCODINGS[name][:2] for name in ("rgba8", "bgra8")},
    **{name: (element, 1) for name, element in DEPTH_ENCODINGS.items()},
    **{"8SC1": ("i1", 1), "16SC1": ("i2", 1), "32SC1": ("i4", 1)},
}


def raw_color(message: Message) -> Array:
    _check_encoding("color", message, list(COLOR_ENCODINGS))
    element, channels, _ = COLOR_ENCODINGS[message.encoding]
    planar = message.encoding.startswith("nv")  # half as many rows of chroma follow the image
    if (planar or channels == 2) and (message.width % 2 or (planar and message.height % 2)):
        raise GraspError(
            f"the color image is broken: {message.encoding} cannot have the odd size "
            f"{message.width}x{message.height}. Check the node that publishes it."
        )
    return to_rgb(_view("color", message, element, channels, planar), message.encoding)


def to_rgb(pixels: Array, encoding: str) -> Array:
    if pixels.dtype.itemsize == 2:
        pixels = (pixels >> 8).astype(np.uint8)
    conversion = COLOR_ENCODINGS[encoding][2]
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def raw_depth(message: Message) -> Array:
    _check_encoding("depth", message, list(DEPTH_ENCODINGS))
    return _view("depth", message, DEPTH_ENCODINGS[message.encoding], 1)[..., 0]


def raw_mask(message: Message) -> Array:
    _check_encoding("mask", message, list(MASK_ENCODINGS))
    return _view("mask", message, *MASK_ENCODINGS[message.encoding])


def _check_encoding(what: str, message: Message, known: list[str]) -> None:
    if message.encoding not in known:
        raise GraspError(
            f"the {what} image has the encoding {message.encoding!r}. "
            f"Check the {what} topic, or have its publisher send one of: {', '.join(known)}."
        )


def _view(what: str, message: Message, element: str, channels: int, planar: bool = False) -> Array:
    """The message's own bytes, with its row padding and byte order. Nothing is copied."""
    dtype = np.dtype((">" if message.is_bigendian else "<") + element)
    height, width, step = message.height, message.width, message.step
    check_size(f"the {what} image", width, height)
    rows, pixel = height * 3 // 2 if planar else height, channels * dtype.itemsize
    if not (height and width) or step < width * pixel or len(message.data) != rows * step:
        raise GraspError(
            f"the {what} image is broken: {len(message.data)} bytes in rows of {step} do not make "
            f"{width}x{height} {message.encoding}. Check the node that publishes it."
        )
    strides = step, pixel, dtype.itemsize
    return np.ndarray((rows, width, channels), dtype, message.data, strides=strides)
