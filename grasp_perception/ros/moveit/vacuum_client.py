"""The vacuum's client, which switches it by a service and reads its sensor on a topic."""

from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool
from std_srvs.srv import SetBool

from ...picking.arm import PickError
from .settings import RobotSettings
from .timeouts import TimedServiceClient, TimeoutSpinner


class VacuumClient:
    """A vacuum behind std_srvs/SetBool, whose sensor keeps publishing whether the cup is sealed."""

    def __init__(self, spinner: TimeoutSpinner, settings: RobotSettings) -> None:
        self._spinner, self._settings = spinner, settings
        self._switch = TimedServiceClient(spinner, SetBool, settings.vacuum_service)
        self._sealed: bool | None = None
        spinner.node.create_subscription(
            Bool, settings.vacuum_topic, self._on_reading, qos_profile_sensor_data
        )

    def switch(self, on: bool) -> None:
        """Switch the vacuum, and wait until the sensor follows, or for `vacuum_time`."""
        if not (response := self._switch.call(SetBool.Request(data=on))).success:
            raise PickError(f"the vacuum did not switch: {response.message or 'no reason'}.")
        self._sealed = None
        followed = self._spinner.spin_until(lambda: self._sealed is on, self._settings.vacuum_time)
        if not (on or followed) and self.is_sealed():
            raise PickError("the cup does not let go. Check the vacuum, or raise vacuum_time.")

    def is_sealed(self) -> bool:
        """Return whether the cup holds something, from a new reading."""
        self._spinner.spin_until(lambda: False, self._settings.vacuum_time / 20)  # old readings
        self._sealed = None
        problem = f"{self._settings.vacuum_topic} is silent. Publish the sensor there, regularly."
        self._spinner.wait_or_raise(lambda: self._sealed is not None, problem)
        return bool(self._sealed)

    def _on_reading(self, reading: Bool) -> None:
        self._sealed = reading.data
