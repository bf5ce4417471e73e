"""A call of `recommend`, from its arguments to its tables."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import Vocabulary
from graftrec.io.events import read_later_events
from graftrec.io.features import stacked
from graftrec.io.item_lists import ItemList, ItemSource
from graftrec.io.table import Source
from graftrec.messages import GraftrecError
from graftrec.model import updating
from graftrec.model.file.format import Contents
from graftrec.model.pipeline import Pipeline, Recommendations
from graftrec.model.request import VISITOR, Request, history_table, listed_ids, requested_ids
from graftrec.options import at_least_one
from graftrec.ranking.diversity import Diversifier
from graftrec.ranking.explain import Explainer
from graftrec.ranking.rules import Boost, MaxPer, Rules, Where
from graftrec.scoring.topk import NO_ITEM, TopK
from graftrec.util.cluster import Cluster
from graftrec.util.memory import need_memory

Ids = Iterable[str | int] | str | int

BLOCKS_A_PART = 64
"""Whole blocks, so that a part's scores are rounded exactly as they would be in one table."""
_BYTES_A_PICK = 80


@dataclass(frozen=True)
class RecommendOptions:
    """`Recommender.recommend` explains the fields."""

    ids: Ids | None = None
    k: int = 10
    for_users: Source | None = None
    history: Source | None = None
    users: Source | None = None
    items: Source | None = None
    only: ItemSource | None = None
    exclude: ItemSource | None = None
    repeats: bool | None = None
    why: bool = False
    diversify: bool | float = False
    diversify_by: str | None = None
    cluster: str | None = None
    where: Where | None = None
    max_per: MaxPer | None = None
    boost: Boost | None = None
    cart: ItemSource | None = None

    def table(self, model: Contents) -> pd.DataFrame:
        model, pipeline, request = self._prepared(model)
        lists = self.lists(pipeline, request)
        return _described(pick_table("user", request.users, model.data.items, lists.top), lists)

    def parts(self, model: Contents) -> Iterator[pd.DataFrame]:
        model, pipeline, request = self._prepared(model)
        users, items = request.users.of_one_type(), model.data.items.of_one_type()
        for rows, lists in self._in_parts(pipeline, request):
            yield _described(pick_table("user", users.subset(rows), items, lists.top), lists)

    def with_new_items(self, model: Contents) -> Contents:
        return (
            model if self.items is None else updating.with_items(model, self.items, new_only=True)
        )

    def pipeline(self, model: Contents) -> Pipeline:
        data, by = model.data, self.diversify_by
        weight = (by is not None) if self.diversify is False else self.diversify
        return Pipeline(
            model.combiner,
            at_least_one("k", self.k),
            Diversifier.from_dataset(data, weight, by) if weight else None,
            # A copy leaves the cached matrices behind, where it has to travel.
            Explainer(replace(data) if self.cluster else data, model.combiner)
            if self.why
            else None,
            Rules.parse(data.item_attributes, self.where, self.max_per, self.boost),
        )

    def lists(self, pipeline: Pipeline, request: Request) -> Recommendations:
        rows = len(request.users) * min(pipeline.k, request.query.catalogue)
        way_out = "Ask for a smaller -k, or write a folder of parts with -o DIR/."
        need_memory(rows * _BYTES_A_PICK, f"a table of {rows:,} picks", way_out)
        if self.cluster is None or not len(request.users):
            return pipeline.recommend(request.query, request.within)
        return Recommendations.joined([each for _, each in self._in_parts(pipeline, request)])

    def request(self, model: Contents) -> Request:
        data, users = model.data, self.users
        table = None if users is None else stacked(updating.user_tables(model, users))[0]
        asked = [] if self.ids is None else [requested_ids(data, self.ids)]
        if self.for_users is not None:
            asked.append(listed_ids(data, self.for_users))
        history = history_table(data, self.history, pd.concat(asked) if asked else None)
        log = None if history is None else read_later_events(history, "history", data)
        carts = None if self.cart is None else ItemList.read(self.cart, "cart", data)
        if not asked:
            asked = [] if log is None else [log.users.values]
            asked += (
                [] if carts is None or not carts.is_per_user else [carts.users[carts.users != ""]]
            )
        if not asked and (self.history is not None or carts is not None):
            asked = [pd.Series([VISITOR], dtype="str")]
        elif not asked:
            asked = [_everyone(data), *([table.key.values] if table else [])]
        repeats = model.card.repeats if self.repeats is None else self.repeats
        request = Request.build(data, pd.concat(asked), log, table, repeats)
        request = request if carts is None else request.with_carts(carts)
        return request.limited(data, model.retired, self.only, self.exclude)

    def _prepared(self, model: Contents) -> tuple[Contents, Pipeline, Request]:
        model = self.with_new_items(model)
        pipeline, request = self.pipeline(model), self.request(model)
        request.note_strangers()
        return model, pipeline, request

    def _in_parts(
        self, pipeline: Pipeline, request: Request
    ) -> Iterator[tuple[slice, Recommendations]]:
        query, within = request.query, request.within
        size = BLOCKS_A_PART * pipeline.combiner.block_users(query.catalogue)
        parts = [slice(start, start + size) for start in range(0, len(query), size)]
        jobs = (methodcaller("recommend", query[rows], within[rows]) for rows in parts)
        if self.cluster is None:
            yield from zip(parts, (job(pipeline) for job in jobs), strict=True)
            return
        with Cluster.opened(self.cluster, pipeline) as cluster:
            yield from zip(parts, cluster.map(jobs), strict=True)


def _everyone(data: Dataset) -> pd.Series:
    if not len(data.users):
        raise GraftrecError(
            "this model learned from anonymous sessions, so it has no users to make lists for.\n"
            "  Give the items of a session as --history FILE, or ask for similar items."
        )
    return data.users.ids.to_series()


def pick_table(heading: str, owners: Vocabulary, items: Vocabulary, top: TopK) -> pd.DataFrame:
    """A row for each listed item, with the id of its list's owner under `heading`."""
    row, place = np.nonzero(top.items != NO_ITEM)
    return pd.DataFrame(
        {
            heading: owners.as_given(row),
            "item": items.as_given(top.items[row, place]),
            "rank": place + 1,
            "score": top.scores[row, place],
        }
    )


def _described(frame: pd.DataFrame, lists: Recommendations) -> pd.DataFrame:
    filled = lists.top.items != NO_ITEM
    frame["basis"] = pd.Index(lists.basis, dtype="str")[np.nonzero(filled)[0]]
    if lists.reasons is not None:
        frame["why"] = lists.listed_reasons
    return frame
