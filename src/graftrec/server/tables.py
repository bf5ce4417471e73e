"""Answers that are the Python API's own tables: an item's audience, and the scores of pairs."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from graftrec.data.events import Events
from graftrec.data.forgotten import id_key
from graftrec.data.vocabulary import Vocabulary
from graftrec.messages import silenced
from graftrec.model.file.format import Contents
from graftrec.model.item_tables import audience_table, score_table
from graftrec.model.request import Request, build_query
from graftrec.model.tables import RecommendOptions
from graftrec.model.updating import with_store
from graftrec.scoring import ItemFilter
from graftrec.server.handlers import Json, stored_events
from graftrec.server.live import Rows
from graftrec.server.loading import LoadedModel, Snapshot
from graftrec.server.schemas import AudienceRequest, Pair, RecommendRequest
from graftrec.server.upkeep import Upkeep
from graftrec.store.event_store import EventStore, StoreError


class Audiences:
    """An audience depends on every user's events, so it comes from an updated copy of the model."""

    def __init__(self, upkeep: Upkeep | None) -> None:
        self._upkeep, self._lock = upkeep, threading.Lock()

    def answer(self, snapshot: Snapshot, asked: AudienceRequest) -> Json:
        loaded = snapshot.loaded
        item = loaded.item_number(str(asked.item))
        barred = {user for user, items in snapshot.excluded_per_user.items() if item in items}
        ask = RecommendOptions(k=asked.k + len(barred) + len(loaded.erased), repeats=asked.repeats)
        with silenced():
            table = audience_table(self._current(loaded), [asked.item], ask)
        users = [
            {"user": user, "score": score}
            for user, score in zip(table["user"].tolist(), table["score"].tolist(), strict=True)
            if str(user) not in barred and id_key(str(user)) not in loaded.erased
        ]
        return {"users": users[: asked.k], **loaded.stamp}

    def _current(self, loaded: LoadedModel) -> Contents:
        """The model as `update` would leave it now. While the store is down, as it last was."""
        if self._upkeep is not None and self._upkeep.store_problem is None:
            with self._lock, suppress(StoreError), EventStore(self._upkeep.database) as store:
                model = loaded.updated
                if store.state().last > store.position(model.data.updates.posted.positions):
                    loaded.updated = with_store(model, store)
        return loaded.updated


def pair_scores(snapshot: Snapshot, pairs: list[Pair], rows: Rows) -> Json:
    """A row for each pair. `rows` are the store's for their users."""
    loaded = snapshot.loaded
    if not pairs:
        return {"scores": [], **loaded.stamp}
    frame = pd.DataFrame(map(vars, pairs), dtype="str")
    with silenced():
        table = score_table(loaded.contents, frame, _WithPosted(loaded=loaded, rows=rows))
    scores = [
        {"user": user, "item": item, "score": None if reason else score, "reason": reason or None}
        for user, item, score, reason in zip(*(table[x].tolist() for x in table), strict=True)
    ]
    return {"scores": scores, **loaded.stamp}


@dataclass(frozen=True, kw_only=True)
class _WithPosted(RecommendOptions):
    """Options whose users have their posted events too."""

    ids: Sequence[str] = ()
    loaded: LoadedModel
    rows: Rows

    def request(self, model: Contents) -> Request:
        asked = [RecommendRequest(user=each) for each in self.ids]
        numbers, stored = stored_events(self.loaded, asked, self.rows)
        query, barred = build_query(model.data, numbers, Events.none(), True, stored)
        return Request(Vocabulary(pd.Index(self.ids, dtype="str")), query, ItemFilter(barred))
