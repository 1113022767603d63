"""How long a mask's choice lasts, and that an old mask gives no other object."""

import json
import time

import numpy as np
import pytest
from driver_messages import raw
from raycast import Box
from rclpy.qos import DurabilityPolicy, QoSProfile
from ros_harness import messages
from sensor_msgs.msg import Image

from grasp_perception.ros.detector import masks

LEFT, RIGHT = Box((0.08, 0.04, 0.04), (-0.11, 0), 1.5), Box((0.08, 0.04, 0.04), (0.11, 0), 1.7)
STRANGER = Box((0.07, 0.035, 0.06), (-0.11, 0), 1.5)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Table:
    """A detector over boxes on a table, and a segmenter."""

    def __init__(self, rig, node, raycaster):
        self.rig, self.node, self.raycaster = rig, node, raycaster
        self.outline = raycaster.trace((LEFT, RIGHT))[3] == 0
        rig.connect_camera()
        assert self.sides(LEFT, RIGHT) == {-1, 1}

    def frame(self, *boxes):
        return messages(self.raycaster.frame(*boxes, noise=0.001))

    def sides(self, *boxes):
        """Return where these boxes get grasps: -1 on the left, and 1 on the right."""
        return {np.sign(pose.position.x) for pose in self.rig.ask(self.frame(*boxes)).poses}

    def detect(self, *boxes):
        """Return the reply of `~/detect`."""
        parts = self.frame(*boxes)
        self.rig.ask(parts)
        return json.loads(self.rig.trigger("detect", lambda: self.rig.send(parts)).message)

    def publish(self, mask, qos=LATCHED):
        """Publish a mask once, and wait until the node has it."""
        self.rig.connect_camera(qos, {"mask": (Image, "grasp_detector/mask")})
        self.rig.until(lambda: self.node._masks.subscription.publisher_qos)
        self.rig.send({"mask": raw(mask.astype(np.uint8), "mono8")})
        self.rig.until(lambda: self.node._masks.has_mask(None))
        self.wait(masks.MAX_STREAM_GAP_S)

    def end_publisher(self):
        self.rig.disconnect_camera("mask")
        self.rig.until(lambda: not self.node._masks.subscription.publisher_qos)

    def wait(self, seconds):
        later = time.monotonic() + seconds
        self.rig.until(lambda: time.monotonic() > later)


@pytest.fixture
def table(make_rig, start, small_raycaster):
    return Table(make_rig("masked"), start("masked"), small_raycaster)


@pytest.mark.parametrize("qos", [LATCHED, 10], ids=["latched", "volatile"])
def test_the_choice_outlasts_its_publisher_until_the_user_ends_it(table, qos):
    table.publish(table.outline, qos)
    table.end_publisher()
    table.wait(3.5)
    assert table.sides(LEFT, RIGHT) == table.sides(LEFT) == {-1}
    assert table.sides(RIGHT) == set()
    table.rig.connect_camera(topics={"mask": (Image, "grasp_detector/mask")})
    table.rig.until(
        lambda: table.sides(LEFT, RIGHT) == {-1, 1}, lambda: table.rig.send({"mask": Image()}), 0
    )


@pytest.mark.parametrize("publisher", ["stays", "ends"])
@pytest.mark.parametrize("shape", ["outline", "box", "click"])
def test_an_old_mask_gives_no_object_that_takes_the_chosen_ones_place(table, shape, publisher):
    mask, (rows, columns) = table.outline.copy(), table.outline.nonzero()
    if shape == "box":
        mask[rows.min() - 4 : rows.max() + 5, columns.min() - 4 : columns.max() + 5] = True
    elif shape == "click":
        mask[:] = False
        mask[round(rows.mean()), round(columns.mean())] = True
    table.publish(mask)
    if publisher == "ends":
        table.end_publisher()
    reply = table.detect(STRANGER, RIGHT)
    assert reply["grasps"] == []
    assert "What the mask covers has changed" in reply["reason"]
    assert table.sides(STRANGER, RIGHT) == set()
    assert table.sides(LEFT, RIGHT) == {-1}


def test_objects_come_and_go_in_a_region_while_its_publisher_stays(table):
    table.publish(np.indices(table.outline.shape)[1] < 80)
    assert table.sides(RIGHT) == set()
    assert table.sides(STRANGER, RIGHT) == {-1}
    table.end_publisher()
    assert table.sides(STRANGER, RIGHT) == set()


def test_a_stream_of_masks_follows_a_moving_object(table, monkeypatch):
    table.publish(table.outline)
    monkeypatch.setattr(masks, "MAX_STREAM_GAP_S", 60)
    first = table.node._masks._newest
    table.rig.send({"mask": first.message})
    table.rig.until(lambda: table.node._masks._newest is not first)
    assert table.sides(Box(LEFT.size, (-0.11, 0.012), LEFT.yaw), RIGHT) == {-1}


def test_a_mask_that_timed_out_gives_no_grasp(table):
    table.publish(table.outline)
    assert table.rig.set(mask_timeout=0.01).successful
    reply = table.detect(LEFT, RIGHT)
    assert reply["grasps"] == []
    assert "older than mask_timeout" in reply["reason"]


def test_a_mask_with_four_unnamed_channels_is_refused(table):
    rig, opaque = table.rig, np.dstack([table.outline] * 3 + [np.ones_like(table.outline)])
    rig.connect_camera(LATCHED, {"mask": (Image, "grasp_detector/mask")})
    rig.until(
        lambda: "the encoding '8UC4'" in table.node._diagnostics.message(),
        lambda: rig.send(table.frame(LEFT, RIGHT) | {"mask": raw(opaque.astype("u1"), "8UC4")}),
    )
