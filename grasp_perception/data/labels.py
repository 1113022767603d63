"""Label files: grasp rectangles in Cornell's format, or in the <name>r.json that labelme saves."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image
from pydantic import BaseModel, Field

from ..errors import GraspError, error_context
from ..grasp import Rectangle
from ..utils.arrays import Array
from ..utils.text import read_json, read_text

GOOD_LABEL_NAMES, BAD_LABEL_NAMES = ("good", "grasp"), ("bad",)
LABELME_SHAPE_TYPES = ("oriented_rectangle", "polygon")  # older releases have only the polygon


class Labels(NamedTuple):
    """The usable rectangles of a label file, and the number of those that were dropped."""

    rectangles: list[Rectangle]
    dropped: int  # those with a NaN corner or no area


def read_labels(path: Path, names: tuple[str, ...] = GOOD_LABEL_NAMES) -> Labels:
    """Return the rectangles of a Cornell label file, or a labelme file's with one of these names.

    Cornell's format has one corner `x y` on each line, in pixels, and four lines for a rectangle.
    """
    boxes = _read_labelme_boxes(path, names) if is_labelme_file(path) else _read_cornell_boxes(path)
    finite = [four for four in boxes if np.isfinite(four).all()]
    usable = [r for r in map(Rectangle.from_corners, finite) if r.opening * r.jaw > 0]
    return Labels(usable, len(boxes) - len(usable))


def _read_cornell_boxes(path: Path) -> Array:
    """Return the corners (N, 4, 2) in a Cornell label file."""
    with error_context(path):
        lines = [it for it in enumerate(read_text(path).splitlines(), start=1) if it[1].strip()]
        corners = [_parse_corner(number, line) for number, line in lines]
        if len(corners) % 4:
            raise GraspError(
                f"it has {len(corners)} corners, which leaves a rectangle unfinished from line "
                f"{lines[-(len(corners) % 4)][0]}. Give four for each rectangle."
            )
    return np.reshape(corners, (-1, 4, 2))


def is_labelme_file(path: Path) -> bool:
    """Return whether a label file is labelme's, judging by its extension."""
    return path.suffix.lower() == ".json"


def encode_labels(rectangles: Iterable[Rectangle]) -> bytes:
    """Return the content of a label file in Cornell's format."""
    lines = (f"{x:.2f} {y:.2f}\n" for rectangle in rectangles for x, y in rectangle.corners())
    return "".join(lines).encode()


def _parse_corner(number: int, line: str) -> tuple[float, float]:
    """Return the pixel on line `number`. If either value is not finite, both are NaN."""
    try:
        x, y = map(float, line.split())
    except ValueError:
        raise GraspError(f"line {number} is {line.strip()!r}. Write two numbers, `x y`.") from None
    return (x, y) if math.isfinite(x + y) else (math.nan, math.nan)


class _Shape(BaseModel):
    """One shape in a labelme file."""

    label: str
    points: list[tuple[float, float]]
    shape_type: str = "polygon"


class _LabelmeFile(BaseModel):
    """The keys of a labelme file that are used."""

    shapes: list[_Shape]
    width: int | None = Field(None, alias="imageWidth")
    height: int | None = Field(None, alias="imageHeight")


def _read_labelme_boxes(path: Path, labels: tuple[str, ...]) -> Array:
    """Return the corners (N, 4, 2) of the boxes with one of these labels, in Cornell's order.

    labelme draws a box's arrow along its first edge, so the hand closes along the arrow.
    """
    shapes = _read_labelme(path).shapes
    chosen = [shape.points for shape in shapes if shape.label.strip().lower() in labels]
    # labelme counts from a pixel's corner, and rectangles from its center.
    return np.reshape(chosen, (-1, 4, 2)) - 0.5


def check_labelme_image(path: Path, color: Path) -> None:
    """Raise `GraspError` if labelme showed the image `color` rotated or at another size.

    The boxes would then be misplaced.
    """
    drawing = _read_labelme(path)
    with error_context(color), Image.open(color) as image:
        if image.getexif().get(ExifTags.Base.Orientation, 1) > 1:
            raise GraspError(
                "labelme showed it turned by its EXIF tag, so the boxes miss the stored pixels. "
                "Store it as it is shown, for example with `mogrify -auto-orient`."
            )
        if drawing.width and drawing.height and (drawing.width, drawing.height) != image.size:
            raise GraspError(
                f"it is {image.width}x{image.height}, but {path.name} was drawn on an image of "
                f"{drawing.width}x{drawing.height}. Put that image back, or draw the boxes again."
            )


def _read_labelme(path: Path) -> _LabelmeFile:
    with error_context(f"labelme file {path}"):
        drawing = _LabelmeFile.model_validate(read_json(path))
        for number, shape in enumerate(drawing.shapes, start=1):
            _check_shape(number, shape)
    return drawing


def _check_shape(number: int, shape: _Shape) -> None:
    """Raise `GraspError` unless the shape is a four-sided box that is labeled good or bad."""
    if shape.shape_type not in LABELME_SHAPE_TYPES or len(shape.points) != 4:
        raise GraspError(
            f"shape {number} is a {shape.shape_type} of {len(shape.points)} points, which does not "
            "say where the jaws are. Draw it as an Oriented Rectangle, with the arrow along the "
            "closing direction."
        )
    a, b, c, d = np.array(shape.points)
    if (b - a) @ (c - d) < 0 or (d - a) @ (c - b) < 0:
        raise GraspError(f"the sides of shape {number} cross. Click its corners in turn around it.")
    if shape.label.strip().lower() not in GOOD_LABEL_NAMES + BAD_LABEL_NAMES:
        raise GraspError(f"shape {number} is labelled {shape.label!r}. Label it good or bad.")
