"""Ten machine parts as mesh files, to try `--meshes` on. Lengths are millimeters, as in CAD."""

import math
from pathlib import Path

import numpy as np
import trimesh
from manifold3d import CrossSection, Manifold, OpType

from ..errors import GraspError, error_context


def write_machine_parts(folder: Path) -> list[Path]:
    """Write the parts into a folder that holds none of them yet, and return their paths."""
    solids = {folder / name: solid for name, solid in machine_parts().items()}
    if taken := next(filter(Path.exists, solids), None):
        raise GraspError(f"{taken} is there already. Name a new folder.")
    with error_context(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for path, solid in solids.items():
            mesh = solid.to_mesh()
            trimesh.Trimesh(mesh.vert_properties, mesh.tri_verts).export(path)
    return list(solids)


def machine_parts() -> dict[str, Manifold]:
    """Return two each of brackets, gears, bolts, flanges and pipe fittings, by file name."""
    angle = Manifold.cube((50, 30, 5)) + Manifold.cube((5, 30, 40))
    channel = Manifold.cube((60, 36, 26)) - Manifold.cube((60, 28, 22)).translate((0, 4, 4))
    collar = _rod(34, 22) + Manifold.cube((56, 56, 8)).translate((-28, -28, 0))
    run, branch = (_rod(size, 64).translate((0, 0, -32)) for size in (28, 20))
    return {
        "angle_bracket.stl": angle - _rod(8, 5).translate((35, 15, 0)),
        "channel_bracket.obj": channel - _holes(2, 18, 7).translate((30, 18, 0)),
        "spur_gear.stl": _gear(20, 2.5, 12) - _rod(12, 12),
        "hub_gear.ply": _gear(12, 3, 10) + _rod(22, 24) - _rod(10, 24),
        "hex_bolt.stl": _rod(21, 8, sides=6) + _rod(12, 68),
        "socket_bolt.obj": _rod(24, 16) + _rod(16, 56) - _rod(15, 9, sides=6),
        "round_flange.stl": _rod(68, 8) + _rod(36, 24) - _rod(24, 24) - _holes(4, 26, 7),
        "square_flange.ply": collar - _rod(22, 22) - _holes(4, 30, 6).rotate((0, 0, 45)),
        "pipe_elbow.stl": _elbow(28) - _elbow(20),
        "pipe_tee.obj": run + _lying(_rod(28, 32)) - branch - _lying(_rod(20, 32)),
    }


def _rod(diameter: float, length: float, sides: int = 32) -> Manifold:
    """Return a cylinder or a prism that stands on the origin."""
    return Manifold.cylinder(length, diameter / 2, diameter / 2, sides)


def _lying(solid: Manifold) -> Manifold:
    return solid.rotate((0, 90, 0))


def _holes(count: int, radius: float, diameter: float) -> Manifold:
    """Return rods on a circle about the z axis, to drill holes with."""
    rod = _rod(diameter, 10).translate((radius, 0, 0))
    return Manifold.batch_boolean(
        [rod.rotate((0, 0, 360 * index / count)) for index in range(count)], OpType.Add
    )


def _gear(teeth: int, module: float, thickness: float) -> Manifold:
    """Return a gear with straight flanks. Its pitch diameter is `teeth` times `module`."""
    angles = (np.arange(teeth)[:, None] + (0, 0.2, 0.45, 0.65)).ravel() * 2 * math.pi / teeth
    radii = module * (teeth / 2 + np.tile((-1.25, 1, 1, -1.25), teeth))
    outline = np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
    return CrossSection([outline]).extrude(thickness)


def _elbow(diameter: float) -> Manifold:
    """Return a quarter of a torus."""
    return CrossSection.circle(diameter / 2, 32).translate((36, 0)).revolve(32, 90)
