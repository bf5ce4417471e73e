"""The application, with its routes for lists and for its own state."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from threadpoolctl import threadpool_limits

from graftrec.messages import GraftrecError, quote
from graftrec.server import writes
from graftrec.server.explorer import routes as explorer
from graftrec.server.handlers import Json, answers, batch_answers
from graftrec.server.http import (
    AuthMiddleware,
    add_get,
    add_post,
    as_json,
    parse_query,
    refused,
)
from graftrec.server.metrics import MetricsMiddleware
from graftrec.server.scheduling import Batcher, is_quick
from graftrec.server.schemas import (
    AudienceRequest,
    AudienceResponse,
    BatchRequest,
    BatchResponse,
    Health,
    ItemsResponse,
    ListRequest,
    Parameters,
    Problem,
    RecommendRequest,
    RecommendResponse,
    ScoreRequest,
    ScoreResponse,
    SimilarRequest,
)
from graftrec.server.service import Service
from graftrec.server.tables import Audiences, pair_scores


def create_app(service: Service, token: str, loopback_host: str | None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # The products are small: waking BLAS's threads would cost more than they save.
        with threadpool_limits(1), service.running():
            yield

    app = FastAPIOffline(
        title="graftrec",
        version=version("graftrec"),
        redoc_url=None,
        lifespan=lifespan,
        responses={"4XX": {"model": Problem, "description": "The cause."}},
        swagger_ui_parameters={"validatorUrl": None},
    )
    _add_lists(app, service)
    writes.add_routes(app, service)
    _add_status(app, service)
    explorer.add_routes(app, service)
    for fault in (GraftrecError, ValidationError):
        app.add_exception_handler(fault, refused)
    app.add_middleware(AuthMiddleware, loopback_host, token)
    app.add_middleware(MetricsMiddleware, service.metrics)
    if token:
        schemes = {"token": {"type": "http", "scheme": "bearer"}}
        app.openapi()["components"]["securitySchemes"] = schemes
        app.openapi()["security"] = [{"token": []}]
    return app


def _add_lists(app: FastAPI, service: Service) -> None:
    loader, metrics = service.loader, service.metrics
    batcher = Batcher(loader, service.live)

    async def answer(request: Request, asked: ListRequest) -> Json:
        if is_quick(loader.snapshot.loaded, asked):
            result = await batcher.answer(asked)
        else:
            [result] = await service.slowly(request, answers, [asked])
        # Only the model can tell "1,2" from an id with a comma in it.
        for item in result["unknown"] if request.method == "GET" else ():
            if "," in item or item.startswith(("[", "{")):
                raise GraftrecError(
                    f"{quote(item)} is not an item. Give a list as in exclude=A&exclude=B."
                )
        return result

    async def recommend(request: Request) -> Response:
        """The best items for a user, or for a visitor with a history, a cart or attributes."""
        asked = await service.parameters(request, RecommendRequest)
        if request.method == "GET" and asked.model_fields_set <= {"k", "why", "offset"}:
            raise GraftrecError("user: Field required, unless there is a history or the like.")
        result = await answer(request, asked)
        metrics.lists(result["basis"]).inc()
        return as_json(result)

    async def recommend_batch(request: Request) -> Response:
        """The answers to several such requests, in their order and from one model."""
        asked = await service.parameters(request, BatchRequest)
        results = await service.slowly(request, batch_answers, asked.requests)
        for result in results:
            metrics.lists(result["basis"]).inc()
        return as_json({"results": results})

    async def similar(request: Request) -> Response:
        """An item's substitutes (alike), or its complements (together)."""
        return as_json(await answer(request, await service.parameters(request, SimilarRequest)))

    async def audience(request: Request) -> Response:
        """The users who are likeliest to take up an item."""
        asked = await service.parameters(request, AudienceRequest)
        found = await service.pool.run(request, lambda: audiences.answer(loader.snapshot, asked))
        return as_json(found)

    async def score(request: Request) -> Response:
        """A row for each pair of a user and an item, with its score or why it has none."""
        pairs = (await service.parameters(request, ScoreRequest)).pairs
        return as_json(await service.slowly(request, pair_scores, pairs))

    audiences = Audiences(service.upkeep)
    example = {"history": ["1", "2"], "k": 5, "why": True}
    add_post(app, "/recommend", recommend, RecommendRequest, RecommendResponse, example)
    add_get(app, "/recommend", recommend, RecommendRequest, RecommendResponse)
    example = {"requests": [{"user": "ann"}, {"history": ["1"], "k": 3}]}
    add_post(app, "/recommend/batch", recommend_batch, BatchRequest, BatchResponse, example)
    add_post(app, "/similar", similar, SimilarRequest, ItemsResponse, {"item": "1"})
    add_get(app, "/similar", similar, SimilarRequest, ItemsResponse)
    add_post(app, "/audience", audience, AudienceRequest, AudienceResponse, {"item": "1"})
    add_get(app, "/audience", audience, AudienceRequest, AudienceResponse)
    example = {"pairs": [{"user": "ann", "item": "1"}]}
    add_post(app, "/score", score, ScoreRequest, ScoreResponse, example)


def _add_status(app: FastAPI, service: Service) -> None:
    @app.get("/health", response_model_exclude_none=True)
    async def health(request: Request) -> Health:
        """It is 200 for as long as lists are served. Only the status needs no token."""
        parse_query(request, Parameters)
        problems, loaded = service.problems, service.loader.snapshot.loaded
        brief = Health(status="degraded" if problems else "ok")
        if not request.scope["is_trusted"]:
            return brief
        return Health(
            status=brief.status,
            model=loaded.description.headline,
            **loaded.stamp,
            takes_events=service.live.refusal is None,
            store=service.live.refusal or str(service.database),
            pending_events=service.upkeep.pending if service.upkeep else None,
            problems=problems,
        )

    @app.get("/metrics", response_class=PlainTextResponse)
    def prometheus_metrics(request: Request) -> Response:
        parse_query(request, Parameters)
        return PlainTextResponse(service.metrics.text())
