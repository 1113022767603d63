"""The `parts` command, which writes example mesh files."""

from pathlib import Path

import tyro


def parts(folder: tyro.conf.Positional[Path]) -> int:
    """Write ten generated machine parts as STL, OBJ and PLY files, to try --meshes on.

    Args:
        folder: The folder to write.
    """
    from ..simulation.machine_parts import write_machine_parts  # needs the extra `sim`

    print(*write_machine_parts(folder), sep="\n")
    return 0
