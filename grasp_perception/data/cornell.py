"""The Cornell Grasping Dataset as it is downloaded: its folders, names and object list."""

import re
from collections.abc import Mapping
from pathlib import Path

from ..camera import Camera
from ..errors import GraspError, blaming
from .text import read_text

KINECT = Camera(640, 480, 525.0, 525.0, 319.5, 239.5)  # nominal: the download has no calibration
SCENE = re.compile(r"pcd\d{4}")
BACKGROUND = re.compile(r"pcdb_?\d+")
PART = re.compile(r"\d\d")  # the folders 01 to 10
# The cloud comes first, since it holds for any camera pose and the range tiff for only one.
DEPTH_ENDINGS = (".txt", "d.tiff", "d.tif")


def find_parts(folder: Path) -> list[Path]:
    """The numbered folders, also where each archive was unpacked into a folder of its own."""
    found = (*folder.glob("[0-9][0-9]"), *folder.glob("[!.]*/[0-9][0-9]"))
    return sorted(path for path in found if path.is_dir())


def find_depth(name: str, files: Mapping[str, Path]) -> Path | None:
    """The cloud or range tiff of a scene, among the files of its folder."""
    endings = DEPTH_ENDINGS if SCENE.fullmatch(name) else ()
    return next((files[name + ending] for ending in endings if name + ending in files), None)


def is_cornell_depth(path: Path) -> bool:
    name = path.stem + path.suffix.lower()
    return bool(SCENE.match(name)) and SCENE.sub("", name, count=1) in DEPTH_ENDINGS


def read_z(path: Path) -> dict[str, str]:
    """Each scene's object, from z.txt: a line a rectangle, starting with those two numbers."""
    objects: dict[str, str] = {}
    with blaming(path):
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
