"""An Image or a CompressedImage as an array."""

import numpy as np

from ...arrays import Array
from . import Message
from .compressed import compressed_color, compressed_depth, compressed_mask
from .raw import raw_color, raw_depth, raw_mask


def decode_color(message: Message) -> Array:
    """(H, W, 3) RGB."""
    return raw_color(message) if hasattr(message, "encoding") else compressed_color(message)


def decode_depth(message: Message) -> Array:
    """(H, W) as sent: uint16 millimetres or float metres, which is what `Frame` takes."""
    return raw_depth(message) if hasattr(message, "encoding") else compressed_depth(message)


def decode_mask(message: Message) -> Array:
    """(H, W) bool: labels above zero, or probabilities from a half."""
    pixels = raw_mask(message) if hasattr(message, "encoding") else compressed_mask(message)
    chosen = pixels[..., :3] >= 0.5
    return np.asarray(chosen.any(axis=2))
