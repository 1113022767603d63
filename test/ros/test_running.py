import subprocess
import sys

INTERRUPTED = """
import signal, sys, time
from grasp_perception.ros import detector_node

def load(**settings):
    signal.raise_signal(signal.SIGINT)
    time.sleep(600)

detector_node.GraspPipeline = load
sys.exit(detector_node.main())
"""


def test_ctrl_c_does_not_wait_for_the_weights_to_load():
    ended = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, timeout=60)
    assert ended.returncode == 0
    assert b"Traceback" not in ended.stderr
