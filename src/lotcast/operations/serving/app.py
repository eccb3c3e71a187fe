"""The HTTP routes, and the checks that a request passes before it is read."""

import hmac
import json
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any

import anyio
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from lotcast.core.errors import UserError
from lotcast.models.model import FittedModel
from lotcast.operations.serving.live import LiveModel
from lotcast.operations.serving.protocol import (
    TooLarge,
    table_from_csv,
    table_from_json,
    to_json_bytes,
)
from lotcast.tables import Table, to_csv_bytes

Reader = Callable[[FittedModel, bytes], Table]

_READERS: dict[str, Reader] = {"application/json": table_from_json, "text/csv": table_from_csv}
#: Smaller requests are answered sooner than a thread could be handed the work.
_INLINE_BYTES = 16_384
_LARGE_REQUESTS_AT_ONCE = 2
#: Only a few bodies may grow past this size at once. The others' senders are made to wait.
_SMALL_BODY_BYTES, _LARGE_BODIES_AT_ONCE = 262_144, 4
_QUEUE_SECONDS = 60
#: An upload ends when it pauses for this long, or falls this far behind the slowest rate.
STALL_SECONDS, _SLOWEST_BYTES_PER_SECOND = 15.0, 20_000
_LINGER_SECONDS = 10
_ERROR_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    408: "DEADLINE_EXCEEDED",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Connection": "close", "Retry-After": "5"},
}


class _Refusal(JSONResponse):
    """An error in MLflow's shape."""

    def __init__(self, status: int, message: str, *, unread: bool = False) -> None:
        content = {
            "error_code": _ERROR_CODES.get(status, "BAD_REQUEST"),
            "message": message.encode(errors="replace").decode(),
        }
        super().__init__(content, status, _HEADERS.get(status))
        self._unread = unread

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        # A client that is still sending would see a broken connection instead of the answer.
        with anyio.move_on_after(_LINGER_SECONDS):
            while self._unread and (await receive()).get("more_body"):
                pass
        await send({"type": "http.response.body"})


class _Routes:
    def __init__(self, live: LiveModel, max_bytes: int, token: str | None, hosts: set[str]) -> None:
        self._live, self._max_bytes, self._token, self._hosts = live, max_bytes, token, hosts
        self._threads = anyio.CapacityLimiter(_LARGE_REQUESTS_AT_ONCE)
        self._large_bodies = anyio.Semaphore(_LARGE_BODIES_AT_ONCE)
        self._release = version("lotcast")

    def _refuse_stranger(self, request: Request) -> Response | None:
        if self._token is None:
            # A web page can point its own host name at loopback, and then read the answers.
            if request.url.hostname in self._hosts:
                return None
            message = "Address this server as localhost, or start it with LOTCAST_SERVE_TOKEN."
            return _Refusal(403, message, unread=True)
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.encode("latin-1"), self._token.encode())
        if is_right and scheme.lower() == "bearer":
            return None
        return _Refusal(401, "Send the header `Authorization: Bearer TOKEN`.", unread=True)

    def _served(self) -> dict[str, Any]:
        identity = self._live.model.identity
        return {"name": identity and identity.name, "model_version": identity and identity.version}

    async def health(self, request: Request) -> Response:
        """Open to probes without the token, which learn nothing else."""
        details = self._served() | {"problem": self._live.problem}
        return JSONResponse({"status": "ok", **({} if self._refuse_stranger(request) else details)})

    async def version(self, request: Request) -> Response:
        answer = {"lotcast": self._release, **self._served()}
        return self._refuse_stranger(request) or JSONResponse(answer)

    async def invocations(self, request: Request) -> Response:
        if refusal := self._refuse_stranger(request):
            return refusal
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in _READERS:
            return _Refusal(415, f"Set Content-Type to {' or '.join(_READERS)}.", unread=True)
        with ExitStack() as held:
            body = await self._body(request, held)
            if isinstance(body, Response):
                return body
            as_csv = request.headers.get("accept", "").lower().startswith("text/csv")
            work = (self._live, _READERS[media_type], body, as_csv)
            if len(body) <= _INLINE_BYTES:
                return _answer(*work)
            return await anyio.to_thread.run_sync(_answer, *work, limiter=self._threads)

    async def _body(self, request: Request, held: ExitStack) -> bytes | Response:
        """Counted as it arrives, since a chunked body declares no length."""
        declared = int(request.headers.get("content-length", 0))
        body, has_more, has_place = bytearray(), True, False
        deadline = anyio.current_time() + STALL_SECONDS
        while max(declared, len(body)) <= self._max_bytes:
            if not has_more:
                return bytes(body)
            if len(body) > _SMALL_BODY_BYTES and not has_place:
                with anyio.move_on_after(_QUEUE_SECONDS) as queue:
                    await self._large_bodies.acquire()
                if queue.cancelled_caught:
                    return _Refusal(503, "Too many large requests at once. Try again.", unread=True)
                held.callback(self._large_bodies.release)
                has_place, deadline = True, anyio.current_time() + STALL_SECONDS
            with anyio.CancelScope(deadline=deadline) as upload:
                message = await request.receive()
            if upload.cancelled_caught:
                return _Refusal(408, "The request's body stopped arriving. Send it again.")
            if message["type"] == "http.disconnect":
                return Response(status_code=400)
            body += (chunk := message.get("body", b""))
            has_more = message.get("more_body", False)
            earned = len(chunk) / _SLOWEST_BYTES_PER_SECOND
            deadline = min(deadline + earned, anyio.current_time() + STALL_SECONDS)
        return _Refusal(
            413,
            f"The request is over {self._max_bytes:,} bytes, the limit. Send fewer rows at a "
            "time, or start the server with a larger --max-mb.",
            unread=has_more,
        )


def _answer(live: LiveModel, read: Reader, body: bytes, as_csv: bool) -> Response:
    try:
        with live.feed() as feed:
            table = read(feed.model, body)
            predictions, notes = feed.answer(table.frame)
    except UserError as error:
        return _Refusal(413 if isinstance(error, TooLarge) else 400, str(error))
    notes = table.notes + notes
    if as_csv:
        headers = {"Lotcast-Notes": json.dumps(notes)} if notes else None
        return Response(to_csv_bytes(predictions), media_type="text/csv", headers=headers)
    return Response(to_json_bytes(predictions, notes), media_type="application/json")


def _report_fault(request: Request, error: Exception) -> Response:
    return _Refusal(500, f"{type(error).__name__} in the server. Its log has the details.")


def create_app(live: LiveModel, max_bytes: int, token: str | None, hosts: set[str]) -> Starlette:
    """Build the web app. With no token, it answers only requests addressed to one of `hosts`."""
    routes = _Routes(live, max_bytes, token, hosts)
    return Starlette(
        routes=[
            Route("/invocations", routes.invocations, methods=["POST"]),
            Route("/ping", routes.health),
            Route("/health", routes.health),
            Route("/version", routes.version),
        ],
        exception_handlers={Exception: _report_fault},
    )
