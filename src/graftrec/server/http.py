"""HTTP's side of a request: who may ask, strict parsing, JSON responses and errors.

FastAPI's own parsing ignores unknown and repeated parameters, and with its encoding takes longer
than a list does.
"""

import asyncio
import hmac
import ipaddress
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import filterfalse
from typing import Any, TypeVar
from urllib.parse import urlsplit

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from graftrec.messages import GraftrecError, quote
from graftrec.server.loading import UnknownItemError
from graftrec.server.schemas import MAX_ADDRESS, MAX_BODY, MAX_BRACKETS, MAX_FIELDS, UPLOAD_SECONDS
from graftrec.store.event_store import StoreError

Model = TypeVar("Model", bound=BaseModel)
Handler = Callable[[Request], Awaitable[Response]]

LONG_ADDRESS = f"an address or its headers are over {MAX_ADDRESS:,} bytes. Use a POST."
_PUBLIC_PATHS = frozenset({"/", "/docs", "/health", "/openapi.json"})
_PUBLIC_FOLDERS = ("/static/", "/static-offline-docs/")
"""These hold nothing of the model, and a browser cannot send a token for them."""
_TYPE_LABEL = re.compile(r"(?:str|int|float|bool)$|constrained-|function-|list\[|dict\[")
"""Pydantic puts these in the path of a fault within a union."""


@dataclass(frozen=True)
class AuthMiddleware:
    """Refuses a request that lacks the token, or that names a foreign host on loopback."""

    app: ASGIApp
    loopback_host: str | None
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, path = dict(scope["headers"]), scope["path"]
        # A web page can point its own name at 127.0.0.1, and would then be let read the answers.
        if self.loopback_host and not _is_local(headers.get(b"host", b""), self.loopback_host):
            return as_json({"detail": "the Host header must name localhost."}, 403)
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        scope["is_trusted"] = not self.token or (
            scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self.token.encode())
        )
        if scope["is_trusted"] or path in _PUBLIC_PATHS or path.startswith(_PUBLIC_FOLDERS):
            return None
        detail = "send the server's token in the header Authorization: Bearer TOKEN."
        return as_json({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


@lru_cache(64)
def _is_local(header: bytes, host: str) -> bool:
    try:
        name = urlsplit(f"//{header.decode()}").hostname or ""
        return name in ("localhost", host.lower()) or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def parse_query(request: Request, model: type[Model]) -> Model:
    """A GET's parameters as `model`. A list repeats its name; an object is JSON or KEY=VALUE."""
    if request.headers.get("content-length", "0") != "0" or "transfer-encoding" in request.headers:
        raise GraftrecError("a GET takes its parameters in the address, and has no body.")
    if len(request.scope["query_string"]) > MAX_ADDRESS:
        raise HTTPException(414, LONG_ADDRESS)
    types = _json_types(model)
    values: dict[str, Any] = {}
    for name in request.query_params:
        texts = request.query_params.getlist(name)
        if name not in types:
            known = ", ".join(types) or "none"
            raise GraftrecError(f"there is no parameter {quote(name)}. This route takes {known}.")
        if "array" in types[name]:
            values[name] = texts
        elif "object" in types[name]:
            values[name] = _as_object([x for text in texts for x in _pairs(name, text)])
        else:
            values |= _as_object([(name, text) for text in texts])
    return model.model_validate(values, strict=False)


def add_get(
    app: FastAPI, path: str, handler: Handler, model: type[BaseModel], answer: type[BaseModel]
) -> None:
    """Add a route whose handler calls `parse_query` with `model`, and describe it in OpenAPI."""
    schema = model.model_json_schema()
    parameters = [
        {"name": name, "in": "query", "required": name in schema.get("required", ())}
        | (
            {"content": {"application/json": {"schema": field}}}
            if _json_types(model)[name] & {"object", "array"} == {"object"}
            else {"schema": field}
        )
        for name, field in schema["properties"].items()
    ]
    app.get(path, response_model=answer, openapi_extra={"parameters": parameters})(handler)


def check_write(request: Request) -> None:
    """Refuse a change that a page of another origin asks for. A browser sends those unasked."""
    headers = request.headers
    if (site := headers.get("sec-fetch-site")) is not None:
        is_foreign = site not in ("same-origin", "none")
    else:
        origin, host = headers.get("origin"), headers.get("host")
        is_foreign = origin is not None and origin.partition("://")[2] != host
    if is_foreign:
        raise HTTPException(403, "a page of another origin cannot post events or erase users.")
    # No form can send this type, and no script without a permission that is never given.
    kind = headers.get("content-type", "").partition(";")[0].strip().lower()
    if request.method == "POST" and kind != "application/json":
        raise HTTPException(415, "send the header Content-Type: application/json.")


async def read_body(request: Request) -> bytes:
    if request.scope["query_string"]:
        raise GraftrecError("a POST takes its parameters in the body, and none in the address.")
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY:
                    raise HTTPException(413, f"the body is over the limit of {MAX_BODY:,} bytes.")
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short.") from None
    except TimeoutError:
        detail = f"the body did not arrive within {UPLOAD_SECONDS} seconds."
        raise HTTPException(408, detail, {"Connection": "close"}) from None
    return bytes(body)


def parse_body(body: bytes, model: type[Model]) -> Model:
    # A parser holds the interpreter throughout, and takes seconds over a million empty lists.
    if body.count(b"]") + body.count(b"}") > MAX_BRACKETS:
        raise GraftrecError(f"the body has over {MAX_BRACKETS:,} lists and objects.")
    try:
        _DECODER.decode(body.decode())
    except GraftrecError:
        raise
    except (ValueError, RecursionError) as error:
        raise GraftrecError(f"the request: Invalid JSON: {error}.") from None
    return model.model_validate_json(body)


def add_post(
    app: FastAPI,
    path: str,
    handler: Handler,
    model: type[BaseModel],
    answer: type[BaseModel],
    example: object,
) -> None:
    """Add a route whose handler calls `parse_body` with `model`, and describe it in OpenAPI."""
    schema = model.model_json_schema()
    # A reference would be sought in the whole document.
    for field in schema["properties"].values():
        if "$ref" in (items := field.get("items", {})):
            field["items"] = schema["$defs"].pop(items["$ref"].rpartition("/")[2])
    content = {"application/json": {"schema": schema, "example": example}}
    docs = {"requestBody": {"required": True, "content": content}}
    app.post(path, response_model=answer, openapi_extra=docs)(handler)


def as_json(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(content), status, headers, "application/json")


async def refused(request: Request, error: Exception) -> Response:
    """The response to a GraftrecError or a ValidationError."""
    if isinstance(error, StoreError):
        return as_json({"detail": str(error)}, 503, {"Retry-After": "1"})
    if not isinstance(error, ValidationError):
        status = 404 if isinstance(error, UnknownItemError) else 422
        return as_json({"detail": str(error).encode(errors="replace").decode()}, status)
    # Pydantic's own report would repeat the input, however large.
    faults = error.errors(include_url=False, include_context=False, include_input=False)
    # Of the types that a field may have, the one that came furthest is the one that was meant.
    own = [each for each in faults if each["loc"][:1] == faults[0]["loc"][:1]]
    fault = max(own, key=lambda each: len(each["loc"]))
    path = filterfalse(_TYPE_LABEL.match, map(str, fault["loc"]))
    place = ".".join(path)[:100] or "the request"
    return as_json({"detail": f"{place}: {fault['msg'].removeprefix('Value error, ')}."}, 422)


@cache
def _json_types(model: type[BaseModel]) -> dict[str, set[str | None]]:
    return {
        name: {each.get("type") for each in field.get("anyOf", [field])}
        for name, field in model.model_json_schema()["properties"].items()
    }


def _pairs(name: str, text: str) -> list[tuple[str, Any]]:
    if text.startswith("{"):
        try:
            from_json(text)  # Unlike the standard parser, it limits depth and refuses bad Unicode.
        except ValueError as error:
            raise GraftrecError(f"{name}: Invalid JSON: {error}.") from None
        return list(_DECODER.decode(text).items())
    key, sign, value = text.partition("=")
    if not sign:
        raise GraftrecError(f"{name} takes KEY=VALUE or a JSON object, not {quote(text)}.")
    return [(key, value)]


def _as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Pydantic would keep the last of two equal keys, and list a fault for each of a million."""
    if len(values := dict(pairs)) < len(pairs):
        [(name, times)] = Counter(name for name, _ in pairs).most_common(1)
        raise GraftrecError(f"{quote(name)} takes one value, and was given {times} times.")
    if len(values) > MAX_FIELDS:
        raise GraftrecError(f"an object has {len(values):,} keys, and the limit is {MAX_FIELDS}.")
    return values


_DECODER = json.JSONDecoder(object_pairs_hook=_as_object)
