"""The `serve` command, which finds grasps for HTTP requests."""

from ..pipeline import GraspPipeline
from ..settings import Settings
from ..web.address import Address


def serve(host: str = "127.0.0.1", port: int = 8000, settings: Settings = Settings()) -> int:
    """Answer `POST /detect` over HTTP, as `detect --json` does. /docs describes the request.

    Args:
        host: The address to listen on. 0.0.0.0 lets everyone on your network use the service.
        port: The port to listen on. 0 takes a free one.
    """
    import uvicorn

    from ..web.service import make_app

    address = Address(host, port)
    with address.bind() as socket:
        app = make_app(GraspPipeline(**settings.model_dump()), address)
        socket.listen()
        url = address.url(socket.getsockname()[1])
        print(f"Listening on {url}. {url}/docs describes the request.", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([socket])
    return 0
