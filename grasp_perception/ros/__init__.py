"""The ROS 2 nodes. No other part of the package imports ROS."""

from collections.abc import Collection
from importlib import import_module
from importlib.util import find_spec
from signal import Signals

from ..errors import GraspError, run_with_exit_status
from .common.signals import exit_on_interrupt

if find_spec("rclpy") is None:
    raise ModuleNotFoundError(
        "the nodes need ROS 2, and rclpy is missing. Source its setup.bash, "
        "or use `grasp_perception detect`, which needs no ROS.",
        name="rclpy",
    )


def run_node(module: str, name: str, *arguments: object, stop_on: Collection[Signals] = ()) -> int:
    """Run a module's `LoggingNode` class. Return the exit status: 0, or 2 after a user's mistake.

    The class is given by name, so that Ctrl-C and `stop_on` are caught before the slow imports.
    """

    def run() -> None:
        try:
            with exit_on_interrupt(*stop_on):
                from .common.runtime import ros_session

                node_class = getattr(import_module(module, __name__), name)
            with ros_session(lambda: node_class(*arguments)) as node:
                node.run()
        except ModuleNotFoundError as error:
            if not str(error.name).endswith("_msgs"):
                raise
            from .common.distribution import apt_package

            remedy = f"Install {apt_package(str(error.name))}, or run rosdep."
            raise GraspError(f"the node needs {error.name}. {remedy}") from error

    return run_with_exit_status(run)
