"""`evaluate`: measuring a fitted model, or any system's lists, on test events."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.data.schema import Schema
from graftrec.evaluation.metrics import list_lengths, measure
from graftrec.evaluation.ranked_lists import RankedLists
from graftrec.io.columns import id_column, session_columns
from graftrec.io.events import read_later_events
from graftrec.io.item_lists import ItemSource
from graftrec.io.read import read_dataset
from graftrec.io.sources import read_table
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, count, note
from graftrec.model.file.format import looks_like_model
from graftrec.model.recommender import Recommender, load
from graftrec.model.request import Request


def evaluate(
    model: Recommender | Source,
    test: Source,
    k: int | Iterable[int] = (10, 20),
    *,
    only: ItemSource | None = None,
    repeats: bool | None = None,
    **rules: Any,
) -> dict[str, float]:
    """Precision, recall, F1, MRR, NDCG, hit rate and catalogue coverage at each `k`.

    Every user with a liked test event counts, which for a model with a goal must be of that type.
    A model's lists are those that `model.recommend` gives: unknown users get the most popular
    items, and unknown items count as missed.

    Args:
        model: A model, its file, or a table of any system's lists with the columns user, item,
            and rank or score. Lists are scored as they are, and a user with no list scores 0.
        test: Events that the model or the system has not learned from.
        only: As for `recommend`, like `repeats`. They apply to a model alone.
        rules: How to read `test`, as for `fit`. They apply to lists alone: a model has its own.
    """
    ks, schema = list_lengths(k), Schema.given(rules)
    if isinstance(model, str | os.PathLike) and looks_like_model(model):
        model = load(model)
    if not isinstance(model, Recommender):
        if only is not None or repeats is not None:
            raise GraftrecError("lists are scored as they are: --only and --repeats need a model.")
        return _evaluate_lists(model, test, ks, schema)
    if schema != Schema():
        raise GraftrecError(
            "a model reads test events as it read its training events, so it takes no rules such "
            "as --user-col or --min-rating."
        )
    data, repeats = model.data, model.card.repeats if repeats is None else repeats
    truth = GroundTruth.read(test, data, repeats)
    request = Request.build(data, truth.test.users.ids[truth.users].to_series(), repeats=repeats)
    if request.is_stranger is not None and request.is_stranger.mean() > 0.5:
        note(
            "most test users are new to the model, so this scores its list for a visitor. To score "
            "the next item, evaluate the lists of recommend --history."
        )
    request = request.limited(data, model.retired, only, None)
    picks = model.combiner.rank(request.query, request.within, ks[-1])
    return measure(picks.items, truth.relevant, ks, len(data.items))


def _evaluate_lists(source: Source, test: Source, ks: list[int], rules: Schema) -> dict[str, float]:
    table = read_table(test, "events")
    if rules.user_col is None and id_column(table, "user", Schema()) is None:
        # Each list is then for a session, which a fit would not keep as a user.
        sessions = rules.column("session") or next(iter(session_columns(table)), None)
        rules = rules.with_(user_col=sessions, session_col="none") if sessions else rules
    # One event for each user is implausible in a training log, but usual in a test file.
    data, _ = read_dataset(table, None, None, rules.with_(check=False))
    lists = RankedLists.read(source, data.rules, data.users.subset(data.active_users), data.items)
    relevant = data.liked[data.active_users]
    relevant.resize(lists.tested, len(lists.catalogue))
    return measure(lists.top(ks[-1]), relevant, ks, len(lists.catalogue))


@dataclass(frozen=True)
class GroundTruth:
    """What a file of test events asks of a model that was fitted on other events."""

    test: Dataset
    """The test events. Its users and items are the model's, followed by any others."""
    users: np.ndarray
    """The numbers of the users who have a relevant item."""
    relevant: sp.csr_array
    """For each of `users`, the liked test items that are not already in the training events."""

    @classmethod
    def read(cls, source: Source, data: Dataset, repeats: bool) -> "GroundTruth":
        """Read `source` by the rules of the training set `data`."""
        log = read_later_events(source, "test", data)
        wider = data.with_ids("user", log.users.values).with_ids("item", log.items.values)
        if len(wider.items) - len(data.items) == len(log.items.values):
            raise GraftrecError(
                f"the model knows none of the items in {log.name}. Write their ids as in training."
            )
        test = replace(wider, events=log.numbered(wider.users, wider.items))
        known = data.events[np.isin(data.events.user, test.events.user)]
        if repeats:
            # With no times, a row that equals a training row may well be a later purchase.
            relevant = replace(test, events=test.events - known[~np.isnan(known.time)]).wanted
        else:
            relevant = test.wanted > test.goals(known, len(test.users))
        if relevant.nnz == 0:
            raise GraftrecError(
                f"{log.name} has no liked event that is new to the model.\n"
                "  Evaluate on events that were kept out of fit."
            )
        if repeated := test.wanted.nnz - relevant.nnz:
            note(f"{log.name}: left out {count(repeated, 'event')} that the model was fitted on.")
        if missed := int(np.count_nonzero(relevant.indices >= len(data.items))):
            note(f"{log.name}: {count(missed, 'event')} with an unknown item, counted as missed.")
        tested = np.flatnonzero(np.diff(relevant.indptr))
        return cls(test, tested, relevant[tested])
