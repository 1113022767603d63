"""A check of a robot file: how many of the demo's grasps get a plan from a running move_group.

It takes the pick node's parameters, and nothing moves.
"""

import math
import sys
import time
from collections.abc import Iterator

import numpy as np
from rclpy.node import Node
from tqdm import tqdm

from ..errors import run_with_exit_status
from ..geometry.transforms import OrientedBox, make_pose, transform_grasp, yaw_rotation
from ..picking.arm import Arm, Detection, Situation
from ..picking.cycle import PickCycle, PickResult
from ..picking.hands import with_gripper_file
from ..picking.mounts import Mounts, load_mounts
from ..picking.settings import PickSettings
from ..picking.targets import object_name, support_box, symmetric_targets
from ..pipeline import GraspPipeline
from ..simulation.scenes import demo_frame
from ..utils.arrays import Array
from .common.parameters import declare_settings
from .common.runtime import SafeExecutor, ros_session
from .moveit.arm import MoveItArm
from .moveit.settings import RobotSettings
from .moveit.timeouts import TimeoutSpinner

CAMERA = (0.5, -0.4, 0.693), (0.9659, 0, 0, -0.2588)  # puts the table 0.5 m in front of the base
TABLE_DIRECTIONS_DEG = -75, 0, 75  # the table is turned about the base by each of these
REACH_SEEDS = 30  # a pose is out of reach if IK fails from this many random postures


def reach() -> None:
    """Plan a pick for each grasp, and print the failures, the counts and the widest swing."""
    with ros_session(lambda: Node("pick")) as node:
        robot = declare_settings(node, RobotSettings)
        robot = with_gripper_file(robot.gripper, robot)
        settings = declare_settings(node, PickSettings).model_copy(update={"execute": False})
        mounts = load_mounts(robot.gripper, robot)
        spinner = TimeoutSpinner(node, SafeExecutor(node), lambda: False, robot.timeout)
        arm, detections = MoveItArm(spinner, mounts, robot), list(demo_detections(robot.gripper))
        arm.prepare(moving=False)
        results = [_plan(arm, mounts, settings, each) for each in tqdm(detections, "planning")]
        arm.set_scene({}, None)
        beyond = [
            _explain(arm, mounts, settings.approach, detection, result)
            for detection, result in zip(detections, results, strict=True)
            if result.status != "planned"
        ]
    planned = [result for result in results if result.status == "planned"]
    print(f"{len(results)} grasps, {len(results) - sum(beyond)} reachable, {len(planned)} planned")
    if planned:
        swing = math.degrees(max(result.swing for result in planned))
        seconds = np.median([result.seconds["plan"] for result in planned])
        print(f"widest swing of a joint {swing:.0f}°, median time to plan {seconds:.1f} s")


def demo_detections(gripper: str) -> Iterator[Detection]:
    """Yield the demo's scene once for each of its grasps and each direction of the table."""
    pipeline = GraspPipeline(gripper=gripper)
    grasps = pipeline.detect(demo_frame())
    for degrees in TABLE_DIRECTIONS_DEG:
        camera = yaw_rotation(math.radians(degrees)) @ make_pose(*CAMERA)
        support = support_box(grasps.scene, camera)
        boxes = {
            object_name(o.id): OrientedBox(camera @ make_pose(o.center, o.orientation), o.size)
            for o in grasps.objects
        }
        for grasp in grasps:
            tool = pipeline.tools[str(grasp.tool)]
            pair = symmetric_targets(transform_grasp(grasp, camera), support, tool).values()
            yield Detection(list(pair), support, 0.0, objects=boxes)


def _plan(arm: Arm, mounts: Mounts, settings: PickSettings, detection: Detection) -> PickResult:
    """Return the outcome of a cycle that sees only this detection."""
    return PickCycle(arm, mounts, lambda _: detection._replace(stamp=time.time()), settings).run()


def _explain(
    arm: Arm, mounts: Mounts, approach: float, detection: Detection, result: PickResult
) -> bool:
    """Print why a grasp has no plan, and return whether it is out of the arm's reach.

    It is within reach if, with no obstacle, the arm has postures for both ends of the approach.
    """
    back = make_pose((0, 0, -approach))
    beyond = not any(
        all(
            _has_posture(arm, mounts.of(target.suction).link_pose(end))
            for end in (target.tcp, target.tcp @ back)
        )
        for target in detection.targets
    )
    position = detection.targets[0].tcp[:3, 3].round(3)
    print(f"at {position}, {'an end of the approach is out of reach' if beyond else result.detail}")
    return beyond


def _has_posture(arm: Arm, pose: Array) -> bool:
    names = list(arm.joints())
    seeds = np.random.default_rng(0).uniform(-math.pi, math.pi, (REACH_SEEDS, len(names))).tolist()
    return any(arm.solve(pose, dict(zip(names, seed, strict=True)), Situation()) for seed in seeds)


if __name__ == "__main__":
    sys.exit(run_with_exit_status(reach))
