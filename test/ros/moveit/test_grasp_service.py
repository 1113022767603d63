"""`~/plan_grasps`, over DDS with the real types."""

import math
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

pytest.importorskip("moveit_msgs")
pytest.importorskip("control_msgs")

from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from moveit_msgs.msg import CollisionObject, MoveItErrorCodes, PlanningSceneWorld
from moveit_msgs.srv import GraspPlanning
from raycast import Box, Raycaster
from ros.moveit.fake_servers import FakeDetector, answer, ask, grasp_at, spinning, until
from ros_harness import messages, node_command, running
from scipy.spatial.transform import Rotation
from shape_msgs.msg import Mesh, Plane, SolidPrimitive
from std_msgs.msg import Header

from grasp_perception.ros.moveit.conversions import LATCHED_QOS
from grasp_perception.session.classes import ClassBox, Classes


@pytest.fixture
def detector(make_rig):
    node = FakeDetector("service", "base")
    node.grasps = [grasp_at(0.0), grasp_at(0.2, score=0.7)]
    client = node.create_client(GraspPlanning, "grasp_detector/plan_grasps")
    node.plan = lambda **fields: answer(ask(client, GraspPlanning.Request(**fields)))
    with spinning(node):
        yield node


def xyz(vector):
    return vector.x, vector.y, vector.z


def axes(pose):
    return Rotation.from_quat([*xyz(pose.orientation), pose.orientation.w]).as_matrix()


def at(x):
    return Pose(position=Point(x=x, z=0.02))


def test_grasps_are_complete_and_come_in_both_wrist_orientations(detector):
    response = detector.plan(target=CollisionObject(id="cup", **solid(SolidPrimitive.SPHERE, 1.0)))
    assert response.error_code.val == MoveItErrorCodes.SUCCESS
    assert [grasp.grasp_quality for grasp in response.grasps] == [0.9, 0.9, 0.7, 0.7]
    assert len({grasp.id for grasp in response.grasps}) == 4
    for grasp, side in zip(response.grasps, (-1, 1), strict=False):
        pose = grasp.grasp_pose.pose
        assert grasp.grasp_pose.header.frame_id == "base"
        assert xyz(pose.position) == pytest.approx((0, 0, 0.02 + 0.1034))
        hand = axes(pose) @ Rotation.from_euler("z", -math.pi / 4).as_matrix()
        assert pytest.approx(np.array([[0, side, 0], [0, 0, -1]])) == hand[:, 1:].T
        opened, closed = grasp.pre_grasp_posture, grasp.grasp_posture
        assert opened.joint_names == closed.joint_names == ["panda_finger_joint1"]
        assert [*opened.points[0].positions, *closed.points[0].positions] == [0.03, 0]
        assert closed.points[0].effort[0] > 0
        assert grasp.allowed_touch_objects == ["cup"]
        for move, frame, z in (
            (grasp.pre_grasp_approach, "panda_link8", 1),
            (grasp.post_grasp_retreat, "base", 1),
            (grasp.post_place_retreat, "panda_link8", -1),
        ):
            assert move.direction.header.frame_id == frame
            assert xyz(move.direction.vector) == pytest.approx((0, 0, z), abs=0.01)
            assert 0 < move.min_distance < move.desired_distance


def solid(kind, *dimensions):
    shape = SolidPrimitive(type=kind, dimensions=dimensions)
    return {
        "pose": at(0.5),
        "primitives": [shape],
        "primitive_poses": [Pose(position=Point(x=-0.3))],
    }


def test_only_grasps_on_the_target_are_returned(detector):
    corners = [Point(x=0.2 + x, y=y, z=0.01) for x, y in ((-0.05, -0.05), (0.05, -0.05), (0, 0.05))]
    for fields in (
        solid(SolidPrimitive.BOX, 0.1, 0.04, 0.04),
        solid(SolidPrimitive.SPHERE, 0.03),
        solid(SolidPrimitive.CYLINDER, 0.5, 0.03),
        {"meshes": [Mesh(vertices=corners)]},
        {"pose": at(0.21)},
    ):
        grasps = detector.plan(target=CollisionObject(**fields)).grasps
        assert [grasp.grasp_quality for grasp in grasps] == [0.7, 0.7], fields


@pytest.mark.skipif(not find_spec("tf2_ros"), reason="needs tf2_ros")
def test_a_target_may_be_in_any_frame(detector):
    from tf2_ros import StaticTransformBroadcaster

    turned = Transform(translation=Vector3(x=0.5), rotation=Quaternion(z=1.0, w=0.0))
    shelf = TransformStamped(
        header=Header(frame_id="base"), child_frame_id="shelf", transform=turned
    )
    StaticTransformBroadcaster(detector).sendTransform(shelf)
    target = CollisionObject(header=Header(frame_id="shelf"), pose=at(0.3))
    assert [grasp.grasp_quality for grasp in detector.plan(target=target).grasps] == [0.7, 0.7]


def test_each_refusal_has_its_code_and_its_reason(detector):
    def refusal(**fields):
        response = detector.plan(target=CollisionObject(**fields))
        assert not response.grasps
        return response.error_code.val, response.error_code.message

    codes = MoveItErrorCodes
    assert refusal(pose=at(0.5)) == (
        codes.PLANNING_FAILED,
        "no grasp on the target, and 2 elsewhere",
    )
    assert refusal(pose=at(0.2), header=Header(frame_id="moon"))[0] == codes.FRAME_TRANSFORM_FAILURE
    assert refusal(planes=[Plane()])[0] == codes.INVALID_OBJECT_NAME
    assert refusal(**solid(SolidPrimitive.BOX, 0.1))[0] == codes.INVALID_OBJECT_NAME
    assert refusal(id="cup")[0] == codes.INVALID_OBJECT_NAME
    detector.grasps = []
    assert refusal() == (codes.PLANNING_FAILED, "empty: no object is there")
    detector.objects = {3: []}
    assert refusal() == (codes.PLANNING_FAILED, "objects remain (ids 3). no grasp in view")
    assert refusal(id="3") == (codes.PLANNING_FAILED, "it is too wide")
    detector.refusal = "the matrix is for another size"
    assert refusal() == refusal(id="cup") == (codes.PLANNING_FAILED, detector.refusal)
    detector.grasps = None
    assert refusal() == (codes.TIMED_OUT, "no answer in 5 s: the camera is off")


def test_an_unsure_choice_is_not_absent_even_if_another_of_its_class_is_outside_the_box(detector):
    cup, detector.objects = ClassBox("cup", 0.9, (0, 0, 9, 9)), {3: [grasp_at(-0.2)]}
    target = CollisionObject(**solid(SolidPrimitive.BOX, 0.1, 0.1, 0.04))
    target.type.key = "cup"
    detector._result = replace(detector._result, classes=Classes([cup], {3: cup}))
    assert detector.plan(target=target).error_code.val == MoveItErrorCodes.INVALID_OBJECT_NAME
    detector._result = replace(
        detector._result, classes=Classes([cup, cup._replace(score=0.8)], {3: cup})
    )
    code = detector.plan(target=target).error_code
    assert code.val == MoveItErrorCodes.PLANNING_FAILED
    assert code.message.startswith("'cup' is in view")


def test_objects_are_published_also_when_there_is_no_grasp(detector):
    worlds, detector.grasps, detector.objects = [], [], {3: []}
    detector.create_subscription(PlanningSceneWorld, "~/world", worlds.append, LATCHED_QOS)
    assert not detector.plan().grasps
    assert [each.id for each in until(lambda: worlds)[0].collision_objects] == [
        "support",
        "object_3",
    ]


def test_the_detector_answers_from_a_frame_after_the_call(make_rig):
    rig, raycaster, boxes = (
        make_rig("planner"),
        Raycaster(),
        [Box(xy=(x, 0)) for x in (-0.15, 0.15)],
    )
    before, after = (raycaster.frame(box) for box in boxes)
    client = rig.create_client(GraspPlanning, "grasp_detector/plan_grasps")
    rig.connect_camera()
    with running(
        node_command("detector_node", "planner", gripper="robotiq_2f85", frame_timeout=60)
    ):
        rig.ask(messages(before))
        rig.until(client.service_is_ready)
        rig.ask(messages(after))
        rig.received["grasps"].clear()
        call = client.call_async(GraspPlanning.Request())
        sent = []
        rig.until(call.done, lambda: rig.send(sent.append(messages(before)) or sent[-1]))
    best = call.result().grasps[0]
    assert best.grasp_pose.header.stamp in [parts["depth"].header.stamp for parts in sent]
    link = axes(best.grasp_pose.pose)
    pads = xyz(best.grasp_pose.pose.position) + 0.1439 * link[:, 2]
    closing_on_y = Rotation.from_matrix(link) * Rotation.from_euler("z", math.pi / 2)
    place, askew, _ = raycaster.errors(boxes[0], pads, closing_on_y.as_quat())
    assert (abs(place) < (0.06, 0.01, 0.05)).all()
    assert askew < 15
    assert best.pre_grasp_posture.joint_names == ["robotiq_85_left_knuckle_joint"]
    assert 0 <= best.pre_grasp_posture.points[0].positions[0] < 0.44  # which is 40 mm
