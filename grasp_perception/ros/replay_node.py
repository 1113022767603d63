"""The entry point of the replay node."""

import sys
from functools import partial

from . import run_node

main = partial(run_node, ".playback.replay", "ReplayNode")

if __name__ == "__main__":
    sys.exit(main())
