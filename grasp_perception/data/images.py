"""Reading and writing image files, with a limit on their size."""

import re
from io import BytesIO
from pathlib import Path
from tokenize import TokenError

import cv2
import numpy as np
from PIL import Image

from ..errors import GraspError, error_context
from ..frame import binarize_mask, to_color_image
from ..utils.arrays import Array

MAX_IMAGE_SIDE_PX, MAX_PIXELS = 8192, 36_000_000  # 8K fits
MAX_MASK_PIXELS, MAX_COLORS = 10**9, 256  # of a segmenter's output; with more it is a photo
MAX_CUT_OUT_SHARE = 0.7  # of a photo on black
_OVER_LIMIT_MESSAGE = (
    f"over the limit of {MAX_IMAGE_SIDE_PX} pixels a side and {MAX_PIXELS // 10**6} megapixels. "
    "Use a lower resolution."
)
_FORMATS = "PNG", "JPEG", "TIFF", "BMP", "PPM", "WEBP"


def read_color(path: Path) -> Array:
    """Return an image file as (H, W, 3) uint8 RGB. It may be gray or infrared."""
    with error_context(path):
        return to_color_image(_read_npy(path)) if _is_npy(path) else decode_color(path.read_bytes())


def decode_color(data: bytes) -> Array:
    """Return an encoded image as (H, W, 3) uint8 RGB."""
    if is_16_bit_gray(BytesIO(data)):
        return to_color_image(decode_image(data, cv2.IMREAD_UNCHANGED))
    # Labels and depth refer to the stored pixels, so an EXIF rotation must not move them.
    bgr = decode_image(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def is_16_bit_gray(file: Path | BytesIO) -> bool | None:
    """Return whether an image's header says one channel of 16 bits, or None if it is unreadable."""
    try:
        with Image.open(file, formats=_FORMATS) as image:
            return image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF")
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def read_depth(path: Path) -> Array:
    """Return a 16-bit depth image, or an NPY file's numbers, as (H, W) in the file's own unit."""
    with error_context(path):
        return _read_npy(path) if _is_npy(path) else decode_depth(path.read_bytes())


def decode_depth(data: bytes) -> Array:
    """Return an encoded 16-bit depth image as (H, W) uint16."""
    depth = decode_image(data, cv2.IMREAD_UNCHANGED)
    if depth.dtype != np.uint16 or depth.ndim != 2:
        raise GraspError(
            f"depth is {depth.dtype} of shape {depth.shape}. "
            "Save it as a single-channel 16-bit PNG in millimeters, or as an NPY file."
        )
    return depth


def read_mask(path: Path) -> Array:
    """Return a file as an (H, W) boolean mask, as `marked_pixels` reads it."""
    with error_context(path):
        if _is_npy(path):
            return marked_pixels(np.nan_to_num(_read_npy(path)))
        return decode_mask(path.read_bytes())


def decode_mask(data: bytes) -> Array:
    """Return an encoded image as `read_mask` does."""
    return marked_pixels(decode_image(data, cv2.IMREAD_UNCHANGED))


def marked_pixels(image: Array) -> Array:
    """Return the pixels (H, W) of a gray, RGB or RGBA mask that are neither black nor transparent.

    Of a cut-out, whose visible part is a photo or all black, it is all that is not transparent.
    """
    if image.shape[2:] in ((), (1,)):
        return binarize_mask(np.atleast_3d(image)[..., 0])
    marked, alpha = np.asarray(image[..., :3].any(axis=2)), image[..., -1]
    shown = alpha > alpha.max() / 2 if image.shape[2] == 4 and alpha.any() else np.ones_like(marked)
    colors = image[..., :3] @ (2.0**32, 2.0**16, 1)
    photo = len(np.unique(colors[::4, ::4][shown[::4, ::4]])) > MAX_COLORS
    if not shown.all():
        return shown if photo or not marked[shown].any() else shown & marked
    if (image[..., :3] == image[..., :1]).all():  # gray, saved as color
        return binarize_mask(image[..., 0])
    if photo and marked.mean() > MAX_CUT_OUT_SHARE:
        raise GraspError(
            "this is a photo, and no mask. Make all but the object black or transparent."
        )
    return binarize_mask(colors)


def read_instances(path: Path) -> Array:
    """Return a segmenter's ids (H, W) or its masks (N, H, W), as `Frame` takes them.

    The path is a lossless image, an NPY file, or a folder with an image for each mask.
    """
    if path.is_dir():
        files = [each for each in path.glob("[!.]*") if each.suffix.lower() == ".png"]
        files.sort(key=lambda each: re.sub(r"\d+", lambda digits: digits[0].zfill(20), each.name))
        masks = [read_mask(each) for each in files]
        if len({each.shape for each in masks}) != 1:
            raise GraspError(f"{path}: give one PNG file for each object, all of one size.")
        return np.array(masks)
    with error_context(path):
        if _is_npy(path):
            array = _open_npy(path)
            if array.size > MAX_MASK_PIXELS:
                raise GraspError(f"the array {array.shape} is too large. Use a lower resolution.")
            return np.array(array, array.dtype.newbyteorder("="))
        return decode_instances(path.read_bytes())


def decode_instances(data: bytes | memoryview) -> Array:
    """Return the ids (H, W) in an encoded image: its values, palette indices or `color_ids`."""
    pixels = decode_image(data, cv2.IMREAD_UNCHANGED)
    with Image.open(BytesIO(data), formats=_FORMATS) as image:
        if image.format == "JPEG":
            raise GraspError("JPEG makes up values at every edge. Save the ids as PNG.")
        if image.mode == "P":
            return np.asarray(image)
    return pixels if pixels.ndim == 2 else color_ids(pixels)


def color_ids(image: Array) -> Array:
    """Return ids (H, W) for an RGB or RGBA image in which each object has a color, on black."""
    pixels = image[..., :3] * (image[..., 3:] > 0) if image[..., 3:].any() else image[..., :3]
    if (pixels == pixels[..., :1]).all():
        return pixels[..., 0]
    colors, ids = np.unique(pixels @ (1 << 32, 1 << 16, 1), return_inverse=True)
    if len(colors) > MAX_COLORS or colors[0]:
        raise GraspError(
            f"the image has {len(colors)} colors{', and no black' * bool(colors[0])}. "
            "Give each object one plain color, on black."
        )
    return ids.reshape(pixels.shape[:2])


def encode_png(image: Array) -> bytes:
    """Return the content of a PNG file for an RGB or single-channel image."""
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(".png", stored)[1].tobytes()


def write_png(path: Path, image: Array) -> None:
    """Save an RGB or single-channel image, making its folder if needed."""
    with error_context(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_png(image))


def check_image_size(what: str, width: int, height: int) -> None:
    """Raise a `GraspError` that calls the image `what` if it is over the size limit."""
    if max(width, height) > MAX_IMAGE_SIDE_PX or width * height > MAX_PIXELS:
        raise GraspError(f"{what} is too large: {width}x{height} is {_OVER_LIMIT_MESSAGE}")


def decode_image(data: bytes | memoryview, flags: int) -> Array:
    """Return the pixels of an encoded image, as `cv2.imdecode` gives them with `flags`.

    A small file can hold a huge image, so Pillow reads the size before OpenCV decodes it.
    """
    try:
        size = Image.open(BytesIO(data), formats=_FORMATS).size
    except Image.DecompressionBombError as error:
        raise GraspError(f"the image is too large: it is {_OVER_LIMIT_MESSAGE}") from error
    except (OSError, ValueError):
        image = None
    else:
        check_image_size("the image", *size)
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise GraspError("the image is broken or not PNG or JPEG. Save or copy it again.")
    return image


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _open_npy(path: Path) -> Array:
    """Return the array in an NPY file, of which only the header has been read."""
    try:
        return np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise GraspError(
            "this is not a whole NPY file of plain numbers. Save one array with numpy.save."
        ) from error


def _read_npy(path: Path) -> Array:
    """Return the image (H, W) or (H, W, channels) in an NPY file, without axes of length 1."""
    image = _open_npy(path).squeeze()
    if image.dtype.kind not in "buif" or image.ndim < 2 or image.shape[2:] not in ((), (3,), (4,)):
        raise GraspError(f"it holds {image.dtype} of shape {image.shape}. Save one image in it.")
    check_image_size("the image", image.shape[1], image.shape[0])
    return np.array(image, image.dtype.newbyteorder("="), order="C")
