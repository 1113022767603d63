"""The entry point of the detector node."""

import sys
from functools import partial

from . import run_node

main = partial(run_node, ".detector.node", "DetectorNode")

if __name__ == "__main__":
    sys.exit(main())
