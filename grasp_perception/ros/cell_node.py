"""The entry point of the simulated cell's node. It catches Ctrl-C before the slow imports."""

import sys

from .common.signals import exit_on_interrupt


def main() -> int:
    """Run the cell node. Return the exit status: 0, or 2 after a user's mistake."""
    with exit_on_interrupt():
        from ..errors import run_with_exit_status
    return run_with_exit_status(_run_node)


def _run_node() -> int:
    with exit_on_interrupt():  # without the simulator, this import raises `GraspError`
        from .cell.node import CellNode
        from .common.runtime import run_node
    return run_node(CellNode)


if __name__ == "__main__":
    sys.exit(main())
