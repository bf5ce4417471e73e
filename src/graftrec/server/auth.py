"""Who may ask."""

import hmac
import ipaddress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from graftrec.server.settings import ServerSettings

_PUBLIC_PATHS = frozenset({"/", "/docs", "/health", "/openapi.json"})
_PUBLIC_FOLDERS = ("/static/", "/static-offline-docs/")
"""These hold nothing of the model, and a browser cannot send a token for them."""


@dataclass(frozen=True)
class AuthMiddleware:
    app: ASGIApp
    settings: ServerSettings
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, path = dict(scope["headers"]), scope["path"]
        # A web page can point its own name at 127.0.0.1, and would then be let read the answers.
        if self.settings.is_loopback and not _is_own(headers.get(b"host", b""), self.settings.host):
            return JSONResponse({"detail": "the Host header must name localhost."}, 403)
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        scope["is_trusted"] = not self.token or (
            scheme.lower() == b"bearer" and hmac.compare_digest(given, self.token.encode())
        )
        if scope["is_trusted"] or path in _PUBLIC_PATHS or path.startswith(_PUBLIC_FOLDERS):
            return None
        detail = "send the server's token in the header Authorization: Bearer TOKEN."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


@lru_cache(64)
def _is_own(header: bytes, host: str) -> bool:
    try:
        name = urlsplit(f"//{header.decode()}").hostname or ""
        return name in ("localhost", host.lower()) or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
