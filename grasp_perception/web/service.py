"""The HTTP service, whose `POST /detect` answers as `detect --json` does."""

import base64
import re
import threading
from collections.abc import Awaitable, Callable
from textwrap import shorten
from typing import Annotated

import numpy as np
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel, ConfigDict, Field

from ..data.images import decode_color, decode_depth, decode_instances, decode_mask
from ..display.text import format_json
from ..errors import GraspError, error_context
from ..frame import Frame
from ..grasp import Grasp
from ..pipeline import GraspPipeline
from ..utils.arrays import Array
from .address import REFUSAL, Address

MAX_BODY_BYTES, MAX_ERROR_LENGTH = 64 * 2**20, 600
Vector = tuple[float, float, float]
Row = tuple[float, float, float, float]
Words = Annotated[str, Field(max_length=300)]


class DetectRequest(BaseModel):
    """A frame. Each image is a file's content in base64. Give color, depth or both."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    color: str | None = Field(default=None, description="A PNG or JPEG image.")
    depth: str | None = Field(
        default=None, description="A 16-bit PNG in millimeters, registered to color. 0 is a hole."
    )
    camera: tuple[Vector, Vector, Vector] | list[float] | None = Field(
        default=None,
        description="The color camera's 3x3 matrix, as rows or as nine numbers. Depth needs it.",
    )
    pose: tuple[Row, Row, Row, Row] | None = Field(
        default=None, description="4x4, from the optical frame to a world whose +z is up."
    )
    up: Vector | None = Field(default=None, description="Against gravity, in the optical frame.")
    at: tuple[float, float] | None = Field(
        default=None, description="A pixel's column and row. Only the object there gets grasps."
    )
    text: Words | None = Field(default=None, description="Words that name the object to grasp.")
    mask: str | None = Field(default=None, description="A PNG, nonzero where grasps are wanted.")
    instances: str | None = Field(default=None, description="A PNG with an id for each object.")
    name: Words = Field(default="", description="The answer's `frame`.")

    def frame(self) -> Frame:
        """Return the frame, or raise `GraspError`."""
        return Frame(
            self._image("color", decode_color),
            self._image("depth", decode_depth),
            None if self.camera is None else np.array(self.camera),
            self._image("mask", decode_mask),
            up=self.up,
            pose=self.pose,
            instances=self._image("instances", decode_instances),
        )

    def _image(self, name: str, decode: Callable[[bytes], Array]) -> Array | None:
        if (text := getattr(self, name)) is None:
            return None
        with error_context(name):
            try:  # `base64` breaks its lines, and a browser writes a data URL
                content = base64.b64decode(re.sub(r"^data:[^,]*,|\s", "", text), validate=True)
            except ValueError as error:
                raise GraspError("this is not base64. Encode the image file's bytes.") from error
            return decode(content)


class FoundObject(BaseModel):
    """An object's upright box, with its own grasps or the reason for none."""

    id: int
    center: Vector
    size: Vector
    orientation: Row
    reason: str | None
    grasps: list[Grasp]


class Answer(BaseModel):
    """Grasps, best first, or the reason for none. Poses are in meters in the optical frame."""

    frame: str
    grasps: list[Grasp]
    reason: str | None
    objects: list[FoundObject]


class Problem(BaseModel):
    """The cause and the remedy."""

    detail: str


def make_app(pipeline: GraspPipeline, address: Address) -> FastAPI:
    """Return the service for a server at `address`. It works on one request at a time."""
    app, turn = FastAPI(title="grasp_perception", redoc_url=None), threading.Lock()

    def answer(body: bytearray) -> str:
        with turn:  # which also bounds the memory of decoded images
            with error_context("bad request"):
                request = DetectRequest.model_validate_json(body)
            grasps = pipeline.detect(request.frame(), at=request.at, text=request.text)
            return format_json(request.name, grasps)

    @app.middleware("http")
    async def refuse_other_sites(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if address.accepts(request.headers.get("host", ""), request.headers.get("origin")):
            return await proceed(request)
        return JSONResponse({"detail": REFUSAL}, 403)

    @app.get("/", include_in_schema=False)
    def home() -> Response:
        return RedirectResponse("/docs")

    content = {"application/json": {"schema": DetectRequest.model_json_schema()}}

    # The body is read here, since FastAPI sets no limit on it, and echoes it in its errors.
    @app.post(
        "/detect",
        response_model=Answer,
        responses={status: {"model": Problem} for status in (400, 403, 413)},
        openapi_extra={"requestBody": {"required": True, "content": content}},
    )
    async def detect(request: Request) -> Response:
        """Find grasps in one frame. No grasp is a normal answer. Nothing is remembered."""
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                limit = f"{MAX_BODY_BYTES // 2**20} MiB"
                raise HTTPException(413, f"the request is over {limit}. Use a lower resolution.")
        try:
            return Response(await run_in_threadpool(answer, body), media_type="application/json")
        except GraspError as error:
            raise HTTPException(400, shorten(str(error), MAX_ERROR_LENGTH)) from error

    return app
