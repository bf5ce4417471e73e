"""The page's files, and what it asks for beyond the lists that it takes from the public API."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from pydantic import Field

from graftrec.server.explorer import catalogue, history, overview, search
from graftrec.server.handlers import Json
from graftrec.server.http import as_json
from graftrec.server.live import Rows
from graftrec.server.loading import Snapshot
from graftrec.server.schemas import (
    MAX_FIELDS,
    MAX_HISTORY,
    MAX_K,
    IdText,
    Many,
    Parameters,
    RecommendRequest,
)
from graftrec.server.service import Service

MAX_SEARCH = 200
"""Characters. Each word costs a pass over the catalogue."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    # Or after an upgrade, a browser would mix cached modules with new ones.
    "Cache-Control": "no-cache",
}


class _PageFiles(StaticFiles):
    def file_response(self, *arguments: Any, **keywords: Any) -> Response:
        response = super().file_response(*arguments, **keywords)
        response.headers.update(_HEADERS)
        return response


class SearchRequest(Parameters):
    kind: Literal["user", "item"]
    text: str = Field("", max_length=MAX_SEARCH)
    k: int = Field(10, ge=1, le=MAX_K)


class ItemsRequest(Parameters):
    items: Many[IdText] = Field(max_length=MAX_HISTORY)
    columns: Many[str] = Field([], max_length=MAX_FIELDS)
    most: int = Field(0, ge=0, le=MAX_FIELDS)


class ValuesRequest(Parameters):
    column: str


class RuleRequest(Parameters):
    rule: str


class HistoryRequest(Parameters):
    user: IdText
    offset: int = Field(0, ge=0)
    k: int = Field(10, ge=1, le=MAX_K)


class MixRequest(Parameters):
    user: IdText | None = None
    liked: Many[IdText] = Field([], max_length=MAX_HISTORY)
    picks: Many[IdText] = Field(max_length=MAX_K)


def add_routes(app: FastAPI, service: Service) -> None:
    files = _PageFiles(directory=Path(__file__).parents[1] / "static")
    app.mount("/static", files)

    @app.get("/", include_in_schema=False)
    async def page(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    def route(path: str, method: str, model: type[Parameters], work: Callable[..., Json]) -> None:
        """`work` takes a snapshot and the fields of `model`, with a user's events for their id."""

        async def answer(request: Request) -> Response:
            fields = dict(await service.parameters(request, model))
            people = [RecommendRequest(user=fields.pop("user"))] if "user" in fields else []

            def run(snapshot: Snapshot, people: list[RecommendRequest], rows: Rows) -> Json:
                events = [history.events_of(snapshot.loaded, each, rows) for each in people]
                return work(snapshot, *events, **fields)

            return as_json(await service.slowly(request, run, people))

        app.add_api_route(f"/explore/{path}", answer, methods=[method], include_in_schema=False)

    route("model", "GET", Parameters, overview.describe_model)
    route("search", "GET", SearchRequest, search.matches)
    route("items", "POST", ItemsRequest, catalogue.describe_items)
    route("values", "GET", ValuesRequest, catalogue.column_values)
    route("rule", "GET", RuleRequest, catalogue.count_matching)
    route("history", "GET", HistoryRequest, history.page)
    route("mix", "POST", MixRequest, history.category_mix)
