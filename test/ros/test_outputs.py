from std_msgs.msg import Header

from grasp_perception.gripper import PANDA
from grasp_perception.pipeline import trace
from grasp_perception.ros import outputs
from grasp_perception.stopwatch import Stopwatch


def test_only_what_someone_listens_to_is_drawn(make_rig, pipeline, box_frame, monkeypatch):
    for unwanted in ("draw_normals", "encode_markers"):
        monkeypatch.delattr(outputs, unwanted)
    rig = make_rig("quiet")
    topics = outputs.Outputs(rig, PANDA)
    rig.create_subscription(outputs.Image, "~/overlay", rig.heard["overlay"].append, 1)
    answer = trace(pipeline, box_frame, Stopwatch())
    heard = rig.until(lambda: rig.heard["overlay"], lambda: topics.publish(*answer, Header()))
    assert heard[0].width == 640
