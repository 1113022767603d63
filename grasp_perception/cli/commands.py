"""The table of commands, and the parsing of their flags."""

import logging
from collections.abc import Callable, Sequence

import tyro

from ..utils.dependencies import explain_missing_packages
from .atoms import atoms
from .benchmark import benchmark
from .calibrate import calibrate
from .detect import detect
from .evaluate import evaluate
from .export import export
from .flags import call_with_flags
from .gripper import gripper
from .labels import labels
from .parts import parts
from .picks import picks
from .serve import serve
from .simulate import simulate
from .train import train
from .view import view

DETECTION_COMMANDS = detect, view, serve, benchmark, picks, gripper, atoms
TRAINING_COMMANDS = labels, parts, simulate, train, calibrate, export, evaluate
COMMANDS: dict[str, Callable[..., int]] = {
    command.__name__: command for command in (*DETECTION_COMMANDS, *TRAINING_COMMANDS)
}
PROGRAM = "grasp_perception"
TYRO_CONFIG = (
    tyro.conf.FlagCreatePairsOff,
    tyro.conf.UseAppendAction,
    tyro.conf.OmitArgPrefixes,
    tyro.conf.DisallowNone,
)


@explain_missing_packages("this command")
def run(arguments: Sequence[str]) -> int:
    """Run the command that the first argument names, and return its exit status."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("grasp_perception").setLevel(logging.INFO)
    if arguments and (name := arguments[0]) in COMMANDS:  # so that errors point to its own help
        return call_with_flags(COMMANDS[name], arguments[1:], f"{PROGRAM} {name}", TYRO_CONFIG)
    description = "Ranked two-finger grasps from a depth camera."
    status: int = tyro.extras.subcommand_cli_from_dict(
        COMMANDS, prog=PROGRAM, description=description, args=arguments, config=TYRO_CONFIG
    )
    return status
