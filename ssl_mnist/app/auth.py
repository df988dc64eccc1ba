"""Access control: only requests to the printed URL, from the app's own page, are served."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
FORBIDDEN_MESSAGE = "Open the full URL that `ssl-mnist label` printed."
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AuthMiddleware:
    """Checks each request's token, Host and Origin, and adds security headers to the response.

    The token is the first path segment, because a cookie would be sent to every local port.
    """

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self.app, self.token = app, token.encode()
        self.allowed_hosts = {f"{LOOPBACK}:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        is_allowed = scope["type"] == "lifespan" or self._is_authorized(scope)
        app = self.app if is_allowed else PlainTextResponse(FORBIDDEN_MESSAGE, 403)
        await app(scope, receive, send_with_headers)

    def _is_authorized(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host, token = headers.get("host"), scope["raw_path"][1:].partition(b"/")[0]
        return (
            host in self.allowed_hosts
            and headers.get("origin") in (None, f"http://{host}")
            and secrets.compare_digest(token, self.token)
        )
