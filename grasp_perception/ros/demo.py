"""The entry point of `make demo`."""

import sys
from pathlib import Path

from .common.signals import exit_on_interrupt


def main(frames: Path | None = None, overlay: Path = Path("output/demo.png")) -> int:
    """Play frames to the detector over DDS, print the grasps and save an overlay."""
    with exit_on_interrupt():
        from .common.runtime import run_node
        from .playback.demo_listener import DemoListener
    return run_node(lambda: DemoListener(frames, overlay), DemoListener.finished)


if __name__ == "__main__":
    with exit_on_interrupt():
        import tyro
    sys.exit(tyro.cli(main))
