"""The detector node: camera topics in, ranked grasp poses out."""

import json
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
from diagnostic_msgs.srv import AddDiagnostics
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.parameter import Parameter
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from ...data.messages import stamp_seconds
from ...data.messages.presets import CameraSettings, read_preset
from ...data.pick_log import PickLog
from ...data.saved_frames import DetectionInputs, save_inputs
from ...display.text import as_json
from ...errors import GraspError
from ...pipeline import GraspPipeline
from ...scene.limits import blank_robot
from ...scene.other_views import as_frame
from ...settings import Settings
from ...utils.files import expand_home
from ...words.matching import words_in
from ..common.parameters import LiveSettings, declare_settings, warn_of_ignored
from ..common.runtime import LoggingNode, has_messages
from ..common.signals import interruptible
from ..common.tf import NO_TF2_MESSAGE, TfClient, TransformUnavailableError
from .choices import ChoiceInputs
from .detection import FrameResult, NoFrameError, PendingRequests, Timestamp
from .diagnostics import OK, WARN, Diagnostics, DiagnosticState, diagnose_output_qos
from .inputs import CameraInputs, ReceivedFrame
from .masks import MaskInput
from .names import select_named
from .outcomes import OutcomeInput
from .outputs import GraspPublishers, VisualizationPublishers
from .processing import Configuration, FrameProcessor
from .robot import RobotFilter
from .settings import READ_ONLY_SETTINGS, NodeSettings, StartupSettings
from .world import OtherCameras


class DetectorNode(LoggingNode):
    """The `grasp_detector` node, which turns camera frames into published grasps.

    The executor's thread receives messages and keeps only the newest frame. A worker thread runs
    the detection, so old frames never queue up.
    """

    def __init__(self, **options: Any) -> None:
        """Load the weights and start the worker. `options` go to rclpy's `Node`."""
        super().__init__("grasp_detector", **options)
        self._startup = startup = declare_settings(self, StartupSettings)
        camera = self._declare_camera(startup.camera)
        writable = NodeSettings.model_fields.keys() - READ_ONLY_SETTINGS
        settings = declare_settings(self, NodeSettings, writable=writable)
        with interruptible(self.abandon):
            pipeline = GraspPipeline(**settings.model_dump(include=set(Settings.model_fields)))
        # On images this small, OpenCV's thread pool gains nothing and costs a third of a core.
        cv2.setNumThreads(1)
        self.transforms = TfClient(self)
        self.transforms.listen_to_static()  # it may say where gravity points
        self._live_settings = LiveSettings(self, settings, partial(self._configure, pipeline))
        self._attempted_configuration = self._live_settings.current  # of the last frame
        self._requests = PendingRequests()
        if camera.registered is False:
            self.transforms.listen()

        robot = RobotFilter(self, self.transforms, startup.robot_filter)
        self._diagnostics = Diagnostics(self, pipeline.device, self._overall_state, robot.status)
        self._outputs = GraspPublishers(self)
        self._visualization = VisualizationPublishers(self, self._diagnostics.record_exception)
        self._cleanup.callback(self._visualization.close)
        self._inputs = CameraInputs(self, camera, startup)
        self._masks = MaskInput(self, self._inputs, self.transforms.lookup_fixed)
        self._segmentations = MaskInput(
            self, self._inputs, self.transforms.lookup_fixed, "segmentation"
        )
        cameras = OtherCameras(self, self.transforms, camera, startup)
        self._choices = ChoiceInputs(self, self._inputs, self._offer_frame_again)
        self._processor = FrameProcessor(pipeline, self.transforms, cameras, self._choices, robot)
        log = PickLog(startup.pick_log, startup.pick_log_megabytes) if startup.pick_log else None
        self._outcomes = OutcomeInput(self, log, self._processor.report)
        self._create_services()
        warn_of_ignored(self)
        self._worker = threading.Thread(target=self._run_worker, name="detection")
        self._worker.start()
        self._cleanup.callback(self._worker.join)
        self._cleanup.callback(self._inputs.close)  # runs first, and makes the worker return
        weights = settings.weights or f"the shipped {settings.detector or 'resnet'} weights"
        weights = "no detector" if settings.detector == "none" else weights
        if settings.quality:
            weights = f"{weights} and the quality model {settings.quality}"
        self.get_logger().info(f"ready: running {weights} on device {pipeline.device}")

    def next_detection(self, name: str = "") -> FrameResult:
        """Return the result of a frame captured after this call, or raise `NoFrameError`.

        The frame may be up to `max_frame_age` older. It blocks for up to `frame_timeout`, so a
        callback that calls it needs a callback group of its own. If the `name` that will be sought
        holds words, their model loads first, so that the frame is not old by then.
        """
        if (text := words_in(name)) is not None:
            self._live_settings.current.pipeline.make_matcher().check(text)
        age, clock = self._settings.max_frame_age, self.get_clock().now().nanoseconds * 1e-9
        earliest = Timestamp(time.monotonic() - age, max(clock - age, 0))
        timeout = self._startup.frame_timeout
        if not (result := self._requests.wait(earliest, timeout, self._offer_frame_again)):
            raise NoFrameError(f"no answer in {timeout:g} s: {self._diagnostics.message()}")
        self._outcomes.remember(result)
        return result

    def detect(self, name: str | None = None) -> str:
        """Return the next frame's grasps and objects as JSON. A `name` chooses only for this."""
        if name is not None and not name.strip():
            raise GraspError("the name is empty. Give one such as text:mug, or call ~/detect.")
        result = self.next_detection(name or "")
        if name:
            to_poses = partial(self.transforms.lookup_newest, result.header.frame_id)
            objects = result.found.objects
            result = result.search(partial(select_named, name, result, objects, to_poses))
        reply = {"frame_id": result.header.frame_id, "stamp": stamp_seconds(result)}
        return json.dumps(reply | as_json(result.found, result.from_camera))

    def forget_failures(self) -> str:
        """Offer again the grasps and pushes that have failed, and say so."""
        self._processor.forget_failures()
        return "what has failed may be tried again"

    def save_frame(self) -> Path:
        """Add the newest frame to `save_folder`, with all that decides its grasps.

        It returns the path of the color image.
        """
        received = self._inputs.newest()
        max_age = max(self._startup.silence_timeout, self._settings.max_frame_age)
        if received is None or time.monotonic() - received.arrival > max_age:
            raise GraspError(f"there is no current frame: {self._diagnostics.message()}")
        return save_inputs(expand_home(self._settings.save_folder), self._inputs_of(received))

    def _inputs_of(self, received: ReceivedFrame) -> DetectionInputs:
        """Process a frame without publishing it, and return what the detection was given."""
        configuration = self._live_settings.current
        settings = configuration.settings
        received, refusal = self._with_masks(received, configuration)
        frame, _ = received.capture.decode(self.transforms.lookup_fixed)
        try:
            result = self._processor.process(received, configuration, refusal, afresh=True)
        except GraspError as error:  # such a frame is worth saving too
            return DetectionInputs(frame, settings, refusal=str(error))
        frame = blank_robot(frame, result.robot)  # a saved frame has no TF to find the robot by
        frame = replace(frame, pose=result.frame.pose, instances=result.frame.instances)
        if (choice := result.found.choice) is None:
            return DetectionInputs(frame, settings)
        if (self._choices.target or settings.text) and result.scene:
            frame = replace(frame, mask=choice.mask)
            refusal = refusal if choice.region.any() else result.found.reason
        others = [as_frame(view, frame) for view in choice.scene.others]
        return DetectionInputs(frame, settings, choice.scene.limits.to_workspace, others, refusal)

    def _with_masks(
        self, received: ReceivedFrame, configuration: Configuration
    ) -> tuple[ReceivedFrame, str | None]:
        """Return the frame with the user's mask and segmentation, and why not to trust them."""
        shared = configuration.pipeline, configuration.settings.mask_timeout
        segmentation, outdated = self._segmentations.newest(received, *shared)
        received, refusal = self._masks.apply(received, *shared)
        return received._replace(segmentation=segmentation), refusal or outdated

    @property
    def _settings(self) -> NodeSettings:
        return self._live_settings.current.settings

    def _create_services(self) -> None:
        """Create the services, which may block. The executor answers a call that raises."""
        serve = partial(self.create_service, Trigger, callback_group=ReentrantCallbackGroup())
        success = partial(Trigger.Response, success=True)
        serve("~/detect", lambda *_: success(message=self.detect()))
        serve("~/save_frame", lambda *_: success(message=str(self.save_frame())))
        serve("~/forget_failures", lambda *_: success(message=self.forget_failures()))
        # Of the standard services, only this one takes a text and returns a Trigger's answer.
        self.create_service(
            AddDiagnostics,
            "~/detect_object",
            lambda request, _: AddDiagnostics.Response(
                success=True, message=self.detect(request.load_namespace)
            ),
            callback_group=ReentrantCallbackGroup(),
        )
        markers = self.create_publisher(MarkerArray, "~/action_markers", 1)  # our layouts show it
        if has_messages(self, "moveit_msgs", "~/plan_grasps, with ~/next_action,"):
            from .grasp_service import CODES_HAVE_MESSAGES, PlanGraspsService, SceneTopics
            from .job_service import NextActionService

            shared = self, self.next_detection, self.transforms, SceneTopics(self)
            if CODES_HAVE_MESSAGES:  # only they tell a job that is done from one that is stuck
                NextActionService(*shared, self._processor, markers)  # clients wait for the next
            PlanGraspsService(*shared)
        if has_messages(self, "grasping_msgs", "~/find_objects"):
            from .find_objects import FindObjectsAction

            FindObjectsAction(self, self.next_detection)

    def _offer_frame_again(self) -> None:
        """Have a triggered camera's last frame processed again, after a call or a new choice."""
        self._inputs.offer_again(self._settings.max_frame_age)

    def _declare_camera(self, camera: str | None) -> CameraSettings:
        """Declare and return the camera's parameters.

        The preset named by `camera` gives only defaults, so the user can override each value.
        """
        preset = read_preset(camera)
        if preset.get("use_sim_time") and "use_sim_time" not in self._parameter_overrides:
            self.set_parameters([Parameter("use_sim_time", value=True)])
        return declare_settings(self, CameraSettings, preset)

    def _configure(self, pipeline: GraspPipeline, settings: NodeSettings) -> Configuration:
        """Build the configuration for `settings`, and listen to TF if they name a frame."""
        world = settings.world_frame not in (None, "none")
        if world or settings.target_frame or settings.workspace_frame or settings.recent_views:
            self.transforms.listen()
        pipeline = pipeline.with_settings(settings)
        if settings.text:
            pipeline.make_matcher().check(settings.text)
        return Configuration(settings, pipeline)

    def _overall_state(self, last: DiagnosticState) -> DiagnosticState:
        """Return the node's most serious problem, or its normal status if it has none.

        `last` is the outcome of the last frame.
        """
        settings = self._settings
        if problem := self._inputs.diagnose():
            return WARN, problem
        if settings.require_mask and not self._masks.has_mask(settings.mask_timeout):
            return WARN, f"no mask on {self._masks.subscription.topic}, and require_mask is set."
        # In on-demand mode no next frame clears an error, so a change of parameters clears it.
        reconfigured = (
            settings.on_demand and self._attempted_configuration is not self._live_settings.current
        )
        if last[0] != OK and not reconfigured:
            return last
        if settings.publish_tf and not self.transforms.available:
            return WARN, f"publish_tf is off: {NO_TF2_MESSAGE}."
        if qos_problem := diagnose_output_qos(self, self._outputs.topics):
            return WARN, qos_problem
        if settings.on_demand:
            idle = f"idle until a call to {self.get_fully_qualified_name()}/detect"
            reason = self._diagnostics.reason
            return OK, f"{idle}. The last frame had no grasp: {reason}" if reason else idle
        return last

    def _wants_frame(self, capture_time: Timestamp) -> bool:
        """Return whether to process a frame, given `require_mask` and `on_demand`."""
        settings = self._settings
        if settings.require_mask and not self._masks.has_mask(settings.mask_timeout):
            return False
        return not settings.on_demand or bool(self._requests.answered_by(capture_time))

    def _run_worker(self) -> None:
        """Process frames until the inputs are closed. An error skips only its own frame."""
        while received := self._inputs.wait_for_frame(self._wants_frame):
            configuration = self._live_settings.current
            try:
                self._process_frame(received, configuration)
            except GraspError as error:
                self._diagnostics.record_skip(
                    str(error), transient=isinstance(error, TransformUnavailableError)
                )
            except Exception:  # a bug must not leave a running node that never answers
                self._diagnostics.record_exception()
            self._attempted_configuration = configuration

    def _process_frame(self, received: ReceivedFrame, configuration: Configuration) -> None:
        """Process one frame, publish its result, and answer the calls that wait for it."""
        calls = self._requests.answered_by(received.capture_time)
        received, refusal = self._with_masks(received, configuration)
        result = self._processor.process(received, configuration, refusal, afresh=bool(calls))
        best = self._outputs.publish(result)
        latency = time.monotonic() - received.arrival
        self._requests.deliver(calls, result)
        if best and configuration.settings.publish_tf:
            self.transforms.broadcast(f"{self.get_fully_qualified_name()[1:]}/best_grasp", best)
        camera = Header(stamp=received.stamp, frame_id=received.capture.frame_id)
        self._visualization.show(result, camera)
        self._diagnostics.record_answer(result, latency)
