"""Runs `serve` or `view` in a process of its own, on a free port of loopback."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def running_server(*arguments):
    """Yield the server's URL. After the block, Ctrl-C must end it with no traceback."""
    command = [sys.executable, "-m", "grasp_perception", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(
        [*command, "--device", "cpu"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    ) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
        finally:
            process.send_signal(signal.SIGINT)
            print(log := process.communicate(timeout=60)[1])
    assert process.returncode == 130 and "Traceback" not in log
