"""Measuring a fitted model on test events."""

from collections.abc import Iterable

import numpy as np

from graftrec.data.vocabulary import Vocabulary
from graftrec.evaluation.metrics import measure
from graftrec.io.events import read_later_events
from graftrec.io.item_lists import ItemSource
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, count, note
from graftrec.model.recommender import Recommender
from graftrec.model.request import Request


def evaluate(
    model: Recommender,
    test: Source,
    k: int | Iterable[int] = (10, 20),
    *,
    only: ItemSource | None = None,
    repeats: bool | None = None,
) -> dict[str, float]:
    """Precision, recall, F1, MRR, NDCG, hit rate and catalogue coverage at each `k`.

    The lists are those that `model.recommend` gives with `only` and `repeats`, and every user with
    a liked test event counts. Unknown users get the most popular items, and unknown items count
    as missed.
    """
    ks = sorted(set(k) if isinstance(k, Iterable) else {k})
    if not ks or ks[0] < 1:
        raise GraftrecError("k must be a whole number of 1 or more.")
    data = model.data
    log = read_later_events(test, "test", data)
    users, items = Vocabulary.from_ids(log.users.values), data.items.extended(log.items.values)
    if len(items) - len(data.items) == len(log.items.values):
        raise GraftrecError(
            f"the model knows none of the items in {log.name}. Write their ids as in training."
        )
    shape = len(users), len(items)
    repeats = model.card.repeats if repeats is None else repeats
    later, known = log.numbered(users, items), data.events.of_users(data.users.find(users.ids))
    liked = later.likes(shape, data.rules).strength.sign()
    if repeats:
        # With no times, a row that equals a training row may well be a later purchase.
        relevant = (later - known[~np.isnan(known.time)]).likes(shape, data.rules).strength.sign()
    else:
        relevant = liked > known.seen(shape)
    if relevant.nnz == 0:
        raise GraftrecError(
            f"{log.name} has no liked event that is new to the model.\n"
            "  Evaluate on events that were kept out of fit."
        )
    if repeated := liked.nnz - relevant.nnz:
        note(f"{log.name}: left out {count(repeated, 'event')} that the model was fitted on.")
    if missed := np.count_nonzero(relevant.indices >= len(data.items)):
        note(f"{log.name}: {count(int(missed), 'event')} with an unknown item, counted as missed.")

    judged = np.flatnonzero(np.diff(relevant.indptr))
    request = Request.build(data, users.ids[judged].to_series(), repeats=repeats)
    request = request.limited(data, model.retired, only, None)
    picks = model.combiner.rank(request.query, request.within, ks[-1])
    return measure(picks.items, relevant[judged], ks, len(data.items))
