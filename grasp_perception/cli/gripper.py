"""The `gripper` command, which measures a hand from its URDF and writes its gripper file."""

import sys
from pathlib import Path

import yaml
from tyro.conf import Positional

from ..data.images import write_png
from ..errors import GraspError, error_context
from ..utils.files import check_writable, write_atomically

HEADER = """\
# Measured by `grasp_perception gripper`, in meters and radians. docs/grippers.md explains the keys.
# The wrist belongs to the arm, so its two sizes are defaults and were not measured.
"""


def gripper(
    urdf: Positional[Path],
    output: Path | None = None,
    link: str | None = None,
    joint: str | None = None,
    packages: tuple[Path, ...] = (),
) -> int:
    """Measure a two-finger hand from its URDF, and write a gripper file and a picture of it.

    Args:
        urdf: The URDF of the hand, or of a whole robot.
        output: The YAML file to write. By default it has the URDF's name, in the current folder.
            The picture is saved beside it, as a PNG.
        link: The link that poses are for, which is fixed to the hand. By default it is the palm.
        joint: The joint that drives the fingers, if several could.
        packages: A folder that holds the package of a package:// path. It may be repeated.
    """
    path = output or Path(f"{urdf.stem}.yaml")
    picture = path.parent / f"{path.stem}.png"
    check_writable(path, ".yaml", ".yml")
    if output is None and (taken := next(filter(Path.exists, (path, picture)), None)):
        raise GraspError(f"{taken} exists. To replace it, give --output {path}.")
    from ..tools.hand.urdf.drawing import draw_hand  # slow to import
    from ..tools.hand.urdf.measuring import measure_hand
    from ..tools.hand.urdf.reading import UrdfHand

    with error_context(urdf):
        measured, postures = measure_hand(UrdfHand(urdf, link, joint, packages))
    keys = measured.model_dump(mode="json", exclude_none=True, exclude={"grip_effort"})
    text = HEADER + yaml.safe_dump(keys, sort_keys=False, default_flow_style=None)
    write_atomically(path, text.encode())
    write_png(picture, draw_hand(measured.shape, postures))
    print(text, end="")
    print(f"Wrote {path}. Check the model against the hand in {picture}.", file=sys.stderr)
    return 0
