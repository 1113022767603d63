"""`~/find_objects`, and `~/plan_grasps` for one object, on the real detector."""

import numpy as np
import pytest

pytest.importorskip("moveit_msgs")
pytest.importorskip("grasping_msgs")

from action_msgs.msg import GoalStatus
from grasping_msgs.action import FindGraspableObjects
from moveit_msgs.msg import CollisionObject, MoveItErrorCodes
from moveit_msgs.srv import GraspPlanning
from raycast import Box
from rclpy.action import ActionClient
from ros_harness import make_transform, messages, pose_values
from std_msgs.msg import Header

from grasp_perception.data.messages.clouds import decode_cloud
from grasp_perception.geometry.transforms import OrientedBox, make_pose
from grasp_perception.ros.moveit.conversions import encode_boxes
from grasp_perception.session.classes import ClassBox

BOXES = [Box((0.08, 0.04, 0.04), (x, 0), 1.5) for x in (-0.11, 0.11)]


@pytest.fixture
def rig(make_rig, small_raycaster):
    rig = make_rig("finder")
    rig.connect_camera()
    frame = small_raycaster.frame(*BOXES)
    rig.stream = lambda: rig.send(messages(frame))
    rig.finder = ActionClient(rig, FindGraspableObjects, "grasp_detector/find_objects")
    yield rig
    rig.finder.destroy()


def send_goal(rig, plan_grasps=True):
    rig.until(rig.finder.server_is_ready)
    goal = FindGraspableObjects.Goal(plan_grasps=plan_grasps)
    return rig.until(rig.finder.send_goal_async(goal).result)


def test_find_objects_gives_boxes_grasps_and_the_table(rig, start, small_raycaster):
    tf2 = pytest.importorskip("tf2_ros")
    start("finder", target_frame="base_link", on_demand=True, frame_timeout=60)
    link = make_transform(
        "base_link", "eye", small_raycaster.position + (0, 0, 0.7), small_raycaster.rotation
    )
    tf2.StaticTransformBroadcaster(rig).sendTransform(link)
    answer = rig.until(send_goal(rig).get_result_async().result, rig.stream)
    assert answer.status == GoalStatus.STATUS_SUCCEEDED

    (table,) = answer.result.support_surfaces
    position, orientation = pose_values(table.primitive_poses[0])
    assert position[2] + table.primitives[0].dimensions[2] / 2 == pytest.approx(0.7, abs=0.002)
    assert orientation == pytest.approx((0, 0, 0, 1), abs=0.005)
    assert table.surface.coef == pytest.approx((0, 0, 1, -0.7), abs=0.005)
    found = sorted(answer.result.objects, key=lambda o: o.object.primitive_poses[0].position.x)
    for each, box in zip(found, BOXES, strict=True):
        thing, center = each.object, box.center + (0, 0, 0.7)
        assert (thing.header.frame_id, thing.support_surface) == ("base_link", table.name)
        assert pose_values(thing.primitive_poses[0])[0] == pytest.approx(center, abs=0.008)
        assert list(thing.primitives[0].dimensions) == pytest.approx(box.size, abs=0.012)
        points = decode_cloud(thing.point_cluster).records
        assert np.median(points["x"]) == pytest.approx(center[0], abs=0.01)
        assert each.grasps[0].grasp_pose.pose.position.x == pytest.approx(center[0], abs=0.06)
        assert each.grasps[0].allowed_touch_objects == [thing.name]

    again = rig.until(send_goal(rig, False).get_result_async().result, rig.stream).result
    assert {o.object.name for o in again.objects} == {o.object.name for o in found}
    assert not any(each.grasps for each in again.objects)


def test_find_objects_aborts_without_a_frame_and_may_be_canceled(rig, start):
    start("finder", frame_timeout=1)
    aborted, canceled = send_goal(rig), send_goal(rig)
    canceled.cancel_goal_async()
    statuses = [rig.until(goal.get_result_async().result).status for goal in (aborted, canceled)]
    assert statuses == [GoalStatus.STATUS_ABORTED, GoalStatus.STATUS_CANCELED]


def test_a_better_grasp_elsewhere_does_not_hide_the_one_on_a_targets_shape(rig, start):
    start("finder", on_demand=True, frame_timeout=60, max_grasps=1)
    for x in (-0.11, 0.11):
        target = encode_boxes("", [OrientedBox(make_pose((x, 0, 1)), (0.1, 1, 2))], Header())
        call = rig.call_async(GraspPlanning, "plan_grasps", GraspPlanning.Request(target=target))
        grasps = rig.until(call.result, rig.stream).grasps
        assert [np.sign(each.grasp_pose.pose.position.x) for each in grasps] == [np.sign(x)] * 2


def test_plan_grasps_spends_the_search_on_an_id_or_a_class(rig, start, small_raycaster):
    node = start("finder", on_demand=True, frame_timeout=60, max_grasps=2)
    rows, columns = np.nonzero(small_raycaster.trace(BOXES)[3] == 1)
    bounds = columns.min(), rows.min(), columns.max(), rows.max()
    node._processor._choices.boxes = [ClassBox("sponge", 0.9, bounds)]

    def plan(name):
        request = GraspPlanning.Request(target=CollisionObject(id=name))
        return rig.until(rig.call_async(GraspPlanning, "plan_grasps", request).result, rig.stream)

    def sides(name):
        return [np.sign(grasp.grasp_pose.pose.position.x) for grasp in plan(name).grasps]

    assert sorted(sides("")) == [-1, -1, 1, 1]
    assert sides("sponge") == [1] * 4
    assert sorted([sides("1"), sides("2")]) == [[-1] * 4, [1] * 4]
    refusal = plan("banana")
    assert not refusal.grasps
    assert refusal.error_code.val == MoveItErrorCodes.INVALID_OBJECT_NAME
    assert "(sponge)" in refusal.error_code.message
