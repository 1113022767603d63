"""Which requests a server takes."""

import socket

import pytest

from grasp_perception import GraspError
from grasp_perception.web.address import Address


@pytest.mark.parametrize(
    ("listens", "host", "origin", "accepted"),
    [
        ("127.0.0.1", "127.0.0.1:80", None, True),
        ("127.0.0.1", "localhost:9", "http://localhost:9", True),  # through a tunnel
        ("127.0.0.1", "[::1]:80", "http://[::1]:80", True),
        ("127.0.0.1", "127.0.0.1:80", "https://shop.example", False),
        ("127.0.0.1", "127.0.0.1:80", "http://127.0.0.1:81", False),
        ("127.0.0.1", "127.0.0.1:80", "null", False),
        ("127.0.0.1", "shop.example:80", "http://shop.example:80", False),
        ("127.0.0.1", "shop.example:80", None, False),
        ("127.0.0.1", "[", None, False),
        ("0.0.0.0", "192.0.2.5:80", "http://192.0.2.5:80", True),
        ("0.0.0.0", "container:80", None, True),
        ("0.0.0.0", "shop.example:80", "http://shop.example:80", False),
    ],
)
def test_other_sites_pages_are_refused(listens, host, origin, accepted):
    assert Address(listens, 80).accepts(host, origin) is accepted


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(GraspError, match="--port"):
        Address("127.0.0.1", taken.getsockname()[1]).bind()
