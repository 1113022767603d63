"""Fixtures that start ROS, a harness node and detectors within the test's process."""

from contextlib import ExitStack
from threading import Event, Thread

import pytest
import rclpy
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from ros_harness import HarnessNode

from grasp_perception.ros.common import tf
from grasp_perception.ros.common.runtime import ThreadedExecutor
from grasp_perception.ros.detector import diagnostics, inputs
from grasp_perception.ros.detector import node as detector


@pytest.fixture
def make_rig():
    """A function that creates a `HarnessNode` in a namespace, subscribed to the grasps."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    rigs = []

    def make(namespace):
        rigs.append(HarnessNode(namespace))
        rigs[-1].listen("grasps")
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.destroy_node()
    rclpy.shutdown()


@pytest.fixture
def start(make_rig, pipeline, monkeypatch):
    """A function that starts a detector on a thread, which is seconds quicker than a process.

    The detectors share the loaded weights, and their timers run faster.
    """
    monkeypatch.setattr(detector, "GraspPipeline", lambda **_: pipeline)
    monkeypatch.setattr(diagnostics, "DIAGNOSTICS_PERIOD_S", 0.05)
    monkeypatch.setattr(inputs, "PUBLISHER_POLL_PERIOD_S", 0.05)
    monkeypatch.setattr(tf, "DISCOVERY_TIME_S", 0.1)

    def start_detector(namespace, **parameters):
        overrides = [Parameter(name, value=value) for name, value in parameters.items()]
        node = detector.DetectorNode(namespace=namespace, parameter_overrides=overrides)
        executor, stopped = ThreadedExecutor(node), Event()

        def spin():
            while not stopped.is_set():
                executor.spin_once(timeout_sec=0.05)

        thread = Thread(target=spin)
        thread.start()
        for step in (node.destroy_node, thread.join, stopped.set):
            cleanup.callback(step)
        return node

    with ExitStack() as cleanup:
        yield start_detector
