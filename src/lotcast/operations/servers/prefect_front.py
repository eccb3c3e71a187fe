"""What stands before Prefect's server in `lotcast up`: retries, and the way to MLflow's UI."""

import asyncio

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lotcast.operations.servers.mlflow_address import FORWARDED_PATH, last_address
from lotcast.operations.workspace.home import Workspace

_BUSY = 503
_RETRIES, _PAUSE_SECONDS = 15, 0.05


class PrefectFront:
    """ASGI middleware that repeats a request which met a busy database, and forwards to MLflow.

    SQLite refuses at once a transaction that has read and then wants to write while another
    writes. Prefect rolls it back and answers 503. Its Python client asks again, but its UI does
    not.
    """

    def __init__(self, app: ASGIApp, workspace: Workspace) -> None:
        self._app, self._workspace = app, workspace

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif scope["path"] == FORWARDED_PATH:
            # Under the host name that the browser used. It keeps the part after # by itself.
            there = Request(scope).base_url.replace(port=last_address(self._workspace).port)
            await RedirectResponse(there)(scope, receive, send)
        else:
            await self._insist(scope, receive, send)

    async def _insist(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[Message] = [await receive()]
        while unread[-1].get("more_body"):
            unread.append(await receive())
        for tried in range(_RETRIES + 1):
            await asyncio.sleep(_PAUSE_SECONDS * tried)
            if await self._answer(dict(scope), list(unread), receive, send, tried == _RETRIES):
                return

    async def _answer(
        self, scope: Scope, unread: list[Message], receive: Receive, send: Send, is_last: bool
    ) -> bool:
        is_refused = False

        async def replay() -> Message:
            return unread.pop(0) if unread else await receive()

        async def send_unless_refused(message: Message) -> None:
            nonlocal is_refused
            is_refused |= message.get("status") == _BUSY and not is_last
            if not is_refused:
                await send(message)

        try:
            await self._app(scope, replay, send_unless_refused)
        except Exception:
            # Starlette raises an error again after it has answered for it.
            if not is_refused:
                raise
        return not is_refused
