"""What the explorer page asks for. These routes serve that page, and may change with it."""

from typing import Literal

import numpy as np
from fastapi import FastAPI, Request, Response
from pydantic import Field

from graftrec.data.categories import Categories
from graftrec.data.events import Events
from graftrec.messages import GraftrecError
from graftrec.model.request import build_query
from graftrec.server.handlers import Json
from graftrec.server.http import as_json, parse_query
from graftrec.server.loading import LoadedModel, ModelLoader
from graftrec.server.scheduling import SlowPool
from graftrec.server.schemas import MAX_ID, IdText, Parameters
from graftrec.util.sparse import mean_rows

MATCHES, SHOWN_HISTORY, SHOWN_CATEGORIES = 12, 100, 8


class SearchRequest(Parameters):
    kind: Literal["user", "item"]
    text: str = Field("", max_length=MAX_ID)


class TasteRequest(Parameters):
    user: IdText | None = None
    liked: list[IdText] = Field([], max_length=SHOWN_HISTORY)
    picked: list[IdText] = Field([], max_length=SHOWN_HISTORY)


def add_routes(app: FastAPI, loader: ModelLoader, pool: SlowPool) -> None:
    @app.get("/explore/model", include_in_schema=False)
    async def model(request: Request) -> Response:
        parse_query(request, Parameters)
        about = loader.snapshot.loaded.description
        validation = about.validation and about.validation.model_dump(mode="json")
        return as_json({"headline": about.headline, "validation": validation})

    @app.get("/explore/search", include_in_schema=False)
    async def search(request: Request) -> Response:
        asked, loaded = parse_query(request, SearchRequest), loader.snapshot.loaded
        return as_json(await pool.run(request, _matches, loaded, asked.kind, asked.text.strip()))

    @app.get("/explore/taste", include_in_schema=False)
    async def taste(request: Request) -> Response:
        asked = parse_query(request, TasteRequest)
        return as_json(await pool.run(request, _taste, loader.snapshot.loaded, asked))


def _taste(loaded: LoadedModel, asked: TasteRequest) -> Json:
    """A user's or a visitor's likes, latest first, and their categories beside a list's."""
    likes, picks = (
        [loaded.item_numbers[x] for x in ids if x in loaded.item_numbers]
        for ids in (asked.liked, asked.picked)
    )
    users = np.array([loaded.user_number(asked.user)], np.int32)
    query, _ = build_query(loaded.model.data, users, Events.of_lists([likes]), False)
    history = query.history.indices[np.argsort(-query.times, kind="stable")]
    shown = [loaded.item_json(each) for each in history[:SHOWN_HISTORY]]
    return {
        "history": shown,
        "likes": len(history),
        "mix": _category_shares(loaded, history, picks),
    }


def _matches(loaded: LoadedModel, kind: str, text: str) -> list[Json]:
    """Users or items that hold `text`: an exact id, then users in order or items by popularity."""
    data = loaded.model.data
    ids = data.users.ids if kind == "user" else data.items.ids
    found = ids.str.contains(text, case=False, regex=False)
    if kind == "item" and data.titles is not None:
        found |= data.titles.str.contains(text, case=False, regex=False)
    numbers = np.flatnonzero(found)
    priority = 2.0 * (ids[numbers] == text) + (data.demand[numbers] if kind == "item" else 0)
    best = numbers[np.argsort(-priority, kind="stable")[:MATCHES]]
    # As text, since JavaScript would round a 19-digit number.
    return [
        {"item": ids[x], "title": loaded.item_json(x).get("title") if kind == "item" else None}
        for x in best
    ]


def _category_shares(loaded: LoadedModel, history: np.ndarray, picks: list[int]) -> list[Json]:
    try:
        categories = Categories.from_dataset(loaded.model.data, None, "the explorer")
    except GraftrecError:
        return []
    past, next_ = (
        mean_rows(categories.members[x]).sum(axis=0) / max(len(x), 1) for x in (history, picks)
    )
    return [
        {"name": str(categories.names[x]), "history": float(past[x]), "picks": float(next_[x])}
        for x in np.argsort(-(past + next_), kind="stable")[:SHOWN_CATEGORIES]
        if past[x] + next_[x] > 0
    ]
