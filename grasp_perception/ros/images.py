"""sensor_msgs/Image to arrays and back."""

import array

import cv2
import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ..arrays import Array
from ..errors import GraspError

# An encoding's channels, and its conversion to RGB.
COLOR_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
}
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}


def decode_color(message: Image) -> Array:
    """(H, W, 3) RGB."""
    _check_encoding("color", message, list(COLOR_ENCODINGS))
    channels, conversion = COLOR_ENCODINGS[message.encoding]
    pixels = _view("color", message, "u1", channels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_depth(message: Image) -> Array:
    """(H, W) as sent: uint16 millimetres or float32 metres, which is what `Frame` takes."""
    _check_encoding("depth", message, list(DEPTH_ENCODINGS))
    return _view("depth", message, DEPTH_ENCODINGS[message.encoding], 1)[..., 0]


def encode_image(pixels: Array, encoding: str, header: Header) -> Image:
    data = array.array("B", pixels.tobytes())  # other types are copied byte by byte
    height, width = pixels.shape[:2]
    step = len(data) // height
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=data)


def _check_encoding(what: str, message: Image, known: list[str]) -> None:
    if message.encoding not in known:
        raise GraspError(
            f"the {what} image has the encoding {message.encoding!r}. "
            f"Check the {what} topic, or have the driver send one of: {', '.join(known)}."
        )


def _view(what: str, message: Image, element: str, channels: int) -> Array:
    """The message's own bytes, with its row padding and byte order. Nothing is copied."""
    dtype = np.dtype((">" if message.is_bigendian else "<") + element)
    height, width, step = message.height, message.width, message.step
    pixel = channels * dtype.itemsize
    if not (height and width) or step < width * pixel or len(message.data) != height * step:
        raise GraspError(
            f"the {what} image is broken: {len(message.data)} bytes in rows of {step} do not make "
            f"{width}x{height} {message.encoding}. Check the node that publishes it."
        )
    strides = step, pixel, dtype.itemsize
    return np.ndarray((height, width, channels), dtype, message.data, strides=strides)
