"""The entry point of `make demo`."""

import sys
from pathlib import Path

from . import run_node
from .common.signals import exit_on_interrupt


def main(frames: Path | None = None, overlay: Path = Path("output/demo.png")) -> int:
    """Play frames to the detector over DDS, print the grasps and save an overlay."""
    return run_node(".playback.demo_listener", "DemoListener", frames, overlay)


if __name__ == "__main__":
    with exit_on_interrupt():
        import tyro
    sys.exit(tyro.cli(main))
