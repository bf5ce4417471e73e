"""From requests to answers, by the same steps as `Recommender.recommend`."""

import secrets
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.events import Events
from graftrec.io.events import read_later_events
from graftrec.io.features import FeatureTable
from graftrec.messages import GraftrecError, silenced
from graftrec.model.pipeline import Pipeline
from graftrec.model.request import Listed, Request, build_filter, build_query
from graftrec.ranking.explain import Explainer
from graftrec.scoring import Query
from graftrec.server.loading import LoadedModel, Snapshot
from graftrec.server.schemas import MAX_FIELDS, RecommendRequest

Json = dict[str, Any]

_VISITOR = f"visitor {secrets.token_hex(8)}"


def kind_of(request: RecommendRequest) -> tuple[object, ...]:
    """Plain requests of one kind can be answered together."""
    return request.k, request.why, request.repeats, request.only is None


def answers(snapshot: Snapshot, requests: list[RecommendRequest]) -> list[Json]:
    """To plain requests of one kind, or to any one request."""
    loaded, first = snapshot.loaded, requests[0]
    model = loaded.model
    unknown: list[list[str]] = [[] for _ in requests]
    repeats = model.card.repeats if first.repeats is None else first.repeats

    def numbered(lists: list[Any]) -> list[list[int]]:
        for ids, lost in zip(lists, unknown, strict=True):
            lost += [each for each in ids or () if each not in loaded.item_numbers]
        return [
            [loaded.item_numbers[x] for x in ids or () if x in loaded.item_numbers] for ids in lists
        ]

    if first.is_plain:
        users = np.array([loaded.user_number(each.user) for each in requests], np.int32)
        later = Events.of_lists(numbered([each.history for each in requests]))
        query, barred = build_query(model.data, users, later, repeats)
    else:
        query, barred, items = _read(loaded, first, repeats)
        numbered([items])
    only = exclude = None
    if snapshot.excluded_per_user or any(each.exclude for each in requests):
        own = (snapshot.excluded_per_user.get(str(each.user or ""), []) for each in requests)
        given = numbered([each.exclude for each in requests])
        exclude = _listed([x + y for x, y in zip(given, own, strict=True)], barred.shape)
    if first.only is not None:
        only = _listed(numbered([each.only for each in requests]), barred.shape)
    within = build_filter(
        barred, None if snapshot.available.all() else snapshot.available, only, exclude
    )

    explainer = Explainer(model.data, model.combiner) if first.why else None
    lists = Pipeline(model.combiner, first.k, None, explainer).recommend(query, within)
    rows = zip(*(x.tolist() for x in (*lists.top, lists.basis)), unknown, strict=True)
    replies: list[Json] = [
        {
            "items": loaded.to_json(items, scores),
            "personal": basis != "popularity",
            "basis": basis,
            "unknown": lost,
        }
        for items, scores, basis, lost in rows
    ]
    if lists.reasons is not None:
        for reply, reasons in zip(replies, lists.reasons, strict=True):
            for pick, reason in zip(reply["items"], reasons, strict=False):
                pick["why"] = reason
    return replies


def _read(
    loaded: LoadedModel, request: RecommendRequest, repeats: bool
) -> tuple[Query, sp.csr_array, list[str]]:
    """With the rows read as a file's would be. The last is the ids of the history's items."""
    data, user = loaded.model.data, request.user or _VISITOR
    log = table = None
    with silenced():
        if request.history:
            rows = [x if isinstance(x, dict) else {"item": x} for x in request.history]
            log = read_later_events(_frame(user, rows), "history", data)
        if request.attributes and data.user_features is not None:
            frame = _frame(user, [request.attributes])
            table = FeatureTable.read(frame, "user", data.rules, data.users)
        built = Request.build(data, pd.Series([user], dtype="str"), log, table, repeats)
    return built.query, built.within.excluded, [] if log is None else log.items.values.tolist()


def _frame(user: object, rows: list[Any]) -> pd.DataFrame:
    def text(cell: Any) -> Any:
        return (
            list(map(text, cell)) if isinstance(cell, list) else "" if cell is None else str(cell)
        )

    if len(names := set().union(*rows)) > MAX_FIELDS:
        raise GraftrecError(f"the rows have {len(names):,} keys, and the limit is {MAX_FIELDS}.")
    return pd.DataFrame([{key: text(x) for key, x in row.items()} | {"user": user} for row in rows])


def _listed(lists: list[list[int]], shape: tuple[int, int]) -> Listed:
    return Listed(np.arange(0), Events.of_lists(lists).seen(shape))
