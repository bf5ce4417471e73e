"""Calls of `similar`, `audience` and `score`, from their arguments to their tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import UNKNOWN, Vocabulary, is_among
from graftrec.io.columns import id_column
from graftrec.io.ids import note_unknown, read_ids
from graftrec.io.sources import read_table
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, count, examples, note
from graftrec.model.file.format import Contents
from graftrec.model.pipeline import item_query
from graftrec.model.request import Request, listed_ids, some_ids
from graftrec.model.tables import Ids, RecommendOptions, pick_table
from graftrec.options import at_least_one
from graftrec.ranking.audience import Audience
from graftrec.scoring import ItemFilter
from graftrec.scoring.topk import NO_ITEM


def similar_table(
    model: Contents, ids: Ids | None, kind: str, ask: RecommendOptions
) -> pd.DataFrame:
    """`ask` gives the options that `similar` shares with `recommend`."""
    model = ask.with_new_items(model)
    data = model.data
    numbers = (
        np.flatnonzero(~is_among(data.items.ids, model.retired))
        if ids is None
        else _item_numbers(data, ids)
    )
    asked, pipeline = data.items.subset(numbers), ask.pipeline(model).for_similar(kind)
    query = item_query(data, numbers, kind)
    # Nobody is asked for, so that lists of items for particular users apply to no row.
    nobody = Request(data.users.subset(numbers[:0]), query[:0], ItemFilter(query.history[:0]))
    allowed = nobody.limited(data, model.retired, ask.only, ask.exclude).within.allowed
    lists = ask.lists(pipeline, Request(asked, query, ItemFilter(query.history, allowed)))
    is_free = allowed is None and pipeline.rules.allowed is None
    if is_free and (alone := asked.ids[lists.top.items[:, 0] == NO_ITEM]).size:
        note(f"this {model.card.name} model knows of nothing like {examples(list(alone[:4]))}.")
    frame = pick_table("similar_to", asked, data.items, lists.top)
    return frame if lists.reasons is None else frame.assign(why=lists.listed_reasons)


def audience_table(model: Contents, ids: Ids, ask: RecommendOptions) -> pd.DataFrame:
    """`ask.for_users` limits the users to choose from."""
    model, k = ask.with_new_items(model), at_least_one("k", ask.k)
    data, among = model.data, None
    if not len(data.users):
        raise GraftrecError("this model learned from anonymous sessions, and has no users to list.")
    if ask.for_users is not None:
        listed = listed_ids(data, ask.for_users)
        note_unknown(listed, data.users, "user", "the list of users", "cannot be in an audience")
        among = is_among(data.users.ids, listed)
    numbers, repeats = (
        _item_numbers(data, ids),
        model.card.repeats if ask.repeats is None else ask.repeats,
    )
    top = Audience(data, model.combiner).top(numbers, k, repeats, among)
    frame = pick_table("of", data.items.subset(numbers), data.users, top)
    return frame.set_axis(["item", "user", "rank", "score"], axis=1)


def score_table(model: Contents, pairs: Source, ask: RecommendOptions) -> pd.DataFrame:
    """`ask` gives the history and the tables of new users and items."""
    model = ask.with_new_items(model)
    data, (users, items) = model.data, _read_pairs(model.data, pairs)
    request = replace(ask, ids=users[users != ""].unique()).request(model)
    rows, numbers = request.users.find(users), data.items.find(items)
    query = request.query
    is_known = np.append((query.users != UNKNOWN) | query.has_history | query.is_described, False)
    causes = {
        "no user id": users == "",
        "no item id": items == "",
        "unknown user and item": ~is_known[rows] & (numbers == UNKNOWN),
        "unknown user": ~is_known[rows],
        "unknown item": numbers == UNKNOWN,
    }
    reasons = np.select([np.asarray(x) for x in causes.values()], list(causes), "")
    scores, valid = np.full(len(users), np.nan, np.float32), reasons == ""
    scores[valid] = model.combiner.score_pairs(query, rows[valid], numbers[valid])
    if lacking := int(np.count_nonzero(~valid)):
        note(f"no score for {count(lacking, 'pair')}; the column reason says why.")
    ids = {"user": _as_given(users, data.users), "item": _as_given(items, data.items)}
    return pd.DataFrame(ids | {"score": scores, "reason": pd.Index(reasons, dtype="str")})


def _item_numbers(data: Dataset, ids: Ids) -> np.ndarray:
    asked = pd.Index(some_ids(ids, "an item").unique(), dtype="str")
    numbers = data.items.find(asked)
    if (unknown := asked[numbers == UNKNOWN]).size:
        raise GraftrecError(
            f"the model does not know the item {examples(list(unknown[:4]))}. "
            f"Its ids are like {examples(list(data.items.ids[:3]))}.\n"
            "  Describe a new item in a table, and give that as --items."
        )
    return numbers


def _read_pairs(data: Dataset, source: Source) -> tuple[pd.Series, pd.Series]:
    table = read_table(source, "pairs", known_ids=data.users.ids, may_be_empty=True)
    user, item = (id_column(table, role, data.rules) for role in ("user", "item"))
    if not table.has_header and len(table.names) > 1:
        user, item = table.names[:2]
    if user is None or item is None:
        raise GraftrecError(
            f"{table.name} needs a user and an item column, and has {examples(table.names)}.\n"
            "  Call them user and item."
        )
    return read_ids(table.column(user), data.users).cells, read_ids(
        table.column(item), data.items
    ).cells


def _as_given(ids: pd.Series, known: Vocabulary) -> pd.Index:
    numbers, distinct = pd.factorize(ids)
    return Vocabulary(pd.Index(distinct, dtype="str"), known.integer).as_given(numbers)
