import pytest
import rclpy
from rclpy.signals import SignalHandlerOptions
from rig import Rig


@pytest.fixture
def make_rig():
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    rigs = []

    def make(namespace):
        rigs.append(Rig(namespace))
        rigs[-1].listen("grasps")
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.destroy_node()
    rclpy.shutdown()
