"""The Cornell Grasping Dataset as it is downloaded: its folders, object list and depth files.

Neither kind of depth file holds camera depth, so both are converted here.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from ..camera import Camera
from ..errors import GraspError, error_context
from ..utils.arrays import Array
from ..utils.text import read_text
from .resection import estimate_camera_pose

# The Kinect's nominal values, since the download has no calibration.
CORNELL_CAMERA = Camera(640, 480, 525.0, 525.0, 319.5, 239.5)
SCENE_PATTERN = re.compile(r"pcd\d{4}")
BACKGROUND_PATTERN = re.compile(r"pcdb_?\d+")
PART_PATTERN = re.compile(r"\d\d")  # the folders 01 to 10
# The cloud comes first, since it holds for any camera pose and the range tiff for only one.
DEPTH_ENDINGS = (".txt", "d.tiff", "d.tif")

PCD_FIELDS = ["x", "y", "z", "rgb", "index"]
_REMEDY = "Copy the file from the download again."

# With the camera where it stood for scenes 0100 to 0199, a point p of its frame, in meters, has
# range² = p·RANGE_QUADRATIC·p + RANGE_LINEAR·p + RANGE_CONSTANT.
RANGE_QUADRATIC = np.array(
    [
        [1.001304632, -0.00279371, 0.031415429],
        [0, 0.99351046, -0.040373359],
        [0, 0, 0.973109496],
    ]
)
RANGE_LINEAR = np.array([0.375759777, -1.791031332, -0.440910183])
RANGE_CONSTANT = 0.901979152
# A measured pixel's depth is this near a whole millimeter, and an inpainted pixel's is not.
MAX_ROUNDING_ERROR_MM = 0.002


def find_parts(folder: Path) -> list[Path]:
    """Return the numbered folders, also if each was unpacked into a folder of its own."""
    found = (*folder.glob("[0-9][0-9]"), *folder.glob("[!.]*/[0-9][0-9]"))
    return sorted(path for path in found if path.is_dir())


def find_depth(name: str, files: Mapping[str, Path]) -> Path | None:
    """Return the scene's point cloud or range tiff among the `files` of its folder, or None."""
    endings = DEPTH_ENDINGS if SCENE_PATTERN.fullmatch(name) else ()
    return next((files[name + ending] for ending in endings if name + ending in files), None)


def is_cornell_depth(path: Path) -> bool:
    """Return whether the file is named like one of Cornell's point clouds or range tiffs."""
    name = path.stem + path.suffix.lower()
    return bool(SCENE_PATTERN.match(name)) and SCENE_PATTERN.sub("", name, count=1) in DEPTH_ENDINGS


def read_cornell_depth(path: Path) -> Array:
    """Return the depth image of a point cloud or of a range tiff."""
    return read_cornell_cloud(path) if path.suffix.lower() == ".txt" else read_cornell_range(path)


def read_cornell_objects(path: Path) -> dict[str, str]:
    """Return each scene's object id from z.txt, by scene name.

    The file has one line for each rectangle, which starts with the scene's number and the object's.
    """
    objects: dict[str, str] = {}
    with error_context(path):
        for number, line in enumerate(read_text(path).splitlines(), start=1):
            if not line.strip():
                continue
            numbers = re.match(r"\s*(\d+)\s+(\d+)(\s|$)", line)
            if not numbers:
                raise GraspError(
                    f"line {number} is {line.strip()!r}. "
                    "Start it with the scene's number and the object's, as in `100 0`."
                )
            scene, item = f"pcd{int(numbers[1]):04}", str(int(numbers[2]))
            if objects.setdefault(scene, item) != item:
                raise GraspError(f"line {number} gives {scene} a second object. Keep one.")
    return objects


def read_cornell_cloud(path: Path) -> Array:
    """Return the depth image (480, 640) of a pcdNNNN.txt, in uint16 millimeters with 0 at holes.

    The file holds points in the robot's base frame, each with the index of the pixel that saw it.
    The camera's pose is estimated from those pairs.
    """
    with error_context(path):
        table = _parse_pcd(read_text(path).splitlines())
        table = table[np.isfinite(table[:, :3]).all(axis=1)]
        points, index = table[:, :3], table[:, 4].astype(int)
        rows, columns = np.divmod(index, CORNELL_CAMERA.width)
        pose = estimate_camera_pose(points, np.column_stack([columns, rows]), CORNELL_CAMERA)
    depth = np.rint(points @ pose[2, :3] + pose[2, 3])
    image = np.zeros((CORNELL_CAMERA.height, CORNELL_CAMERA.width), np.uint16)
    image[rows, columns] = np.where((depth > 0) & (depth < 2**16), depth, 0)
    return image


def _parse_pcd(lines: list[str]) -> Array:
    """Return the rows (N, 5) of an ASCII PCD file, with the columns `PCD_FIELDS`."""
    start = next((n for n, line in enumerate(lines, 1) if line.split()[:1] == ["DATA"]), 0)
    header = {words[0]: words[1:] for words in map(str.split, lines[:start]) if words}
    if header.get("FIELDS") != PCD_FIELDS or header.get("DATA") != ["ascii"]:
        raise GraspError(f"this is not an ASCII PCD cloud of `{' '.join(PCD_FIELDS)}`. {_REMEDY}")
    if not any(map(str.strip, lines[start:])):
        raise GraspError(f"it has no points. {_REMEDY}")
    if (table := _parse_points(lines[start:])) is None:
        rows = (it for it in enumerate(lines[start:], start + 1) if it[1].partition("#")[0].strip())
        number, line = next(it for it in rows if _parse_points([it[1]]) is None)
        raise GraspError(
            f"line {number} is {line.strip()!r}, and not `{' '.join(PCD_FIELDS)}` with the index "
            f"of a pixel of 640x480. {_REMEDY}"
        )
    declared = "".join(header.get("POINTS", ()))
    if declared.isdecimal() and len(table) < int(declared):
        raise GraspError(f"it ends after {len(table)} of its {declared} points. {_REMEDY}")
    return table


def _parse_points(lines: list[str]) -> Array | None:
    """Return the lines as rows (N, 5), or None unless each is a point with a pixel's index."""
    try:
        table = np.loadtxt(lines, ndmin=2)
    except ValueError:
        return None
    in_image = (table[:, 4:] >= 0) & (table[:, 4:] < CORNELL_CAMERA.width * CORNELL_CAMERA.height)
    return table if table.shape[1] == len(PCD_FIELDS) and in_image.all() else None


def read_cornell_range(path: Path) -> Array:
    """Return the depth image (480, 640) of a pcdNNNNd.tiff, in uint16 millimeters with 0 at holes.

    The file holds each point's distance from the robot's base, with the holes inpainted. Inpainted
    pixels become holes again.
    """
    with error_context(path):
        data = np.frombuffer(path.read_bytes(), np.uint8)
        ranges = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
        if ranges is not None and ranges.dtype == np.uint16:
            return ranges  # already converted to depth
        if ranges is None or ranges.shape != (CORNELL_CAMERA.height, CORNELL_CAMERA.width):
            raise GraspError("this is not a whole 640x480 range image. Copy it again.")
        depth = 1000 * _range_to_depth(ranges.astype(float))
        whole = np.abs(depth - np.rint(depth)) < MAX_ROUNDING_ERROR_MM
        measured = whole & (depth > 0) & (depth < 2**16 - 1)
        if measured.mean() < 0.5:
            raise GraspError(
                f"only {measured.mean():.0%} of its pixels give whole millimeters of depth, so the "
                "camera stood elsewhere than in scenes 0100 to 0199. Put the scene's point cloud, "
                f"{path.stem[:-1]}.txt, beside it, or remove the tiff to use color alone."
            )
    # One inpainted pixel in 250 lands on a whole millimeter by chance, but its neighbors do not.
    measured &= cv2.boxFilter(measured.astype(np.uint8), -1, (3, 3), normalize=False) > 3
    return np.where(measured, np.rint(depth), 0).astype(np.uint16)


def _range_to_depth(ranges: Array) -> Array:
    """Return depth (H, W) from ranges (H, W), both in meters.

    Two points on a pixel's ray have its range, and this takes the farther. It is NaN if none has.
    """
    rays = CORNELL_CAMERA.rays(np.indices(ranges.shape[::-1]).T)
    a = (rays @ RANGE_QUADRATIC * rays).sum(axis=2)
    b, c = rays @ RANGE_LINEAR, RANGE_CONSTANT - ranges**2
    with np.errstate(invalid="ignore"):
        depth = (np.sqrt(b**2 - 4 * a * c) - b) / (2 * a)
    return np.where(np.isfinite(depth), depth, np.nan)
