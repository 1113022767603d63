"""The entry point of `make results`."""

import sys

import tyro

from grasp_perception.errors import run_with_exit_status

from .command import results

sys.exit(run_with_exit_status(lambda: tyro.cli(results)))
