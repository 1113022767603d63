"""Reading and writing image files, with a limit on their size."""

from io import BytesIO
from pathlib import Path
from tokenize import TokenError

import cv2
import numpy as np
from PIL import Image

from ..errors import GraspError, error_context
from ..frame import to_color_image
from ..utils.arrays import Array

MAX_IMAGE_SIDE_PX, MAX_PIXELS = 8192, 36_000_000  # 8K fits
_OVER_LIMIT_MESSAGE = (
    f"over the limit of {MAX_IMAGE_SIDE_PX} pixels a side and {MAX_PIXELS // 10**6} megapixels. "
    "Use a lower resolution."
)
_FORMATS = "PNG", "JPEG", "TIFF", "BMP", "PPM", "WEBP"


def read_color(path: Path) -> Array:
    """Return an image file as (H, W, 3) uint8 RGB. It may be gray or infrared."""
    if _is_npy(path):
        with error_context(path):
            return to_color_image(_read_npy(path))
    if is_16_bit_gray(path):
        return to_color_image(_read_image(path, cv2.IMREAD_UNCHANGED))
    # Labels and depth refer to the stored pixels, so an EXIF rotation must not move them.
    bgr = _read_image(path, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def is_16_bit_gray(path: Path) -> bool | None:
    """Return whether an image's header says one channel of 16 bits, or None if it is unreadable."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            return image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF")
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def read_depth(path: Path) -> Array:
    """Return a 16-bit depth image, or an NPY file's numbers, as (H, W) in the file's own unit."""
    if _is_npy(path):
        with error_context(path):
            return _read_npy(path)
    depth = _read_image(path, cv2.IMREAD_UNCHANGED)
    if depth.dtype != np.uint16 or depth.ndim != 2:
        raise GraspError(
            f"{path}: depth is {depth.dtype} of shape {depth.shape}. "
            "Save it as a single-channel 16-bit PNG in millimeters, or as an NPY file."
        )
    return depth


def read_mask(path: Path) -> Array:
    """Return an (H, W) boolean mask that is true where any color channel of the file is nonzero."""
    if _is_npy(path):
        with error_context(path):
            return np.asarray(np.nan_to_num(np.atleast_3d(_read_npy(path)))[..., :3].any(axis=2))
    return np.asarray(_read_image(path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH).any(axis=2))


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


def _read_npy(path: Path) -> Array:
    """Return the image (H, W) or (H, W, channels) in an NPY file, without axes of length 1."""
    try:
        image = np.lib.format.open_memmap(path, "r").squeeze()  # reads only the header
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise GraspError(
            "this is not a whole NPY file of plain numbers. Save one array with numpy.save."
        ) from error
    if image.dtype.kind not in "buif" or image.ndim < 2 or image.shape[2:] not in ((), (3,), (4,)):
        raise GraspError(f"it holds {image.dtype} of shape {image.shape}. Save one image in it.")
    check_image_size("the image", image.shape[1], image.shape[0])
    return np.array(image, image.dtype.newbyteorder("="), order="C")


def _read_image(path: Path, flags: int) -> Array:
    with error_context(path):
        return decode_image(path.read_bytes(), flags)
