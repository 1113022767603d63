"""Reading point clouds from PCD and PLY files."""

import codecs
import math
import os
import re
import struct
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import GraspError, error_context
from ..frame import Frame
from ..geometry.projection import check_point_count
from ..geometry.transforms import make_pose
from ..utils.arrays import Array
from .clouds import PACKED_COLOR_FIELDS, Cloud

MAX_HEADER_BYTES = 2**16
MAX_DATA_BYTES, MAX_VALUES_PER_POINT = 2**31, 10_000
_REMEDY = "Save or copy it again."
# Microsoft's C library prints NaN and infinity as -nan(ind), 1.#QNAN or 1.#INF.
_WINDOWS_NAN = re.compile(rb"nan\(\w*\)|1\.#\w+(?:[+-]\d+)?", re.IGNORECASE)
_PLY_BYTE_ORDERS: dict[str, Literal["=", "<", ">"]] = {
    "ascii": "=",
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}
_PLY_TYPES = {"char": "int8", "short": "int16", "int": "int32", "float": "float32"}
_PLY_TYPES |= {"uchar": "uint8", "ushort": "uint16", "uint": "uint32", "double": "float64"}
_PLY_TYPES |= {name: name for name in (*_PLY_TYPES.values(), "int64", "uint64")}


@dataclass(frozen=True, eq=False)
class CloudFile:
    """A PCD or PLY file as one frame. Nothing is read until `read`."""

    path: Path
    unit: float | None = None  # meters per unit of the points, if not 1
    camera_pose: Array | None = None  # (4, 4), in place of the file's own viewpoint

    def read(self) -> Frame:
        """Read the frame."""
        with error_context(self.path), self.path.open("rb") as file:
            cloud = _read_pcd(file) if self.path.suffix.lower() == ".pcd" else _read_ply(file)
            return cloud.to_frame(self.path.stem, self.unit, self.camera_pose)


def is_cloud_file(path: Path) -> bool:
    """Return whether the path is named like a PCD or PLY file."""
    return path.suffix.lower() in (".pcd", ".ply") and not path.is_dir()


def viewpoint_pose(values: Sequence[float]) -> Array:
    """Return the 4x4 pose for a position and a quaternion: x, y, z, qx, qy, qz, qw."""
    if not all(map(math.isfinite, values)) or not 0.9 < math.hypot(*values[3:]) < 1.1:
        raise GraspError("the viewpoint is no pose. Give a position and a unit quaternion.")
    return make_pose(values[:3], values[3:])


def _read_pcd(file: BufferedReader) -> Cloud:
    """Return the cloud of a PCD file in any of its three encodings."""
    from pypcd4.pypcd4 import MetaData, PointCloud

    header = {key: words for key, *words in _read_header(file, "PCD", "DATA") if key != "VERSION"}
    # Older files may leave these out.
    defaults = {"COUNT": ["1"] * len(header.get("FIELDS", ())), "WIDTH": header.get("POINTS", [])}
    lines = [" ".join([key, *words]) for key, words in (defaults | header).items()]
    try:
        meta = MetaData.parse_header(lines)
        if sum(meta.count) > MAX_VALUES_PER_POINT:
            raise ValueError(meta.count)
        dtype = meta.build_dtype()
    except (ValueError, LookupError) as error:
        raise GraspError(
            f"its header lacks FIELDS, SIZE, TYPE or POINTS, or has a bad value. {_REMEDY}"
        ) from error
    _check_size(meta.points, dtype)

    if meta.data == "ascii":
        records = _read_text_records(file, dtype, meta.points)
    elif meta.data == "binary":
        records = _read_binary_records(file, dtype, meta.points)
    else:
        try:
            if struct.unpack("<II", file.read(8))[1] != meta.points * dtype.itemsize:
                raise ValueError("the header and the data differ in size")
            file.seek(0)
            records = PointCloud.from_fileobj(file).pc_data
        except (ValueError, TypeError, RuntimeError, struct.error) as error:
            raise GraspError(f"its compressed data is broken or cut short. {_REMEDY}") from error
    if meta.width * meta.height == meta.points:
        records = records.reshape(meta.height, meta.width)
    x, y, z, qw, qx, qy, qz = meta.viewpoint
    moved = any((x, y, z, qx, qy, qz))
    return Cloud(records, viewpoint_pose((x, y, z, qx, qy, qz, qw)) if moved else None)


def _read_ply(file: BufferedReader) -> Cloud:
    """Return the vertices of a PLY file, and ignore its faces and other elements.

    Mesh libraries refuse the elements that PCL adds, or the NaN that it writes at holes.
    """
    lines = _read_header(file, "PLY", "end_header")
    elements: list[tuple[str, int, list[tuple[str, str]]]] = []
    try:
        encoding = next(words[1] for words in lines if words[0] == "format")
        order = _PLY_BYTE_ORDERS[encoding]
        for keyword, *words in lines:
            if keyword == "element":
                elements.append((words[0], int(words[1]), []))
            elif keyword == "property":
                elements[-1][2].append((words[-1], _PLY_TYPES.get(words[0], "unknown")))
        for name, count, properties in elements:
            dtype = np.dtype(properties).newbyteorder(order)
            if name == "vertex":
                break
            if encoding == "ascii":
                _read_text_records(file, dtype, count)
            else:
                file.seek(count * dtype.itemsize, os.SEEK_CUR)
        else:
            raise ValueError("no vertices")
    except (ValueError, LookupError, TypeError, StopIteration, OverflowError) as error:
        raise GraspError(
            "its header has no format, or no vertex element of plain numbers ahead of its lists. "
            + _REMEDY
        ) from error
    _check_size(count, dtype)
    read = _read_text_records if encoding == "ascii" else _read_binary_records
    return Cloud(read(file, dtype, count))


def _read_header(file: BufferedReader, kind: str, last: str) -> list[list[str]]:
    """Return the words of each line that has any, up to the line that starts with `last`."""
    lines = []
    while line := file.readline(MAX_HEADER_BYTES - file.tell()):
        if words := line.removeprefix(codecs.BOM_UTF8).decode(errors="replace").split():
            lines.append(words)
            if words[0] == last:
                return lines
    raise GraspError(f"this is not a {kind} file, since it has no {last} line. {_REMEDY}")


def _check_size(count: int, dtype: np.dtype) -> None:
    check_point_count(count)
    if not 0 < count * dtype.itemsize <= MAX_DATA_BYTES:
        raise GraspError(
            f"its points take {count * dtype.itemsize:,} bytes. Save x, y, z and at most a color."
        )


def _read_binary_records(file: BufferedReader, dtype: np.dtype, count: int) -> Array:
    return _check_complete(np.fromfile(file, dtype, count), count)


def _read_text_records(file: BufferedReader, dtype: np.dtype, count: int) -> Array:
    """Return `count` records, one from each line that is not blank."""
    names = dtype.names or ()
    lines = (_WINDOWS_NAN.sub(b"nan", it) if b"(" in it or b"#" in it else it for it in file)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about blank lines
            table = np.loadtxt(lines, max_rows=count, ndmin=2, encoding="latin-1")
        if len(table) and table.shape[1] != len(names):
            raise ValueError(f"a row has {table.shape[1]} values")
    except ValueError as error:
        cause = str(error).partition(";")[0].rstrip(".")
        raise GraspError(
            f"its points are not rows of {len(names)} numbers: {cause}. "
            "Save it again, with decimal points and with spaces between the numbers."
        ) from error
    records = np.empty(len(_check_complete(table, count)), dtype)
    with np.errstate(all="ignore"):
        for name, column in zip(names, table.T, strict=True):
            packed = name.lower() in PACKED_COLOR_FIELDS and dtype[name] == np.float32
            records[name] = _packed_colors(column) if packed else column
    return records


def _packed_colors(column: Array) -> Array:
    """Return float32 colors (N,) that were printed as floats, or as integers with their bits."""
    numbers = np.where(np.isfinite(column), column, 0)
    if np.abs(numbers).max() < 2**32 and not (numbers % 1).any():
        return numbers.astype(int).astype("u4").view("f4")
    return column


def _check_complete(records: Array, count: int) -> Array:
    if len(records) < count:
        raise GraspError(f"it ends after {len(records):,} of its {count:,} points. {_REMEDY}")
    return records
