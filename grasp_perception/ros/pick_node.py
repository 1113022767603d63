"""The entry point of the pick node. It catches Ctrl-C before the slow imports."""

import signal
import sys

from .common.signals import exit_on_interrupt, stop_requested


def main() -> int:
    """Run the pick node. Return the exit status: 0, or 2 after a user's mistake."""
    with exit_on_interrupt(signal.SIGHUP):  # a closed terminal must cancel the motion too
        from ..errors import run_with_exit_status
    return run_with_exit_status(_run_node)


def _run_node() -> None:
    from ..errors import GraspError

    try:
        with exit_on_interrupt():
            from .common.runtime import ros_session
            from .moveit.pick_server import PickServer
        with ros_session(lambda: PickServer(stop_requested)) as node:
            node.run()
    except ModuleNotFoundError as error:
        package = f"ros-jazzy-{error.name}".replace("_", "-")
        raise GraspError(f"pick needs {error.name}. Install {package}, or run rosdep.") from error


if __name__ == "__main__":
    sys.exit(main())
