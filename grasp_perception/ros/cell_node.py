"""The entry point of the simulated cell's node."""

import sys
from functools import partial

from . import run_node

main = partial(run_node, ".cell.node", "CellNode")

if __name__ == "__main__":
    sys.exit(main())
