"""Refuses a request before any route sees it: one without the token, and one from a web page."""

import hmac
import ipaddress
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from validator.remote.protocol import Refusal
from validator.service.routes import reply


class Guards:
    def __init__(self, app: ASGIApp, token: str | None, hosts: Iterable[str] | None) -> None:
        """`hosts` are further names that the server is called by. `None` allows any."""
        self._app, self._token = app, token
        self._hosts = hosts is not None and {name.lower() for name in ("localhost", socket.gethostname(), *hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._is_our_host(headers.get("host", "")):
            return reply(Refusal("The server does not answer to this host name; its --allow-host adds one."), 403)
        if "origin" in headers:  # only browsers send it
            return reply(Refusal("The server takes no request from a web page."), 403)
        if scope["path"] != "/health" and not self._has_token(headers.get("authorization", "")):
            return reply(Refusal("The token is missing or wrong."), 401, {"WWW-Authenticate": "Bearer"})
        # A page can post a form or plain text to any address without asking first, but not JSON.
        media_type = headers.get("content-type", "").split(";")[0].strip().lower()
        if scope["method"] == "POST" and media_type != "application/json":
            return reply(Refusal("Send the body as Content-Type: application/json."), 415)
        return None

    def _is_our_host(self, header: str) -> bool:
        """A page can point a name of its own at this machine. It cannot do that with an address."""
        if not self._hosts:
            return True
        try:
            name = (urlsplit(f"//{header}").hostname or "").rstrip(".")
            return name in self._hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def _has_token(self, header: str) -> bool:
        scheme, _, given = header.partition(" ")
        if self._token is None:
            return True
        return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self._token.encode())
