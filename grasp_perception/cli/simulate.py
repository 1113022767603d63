"""The `simulate` command."""

from functools import partial
from pathlib import Path

import tyro

from ..atomic import check_writable, write_atomically
from ..data.objects import read_objects
from ..errors import GraspError
from ..parallel import in_parallel


def simulate(
    folder: tyro.conf.Positional[Path], scenes: int = 100, seed: int = 0, workers: int | None = None
) -> int:
    """Write labelled frames of simulated scenes. Repeat the command to resume it.

    Args:
        folder: The frame folder to write.
        scenes: How many. Each gives three frames, from different cameras.
        seed: That of the first scene. The others count up from it.
        workers: How many processes; one a core if unset.
    """
    if scenes < 1 or seed < 0:
        raise GraspError(
            f"--scenes is {scenes} and --seed {seed}. Give at least 1, and at least 0."
        )
    from ..simulation.physics.labelling import frame_names, write_scene  # needs MuJoCo

    seeds, listing = range(seed, seed + scenes), folder / "objects.csv"
    check_writable(listing)
    objects = read_objects(listing) if listing.exists() else {}
    objects |= {name: f"sim{number}" for number in seeds for name in frame_names(number)}
    lines = [f"{scene},{item}\n" for scene, item in {"scene": "object", **objects}.items()]
    write_atomically(listing, "".join(lines).encode())
    list(in_parallel(partial(write_scene, folder), seeds, workers, "simulating"))
    print(folder)
    return 0
