"""Keeps other sites that are open in the same browser from reading or acting."""

import re

from grpc import StatusCode
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spallwatch_services.gateway.errors import ApiError
from spallwatch_services.gateway.json_api import error_response
from spallwatch_services.runtime.network import is_loopback

_DEFAULT_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}


class SameSiteOnly:
    def __init__(self, app: ASGIApp, tokens_required: bool) -> None:
        self._app, self._tokens_required = app, tokens_required

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _DEFAULT_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        app = self._app
        if refusal := self._refusal(scope["method"], Headers(scope=scope)):
            app = error_response(ApiError(StatusCode.PERMISSION_DENIED, refusal))
        await app(scope, receive, send_guarded)

    def _refusal(self, method: str, headers: Headers) -> str:
        host = headers.get("host", "")
        # A site can point its own name at 127.0.0.1 and so become the same origin. It cannot get
        # a token that way, so with tokens any name will do.
        name = re.sub(r":\d+$", "", host).strip("[]").lower()
        if not (self._tokens_required or is_loopback(name)):
            return "without tokens, the gateway answers only as localhost or a loopback address"
        if site := headers.get("sec-fetch-site"):
            following_a_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
            allowed = site in ("same-origin", "none") or following_a_link
        else:
            # Browsers send Sec-Fetch-Site only to localhost and over TLS.
            allowed = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        return "" if allowed else "requests from other sites are refused"
