"""Picks the command, and turns a user's mistake into one message and status 2."""

import logging
import signal
import sys
from collections.abc import Callable, Sequence

import tyro

from ..errors import GraspError
from .atoms import atoms
from .benchmark import benchmark
from .calibrate import calibrate
from .detect import detect
from .evaluate import evaluate
from .export import export
from .labels import labels
from .picks import picks
from .simulate import simulate
from .train import train

DETECTING = detect, benchmark, picks, atoms
TRAINING = labels, simulate, train, calibrate, export, evaluate
COMMANDS: dict[str, Callable[..., int]] = {it.__name__: it for it in (*DETECTING, *TRAINING)}


def main(arguments: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when piped into `head`
    logging.basicConfig(format="%(message)s")
    logging.getLogger("grasp_perception").setLevel(logging.INFO)
    try:
        status: int = tyro.extras.subcommand_cli_from_dict(
            COMMANDS,
            prog="grasp_perception",
            description="Ranked two-finger grasps from a depth camera.",
            args=arguments,
            config=(
                tyro.conf.FlagCreatePairsOff,
                tyro.conf.UseAppendAction,
                tyro.conf.OmitArgPrefixes,
                tyro.conf.DisallowNone,
            ),
        )
    except GraspError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return status
