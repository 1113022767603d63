"""The entry point of the replay node. It catches Ctrl-C before the slow imports."""

import sys

from .common.signals import exit_on_interrupt


def main() -> int:
    """Run the replay node. Return the exit status: 0, or 2 after a user's mistake."""
    with exit_on_interrupt():
        from .common.runtime import run_node
        from .playback.replay import ReplayNode
    return run_node(ReplayNode, ReplayNode.finished)


if __name__ == "__main__":
    sys.exit(main())
