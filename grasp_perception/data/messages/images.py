"""Decoding a sensor_msgs/Image, or a CompressedImage from image_transport, into an array."""

import re
import struct
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from ...errors import GraspError, error_context
from ...utils.arrays import Array, to_8_bits
from ..images import check_image_size, color_ids, decode_image, decode_instances, marked_pixels
from . import Message
from .codecs import decode_rvl, unpack_zstd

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
# Each encoding's element type, its number of channels, and its conversion to RGB.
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

_DEPTH_HEADER = struct.Struct("<4xff")  # the two numbers that turn inverse depth into meters


def decode_color(message: Message) -> Array:
    """Return a raw or compressed color image as (H, W, 3) uint8 RGB."""
    if not (raw := _raw_image(message)):
        return _compressed_color(message)
    element, channels, _ = _look_up("color", raw, COLOR_ENCODINGS)
    planar = raw.encoding.startswith("nv")  # half as many rows of chroma follow the image
    if (planar or channels == 2) and (raw.width % 2 or (planar and raw.height % 2)):
        raise GraspError(
            f"the color image is broken: {raw.encoding} cannot have the odd size "
            f"{raw.width}x{raw.height}. Check the node that publishes it."
        )
    return to_rgb(_pixel_view("color", raw, element, channels, planar), raw.encoding)


def decode_infrared(message: Message) -> Array:
    """Return what `decode_color` does, but also for 16UC1, which on a color topic is depth."""
    original = message.encoding if hasattr(message, "encoding") else message.format
    if original.startswith("16UC1"):
        return to_rgb(decode_depth(message), "mono16")
    return decode_color(message)


def decode_depth(message: Message) -> Array:
    """Return a raw or compressed depth image as (H, W) uint16 millimeters or float meters.

    The unit stays as it was sent, since `Frame` takes both.
    """
    return raw_depth(raw) if (raw := _raw_image(message)) else _compressed_depth(message)


def raw_depth(message: Message) -> Array:
    """Return the pixels of a depth Image as an (H, W) view, in its own type and unit."""
    return _pixel_view("depth", message, _look_up("depth", message, DEPTH_ENCODINGS), 1)[..., 0]


def decode_mask(message: Message) -> Array:
    """Return an (H, W) boolean mask: true for labels above 0, or probabilities of 0.5 or more."""
    if raw := _raw_image(message):
        pixels = _label_view("mask", raw)
    else:
        with error_context("the compressed mask"):
            pixels = np.atleast_3d(decode_image(message.data, cv2.IMREAD_UNCHANGED))
        if bytes(message.data[:2]) == b"\xff\xd8":  # JPEG has artifacts around every edge
            pixels = pixels > pixels.max() / 2
    if raw and raw.encoding not in MASK_ENCODINGS:  # a stack of masks
        return np.asarray((pixels >= 0.5).any(axis=2))
    with error_context("the mask"):
        return marked_pixels(pixels)


def check_mask_encoding(message: Message) -> None:
    """Raise `GraspError` for a mask that is a stack, since an alpha channel would choose all."""
    if raw := _raw_image(message):
        _look_up("mask", raw, MASK_ENCODINGS)


def decode_segmentation(message: Message) -> Array:
    """Return a segmenter's ids (H, W), or for the encodings 8UC2 and up its masks (N, H, W)."""
    with error_context("the segmentation"):
        if not (raw := _raw_image(message)):
            return decode_instances(message.data)
        pixels = _label_view("segmentation", raw)
        if pixels.shape[2] == 1:
            return pixels[..., 0]
        return np.moveaxis(pixels, 2, 0) if raw.encoding.startswith("8UC") else color_ids(pixels)


def _label_view(what: str, message: Message) -> Array:
    """Return the pixels (H, W, channels) of a raw mask or segmentation."""
    if stack := re.fullmatch(r"8UC([1-9]\d{0,2})", message.encoding):
        return _pixel_view(what, message, "u1", int(stack[1]))
    return _pixel_view(what, message, *_look_up(what, message, MASK_ENCODINGS))


def _raw_image(message: Message) -> Message | None:
    """Return an Image itself or the one in the zstd transport, and None for any other message."""
    if hasattr(message, "encoding"):
        return message
    return unpack_zstd(message) if message.format == "zstd" else None


def to_rgb(pixels: Array, encoding: str) -> Array:
    """Convert pixels in one of `COLOR_ENCODINGS` to (H, W, 3) uint8 RGB."""
    if pixels.dtype.itemsize == 2:
        pixels = to_8_bits(pixels) if encoding == "mono16" else (pixels >> 8).astype(np.uint8)
    conversion = COLOR_ENCODINGS[encoding][2]
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _look_up(what: str, message: Message, known: Mapping[str, Any]) -> Any:
    """Return the layout of an Image's encoding, which must be one of those `known`."""
    if message.encoding not in known:
        raise GraspError(
            f"the {what} image has the encoding {message.encoding!r}. "
            f"Check the {what} topic, or have its publisher send one of: {', '.join(known)}."
        )
    return known[message.encoding]


def _pixel_view(
    what: str, message: Message, element: str, channels: int, planar: bool = False
) -> Array:
    """Return the message's bytes as an array (rows, width, channels), without copying.

    The array follows the message's row padding and byte order.
    """
    dtype = np.dtype((">" if message.is_bigendian else "<") + element)
    height, width, step = message.height, message.width, message.step
    check_image_size(f"the {what} image", width, height)
    rows, pixel = height * 3 // 2 if planar else height, channels * dtype.itemsize
    if not (height and width) or step < width * pixel or len(message.data) != rows * step:
        raise GraspError(
            f"the {what} image is broken: {len(message.data)} bytes in rows of {step} do not make "
            f"{width}x{height} {message.encoding}. Check the node that publishes it."
        )
    strides = step, pixel, dtype.itemsize
    return np.ndarray((rows, width, channels), dtype, message.data, strides=strides)


def _compressed_color(message: Message) -> Array:
    """Return the pixels of a CompressedImage as (H, W, 3) uint8 RGB."""
    original, _, stored = message.format.partition(";")
    with error_context("the compressed color image"):
        mosaic = original.startswith("bayer") and "mono" not in stored
        if (mosaic and original in COLOR_ENCODINGS) or original == "mono16":
            pixels = decode_image(message.data, cv2.IMREAD_UNCHANGED)
            if pixels.ndim == 2 and pixels.dtype.kind == "u" and pixels.itemsize <= 2:
                return to_rgb(pixels, original)
        pixels = decode_image(message.data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    # JPEG and PNG name the channel order that they converted to. TIFF converts nothing.
    rgb = "compressed rgb" in stored or (stored.strip() == "tiff compressed" and "rgb" in original)
    return to_rgb(pixels, "rgb8" if rgb else "bgr8")


def _compressed_depth(message: Message) -> Array:
    """Return the depth (H, W) in a CompressedImage, as uint16 millimeters or float meters."""
    with error_context("the compressed depth image"):
        if "compressedDepth" not in message.format:
            return _decode_depth_image(message.data)
        if len(message.data) <= _DEPTH_HEADER.size:
            raise GraspError("it is empty. Check the node that publishes it.")
        payload = memoryview(message.data)[_DEPTH_HEADER.size :]
        values = decode_rvl(payload) if "rvl" in message.format else _decode_depth_image(payload)
    if not message.format.startswith("32FC1"):
        return values
    scale, shift = _DEPTH_HEADER.unpack_from(message.data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - shift), np.nan)


def _decode_depth_image(data: memoryview) -> Array:
    """Return the (H, W) pixels of an encoded image, which must be uint16 or float32."""
    pixels = decode_image(data, cv2.IMREAD_UNCHANGED)
    if pixels.ndim != 2 or pixels.dtype not in (np.uint16, np.float32):
        raise GraspError(
            f"it holds {pixels.dtype} of shape {pixels.shape}, which is not depth. "
            "Use the compressedDepth transport, or 16-bit PNG or TIFF."
        )
    return pixels
