"""The application: its routes, and the thread that reloads its files."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from graftrec.messages import GraftrecError, note, quote
from graftrec.model.pipeline import Pipeline, item_query
from graftrec.scoring import ItemFilter
from graftrec.server import explorer
from graftrec.server.handlers import Json, answers
from graftrec.server.http import (
    AuthMiddleware,
    as_json,
    body_docs,
    parse_body,
    parse_query,
    query_docs,
    read_body,
    refused,
)
from graftrec.server.loading import ModelLoader, Snapshot
from graftrec.server.metrics import Metrics, MetricsMiddleware
from graftrec.server.scheduling import Batcher, SlowPool, is_quick
from graftrec.server.schemas import (
    Health,
    ItemsResponse,
    Parameters,
    Problem,
    RecommendRequest,
    RecommendResponse,
    SimilarRequest,
)

POLL_SECONDS = 0.2
QUICK_BODY = 20_000
"""Bytes that are parsed in well under a millisecond, and so on the event loop."""
_STATIC = Path(__file__).with_name("static")
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


def create_app(loader: ModelLoader, token: str, loopback_host: str | None, workers: int) -> FastAPI:
    metrics, pool = Metrics(workers), SlowPool()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        stopping = threading.Event()
        reloader = threading.Thread(target=_reload, args=(loader, metrics, stopping), daemon=True)
        reloader.start()
        try:
            # The products are small: waking BLAS's threads would cost more than they save.
            with threadpool_limits(1):
                yield
        finally:
            stopping.set()
            reloader.join(1)  # A long reload is not worth waiting for.

    app = FastAPIOffline(
        title="graftrec",
        version=version("graftrec"),
        redoc_url=None,
        lifespan=lifespan,
        responses={"4XX": {"model": Problem, "description": "The cause."}},
        swagger_ui_parameters={"validatorUrl": None},
    )
    _add_lists(app, loader, pool, metrics)
    _add_status(app, loader, metrics)
    explorer.add_routes(app, loader, pool)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(
            _STATIC / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY}
        )

    for fault in (GraftrecError, ValidationError):
        app.add_exception_handler(fault, refused)
    app.add_middleware(AuthMiddleware, loopback_host, token)
    app.add_middleware(MetricsMiddleware, metrics)
    if token:
        schemes = {"token": {"type": "http", "scheme": "bearer"}}
        app.openapi()["components"]["securitySchemes"] = schemes
        app.openapi()["security"] = [{"token": []}]
    return app


def _add_lists(app: FastAPI, loader: ModelLoader, pool: SlowPool, metrics: Metrics) -> None:
    batcher = Batcher(loader)

    async def answer(request: Request, asked: RecommendRequest) -> Json:
        if is_quick(loader.snapshot.loaded, asked):
            result = await batcher.answer(asked)
        else:
            # The snapshot is taken when its turn comes, so that it has the latest exclusions.
            [result] = await pool.run(request, lambda: answers(loader.snapshot, [asked]))
        metrics.lists(result["basis"]).inc()
        return result

    docs = body_docs(RecommendRequest, {"history": ["1", "2"], "k": 5, "why": True})

    @app.post("/recommend", response_model=RecommendResponse, openapi_extra=docs)
    async def recommend(request: Request) -> Response:
        """The best items for a user, or for a visitor with a history or attributes."""
        if len(body := await read_body(request)) <= QUICK_BODY:
            asked = parse_body(body, RecommendRequest)
        else:
            asked = await pool.run(request, parse_body, body, RecommendRequest)
        return as_json(await answer(request, asked))

    docs = query_docs(RecommendRequest)

    @app.get("/recommend", response_model=RecommendResponse, openapi_extra=docs)
    async def recommend_by_query(request: Request) -> Response:
        """The same, with the fields in the address. A list repeats its name for each value."""
        asked = parse_query(request, RecommendRequest)
        if asked.model_fields_set <= {"k", "why"}:
            raise GraftrecError("user: Field required, unless there is a history or the like.")
        result = await answer(request, asked)
        # Only the model can tell "1,2" from an id with a comma in it.
        if joined := [x for x in result["unknown"] if "," in x or x.startswith(("[", "{"))]:
            raise GraftrecError(
                f"{quote(joined[0])} is not an item. Give a list as in exclude=A&exclude=B."
            )
        return as_json(result)

    @app.get("/similar", response_model=ItemsResponse, openapi_extra=query_docs(SimilarRequest))
    async def similar(request: Request) -> Response:
        """The items most like this one."""
        asked = parse_query(request, SimilarRequest)
        return as_json(await pool.run(request, lambda: _similar(loader.snapshot, asked)))


def _similar(snapshot: Snapshot, asked: SimilarRequest) -> Json:
    loaded = snapshot.loaded
    if (number := loaded.item_numbers.get(asked.item)) is None:
        raise HTTPException(404, f"the model does not know the item {quote(asked.item)}.")
    query = item_query(loaded.model.data, np.array([number]), "alike")
    pipeline = Pipeline(loaded.model.combiner, asked.k).for_similar("alike")
    top = pipeline.recommend(query, ItemFilter(query.history, snapshot.available)).top
    return {"items": loaded.to_json(top.items[0].tolist(), top.scores[0].tolist())}


def _add_status(app: FastAPI, loader: ModelLoader, metrics: Metrics) -> None:
    @app.get("/health", response_model_exclude_none=True)
    async def health(request: Request) -> Health:
        """It is 200 for as long as lists are served. Only the status needs no token."""
        parse_query(request, Parameters)
        problems = loader.problems
        brief = Health(status="degraded" if problems else "ok")
        if not request.scope["is_trusted"]:
            return brief
        model = loader.snapshot.loaded.description.headline
        return Health(status=brief.status, model=model, problems=problems)

    @app.get("/metrics", response_class=PlainTextResponse)
    def prometheus_metrics(request: Request) -> Response:
        parse_query(request, Parameters)
        return PlainTextResponse(metrics.text())


def _reload(loader: ModelLoader, metrics: Metrics, stopping: threading.Event) -> None:
    while not stopping.wait(POLL_SECONDS):
        known = loader.problems
        loader.refresh()
        for problem in set(loader.problems) - set(known):
            note(f"still serving the earlier file: {problem}")
        metrics.problems.set(len(loader.problems))
