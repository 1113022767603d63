"""Rate, latency and the reason for silence, in the log and on /diagnostics."""

import re
import threading
import time
from collections.abc import Callable
from statistics import median

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

PERIOD = 1.0  # seconds between diagnostics
REMINDER = 30.0  # seconds before the log repeats a complaint


class Health:
    def __init__(self, node: Node, device: str, input_trouble: Callable[[], str | None]) -> None:
        self._node, self._device, self._input_trouble = node, device, input_trouble
        self._lock = threading.Lock()
        self._state = DiagnosticStatus.OK, "waiting for the first frame"
        self._latencies: list[float] = []
        self._skipped = 0
        self._since = time.monotonic()
        self._logged: dict[str, float] = {}
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        node.create_timer(PERIOD, self._publish)

    def answered(self, summary: str, latency: float) -> None:
        with self._lock:
            self._state = DiagnosticStatus.OK, summary
            self._latencies.append(latency)

    def skipped(self, reason: str) -> None:
        with self._lock:
            self._state = DiagnosticStatus.ERROR, f"skipped a frame: {reason}"
            self._skipped += 1
            self._complain(self._state[1])

    def _complain(self, message: str) -> None:
        kind = re.sub(r"\b[\d.]+\b", "", message)  # one fault shows other numbers in every frame
        now = time.monotonic()
        self._logged = {key: at for key, at in self._logged.items() if now - at < REMINDER}
        if kind not in self._logged:
            self._logged[kind] = now
            self._node.get_logger().warning(message)

    def _publish(self) -> None:
        now = time.monotonic()
        with self._lock:
            level, message = self._state
            if trouble := self._input_trouble():
                level, message = DiagnosticStatus.WARN, trouble
                self._complain(trouble)
            latencies, self._latencies = self._latencies, []
        values = {
            "rate_hz": f"{len(latencies) / (now - self._since):.1f}",
            "latency_ms": f"{1000 * median(latencies):.0f}" if latencies else "",
            "frames_skipped": str(self._skipped),
            "device": self._device,
        }
        self._since = now
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name().lstrip("/"),
            message=message,
            hardware_id=self._device,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        header = Header(stamp=self._node.get_clock().now().to_msg())
        self._publisher.publish(DiagnosticArray(header=header, status=[status]))
