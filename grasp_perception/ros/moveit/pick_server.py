"""The pick node, whose services run the pick cycle on a robot under MoveIt."""

import json
from collections.abc import Callable
from functools import partial

from moveit_msgs.srv import GetCartesianPath
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import String
from std_srvs.srv import Trigger

from ...errors import GraspError
from ...picking.cycle import MEANS, PickCycle, PickResult
from ...picking.hand_eye import HandEyeSettings, load_hand_eye
from ...picking.hands import with_gripper_file
from ...picking.mounts import load_mounts
from ...picking.settings import PickSettings, TargetSettings, reject_misspelled_parameters
from ..common.parameters import LiveSettings, declare_settings, warn_of_ignored_files
from ..common.runtime import LoggingNode, SafeExecutor, describe_exception
from ..common.signals import stop_requested
from ..common.tf import publish_static
from .arm import MoveItArm
from .detector_client import DetectorClient
from .settings import RobotSettings
from .timeouts import TimeoutSpinner

SUCCESS_STATUSES = "picked", "placed", "planned", "hovering"
SHUTDOWN_DELAY_S = 0.3  # the time for the last response to be sent


class PickServer(LoggingNode):
    """The `pick` node, with `~/pick`, `~/clear`, `~/stop`, `~/forget_failures` and `~/result`.

    A service call only submits a job. `run` executes it, and meanwhile answers `~/stop` and other
    calls.
    """

    def __init__(self) -> None:
        super().__init__("pick")
        robot = declare_settings(self, RobotSettings)
        if not hasattr(GetCartesianPath.Request, "max_velocity_scaling_factor"):
            raise GraspError(
                "this MoveIt, as on Humble, would ignore `speed` and move along straight paths at "
                "full speed. Run the pick node on Jazzy or later, or take the detector's "
                "plan_grasps into your own pipeline."
            )
        robot = with_gripper_file(robot.gripper, robot)
        settings = declare_settings(self, PickSettings)
        mounts = load_mounts(robot.gripper, robot)
        hand_eye_settings = declare_settings(self, HandEyeSettings)
        choice = declare_settings(self, TargetSettings, writable=TargetSettings.model_fields)
        chosen = LiveSettings(self, choice, lambda settings: settings)
        reject_misspelled_parameters(
            name for name in self._parameter_overrides if not self.has_parameter(name)
        )
        warn_of_ignored_files(self)
        if hand_eye := load_hand_eye(hand_eye_settings, robot.base_frame):
            publish_static(self, [hand_eye])
            self.get_logger().info("publishing the pose of {1} in {0}".format(*hand_eye))
        self._stopping = False
        self._job: tuple[Callable[[], PickResult], Future] | None = None
        self._executor = SafeExecutor(self)
        self._spinner = TimeoutSpinner(self, self._executor, self._cancelled, robot.timeout)
        arm = MoveItArm(self._spinner, mounts, robot)

        def wanted() -> str | None:
            return chosen.current.target

        detector = DetectorClient(self._spinner, mounts, robot, wanted)
        cycle = PickCycle(
            arm,
            mounts,
            detector.detect,
            settings,
            lambda: self.get_clock().now().nanoseconds / 1e9,
            self._cancelled,
            partial(detector.report, avoid_for=settings.avoid_for),
            wanted,
        )

        def pick() -> PickResult:
            return cycle.pick(chosen.current.place_at, self._report)

        def forget() -> PickResult:
            cycle.forget_failures()
            detector.forget_failures()
            return PickResult("forgotten", "what has failed may be tried again")

        self._results = self.create_publisher(String, "~/result", 100)
        serve = partial(self.create_service, Trigger, callback_group=ReentrantCallbackGroup())
        serve("~/pick", partial(self._submit, pick, SUCCESS_STATUSES))
        serve("~/clear", partial(self._submit, partial(cycle.clear, self._report), ("empty",)))
        serve("~/forget_failures", partial(self._submit, forget, ("forgotten",)))
        serve("~/stop", self._on_stop)
        mode = "hovers over grasps" if settings.hover_only else "picks"
        mode = f"{mode} at {robot.speed:.0%} speed" if settings.execute else "only plans"
        self.get_logger().info(f"ready: {robot.group} {mode}")

    def run(self) -> None:
        """Spin the node and execute the submitted jobs, until the program should end."""
        while not stop_requested():
            if self._spinner.spin_until(lambda: self._job, 0.1) and self._job:
                job, future = self._job
                try:
                    result = job()
                except Exception as error:  # the cycle has told the arm to stop
                    problem = f"{describe_exception(error)}. Check that the robot stopped."
                    result = PickResult("failed", problem)
                self._report(result)
                self._job = None
                future.set_result(result)
        self._spinner.spin_until(lambda: False, SHUTDOWN_DELAY_S)

    async def _submit(
        self,
        job: Callable[[], PickResult],
        success_statuses: tuple[str, ...],
        _: Trigger.Request,
        response: Trigger.Response,
    ) -> Trigger.Response:
        """Hand `job` to `run` and reply with its result, or with "busy" if a job is under way."""
        result = PickResult("busy", "another call is under way, or the node is ending.")
        if self._job is None and not stop_requested():
            future = Future(executor=self._executor)
            self._job, self._stopping = (job, future), False
            result = await future
        response.success, response.message = result.status in success_statuses, str(result)
        return response

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._stopping = True
        response.success, response.message = True, "stopping" if self._job else "idle"
        return response

    def _cancelled(self) -> bool:
        return self._stopping or stop_requested()

    def _report(self, result: PickResult) -> None:
        if result.seconds:  # of one cycle, and not the summary of `~/clear`
            self._results.publish(String(data=json.dumps(result._asdict())))
        if result.status in (*SUCCESS_STATUSES, *MEANS, "empty", "forgotten"):
            self.get_logger().info(str(result))
        else:
            self.get_logger().warning(str(result))
