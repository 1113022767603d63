"""A user's parts from mesh files, as the convex hulls that the simulator needs."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from numpy.random import Generator
from scipy.spatial import ConvexHull
from vhacdx import compute_vhacd

from ..data.folder import folder_files
from ..errors import GraspError, error_context
from ..utils.meshes import read_triangles
from .parts import Part, convex_hull

log = logging.getLogger(__name__)

MESH_ENDINGS = ".stl", ".obj", ".ply"
UNITS = {"meters": 1.0, "millimeters": 0.001}
MIN_LENGTH_M, MAX_LENGTH_M = 0.008, 0.5  # of a part; so no file fits both units
MAX_HULLS, MAX_HULL_CORNERS, VOXELS = 12, 32, 100_000  # more would slow the physics


@dataclass(frozen=True, eq=False)
class MeshFamily:
    """A shape family whose objects are all the same part."""

    name: str
    pieces: list[Part]

    @property
    def __name__(self) -> str:
        """The name by which a world knows its families, which are otherwise functions."""
        return self.name

    def __call__(self, random: Generator) -> list[Part]:
        """Return the part's convex pieces."""
        return self.pieces


def read_meshes(folder: Path) -> list[MeshFamily]:
    """Return a family for each STL, OBJ and PLY file of a folder, named after the file."""
    paths = [path for name, path in folder_files(folder).items() if name.endswith(MESH_ENDINGS)]
    if not paths:
        raise GraspError(f"{folder}: no meshes. Export each part into it as STL, OBJ or PLY.")
    meshes = {path.name: read_mesh(path) for path in paths}  # a bad file is reported at once
    return [MeshFamily(name, convex_pieces(mesh)) for name, mesh in meshes.items()]


def read_mesh(path: Path) -> trimesh.Trimesh:
    """Return a file's mesh in meters, about the middle of its bounding box."""
    with error_context(path):
        mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(read_triangles(path)))
        length = mesh.extents.max()
        unit = next((u for u in UNITS if MIN_LENGTH_M <= length * UNITS[u] <= MAX_LENGTH_M), None)
        if not unit:
            raise GraspError(
                f"it is {length:g} units long, and a part must be {MIN_LENGTH_M * 1000:g} to "
                f"{MAX_LENGTH_M * 1000:g} mm. Export it in millimeters or meters."
            )
        mesh.apply_translation(-mesh.bounds.mean(axis=0)).apply_scale(UNITS[unit])
        if np.linalg.svd(mesh.vertices - mesh.vertices.mean(axis=0), compute_uv=False)[-1] < 1e-5:
            raise GraspError("it is a sheet with no thickness. Export the part as a solid.")
    log.info("%s: %.0f x %.0f x %.0f mm, from %s", path.name, *mesh.extents * 1000, unit)
    if not mesh.is_watertight:
        log.warning(
            "%s is not closed, so its weight may be wrong. Export it as a solid.", path.name
        )
    return mesh


def convex_pieces(mesh: trimesh.Trimesh) -> list[Part]:
    """Return convex hulls that together approximate a mesh and weigh as much, by V-HACD."""
    faces = np.column_stack([np.full(len(mesh.faces), 3), mesh.faces]).astype(np.uint32)
    hulls = compute_vhacd(
        mesh.vertices,
        faces.ravel(),
        maxConvexHulls=MAX_HULLS,
        resolution=VOXELS,
        maxRecursionDepth=6,
        maxNumVerticesPerCH=MAX_HULL_CORNERS,
        asyncACD=False,
    )
    volume = sum(ConvexHull(corners).volume for corners, _ in hulls)
    fill = min(1, abs(mesh.volume) / volume) if mesh.is_watertight else 1
    return [convex_hull(corners, fill) for corners, _ in hulls]
