"""The entry point of the benchmark that plans the demo's grasps on a running move_group."""

import sys

from ..errors import run_with_exit_status
from .benchmarks.reach import reach

if __name__ == "__main__":
    sys.exit(run_with_exit_status(reach))
