"""The straight moves in a moveit_msgs/Grasp."""

import math
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("moveit_msgs")

from picking.fake_arm import HAND, leaning_grasp
from std_msgs.msg import Header

from grasp_perception.picking.mounts import Mounts
from grasp_perception.ros.moveit.conversions import decode_grasp, encode_grasp


def direction(translation):
    vector = translation.direction.vector
    return np.array([vector.x, vector.y, vector.z])


def test_a_grasp_from_the_side_retreats_backward_and_a_little_up():
    grasp = encode_grasp("0", leaning_grasp(90), Mounts(HAND), 20.0, Header(frame_id="base"))
    assert direction(grasp.post_grasp_retreat) == pytest.approx((-0.991, 0, 0.132), abs=0.001)


def test_the_approach_is_along_the_links_own_axis():
    hand, target = replace(HAND, tcp_origin=(0, 0, 0, 0, math.pi / 2, 0)), leaning_grasp(20)
    grasp = encode_grasp("0", target, Mounts(hand), 20.0, Header(frame_id="base"))
    assert direction(grasp.pre_grasp_approach) == pytest.approx((1, 0, 0))
    assert direction(grasp.post_grasp_retreat) == pytest.approx((0, 0, 1))
    assert decode_grasp(grasp, Mounts(hand), "base").tcp == pytest.approx(target.tcp)
