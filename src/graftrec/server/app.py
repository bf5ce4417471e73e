"""The routes."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from threadpoolctl import threadpool_limits

from graftrec.messages import GraftrecError, log, note, quote, silenced
from graftrec.model.pipeline import nearest_items
from graftrec.server import explorer
from graftrec.server.batching import Batcher
from graftrec.server.http import (
    REFUSALS,
    REQUEST_BODY,
    AuthMiddleware,
    as_json,
    checked,
    read_request,
    refused,
)
from graftrec.server.launching import SETTINGS_VARIABLE, TOKEN_VARIABLE, ServerSettings
from graftrec.server.metrics import Metrics, MetricsMiddleware
from graftrec.server.schemas import (
    MAX_K,
    Health,
    IdText,
    ItemsResponse,
    RecommendRequest,
    RecommendResponse,
)
from graftrec.server.store import ModelStore

POLL_SECONDS = 0.2
_STATIC = Path(__file__).with_name("static")
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"

K = Annotated[int, Query(ge=1, le=MAX_K)]


def from_environment() -> FastAPI:
    settings = ServerSettings.model_validate_json(os.environ[SETTINGS_VARIABLE])
    return create_app(settings, os.environ.get(TOKEN_VARIABLE, ""))


def create_app(settings: ServerSettings, token: str) -> FastAPI:
    with silenced():  # The launcher has given the notes.
        store = ModelStore(settings.model, settings.exclude, settings.scratch)
    metrics = Metrics(settings.workers)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        watcher = asyncio.create_task(_watch(store, metrics))
        # The products are small: waking BLAS's threads would cost more than they save.
        with threadpool_limits(1):
            yield
        watcher.cancel()

    app = FastAPIOffline(
        title="graftrec",
        version=version("graftrec"),
        redoc_url=None,
        lifespan=lifespan,
        responses=REFUSALS,
        swagger_ui_parameters={"validatorUrl": None},
    )
    _add_lists(app, store, metrics)
    _add_status(app, store, metrics)
    explorer.add_routes(app, store)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(
            _STATIC / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY}
        )

    for fault in (GraftrecError, RequestValidationError):
        app.add_exception_handler(fault, refused)
    app.add_middleware(AuthMiddleware, settings.loopback_host, token)
    app.add_middleware(MetricsMiddleware, metrics)
    if token:
        schemes = {"token": {"type": "http", "scheme": "bearer"}}
        app.openapi()["components"]["securitySchemes"] = schemes
        app.openapi()["security"] = [{"token": []}]
    return app


def _add_lists(app: FastAPI, store: ModelStore, metrics: Metrics) -> None:
    batcher = Batcher(store)

    async def respond(body: RecommendRequest) -> Response:
        answer = await batcher.answer(body)
        metrics.lists(answer["basis"]).inc()
        return as_json(answer)

    @app.post("/recommend", response_model=RecommendResponse, openapi_extra=REQUEST_BODY)
    async def recommend(request: Request) -> Response:
        """The best items for a user, or for a visitor with a history or attributes."""
        return await respond(await read_request(request))

    @app.get("/recommend", response_model=RecommendResponse)
    async def recommend_for_user(user: IdText, k: K = 10, why: bool = False) -> Response:
        """The best items for a user. An unknown one gets the most popular."""
        return await respond(checked({"user": user, "k": k, "why": why}))

    @app.get("/similar", response_model=ItemsResponse)
    def similar(item: IdText, k: K = 10) -> Response:
        """The items most like this one."""
        snapshot = store.snapshot
        if (number := snapshot.loaded.item_numbers.get(item)) is None:
            raise HTTPException(404, f"the model does not know the item {quote(item)}.")
        picks = nearest_items(
            snapshot.loaded.model.combiner, np.array([number]), snapshot.available, k
        )
        return as_json(
            {"items": snapshot.loaded.to_json(picks.items[0].tolist(), picks.scores[0].tolist())}
        )


def _add_status(app: FastAPI, store: ModelStore, metrics: Metrics) -> None:
    @app.get("/health", response_model_exclude_none=True)
    async def health(request: Request) -> Health:
        """It is 200 for as long as lists are served. Only the status needs no token."""
        problems = store.problems
        brief = Health(status="degraded" if problems else "ok")
        if not request.scope["is_trusted"]:
            return brief
        model = store.snapshot.loaded.model.description.headline
        return Health(status=brief.status, model=model, problems=problems)

    @app.get("/metrics", response_class=PlainTextResponse)
    def prometheus_metrics() -> Response:
        return PlainTextResponse(metrics.text())


async def _watch(store: ModelStore, metrics: Metrics) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        known = store.problems
        try:
            await asyncio.to_thread(store.refresh)
        except Exception:  # What is loaded can go on serving, whatever went wrong.
            log.exception("could not take up a new file")
        for problem in set(store.problems) - set(known):
            note(f"still serving the earlier file: {problem}")
        metrics.problems.set(len(store.problems))
