"""What stands between a server and the network: a password, and no entry for other web pages."""

import base64
import hmac
import ipaddress
from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

#: The browser itself then refuses the UIs' analytics, and any page that would frame them.
_POLICY = (
    b"content-security-policy",
    b"default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'",
)


def is_loopback(host: str) -> bool:
    """Whether a host name or address means this machine only."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def basic_header(login: str) -> str:
    """The Authorization header for `user:password`."""
    return f"Basic {base64.b64encode(login.encode()).decode()}"


class Guard:
    """ASGI middleware that demands one of the `user:password` logins, or else a loopback name."""

    def __init__(self, app: ASGIApp, logins: Sequence[str]) -> None:
        self._app = app
        self._accepted = [basic_header(login).encode() for login in logins]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", []), _POLICY]
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(Headers(scope=scope))
        if refusal is None:
            await self._app(scope, receive, send_with_policy)
        else:
            await (refusal if scope["type"] == "http" else WebSocketClose())(scope, receive, send)

    def _refusal(self, headers: Headers) -> PlainTextResponse | None:
        host = headers.get("host", "")
        is_foreign = headers.get("origin", f"http://{host}").partition("://")[2] != host
        # Images and scripts name no origin. A link from another site may still open the UI.
        is_embedded = (
            headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and headers.get("sec-fetch-dest") != "document"
        )
        if is_foreign or is_embedded:
            return PlainTextResponse("Other web pages may not use this server.", 403)
        if self._accepted:
            given = headers.get("authorization", "").encode()
            if any(hmac.compare_digest(given, accepted) for accepted in self._accepted):
                return None
            challenge = {"WWW-Authenticate": 'Basic realm="Lotcast", charset="UTF-8"'}
            return PlainTextResponse("Sign in as lotcast, with LOTCAST_PASSWORD.", 401, challenge)
        # A page whose own name was pointed at 127.0.0.1 counts as the same origin.
        name, _, port = host.rpartition(":")
        if not is_loopback(name if port.isdigit() else host):
            return PlainTextResponse("Use localhost, or set LOTCAST_PASSWORD.", 403)
        return None
