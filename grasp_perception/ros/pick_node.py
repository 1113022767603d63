"""The entry point of the pick node."""

import sys
from functools import partial
from signal import SIGHUP

from . import run_node

# A closed terminal must cancel the motion too.
main = partial(run_node, ".moveit.pick_server", "PickServer", stop_on=[SIGHUP])

if __name__ == "__main__":
    sys.exit(main())
