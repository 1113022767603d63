"""Finding the files that a URDF names in ROS packages."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import GraspError

SEARCH_PATHS = "AMENT_PREFIX_PATH", "ROS_PACKAGE_PATH"  # where a sourced workspace lists packages


def package_folders(urdf: Path | None = None, given: Sequence[Path] = ()) -> list[Path]:
    """Return the folders that may be a package or hold one, in the order to search them."""
    listed = [
        Path(each) for name in SEARCH_PATHS for each in os.getenv(name, "").split(":") if each
    ]
    installed = [folder for each in listed for folder in (each / "share", each)]
    above = urdf.resolve().parents if urdf else ()
    return [*(each.resolve() for each in given), *above, *installed]


def find_mesh(name: str, beside: Path, folders: Sequence[Path], other_remedy: str = "") -> Path:
    """Return the file that a URDF in the folder `beside` means by a mesh's `name`.

    `other_remedy` continues the advice for a package that is not found.
    """
    places, remedy = [beside / name.removeprefix("file://")], "Correct its path in the URDF."
    if name.startswith("package://"):
        package, _, inside = name.removeprefix("package://").partition("/")
        # A package's own folder may have another name, as a download often does.
        places = [folder / prefix / inside for prefix in (package, "") for folder in folders]
        remedy = f"Source the workspace that has {package}{other_remedy}."
    if found := next(filter(os.path.isfile, places), None):
        return found
    raise GraspError(f"the mesh {name} is missing. {remedy}")
