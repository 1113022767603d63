"""The 3D page: its controls, and the loop that answers them."""

import html
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from io import StringIO
from queue import Empty, SimpleQueue
from typing import Any
from unittest.mock import patch

import numpy as np
import viser
import websockets.asyncio.server

from ..data.saved_frames import DetectionInputs
from ..display.overlay import draw_frame, draw_overlay
from ..errors import GraspError
from ..grasp import Grasp
from ..pipeline import GraspPipeline
from ..planning.results import Grasps
from ..toolset import PRESETS, cups_of
from .address import REFUSAL, Address
from .drawing import Cloud, draw_answer, draw_cloud

KEPT_FRAMES = 50  # of a bag or a camera, to step back through
PLAY_PERIOD_S = 0.3
SHOWN_GRASPS = 6
TOOLS = [*(name for name in PRESETS if name != "none"), "panda+cup_20"]
Pixel = tuple[float, float]
Reader = Callable[[], DetectionInputs]
Answer = Callable[[DetectionInputs, Pixel | None, str | None], tuple[Grasps, GraspPipeline]]


class FrameCursor:
    """A place in a source of frames. Of a stream, only the last few can be read again."""

    def __init__(self, readers: Iterable[Reader]) -> None:
        self._coming, self._index = iter(readers), -1
        self._read = deque[Reader](maxlen=None if isinstance(readers, Sequence) else KEPT_FRAMES)

    def step(self, forward: bool) -> Reader | None:
        """Go to the next or the previous frame, and return it. At an end, return None."""
        index = self._index + (1 if forward else -1)
        if index == len(self._read) and (reader := next(self._coming, None)):
            self._read.append(reader)
            index = len(self._read) - 1
        if not 0 <= index < len(self._read):
            return None
        self._index = index
        return self._read[index]


class Page(ExitStack):
    """A page that all its browsers share. Use it in a `with` statement, and call `run`."""

    def __init__(
        self,
        address: Address,
        readers: Iterable[Reader],
        answer: Answer,
        at: Pixel | None,
        text: str | None,
    ) -> None:
        super().__init__()
        self._frames, self._answer, self._at, self._text = FrameCursor(readers), answer, at, text
        if not (first := self._frames.step(forward=True)):
            raise GraspError("there is no frame to show. Check the source.")
        self._inputs = first()
        self._cloud, self._tool = Cloud.of(self._inputs.frame), self._inputs.settings.gripper
        self._events = SimpleQueue[Callable[[], None]]()  # viser calls back on threads of its own
        self._server = start_server(address)
        self.callback(self._server.stop)
        self.url = address.url(self._server.get_port())
        self._add_controls()
        self._server.scene.configure_default_lights(cast_shadow=False)
        draw_cloud(self._server.scene, self._cloud)
        self._handle(self._look_from_the_camera)

    def run(self) -> None:
        """Answer the controls until Ctrl-C."""
        while True:
            try:
                self._handle(self._events.get(timeout=PLAY_PERIOD_S))
            except Empty:
                if self._play.value:
                    self._handle(partial(self._step, True))

    def _add_controls(self) -> None:
        gui = self._server.gui
        gui.configure_theme(
            show_logo=False, show_share_button=False, control_layout="fixed", control_width="large"
        )
        gui.set_panel_label("grasp_perception")

        def later(action: Callable[..., None], *arguments: Any) -> None:
            self._events.put(partial(action, *arguments))

        def choose(at: Pixel | None) -> None:
            # At once, or it would wipe what is typed during a search.
            name.value = ""  # type: ignore[misc]
            later(self._choose, at, None)

        def click(event: viser.SceneClickEvent) -> None:
            if (pixel := self._cloud.pixel_on(event.ray_origin, event.ray_direction)) is not None:
                choose((float(pixel[0]), float(pixel[1])))

        steps = gui.add_button_group("Frame", ("Previous", "Next"))
        steps.on_click(lambda _: later(self._step, steps.value == "Next"))
        self._play = gui.add_checkbox("Play", False)
        tool = gui.add_dropdown("Tool", list(dict.fromkeys([self._tool, *TOOLS])))
        tool.on_update(lambda _: later(setattr, self, "_tool", tool.value))
        # No form: viser drops the last letters if the Enter key follows them quickly.
        name = gui.add_text("Name", self._text or "", hint="Words that name one object")
        name.on_update(lambda _: later(lambda: self._find(name.value.strip() or None)))
        gui.add_button("Show all objects").on_click(lambda _: choose(None))
        self._count = gui.add_slider("Grasps", 1, 20, 1, SHOWN_GRASPS)
        self._count.on_update(lambda _: later(lambda: None))
        self._server.scene.on_click()(click)
        self._report = gui.add_html("")
        self._overlay = gui.add_image(draw_frame(self._inputs.frame))

    def _handle(self, action: Callable[[], None]) -> None:
        """Carry out a control's action, and show the new answer or the error."""
        try:
            action()
            while not self._events.empty():  # as the letters of a name, which need one answer
                self._events.get()()
            if self._text:
                self._say(f"Looking for {self._text}. The first search takes a minute or two.")
            self._show()
        except GraspError as error:
            self._play.value = False  # type: ignore[misc]
            draw_answer(self._server.scene, (), (), (), {})
            self._overlay.image = draw_frame(self._inputs.frame)
            self._say(f"Error: {error}")

    def _choose(self, at: Pixel | None, text: str | None) -> None:
        self._at, self._text = at, text

    def _find(self, text: str | None) -> None:
        if text != self._text:  # a click empties the field too
            self._choose(None, text)

    def _step(self, forward: bool) -> None:
        if not (read := self._frames.step(forward)):
            self._play.value = False  # type: ignore[misc]
            return
        self._inputs, self._at = read(), None  # another object may be at that pixel
        self._cloud = Cloud.of(self._inputs.frame)
        draw_cloud(self._server.scene, self._cloud)

    def _look_from_the_camera(self) -> None:
        """Start each browser a little behind the camera, with gravity pointing down."""
        scene = self._answer(self._inputs, None, None)[0].scene
        up = scene.up if scene else np.array([0.0, -1, 0])
        depth = float(np.median(self._cloud.points[:, 2])) if len(self._cloud.points) else 1.0
        self._server.scene.set_up_direction(up)
        view = self._server.initial_camera
        view.look_at, view.up, view.fov = (0, 0, depth), up, 1.0
        view.position = np.array([0, 0.25, -0.15]) * depth  # or hands would be seen from behind

    def _show(self) -> None:
        inputs = self._inputs
        if self._tool != inputs.settings.gripper:
            changes = {"gripper": self._tool, "max_width": None}
            inputs = replace(inputs, settings=inputs.settings.model_copy(update=changes))
        grasps, pipeline = self._answer(inputs, self._at, self._text)
        shown, chosen = grasps[: self._count.value], grasps.choice.meant if grasps.choice else []
        with self._server.atomic():
            draw_answer(self._server.scene, grasps.objects, chosen, shown, pipeline.tools)
        self._overlay.image = draw_overlay(draw_frame(inputs.frame), shown, cups_of(pipeline.tools))
        lines = [f"No grasp. {grasps.reason}" if grasps.reason else _summary(grasps)]
        has_choice = grasps.choice and grasps.choice.explicit
        if not has_choice:
            lines.append("Click an object to choose it.")
        for each in grasps.objects:
            if each.id in chosen or not has_choice:
                lines.append(f"Object {each.id}: {each.reason or _summary(each.grasps)}")
        self._say(*lines)

    def _say(self, *lines: str) -> None:
        """Show the frame's name and some lines as plain text. viser's Markdown would run code."""
        title, *rest = (
            html.escape(each.encode(errors="replace").decode())
            for each in (self._inputs.frame.name, *lines)
        )
        self._report.content = (
            '<div id="report" style="padding: 0 .75em .75em; font-size: .8em">'
            f"<b>{title}</b>{''.join(f'<div>{line}</div>' for line in rest)}</div>"
        )


def start_server(address: Address) -> viser.ViserServer:
    """Return a running server that refuses other sites' pages.

    viser has no option for that, so the check goes into the call with which it starts to listen.
    """
    replace(address, port=0).bind().close()  # viser would wait forever for a host that is wrong
    serve, guarded = websockets.asyncio.server.serve, []

    def guarded_serve(*arguments: Any, process_request: Any, **options: Any) -> Any:
        def check(connection: Any, request: Any) -> Any:
            with suppress(LookupError):  # a repeated header
                if address.accepts(request.headers["Host"], request.headers.get("Origin")):
                    return process_request(connection, request)
            return connection.respond(HTTPStatus.FORBIDDEN, REFUSAL)

        guarded.append(True)
        return serve(*arguments, process_request=check, **options)

    with (
        patch.object(websockets.asyncio.server, "serve", guarded_serve),
        redirect_stdout(StringIO()),
    ):
        server = viser.ViserServer(address.host, address.port, verbose=False)
    if not guarded:
        server.stop()
        raise GraspError("this version of viser cannot refuse other sites. Install viser 1.1.")
    return server


def _summary(grasps: Sequence[Grasp]) -> str:
    best = grasps[0]
    tool = f" for {best.tool}" if best.tool else ""
    return f"{len(grasps)} grasp{'s' * (len(grasps) > 1)}, the best {best.score:.2f}{tool}."
