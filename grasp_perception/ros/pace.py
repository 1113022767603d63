"""The entry point of the node's rate and latency benchmark."""

import sys

from ..cli.flags import call_with_flags
from ..errors import run_with_exit_status
from .benchmarks.pace import pace

if __name__ == "__main__":
    sys.exit(run_with_exit_status(lambda: call_with_flags(pace, sys.argv[1:])))
