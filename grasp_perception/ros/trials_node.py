"""The entry point of the simulated cell's trials. It catches Ctrl-C before the slow imports."""

import sys
from contextlib import suppress

from .common.signals import exit_on_interrupt, stop_requested


def main() -> int:
    """Run the trials. Return the exit status: 0, or 2 after a user's mistake."""
    with exit_on_interrupt():
        from ..errors import run_with_exit_status
        from ..picking.arm import CancelledError
        from .cell.trials import TrialsNode
        from .common.runtime import ros_session

    def run() -> None:
        with ros_session(lambda: TrialsNode(stop_requested)) as node, suppress(CancelledError):
            node.run()

    return run_with_exit_status(run)


if __name__ == "__main__":
    sys.exit(main())
