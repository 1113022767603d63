"""Reading mesh files."""

from pathlib import Path

import numpy as np

from ..errors import GraspError
from .arrays import Array


def read_triangles(path: Path, convert_units: bool = False) -> Array:
    """Return a file's triangles (N, 3, 3), in its own unit unless converted to meters."""
    import trimesh  # slow to import

    remedy = "Export it again, for example as STL or OBJ."
    try:
        scene = trimesh.load_scene(path, skip_materials=True, process=convert_units)
        scene = scene.convert_units("meters") if convert_units and scene.units else scene
        triangles = np.zeros(0) if scene.is_empty else scene.triangles
    except Exception as error:  # each format's reader has errors of its own
        raise GraspError(f"it cannot be read as a mesh ({error!r}). {remedy}") from error
    if not len(triangles) or not np.isfinite(triangles).all():
        raise GraspError(f"it holds no valid triangles. {remedy}")
    return np.asarray(triangles)
