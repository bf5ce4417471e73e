"""From requests for lists to answers, by the same steps as `recommend` and `similar` in Python."""

import base64
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pydantic import TypeAdapter

from graftrec.data.dataset import Dataset
from graftrec.data.events import NO_SESSION, Events
from graftrec.data.forgotten import id_key
from graftrec.data.names import plain
from graftrec.data.vocabulary import UNKNOWN
from graftrec.io.events import read_later_events
from graftrec.io.features import FeatureTable
from graftrec.io.ids import session_hash
from graftrec.messages import GraftrecError, quote, silenced
from graftrec.model.pipeline import Recommendations, item_query
from graftrec.model.request import Listed, Request, Stored, build_filter, build_query
from graftrec.scoring import ItemFilter, Query
from graftrec.server.live import Rows
from graftrec.server.loading import LoadedModel, Snapshot
from graftrec.server.schemas import MAX_FIELDS, MAX_PICKS, Many, RecommendRequest, SimilarRequest
from graftrec.store.reading import cell_text, unused_key_notes

Json = dict[str, Any]

_VISITOR = f"visitor {secrets.token_hex(8)}"
_CURSOR: TypeAdapter[list[str | int]] = TypeAdapter(Many[str | int])
_SHARED_ONLY = 1_000
"""A longer `only` is answered alone, since a batch pads every row to the longest."""


def owners_of(loaded: LoadedModel, requests: Sequence[object]) -> set[int]:
    """The keys under which the store has the users and sessions of these requests, if any."""
    return {key for each in requests for key in _owners(loaded, each)} - {NO_SESSION}


def answers(snapshot: Snapshot, requests: list[Any], rows: Rows) -> list[Json]:
    """To plain requests of one `batch_key`, or to any one. `rows` are the store's for them."""
    if isinstance(requests[0], SimilarRequest):
        return _Batch(snapshot, requests).similar()
    return _Batch(snapshot, requests).recommend(rows)


def batch_answers(snapshot: Snapshot, requests: list[RecommendRequest], rows: Rows) -> list[Json]:
    """To any requests, in their order. An error names the request that caused it."""
    if (picks := sum(each.depth for each in requests)) > MAX_PICKS:
        raise GraftrecError(f"the batch asks for {picks:,} items, and the limit is {MAX_PICKS:,}.")
    groups = defaultdict(list)
    replies: dict[int, Json] = {}
    for at, request in enumerate(requests):
        is_shared = request.is_plain and len(request.only or ()) <= _SHARED_ONLY
        groups[request.batch_key if is_shared else at].append(at)

    def answer(places: list[int]) -> None:
        try:
            found = answers(snapshot, [requests[at] for at in places], rows)
        except GraftrecError as error:
            if len(places) == 1:
                raise GraftrecError(f"requests.{places[0]}: {error}") from error
            for at in places:
                answer([at])
        else:
            replies.update(zip(places, found, strict=True))

    for places in groups.values():
        answer(places)
    return [replies[at] for at in range(len(requests))]


def stored_events(
    loaded: LoadedModel, requests: list[RecommendRequest], rows: Rows
) -> tuple[np.ndarray, Stored | None]:
    """Each request's user number, and what the model and the store have of them."""
    users = np.array([loaded.user_number(each.user) for each in requests], np.int32)
    if all(each.user is None and each.session is None for each in requests):
        return users, None
    owners, own = [_owners(loaded, each) for each in requests], []
    for at, (user, session) in enumerate(owners):
        of_user = rows.get(user, [])
        if any(each.item is None for each in of_user):  # They were erased just now.
            users[at], of_user = UNKNOWN, []
        own.append(of_user + rows.get(session, []))
    sessions = [session for _, session in owners]
    return users, loaded.posted.for_request(users, sessions, own, loaded.item_numbers)


def _owners(loaded: LoadedModel, request: object) -> tuple[int, int]:
    """The keys of its user and session, or NO_SESSION. In a log of sessions, either names one."""
    rules, user = loaded.model.data.rules, vars(request).get("user")
    session = vars(request).get("session") or (user if rules.user_col is None else None)
    return (
        NO_SESSION if user is None else id_key(user),
        NO_SESSION if session is None else session_hash(session, rules),
    )


def _cursor(shown: list[Any]) -> str:
    """It holds the ids shown so far, so no item repeats or is skipped, however scores change."""
    return base64.urlsafe_b64encode(_CURSOR.dump_json(shown)).decode().rstrip("=")


def _shown(cursor: str | None) -> list[str | int]:
    try:
        return _CURSOR.validate_json(base64.urlsafe_b64decode(f"{cursor}==")) if cursor else []
    except ValueError:
        raise GraftrecError("after takes the next of an earlier answer, unchanged.") from None


class _Batch:
    """Requests that share their options, and so go through the pipeline as one query."""

    def __init__(self, snapshot: Snapshot, requests: list[Any]) -> None:
        self._snapshot, self._loaded, self._requests = snapshot, snapshot.loaded, requests
        self._pipeline, self._notes = snapshot.loaded.pipeline(requests[0])
        self._unknown: list[list[str]] = [[] for _ in requests]

    def similar(self) -> list[Json]:
        kind = self._requests[0].kind
        items = np.array([self._loaded.item_number(each.item) for each in self._requests])
        query = item_query(self._loaded.model.data, items, kind)
        within = self._filter(query.history, [[] for _ in items])
        return self._replies(self._pipeline.for_similar(kind).recommend(query, within))

    def recommend(self, rows: Rows) -> list[Json]:
        loaded, requests, first = self._loaded, self._requests, self._requests[0]
        repeats = loaded.model.card.repeats if first.repeats is None else first.repeats
        users, stored = stored_events(loaded, requests, rows)
        if first.is_plain:
            later = Events.from_lists(self._numbered(each.history for each in requests))
            query, barred = build_query(loaded.model.data, users, later, repeats, stored)
        else:
            query, barred = self._from_rows(users[0], repeats, stored)
        if any(each.cart for each in requests):
            query = replace(query, cart=Events.from_lists(self._numbered(x.cart for x in requests)))
        shown, per_user = [_shown(x.after) for x in requests], self._snapshot.excluded_per_user
        withheld = [
            per_user.get(request.user, []) + loaded.known_items(map(str, ids))
            for request, ids in zip(requests, shown, strict=True)
        ]
        lists = self._pipeline.recommend(query, self._filter(barred, withheld))
        replies = self._replies(lists)
        for reply, basis, ids in zip(replies, lists.basis.tolist(), shown, strict=True):
            picks = reply["items"]
            cursor = _cursor(ids + [x["item"] for x in picks]) if picks[first.depth - 1 :] else None
            reply.update(items=picks[first.offset :], next=cursor)
            reply.update(personal=basis != "popularity", basis=basis)
        return replies

    def _numbered(self, lists: Iterable[list[str] | None]) -> list[list[int]]:
        """A list of ids for each request, as item numbers. The answers name the unknown ones."""
        found = []
        for ids, unknown in zip(lists, self._unknown, strict=True):
            found.append(self._loaded.known_items(ids))
            if ids and len(found[-1]) < len(ids):
                unknown += [each for each in ids if each not in self._loaded.item_numbers]
        return found

    def _filter(self, barred: sp.csr_array, withheld: list[list[int]]) -> ItemFilter:
        """With `only`, and without `exclude`, the server's exclusions and the `withheld` items."""

        def listed(lists: list[list[int]]) -> Listed:
            return Listed(np.arange(0), Events.from_lists(lists).seen(barred.shape))

        requests, only = self._requests, None
        excluded = list(map(add, self._numbered(x.exclude for x in requests), withheld))
        if requests[0].only is not None:
            only = listed(self._numbered(each.only for each in requests))
        exclude = listed(excluded) if any(excluded) else None
        return build_filter(barred, self._snapshot.limited_to, only, exclude)

    def _replies(self, lists: Recommendations) -> list[Json]:
        return [
            {"items": picks, "unknown": unknown, "notes": self._notes, **self._loaded.stamp}
            for picks, unknown in zip(self._loaded.to_json(lists), self._unknown, strict=True)
        ]

    def _from_rows(
        self, number: int, repeats: bool, stored: Stored | None
    ) -> tuple[Query, sp.csr_array]:
        """As `build_query`, for one request whose rows are read as a file's would be."""
        model, [request] = self._loaded.model, self._requests
        data, user = model.data, _VISITOR if number == UNKNOWN else request.user
        log, table, unused = None, None, []
        with silenced():
            if request.history:
                rows = [x if isinstance(x, dict) else {"item": x} for x in request.history]
                log = read_later_events(_frame(rows, request.user, user, data), "history", data)
                self._numbered([log.items.values.tolist()])
                unused += log.unused_columns
            if request.attributes:
                is_read = any(scorer.reads_attributes for scorer in model.combiner.scorers)
                if data.user_features is None or not is_read:
                    raise GraftrecError("attributes: this model uses no user features.")
                frame = _frame([request.attributes], request.user, user, data)
                table = FeatureTable.read(frame, "user", data.rules, data.users)
                used = {table.find(each.name) for each in data.user_features.encoders}
                unused += [x for x in (*table.columns, *table.embedding_columns) if x not in used]
            built = Request.build(data, pd.Series([user], dtype="str"), log, table, repeats, stored)
        self._notes = self._notes + unused_key_notes(unused)
        return built.query, built.within.excluded


def _frame(rows: list[Any], given: str | None, user: str, data: Dataset) -> pd.DataFrame:
    """The rows as a table of `user`. They may name only the user that the request has `given`."""

    def text(cell: Any) -> Any:
        return tuple(map(cell_text, cell)) if isinstance(cell, list) else cell_text(cell)

    if len(names := set().union(*rows)) > MAX_FIELDS:
        raise GraftrecError(f"the rows have {len(names):,} keys, and the limit is {MAX_FIELDS}.")
    keys = [name for name in names if plain(name) in ("user", plain(data.rules.user_col))]
    for other in {text(row.get(key)) for row in rows for key in keys} - {"", given}:
        raise GraftrecError(f"a row is of the user {quote(other)}, and the request is not.")
    cells = pd.DataFrame([{key: text(x) for key, x in row.items()} for row in rows])
    return cells.drop(columns=keys).assign(**{data.rules.user_col or "user": user})
