"""The visualization topics."""

import numpy as np
import pytest
from rclpy.publisher import Publisher
from std_msgs.msg import Header

from grasp_perception.ros.detector import outputs
from grasp_perception.ros.detector.detection import FrameResult


@pytest.fixture(scope="module")
def detection(pipeline, box_frame):
    return FrameResult(Header(), box_frame, pipeline.detect(box_frame), np.eye(4), pipeline.tools)


def collect_messages(rig, topic, kind, detection, enough):
    """Show `detection`, and return the messages on `topic` once `enough` accepts them."""
    bugs, received = [], rig.received[topic]
    display = outputs.VisualizationPublishers(rig, lambda: bugs.append("raised"))
    rig.create_subscription(kind, f"~/{topic}", received.append, 10)
    rig.until(lambda: received, lambda: display.show(detection, Header()))
    rig.until(lambda: enough(received))
    display.close()
    assert not bugs
    return received


def test_only_subscribed_topics_are_drawn(make_rig, detection, monkeypatch):
    for unwanted in (
        "draw_normals",
        "draw_explanation",
        "encode_markers",
        "encode_cloud",
        "instance_image",
    ):
        monkeypatch.delattr(outputs, unwanted)
    assert (
        collect_messages(make_rig("quiet"), "overlay", outputs.Image, detection, bool)[0].width
        == 640
    )


def test_a_frames_messages_are_all_drawn_before_any_is_sent(make_rig, detection, monkeypatch):
    steps = []

    def draw(*_):
        steps.append("draw")
        return outputs.Image()

    topics = dict.fromkeys(("cloud", "overlay"), (outputs.Image, draw))
    monkeypatch.setattr(outputs, "_DRAWN", topics)
    monkeypatch.setattr(Publisher, "get_subscription_count", lambda _: 1)
    rig = make_rig("together")
    display = outputs.VisualizationPublishers(rig, lambda: steps.append("raise"))
    monkeypatch.setattr(Publisher, "publish", lambda *_: steps.append("send"))
    display.show(detection, Header())
    rig.until(lambda: len(steps) >= 4)
    display.close()
    assert steps == ["draw", "draw", "send", "send"]


def test_the_markers_are_cleared_when_no_more_frames_come(make_rig, detection, monkeypatch):
    monkeypatch.setattr(outputs, "MARKER_LIFETIME_S", 0.1)
    rig = make_rig("quiet")
    received = collect_messages(
        rig,
        "markers",
        outputs.MarkerArray,
        detection,
        lambda h: len(h) > 1 and len(h[-1].markers) == 1,
    )
    assert received[-1].markers[0].action == received[-1].markers[0].DELETEALL
