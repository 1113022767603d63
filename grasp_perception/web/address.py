"""Where a server listens, and which requests it takes there."""

import ipaddress
import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..errors import GraspError

REFUSAL = "Pages of other sites may not use this server. Open it by its own address."


@dataclass(frozen=True)
class Address:
    """A host and a port, as the user gave them."""

    host: str
    port: int

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise GraspError(f"--port is {self.port}. Give 0 to 65535.")
        if not self.host:
            raise GraspError("--host is empty. Give an address of this machine.")

    def bind(self) -> socket.socket:
        """Return a socket that is bound here, or raise `GraspError`."""
        bound = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        try:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            bound.bind((self.host, self.port))
        except (OSError, TypeError) as error:
            bound.close()
            raise GraspError(
                f"cannot listen on {self.host}:{self.port}: {error}. Give another --host or --port."
            ) from error
        return bound

    def url(self, port: int) -> str:
        """Return the URL under which a server on this host and `port` is reached from here."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def accepts(self, host: str, origin: str | None) -> bool:
        """Return whether a request with these Host and Origin headers is from no other site's page.

        A site can point its own name at this machine, so a browser must use a name that is known.
        """
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if origin is not None and urlsplit(origin).netloc.lower() != host.lower():
                return False
        except ValueError:
            return False
        own = socket.gethostname().lower()
        known = _ip(name) or name in ("localhost", self.host.lower(), own, f"{own}.local")
        local = self.host == "localhost" or ((ip := _ip(self.host)) and ip.is_loopback)
        return bool(known or (origin is None and not local))


def _ip(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(name)
    return None
