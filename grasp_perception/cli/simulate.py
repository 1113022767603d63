"""The `simulate` command, which makes training frames in the simulator."""

from functools import partial
from pathlib import Path

import tyro

from ..data.object_ids import add_objects
from ..utils.files import check_writable
from ..utils.processes import parallel_map


def simulate(
    folder: tyro.conf.Positional[Path],
    scenes: int = 100,
    seed: int = 0,
    workers: int | None = None,
    meshes: Path | None = None,
) -> int:
    """Write labeled frames of simulated scenes. Repeat the command to resume it.

    Args:
        folder: The frame folder to write.
        scenes: How many scenes to simulate. Each gives three frames, from different cameras.
        seed: The seed of the first scene. The others count up from it.
        workers: How many processes to use. By default, there is one for each core.
        meshes: A folder of STL, OBJ or PLY files, whose parts replace the generated shapes.
    """
    from ..simulation.physics.labeling import frame_names, write_scene  # needs MuJoCo

    parts = []
    if meshes:
        from ..simulation.meshes import read_meshes

        parts = read_meshes(meshes)
    seeds, objects_csv = range(seed, seed + scenes), folder / "objects.csv"
    check_writable(objects_csv)
    add_objects(
        objects_csv, {name: f"sim{number}" for number in seeds for name in frame_names(number)}
    )
    list(parallel_map(partial(write_scene, folder, parts=parts), seeds, workers, "simulating"))
    print(folder)
    return 0
