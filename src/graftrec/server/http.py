"""JSON in and out. FastAPI's own encoding takes longer than a list does."""

import hmac
import ipaddress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from graftrec.messages import GraftrecError
from graftrec.server.schemas import MAX_BODY, Problem, RecommendRequest

REQUEST_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {
                "schema": RecommendRequest.model_json_schema(),
                "example": {"history": ["1", "2"], "k": 5, "why": True},
            }
        },
    }
}
REFUSALS: dict[int | str, Any] = {"4XX": {"model": Problem, "description": "The cause."}}


_PUBLIC_PATHS = frozenset({"/", "/docs", "/health", "/openapi.json"})
_PUBLIC_FOLDERS = ("/static/", "/static-offline-docs/")
"""These hold nothing of the model, and a browser cannot send a token for them."""


@dataclass(frozen=True)
class AuthMiddleware:
    app: ASGIApp
    loopback_host: str | None
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, path = dict(scope["headers"]), scope["path"]
        # A web page can point its own name at 127.0.0.1, and would then be let read the answers.
        if self.loopback_host and not _is_own(headers.get(b"host", b""), self.loopback_host):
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


def as_json(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


async def read_request(request: Request) -> RecommendRequest:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise HTTPException(413, f"the body is over the limit of {MAX_BODY:,} bytes.")
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short.") from None
    return checked(body)


def checked(given: bytearray | dict[str, Any]) -> RecommendRequest:
    try:
        return (
            RecommendRequest(**given)
            if isinstance(given, dict)
            else RecommendRequest.model_validate_json(given)
        )
    except ValidationError as error:
        raise GraftrecError(_first_fault(error)) from None


async def refused(request: Request, error: Exception) -> Response:
    detail = str(error) if isinstance(error, GraftrecError) else _first_fault(error)
    return as_json({"detail": detail}, 422)


def _first_fault(error: Any) -> str:
    """Pydantic's own report would repeat the input, however large."""
    fault = error.errors()[0]
    place = ".".join(str(each) for each in fault["loc"][:2] if each != "query")
    return f"{place[:100] or 'the request'}: {fault['msg']}."
