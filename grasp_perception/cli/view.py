"""The `view` command, which shows frames and their grasps on a 3D page."""

import sys
import webbrowser
from collections.abc import Callable, Iterable
from pathlib import Path

import tyro

from ..data.saved_frames import DetectionInputs
from ..settings import Settings
from ..simulation.scenes import demo_frame
from ..web.address import Address
from .sources import NO_BAG_FLAGS, NO_SOURCE_FLAGS, BagFlags, GraspFinder, SourceFlags, open_source


def view(
    folder: tyro.conf.Positional[Path | None] = None,
    host: str = "127.0.0.1",
    port: int = 8080,
    at: tuple[float, float] | None = None,
    text: str | None = None,
    source: SourceFlags = NO_SOURCE_FLAGS,
    settings: Settings = Settings(),
    bag: BagFlags = NO_BAG_FLAGS,
) -> int:
    """Show frames, their objects and their grasps on a 3D page in the browser.

    Args:
        folder: Anything that `detect` reads. If nothing is given, the page shows the demo scene.
        host: The address to listen on. 0.0.0.0 lets everyone on your network use the page.
        port: The port to listen on. If it is taken, the next free one is used.
        at: A pixel's column and row, whose object is chosen at first.
        text: Words that name the object that is chosen at first.
        bag: As for `detect`.
    """
    from ..web.page import Page

    address = Address(host, port)
    readers: Iterable[Callable[[], DetectionInputs]]
    if folder or source != NO_SOURCE_FLAGS or bag != NO_BAG_FLAGS:
        readers = open_source(folder, source, bag, settings)
    else:
        readers = [lambda: DetectionInputs(demo_frame(), settings)]
    with Page(address, readers, GraspFinder(source, settings), at, text) as page:
        print(f"Open {page.url} in a browser. Ctrl-C ends the page.", flush=True)
        if sys.stdout.isatty():
            webbrowser.open(page.url)
        page.run()
    return 0
