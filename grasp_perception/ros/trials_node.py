"""The entry point of the simulated cell's trials."""

import sys
from functools import partial

from . import run_node

main = partial(run_node, ".cell.trials", "TrialsNode")

if __name__ == "__main__":
    sys.exit(main())
